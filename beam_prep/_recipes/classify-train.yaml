format_version: 1
name: classify-train
description: Classification training; ImageNet's random resized crop and flip.
parameters:
  size: 224
  dtype: float32  # normalised with ImageNet's mean and std; or uint8
defaults: {split: train, batch_size: 64, remainder: drop, shuffle: true}
operations:
  - random_resized_crop: {size: $size}
  - random_flip: {p: 0.5}
image:
  dtype: $dtype
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
arrangement: classification
