format_version: 1
name: ocrnet
description: OCRNet's Cityscapes bins for Ascend inference; full frames, byte-identical.
parameters:
  aipp: false  # true leaves the image as uint8 BGR, for the chip to normalise
defaults: {split: val, format: bin, batch_size: 1, remainder: drop}
operations: []
image:
  when: $aipp
  then: {dtype: uint8, layout: hwc, channels: bgr}
  else: {mean: 0.5, std: 0.5, rounding: each_step}
arrangement:
  segmentation: {dtype: int32}
bin_names:
  image: imgs/image_bin{}.bin
  label: labels/label_bin{}.bin
