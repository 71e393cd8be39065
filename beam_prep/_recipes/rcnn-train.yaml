format_version: 1
name: rcnn-train
description: PaddleDetection Faster and Mask R-CNN training.
parameters:
  size: 800  # of the short side
  max_size: 1333  # of the long side
  pad_to: 1  # 32 for FPN models
  masks: false  # true adds gt_masks
defaults: {split: train, batch_size: 1, remainder: drop, shuffle: true}
without_objects: skip
operations:
  - drop_crowds
  - paddle_boxes
  - random_flip: {p: 0.5, pixel_indices: true}
image:
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
  rounding: each_step
  short_side: $size
  long_side: $max_size
  pad_to: $pad_to
arrangement:
  paddle_rcnn: {mode: train, masks: $masks}
