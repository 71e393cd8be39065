format_version: 1
name: letterbox-val
description: Detection validation as the YOLOs do it, to go with mosaic-train; Ultralytics' letterbox.
parameters:
  size: 640  # one side, or [height, width]
  filter: opencv-linear  # Ultralytics' own; `fast` is quicker on large photos
  dtype: float32  # or uint8, which is not normalised
  mean: [0.485, 0.456, 0.406]  # of red, green and blue, from 0 to 1
  std: [0.229, 0.224, 0.225]
  box_format: xyxy  # or xywh, cxcywh, or cxcywh_normalised for DETR
  masks: false  # true adds a bitmap for each object
  keypoints: false  # true adds each object's keypoints
  oriented: false  # true adds the corners of oriented boxes
  background: false  # true counts labels from 1, for models that keep 0 for the background
  labels: true  # false takes images that have no labels
defaults: {split: val, batch_size: 16}
operations:
  - resize: {size: $size, fit: letterbox, filter: $filter, fill: [114, 114, 114]}
image: {dtype: $dtype, mean: $mean, std: $std}
arrangement:
  detection:
    box_format: $box_format
    masks: $masks
    keypoints: $keypoints
    oriented: $oriented
    background: $background
    labels: $labels
