format_version: 1
name: ctc-test
description: CNN-CTC test batches in record order, byte-identical.
parameters:
  input_shape: [32, 100]  # height and width
  alphabet: "0123456789abcdefghijklmnopqrstuvwxyz"  # or auto, from the data; or --set alphabet_file=PATH
  sequence_length: 26
  max_length: 13
  lowercase: null  # true or false; null only for a stated alphabet without capitals
  normalise: null  # or a Unicode form, such as NFC
defaults: {split: test, batch_size: 256}
operations:
  - fit_text: {size: $input_shape}
image: {mean: 0.5, std: 0.5}
arrangement:
  ctc_labels:
    alphabet: $alphabet
    sequence_length: $sequence_length
    max_length: $max_length
    lowercase: $lowercase
    normalise: $normalise
