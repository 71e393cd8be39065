format_version: 1
name: timm-train
description: Classification training as timm does it; RandAugment, random erasing, mixup, CutMix and soft labels.
parameters:
  size: 224  # one side, or [height, width]
  filter: bicubic  # or bilinear or lanczos, as the model's `interpolation`
  crop_pct: 0.875  # unused, as in timm, so that one `set` serves timm-val too
  scale: [0.08, 1.0]  # the share of the area that the crop keeps
  hflip: 0.5  # the probability of a flip
  auto_augment: rand  # rand-m9-mstd0.5-inc1; or trivial, or none
  magnitude: 9  # of RandAugment, out of 10
  reprob: 0.25  # the probability of random erasing
  mixup: 0.8  # its alpha; 0 turns it off
  cutmix: 1.0  # its alpha; 0 turns it off
  mixup_prob: 1.0  # the probability of one of the two
  mixup_epochs: null  # after so many epochs both end; null never
  smoothing: 0.1  # of the labels
  dtype: float32  # or uint8, which is not normalised
  mean: [0.485, 0.456, 0.406]  # of red, green and blue, from 0 to 1
  std: [0.229, 0.224, 0.225]
defaults: {split: train, batch_size: 64, remainder: drop, shuffle: true}
operations:
  - random_resized_crop: {size: $size, scale: $scale, filter: $filter}
  - random_flip: {p: $hflip}
  - when: $auto_augment
    is:
      rand:
        - rand_augment: {magnitude: $magnitude, mean: $mean}
      trivial: [trivial_augment]
      none: []
  - random_erasing: {p: $reprob, mean: $mean, std: $std}
  - one_of:
      p: $mixup_prob
      epochs: $mixup_epochs
      operations:
        - mixup: {alpha: $mixup, epochs: null}
        - cutmix: {alpha: $cutmix}
image: {dtype: $dtype, mean: $mean, std: $std}
arrangement:
  classification: {soft: true, smoothing: $smoothing}
