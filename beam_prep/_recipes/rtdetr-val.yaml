format_version: 1
name: rtdetr-val
description: RT-DETR validation; a stretch, with all of the ground truth.
parameters:
  size: 640  # one side, or [height, width]
  dtype: float32  # or uint8, which is not normalised
  mean: 0  # one number, or red, green and blue; the levels run from 0 to 1
  std: 1
  box_format: xyxy  # or xywh, cxcywh, or cxcywh_normalised for DETR
  masks: false  # true adds a bitmap for each object
  keypoints: false  # true adds each object's keypoints
  oriented: false  # true adds the corners of oriented boxes
  background: false  # true counts labels from 1, for models that keep 0 for the background
  labels: true  # false takes images that have no labels
defaults: {split: val, batch_size: 16}
operations:
  - resize: {size: $size, filter: fast}
image: {dtype: $dtype, mean: $mean, std: $std}
arrangement:
  detection:
    box_format: $box_format
    masks: $masks
    keypoints: $keypoints
    oriented: $oriented
    background: $background
    labels: $labels
