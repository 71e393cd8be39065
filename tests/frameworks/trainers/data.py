"""A small dataset, and what a model should see of it. The truth is what `run` stores."""

import hashlib
from pathlib import Path

import numpy as np

import beam_prep
from tests.support import datasets
from tests.support.running import write

TRAIN_IMAGES, VAL_IMAGES, EPOCHS = 30, 11, 3
OPTIONS = {
    "train": {"batch_size": 3, "set": {"size": 8}},
    # On two ranks, the last step has 2 and 1 images; or with batches of 5, 1 and none.
    "val": {"batch_size": 4, "set": {"size": 8}},
}


def make(root):
    for split, count in (("train", TRAIN_IMAGES), ("val", VAL_IMAGES)):
        datasets.class_folders(root / "images" / split, count)
    for ranks in 1, 2:
        options = OPTIONS["train"] | {"epochs": EPOCHS, "replicas": ranks}
        write("classify-train", root / "images", root / f"train{ranks}", **options)
    write("classify-val", root / "images", root / "val", **OPTIONS["val"])
    return root


def live(root, split="train", **options):
    options = OPTIONS[split] | {"workers": 0} | options
    return beam_prep.load(f"classify-{split}", input=Path(root, "images"), **options)


def seen(batch):
    """Each sample's key, with a digest of its pixels."""
    digests = (hashlib.sha256(np.asarray(image).tobytes()).hexdigest() for image in batch["image"])
    return [f"{key} {digest[:8]}" for key, digest in zip(batch["key"], digests, strict=True)]


def training(root, rank=0, world_size=1, **options):
    """For each epoch, its steps."""
    output = root / f"train{world_size}"
    return [
        [seen(batch) for batch in beam_prep.read(output, rank, world_size, epoch=n, **options)]
        for n in range(EPOCHS)
    ]


def validation(root):
    return sorted(sample for batch in beam_prep.read(root / "val") for sample in seen(batch))


def joined(lists):
    return [item for one in lists for item in one]
