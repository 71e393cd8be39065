format_version: 1
name: yolov3-val
description: Sedna YOLOv3 validation; letterbox and target grids, identical to the original.
parameters:
  input_shape: [352, 640]  # height and width, multiples of 32
  anchors: [[10, 13], [16, 30], [33, 23], [30, 61], [62, 45], [59, 119], [116, 90], [156, 198], [163, 326]]
  max_boxes: 50
defaults: {split: val, batch_size: 32}
operations:
  - drop_crowds
  - resize: {size: $input_shape, fit: letterbox, filter: pillow-bicubic, whole_pixels: true}
image: {layout: hwc}
arrangement:
  yolo_grids: {anchors: $anchors, max_boxes: $max_boxes, input_shape: $input_shape}
