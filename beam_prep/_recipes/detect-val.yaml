format_version: 1
name: detect-val
description: Detection validation; short-side resize and padding, with all of the ground truth.
parameters:
  size: 800  # of the short side; the long side stays within 1333/800 of it
  dtype: float32  # or uint8, which is not normalised
  mean: [0.485, 0.456, 0.406]  # of red, green and blue, from 0 to 1
  std: [0.229, 0.224, 0.225]
  box_format: xyxy  # or xywh, cxcywh, or cxcywh_normalised for DETR
  masks: false  # true adds a bitmap for each object
  keypoints: false  # true adds each object's keypoints
  oriented: false  # true adds the corners of oriented boxes
  background: false  # true counts labels from 1, for models that keep 0 for the background
  labels: true  # false takes images that have no labels
defaults: {split: val, batch_size: 2}
operations:
  - resize_short_side: {size: $size}
image: {dtype: $dtype, mean: $mean, std: $std, pad_to: 1}
arrangement:
  detection:
    box_format: $box_format
    masks: $masks
    keypoints: $keypoints
    oriented: $oriented
    background: $background
    labels: $labels
