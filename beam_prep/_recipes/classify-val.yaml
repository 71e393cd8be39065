format_version: 1
name: classify-val
description: Classification validation; ImageNet's resize and centre crop.
parameters:
  size: 224  # the short side is first resized to this over 0.875
  dtype: float32  # or uint8, which is not normalised
  mean: [0.485, 0.456, 0.406]  # of red, green and blue, from 0 to 1
  std: [0.229, 0.224, 0.225]
  labels: true  # false takes images that have no labels
defaults: {split: val, batch_size: 64}
operations:
  - resized_centre_crop: {size: $size, share: 0.875}
image: {dtype: $dtype, mean: $mean, std: $std}
arrangement:
  classification: {origin: true, labels: $labels}
