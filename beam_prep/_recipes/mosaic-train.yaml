format_version: 1
name: mosaic-train
description: Detection training as the YOLOs do it; mosaic, random affine, HSV and flip.
parameters:
  size: 640  # one side, or [height, width]
  dtype: float32  # normalised with ImageNet's mean and std; or uint8
  box_format: xyxy  # or xywh, cxcywh, or cxcywh_normalised for DETR
  masks: false  # true adds a bitmap for each object
  keypoints: false
  oriented: false  # true adds the corners of oriented boxes
  background: false  # true counts labels from 1, as torchvision's detectors need
defaults: {split: train, batch_size: 16, remainder: drop, shuffle: true}
operations:
  - drop_crowds
  - mosaic: {size: $size}
  - random_affine: {size: $size, scale: [0.5, 1.5], translate: 0.1}
  - random_hsv: {hue: 0.015, saturation: 1.7, value: 1.4, method: matrix}
  - random_flip: {p: 0.5}
image:
  dtype: $dtype
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
arrangement:
  detection:
    box_format: $box_format
    masks: $masks
    keypoints: $keypoints
    oriented: $oriented
    background: $background
