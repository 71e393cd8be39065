format_version: 1
name: rcnn-test
description: PaddleDetection R-CNN inference; images keep their size.
parameters:
  size: null  # 800, with max_size 1333, for Mask R-CNN evaluation
  max_size: null
  pad_to: 1  # 32 for FPN models
defaults: {split: test, batch_size: 1}
operations: []
image:
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
  rounding: each_step
  short_side: $size
  long_side: $max_size
  pad_to: $pad_to
arrangement:
  paddle_rcnn: {mode: test}
