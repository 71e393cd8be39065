# Written by beam_prep.
# Ultralytics needs `val`, so it repeats another split.
train: images
val: images
task: pose
names:
  0: cat
  1: dog
kpt_shape:
- 2
- 3
flip_idx:
- 1
- 0
kpt_names:
  0:
  - left_ear
  - right_ear
  1:
  - left_ear
  - right_ear
