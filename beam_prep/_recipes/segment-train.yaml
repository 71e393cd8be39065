format_version: 1
name: segment-train
description: Semantic segmentation training; random scale, crop, flip and colour.
parameters:
  size: 512  # one side, or [height, width]
  dtype: float32  # or uint8, which is not normalised
  mean: [0.485, 0.456, 0.406]  # of red, green and blue, from 0 to 1
  std: [0.229, 0.224, 0.225]
defaults: {split: train, batch_size: 8, remainder: drop, shuffle: true}
operations:
  - random_scale_crop: {short_side: null, size: $size, scale: [0.5, 2], filter: fast}
  - random_flip: {p: 0.5}
  - random_hsv: {hue: 0.015, saturation: 1.4, value: 1.3, method: matrix}
image: {dtype: $dtype, mean: $mean, std: $std}
arrangement: segmentation
