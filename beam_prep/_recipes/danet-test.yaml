format_version: 1
name: danet-test
description: DANet test; the untouched RGB image and its label's path.
defaults: {split: test, batch_size: 1}
operations: []
image: {dtype: uint8, layout: hwc}
arrangement:
  image_only: {label_path: true}
