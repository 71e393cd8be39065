format_version: 1
name: segment-val
description: Semantic segmentation validation; a letterbox or the full resolution, with the padding ignored.
parameters:
  size: 512  # one side, or [height, width]; null keeps the full resolution
  dtype: float32  # or uint8, which is not normalised
  mean: [0.485, 0.456, 0.406]  # of red, green and blue, from 0 to 1
  std: [0.229, 0.224, 0.225]
  labels: true  # false takes images that have no labels
defaults: {split: val, batch_size: 8}
operations:
  - resize: {size: $size, fit: letterbox, filter: fast, fill: [0, 0, 0]}
image: {dtype: $dtype, mean: $mean, std: $std, pad_to: 1}
arrangement:
  segmentation: {origin: true, labels: $labels}
