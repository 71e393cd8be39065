format_version: 1
name: text-train
description: Text recognition training for PaddleOCR, TrOCR and the like; words keep their aspect, in batches of similar width.
parameters:
  height: 48
  max_width: 640  # only a wider word is squeezed
  alphabet: ""  # its characters, or auto to take them from the data, adds targets for a CTC loss
  max_length: null  # longer texts are skipped
  lowercase: null  # true or false; null only for a stated alphabet without capitals
  normalise: null  # or a Unicode form, such as NFC
  dtype: float32  # or uint8, which is not normalised
  mean: 0.5  # one number, or red, green and blue; the levels run from 0 to 1
  std: 0.5
  augment: true  # a slight rotation, blur and change of colour
defaults: {split: train, batch_size: 16, remainder: drop, shuffle: true, aspect_window: 100}
operations:
  - when: $augment
    then:
      - random_rotation: {degrees: 2, p: 0.4}
      - random_blur: {p: 0.4}
      - random_enhance: {p: 0.4}
    else: []
  - fit_text: {size: [$height, $max_width], filter: bilinear, pad: false}
image: {dtype: $dtype, mean: $mean, std: $std, pad_to: 1}
arrangement:
  text:
    alphabet: $alphabet
    max_length: $max_length
    lowercase: $lowercase
    normalise: $normalise
