format_version: 1
name: danet-train
description: DANet training; random scale, flip, crop, blur and colour.
parameters:
  base_size: 1024
  crop_size: 768
  scale: true  # false keeps the short side at base_size
defaults: {split: train, batch_size: 2, remainder: drop, shuffle: true}
operations:
  - random_flip: {p: 0.5}
  - random_scale_crop:
      short_side: $base_size
      size: $crop_size
      scale: {when: $scale, then: [0.75, 2.0], else: [1, 1]}
  - random_blur: {p: 0.3, max_radius: 1.0}
  - random_enhance: {p: 0.3, factor: [0.75, 1.25]}
image:
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
arrangement:
  segmentation: {dtype: int64}
