"""Cityscapes' 19 training classes, and the table from its label ids to them."""

import numpy as np

from ...transforms._sample import IGNORE

_LABEL_IDS = {
    "road": 7,
    "sidewalk": 8,
    "building": 11,
    "wall": 12,
    "fence": 13,
    "pole": 17,
    "traffic light": 19,
    "traffic sign": 20,
    "vegetation": 21,
    "terrain": 22,
    "sky": 23,
    "person": 24,
    "rider": 25,
    "car": 26,
    "truck": 27,
    "bus": 28,
    "train": 31,
    "motorcycle": 32,
    "bicycle": 33,
}
CLASSES = tuple(_LABEL_IDS)
LABEL_ID_COUNT = 34
TRAIN_IDS = np.full(256, IGNORE, np.uint8)
TRAIN_IDS[list(_LABEL_IDS.values())] = range(len(CLASSES))
