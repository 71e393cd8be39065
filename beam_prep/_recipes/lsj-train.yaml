format_version: 1
name: lsj-train
description: Detection and instance segmentation training; large-scale jitter, flip and copy-paste.
parameters:
  size: 1024  # one side, or [height, width]
  scale: [0.1, 2.0]  # the range of the jitter
  copy_paste: 0.5  # the probability of pasting in another image's objects
  dtype: float32  # or uint8, which is not normalised
  mean: [0.485, 0.456, 0.406]  # of red, green and blue, from 0 to 1
  std: [0.229, 0.224, 0.225]
  box_format: xyxy  # or xywh, cxcywh, or cxcywh_normalised for DETR
  masks: false  # true adds a bitmap for each object
  keypoints: false  # true adds each object's keypoints
  oriented: false  # true adds the corners of oriented boxes
  background: false  # true counts labels from 1, for models that keep 0 for the background
defaults: {split: train, batch_size: 2, remainder: drop, shuffle: true}
operations:
  - drop_crowds
  - large_scale_jitter: {size: $size, scale: $scale}
  - random_flip: {p: 0.5}
  - copy_paste: {p: $copy_paste}
image: {dtype: $dtype, mean: $mean, std: $std}
arrangement:
  detection:
    box_format: $box_format
    masks: $masks
    keypoints: $keypoints
    oriented: $oriented
    background: $background
