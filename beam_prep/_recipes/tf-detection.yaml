format_version: 1
name: tf-detection
description: Records for TensorFlow's Object Detection API and Model Garden.
parameters:
  size: null  # one side, or [height, width]; null keeps the files' own bytes
  fit: stretch  # or letterbox, or inside
  masks: false  # true adds a PNG mask for each object
  keypoints: false  # true adds the image/object/keypoint keys
operations:
  - resize: {size: $size, fit: $fit}
arrangement:
  tf_detection: {masks: $masks, keypoints: $keypoints}
