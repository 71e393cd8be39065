"""Pure operations on images, masks, boxes and text. Nothing here reads a file or imports Beam.

An operation is a callable from a `Sample` and a NumPy generator to a new `Sample`:

>>> import numpy as np
>>> sample = Sample("cat", np.zeros((48, 64, 3), np.uint8), objects=Objects.of([0, 0, 16, 12]))
>>> apply([RandomFlip(p=1), Resize((24, 32))], sample, np.random.default_rng(0)).objects.boxes
array([[24.,  0., 32.,  6.]])
"""

from ._arrangements.base import Arrangement, Context, Field, Objection
from ._arrangements.paddle import (
    arrange_rcnn_eval,
    arrange_rcnn_test,
    arrange_rcnn_train,
    arrange_ssd_eval,
    arrange_ssd_test,
    arrange_ssd_train,
    arrange_yolo_eval,
    arrange_yolo_test,
    arrange_yolo_train,
)
from ._moves import to_original, warp
from ._operations.albumentations import Albumentations
from ._operations.chain import Operation, apply
from ._operations.colour import (
    RandomBlur,
    RandomDistort,
    RandomEnhance,
    RandomErasing,
    RandomGrey,
    RandomHsv,
)
from ._operations.composing import AllOf, OneOf
from ._operations.cropping import (
    CentreCrop,
    LargeScaleJitter,
    RandomExpand,
    RandomIouCrop,
    RandomMinIouCrop,
    RandomPlace,
    RandomResizedCrop,
    RandomScaleCrop,
    ResizedCentreCrop,
)
from ._operations.mixing import CopyPaste, CutMix, Mixup, Mosaic
from ._operations.objects import DropCrowds, PaddleBoxes, ShuffleBoxes
from ._operations.policies import RandAugment, TrivialAugment
from ._operations.resizing import (
    FitText,
    RandomBatchSize,
    RandomFilterResize,
    RandomFlip,
    Resize,
    ResizeShortSide,
)
from ._operations.turning import RandomAffine, RandomQuarterTurn, RandomRotation, RandomVerticalFlip
from ._sample import Objects, Sample
from ._scene import Scene

__all__ = [
    "Albumentations",
    "AllOf",
    "Arrangement",
    "CentreCrop",
    "Context",
    "CopyPaste",
    "CutMix",
    "DropCrowds",
    "Field",
    "FitText",
    "LargeScaleJitter",
    "Mixup",
    "Mosaic",
    "Objection",
    "Objects",
    "OneOf",
    "Operation",
    "PaddleBoxes",
    "RandAugment",
    "RandomAffine",
    "RandomBatchSize",
    "RandomBlur",
    "RandomDistort",
    "RandomEnhance",
    "RandomErasing",
    "RandomExpand",
    "RandomFilterResize",
    "RandomFlip",
    "RandomGrey",
    "RandomHsv",
    "RandomIouCrop",
    "RandomMinIouCrop",
    "RandomPlace",
    "RandomQuarterTurn",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomScaleCrop",
    "RandomVerticalFlip",
    "Resize",
    "ResizeShortSide",
    "ResizedCentreCrop",
    "Sample",
    "Scene",
    "ShuffleBoxes",
    "TrivialAugment",
    "apply",
    "arrange_rcnn_eval",
    "arrange_rcnn_test",
    "arrange_rcnn_train",
    "arrange_ssd_eval",
    "arrange_ssd_test",
    "arrange_ssd_train",
    "arrange_yolo_eval",
    "arrange_yolo_test",
    "arrange_yolo_train",
    "to_original",
    "warp",
]
