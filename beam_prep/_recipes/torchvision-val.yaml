format_version: 1
name: torchvision-val
description: Validation of torchvision's detectors as they are built; a list of unpadded images, and labels from 1.
parameters:
  size: null  # of the short side; the models resize by themselves, so this only saves memory
  dtype: float32  # or uint8, which is not normalised
  mean: 0  # the models normalise by themselves
  std: 1
  masks: false  # true adds a bitmap for each object
  keypoints: false  # true adds each object's keypoints
  labels: true  # false takes images that have no labels
defaults: {split: val, batch_size: 2}
operations:
  - resize_short_side: {size: $size}
image: {dtype: $dtype, mean: $mean, std: $std, stacked: false}
arrangement:
  detection: {masks: $masks, keypoints: $keypoints, background: true, labels: $labels}
