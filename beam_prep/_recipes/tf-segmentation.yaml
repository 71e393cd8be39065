format_version: 1
name: tf-segmentation
description: Records with DeepLab's keys.
parameters:
  size: null  # one side, or [height, width]; null keeps the files' own bytes
  fit: stretch  # or letterbox, or inside
operations:
  - resize: {size: $size, fit: $fit}
arrangement: tf_segmentation
