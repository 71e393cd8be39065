"""Run in a process of its own, since the libraries choose their kernels as they are imported.

python -m tests.product.every_recipe FOLDER_OF_DATASETS
"""

import hashlib
import json
import sys
from pathlib import Path

import cv2
import numpy as np

from beam_prep import transforms
from beam_prep._recipes import NAMES
from tests.support.datasets import picture
from tests.support.running import prepare

_STREETS = {"input": "cityscapes", "split": "val"}
_OBJECTS = {"input": "coco", "split": "train"}
_MIXED = {"size": 150, "masks": True, "mixup": 0.3, "copy_paste": 0.3}
_DRAWS = {"epochs": 4}
# Smaller than the defaults, to be quick, but wide enough for the vector loops.
_CASES = {
    "pack": _OBJECTS | {"set": {"size": 50}},
    "classify": {"input": "class_folders", "set": {"size": 70}} | _DRAWS,
    "timm": {"input": "class_folders", "set": {"size": 70}, "epochs": 20},
    "torchvision-train": _OBJECTS | _DRAWS | {"set": {"augmentation": "ssd", "masks": True}},
    "torchvision-val": _OBJECTS,
    "letterbox": _OBJECTS | {"set": {"size": 150}},
    "rtdetr": _OBJECTS | _DRAWS | {"set": {"size": 150}},
    "lsj": _OBJECTS | _DRAWS | {"set": {"size": 150, "masks": True}},
    "text": {"input": "text_lmdb"},
    "segment": _STREETS | _DRAWS | {"set": {"size": 75}},
    "detect": _OBJECTS | _DRAWS | {"set": {"size": 150, "masks": True}},
    "mosaic-train": _OBJECTS | _DRAWS | {"set": _MIXED},
    "ocrnet": _STREETS,
    "danet-test": _STREETS,
    "danet": _STREETS | _DRAWS | {"set": {"base_size": 90, "crop_size": 75}},
    "yolov3": _OBJECTS | _DRAWS | {"set": {"input_shape": [160, 224]}},
    "ctc": {"input": "text_lmdb"},
    "rcnn-train": _OBJECTS | {"set": {"size": 150, "masks": True}},
    "rcnn-eval": _OBJECTS | {"set": {"size": 150}},
    "rcnn-test": _OBJECTS,
    "ssd": _OBJECTS | _DRAWS | {"set": {"size": 150}},
    "paddle-yolo-train": _OBJECTS | _DRAWS | {"set": {"size": 160, "sizes": [96, 128]}},
    "paddle-yolo": _OBJECTS | {"set": {"size": 160}},
    "tf-detection": _OBJECTS | {"set": {"size": 150, "masks": True}},
    "tf-segmentation": _STREETS | {"set": {"size": 150}},
    "tf-classification": {"input": "class_folders", "set": {"size": 150}},
}


def kernels_in_use():
    """Those beyond the baseline that each library is built for."""
    line = cv2.getCPUFeaturesLine()  # * marks an optional feature, and ? one that is not there.
    return {
        "opencv": [name[1:] for name in line.split() if name[0] == "*" and name[-1] != "?"],
        "numpy": np.show_config("dicts")["SIMD Extensions"].get("found", []),
        "ipp": cv2.ipp.useIPP(),
    }


def digest_of(recipe, datasets):
    options = _CASES.get(recipe) or _CASES[recipe.rpartition("-")[0]]
    batches, _ = prepare(recipe, **options | {"input": datasets / options["input"]}, batch_size=2)
    return hashlib.sha256(b"".join(_leaves(batches))).hexdigest()


def digest_of_turns():
    """No built-in recipe does these by default."""
    sample = transforms.Sample("", picture(190, 230), picture(190, 230)[..., 0])
    chain = [
        transforms.RandomAffine(171, (0.4, 2), degrees=180, shear=10),
        transforms.TrivialAugment(),
    ]
    turned = [transforms.apply(chain, sample, np.random.default_rng(seed)) for seed in range(20)]
    return hashlib.sha256(b"".join(_leaves([[one.image, one.mask] for one in turned]))).hexdigest()


def _leaves(value):
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _leaves(part)
    else:
        yield np.asarray(value).tobytes()


if __name__ == "__main__":
    digests = {recipe: digest_of(recipe, Path(sys.argv[1])) for recipe in NAMES}
    print(json.dumps([kernels_in_use(), digests | {"turns": digest_of_turns()}]))
