format_version: 1
name: yolov3-train
description: Sedna YOLOv3 training; jitter, flip, grey, HSV and changing input size, with target grids.
parameters:
  input_shape: [352, 640]  # height and width, multiples of 32
  anchors: [[10, 13], [16, 30], [33, 23], [30, 61], [62, 45], [59, 119], [116, 90], [156, 198], [163, 326]]
  max_boxes: 50
  size_offsets: [0, -32, 32, -64, 64]  # one is added to input_shape, drawn anew every 25 steps
defaults: {split: train, batch_size: 32, remainder: drop, shuffle: true}
operations:
  - drop_crowds
  - random_place: {size: $input_shape, jitter: 0.3, scale: [0.25, 2], size_offsets: $size_offsets, every: 25}
  - random_flip: {p: 0.5}
  - random_grey: {p: 0.25}
  - random_hsv: {hue: 0.1, saturation: 1.5, value: 1.5}
  - shuffle_boxes
image: {layout: hwc}
arrangement:
  yolo_grids: {anchors: $anchors, max_boxes: $max_boxes, input_shape: $input_shape}
