format_version: 1
name: classify-train
description: Classification training; ImageNet's random resized crop and flip.
parameters:
  size: 224  # one side, or [height, width]
  dtype: float32  # or uint8, which is not normalised
  mean: [0.485, 0.456, 0.406]  # of red, green and blue, from 0 to 1
  std: [0.229, 0.224, 0.225]
defaults: {split: train, batch_size: 64, remainder: drop, shuffle: true}
operations:
  - random_resized_crop: {size: $size}
  - random_flip: {p: 0.5}
image: {dtype: $dtype, mean: $mean, std: $std}
arrangement: classification
