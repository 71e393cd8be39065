format_version: 1
name: classify-val
description: Classification validation; ImageNet's resize and centre crop.
parameters:
  size: 224  # the short side is first resized to this over 0.875
  dtype: float32  # normalised with ImageNet's mean and std; or uint8
defaults: {split: val, batch_size: 64}
operations:
  - resized_centre_crop: {size: $size, share: 0.875}
image:
  dtype: $dtype
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
arrangement: classification
