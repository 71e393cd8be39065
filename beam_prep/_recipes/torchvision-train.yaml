format_version: 1
name: torchvision-train
description: Training of torchvision's detectors as they are built; a list of unpadded images, and labels from 1.
parameters:
  augmentation: hflip  # or multiscale, lsj, ssd or ssdlite, as in torchvision's references
  size: null  # of the short side; the models resize by themselves, so this only saves memory
  dtype: float32  # or uint8, which is not normalised
  mean: 0  # the models normalise by themselves
  std: 1
  masks: false  # true adds a bitmap for each object
  keypoints: false  # true adds each object's keypoints
defaults: {split: train, batch_size: 2, remainder: drop, shuffle: true}
operations:
  - drop_crowds
  - when: $augmentation
    is:
      hflip: []
      multiscale:
        - resize_short_side: {size: 800, scale: [0.6, 1]}
      lsj:
        - large_scale_jitter: {size: 1024}
      ssd:
        - random_distort: {order: ordered, brightness: [0.875, 1.125], hue: 12.75, swap_channels: true}
        - random_expand: {max_ratio: 4, fill: [123, 117, 104]}
        - random_min_iou_crop
      ssdlite:
        - random_min_iou_crop
  - random_flip: {p: 0.5}
  - resize_short_side: {size: $size}
image: {dtype: $dtype, mean: $mean, std: $std, stacked: false}
arrangement:
  detection: {masks: $masks, keypoints: $keypoints, background: true}
