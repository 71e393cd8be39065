format_version: 1
name: danet-val
description: DANet validation; the central square, byte-identical.
parameters:
  base_size: 1024
  crop_size: 768
defaults: {split: val, batch_size: 1}
operations:
  - centre_crop: {short_side: $base_size, size: $crop_size, filter: pillow-bilinear}
image:
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
arrangement:
  segmentation: {dtype: int64}
