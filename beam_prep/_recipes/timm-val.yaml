format_version: 1
name: timm-val
description: Classification validation as timm does it; give it the model's size, crop_pct, filter, mean and std.
parameters:
  size: 224  # one side, or [height, width]
  filter: bicubic  # or bilinear or lanczos, as the model's `interpolation`
  crop_pct: 0.875  # the share of the resized image's short side that the crop keeps
  crop_mode: center  # or squash, which does not keep the aspect
  dtype: float32  # or uint8, which is not normalised
  mean: [0.485, 0.456, 0.406]  # of red, green and blue, from 0 to 1
  std: [0.229, 0.224, 0.225]
  labels: true  # false takes images that have no labels
defaults: {split: val, batch_size: 64}
operations:
  - resized_centre_crop:
      size: $size
      share: $crop_pct
      filter: $filter
      squash: {when: $crop_mode, is: {center: false, squash: true}}
image: {dtype: $dtype, mean: $mean, std: $std}
arrangement:
  classification: {origin: true, labels: $labels}
