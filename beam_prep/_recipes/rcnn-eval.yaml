format_version: 1
name: rcnn-eval
description: PaddleDetection Faster R-CNN evaluation.
parameters:
  size: 800  # of the short side
  max_size: 1333  # of the long side
  pad_to: 1  # 32 for FPN models
defaults: {split: val, batch_size: 1}
operations:
  - drop_crowds
  - paddle_boxes
image:
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
  rounding: each_step
  short_side: $size
  long_side: $max_size
  pad_to: $pad_to
arrangement:
  paddle_rcnn: {mode: eval}
