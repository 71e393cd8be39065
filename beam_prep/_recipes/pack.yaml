format_version: 1
name: pack
description: Whole samples with every label, to train from with any recipe or to give to other tools.
parameters:
  size: null  # the most pixels on the long side; null keeps the files' own bytes
  labels: null  # the kinds to keep, such as [boxes]; null keeps all that the source has
defaults:
  format: webdataset
  shuffle: null  # mix image classes over the shards; recipes still read the listing's order
arrangement:
  pack: {size: $size, labels: $labels}
