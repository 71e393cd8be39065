format_version: 1
name: paddle-yolo-test
description: PaddleDetection YOLOv3 inference.
parameters:
  size: 608
defaults: {split: test, batch_size: 1}
operations:
  - resize: {size: $size, filter: opencv-cubic}
image:
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
  rounding: each_step
arrangement:
  paddle_yolo: {mode: test}
