format_version: 1
name: paddle-yolo-train
description: PaddleDetection YOLOv3 training; mixup, distort, expand, crop and a size for each batch.
parameters:
  size: 608
  sizes: [320, 352, 384, 416, 448, 480, 512, 544, 576, 608]
  mixup_epochs: 250
  max_boxes: 50
defaults: {split: train, batch_size: 8, remainder: drop, shuffle: true}
operations:
  - drop_crowds
  - paddle_boxes
  - mixup: {alpha: 1.5, epochs: $mixup_epochs}
  - random_distort: {order: shuffled}
  - random_expand: {max_ratio: 4, fill: [123, 116, 103]}
  - random_iou_crop: {avoid_empty: true}
  - random_filter_resize: {size: $size}
  - random_flip: {p: 0.5}
  - random_batch_size: {sizes: $sizes}
image:
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
  rounding: each_step
arrangement:
  paddle_yolo: {mode: train, max_boxes: $max_boxes}
