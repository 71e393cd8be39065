format_version: 1
name: ssd-eval
description: PaddleDetection SSD evaluation.
parameters:
  size: 300
defaults: {split: val, batch_size: 64}
operations:
  - drop_crowds
  - paddle_boxes
  - resize: {size: $size, filter: pillow-lanczos}
image: {channels: bgr, divisor: 1, mean: 127.5, std: 127.502231, rounding: each_step}
arrangement:
  paddle_ssd: {mode: eval}
