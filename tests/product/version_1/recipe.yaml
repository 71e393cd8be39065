format_version: 1
name: mirrored-streets
description: A user's recipe, as version 1 wrote them.
parameters:
  mirror: 1.0
  signed: true
defaults: {split: val, batch_size: 2, remainder: pad}
operations:
  - random_flip: {p: $mirror}
image:
  when: $signed
  then: {layout: hwc, divisor: 1, mean: 128, std: 128}
  else: {layout: hwc}
arrangement:
  segmentation: {dtype: int32}
fields: {pixels: image, ids: label}
