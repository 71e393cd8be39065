format_version: 1
name: rtdetr-train
description: RT-DETR training; distort, zoom out and IoU crop until the last epochs, then flip and stretch.
parameters:
  size: 640  # one side, or [height, width]
  sizes: null  # a list, such as [480, 640, 800], to draw each batch's size from
  augment_epochs: 71  # after so many epochs, only the flip is left; null never
  dtype: float32  # or uint8, which is not normalised
  mean: 0  # one number, or red, green and blue; the levels run from 0 to 1
  std: 1
  box_format: xyxy  # or xywh, cxcywh, or cxcywh_normalised for DETR
  masks: false  # true adds a bitmap for each object
  keypoints: false  # true adds each object's keypoints
  oriented: false  # true adds the corners of oriented boxes
  background: false  # true counts labels from 1, for models that keep 0 for the background
defaults: {split: train, batch_size: 16, remainder: drop, shuffle: true}
operations:
  - drop_crowds
  - all_of:
      epochs: $augment_epochs
      operations:
        - random_distort: {order: ordered, brightness: [0.875, 1.125], hue: 12.75, swap_channels: true}
        - random_expand: {max_ratio: 4, fill: [0, 0, 0]}
        - random_min_iou_crop: {p: 0.8}
  - random_flip: {p: 0.5}
  - resize: {size: $size, filter: fast}
  - random_batch_size: {sizes: $sizes, filter: fast, epochs: $augment_epochs}
image: {dtype: $dtype, mean: $mean, std: $std}
arrangement:
  detection:
    box_format: $box_format
    masks: $masks
    keypoints: $keypoints
    oriented: $oriented
    background: $background
