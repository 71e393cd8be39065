format_version: 1
name: ssd-train
description: PaddleDetection SSD training; distort, expand, IoU crop and flip.
parameters:
  size: 300
defaults: {split: train, batch_size: 32, remainder: drop, shuffle: true}
without_objects: skip
operations:
  - drop_crowds
  - paddle_boxes
  - random_distort: {order: ordered, brightness: [0.875, 1.125]}
  - random_expand: {max_ratio: 4, fill: [127, 127, 127]}
  - random_iou_crop
  - resize: {size: $size, filter: lanczos}
  - random_flip: {p: 0.5}
image: {channels: bgr, divisor: 1, mean: 127.5, std: 127.502231, rounding: each_step}
arrangement:
  paddle_ssd: {mode: train}
