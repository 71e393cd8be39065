format_version: 1
name: paddle-yolo-eval
description: PaddleDetection YOLOv3 evaluation.
parameters:
  size: 608
  max_boxes: 50
defaults: {split: val, batch_size: 8}
operations:
  - drop_crowds
  - paddle_boxes
  - resize: {size: $size, filter: opencv-cubic}
image:
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
  rounding: each_step
arrangement:
  paddle_yolo: {mode: eval, max_boxes: $max_boxes}
