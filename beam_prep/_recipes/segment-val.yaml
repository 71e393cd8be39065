format_version: 1
name: segment-val
description: Semantic segmentation validation; a letterbox whose padding is ignored.
parameters:
  size: 512  # one side, or [height, width]
  dtype: float32  # normalised with ImageNet's mean and std; or uint8
defaults: {split: val, batch_size: 8}
operations:
  - resize: {size: $size, fit: letterbox, filter: fast, fill: [0, 0, 0]}
image:
  dtype: $dtype
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
arrangement: segmentation
