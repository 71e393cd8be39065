format_version: 1
name: ssd-test
description: PaddleDetection SSD inference.
parameters:
  size: 300
defaults: {split: test, batch_size: 1}
operations:
  - resize: {size: $size, filter: pillow-lanczos}
image: {channels: bgr, divisor: 1, mean: 127.5, std: 127.502231, rounding: each_step}
arrangement:
  paddle_ssd: {mode: test}
