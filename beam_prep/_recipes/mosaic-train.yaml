format_version: 1
name: mosaic-train
description: Detection training as the YOLOs do it; mosaic, random affine, HSV and flip.
parameters:
  size: 640  # one side, or [height, width]
  mixup: 0  # the probability of blending in another mosaic
  copy_paste: 0  # the probability of pasting in another mosaic's objects
  mosaic_epochs: null  # after so many epochs the mosaic, mixup and copy-paste end; null never
  dtype: float32  # or uint8, which is not normalised
  mean: [0.485, 0.456, 0.406]  # of red, green and blue, from 0 to 1
  std: [0.229, 0.224, 0.225]
  box_format: xyxy  # or xywh, cxcywh, or cxcywh_normalised for DETR
  masks: false  # true adds a bitmap for each object
  keypoints: false  # true adds each object's keypoints
  oriented: false  # true adds the corners of oriented boxes
  background: false  # true counts labels from 1, for models that keep 0 for the background
defaults: {split: train, batch_size: 16, remainder: drop, shuffle: true}
operations:
  - drop_crowds
  - mosaic: {size: $size, epochs: $mosaic_epochs}
  - random_affine: {size: $size, scale: [0.5, 1.5], translate: 0.1}
  - copy_paste: {p: $copy_paste, epochs: $mosaic_epochs, max_overlap: 0.3}
  - mixup: {p: $mixup, epochs: $mosaic_epochs, alpha: 32}
  - random_hsv: {hue: 0.015, saturation: 1.7, value: 1.4, method: matrix}
  - random_flip: {p: 0.5}
image: {dtype: $dtype, mean: $mean, std: $std}
arrangement:
  detection:
    box_format: $box_format
    masks: $masks
    keypoints: $keypoints
    oriented: $oriented
    background: $background
