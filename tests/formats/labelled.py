"""Generated datasets with any kinds of label, read by a source of their own, as the truth."""

import json
import pickle
from pathlib import Path

import numpy as np

import beam_prep
from tests.support.datasets import picture, save
from tests.support.running import write

SOURCE = f"{__name__}:listing"
CLASSES = ("cat", "no: dog", "007")
POINTS = ("nose", "left_ear", "right_ear")
TASKS = {
    "detect": ("boxes",),
    "segment": ("boxes", "segments"),
    "obb": ("boxes", "corners"),
    "pose": ("boxes", "keypoints"),
}
OBJECT_FORMATS = ("webdataset", "tfrecord", "parquet", "coco", "yolo")
EVERY_KIND = ("boxes", "segments", "keypoints", "corners", "mask", "label", "text")


def make(root, kinds, count=6, seed=0, names=None):
    """Writes the dataset, and returns each sample's key, size and labels."""
    rng, samples = np.random.default_rng(seed), []
    for number, key in enumerate(names or [f"photo {n}.v2.jpg" for n in range(count)]):
        height, width = rng.integers(40, 90, 2).tolist()
        path = save(root / f"{number}{Path(key).suffix}", picture(height, width, seed + number))
        sample = {"key": key, "path": path.name, "height": height, "width": width}
        objects = 1 + int(rng.integers(3)) if number % 3 != 1 and "boxes" in kinds else 0
        sample["objects"] = [_object(rng, kinds) for _ in range(objects)]
        sample["label"] = int(rng.integers(3)) if "label" in kinds else -1
        sample["text"] = f'wörd "{number}"\t' if "text" in kinds else ""
        if "mask" in kinds:
            save(root / f"{number}.mask.png", rng.integers(0, 3, (height, width), np.uint8))
            sample["mask"] = f"{number}.mask.png"
        samples.append(sample)
    (root / "samples.pickle").write_bytes(pickle.dumps((kinds, samples)))
    return samples


def _object(rng, kinds):
    centre, angle = rng.uniform(16, 24, 2), rng.uniform(0, np.pi)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    corners = centre + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * rng.uniform(3, 10, 2) @ turn
    one = {"box": (*corners.min(0).tolist(), *corners.max(0).tolist())}
    one["label"] = int(rng.integers(3))
    if "segments" in kinds:
        one["segmentation"] = [[*corners.ravel().tolist(), *centre.tolist()]]
    if "corners" in kinds:
        one["corners"] = tuple(corners.ravel().tolist())
    if "keypoints" in kinds:
        seen = rng.integers(0, 3, (3, 1))
        one["keypoints"] = tuple(np.hstack([corners[:3] * (seen > 0), seen]).ravel().tolist())
    return one


def change(root, edit):
    """`edit` is handed the samples, to alter in place."""
    kinds, samples = pickle.loads((root / "samples.pickle").read_bytes())
    edit(samples)
    (root / "samples.pickle").write_bytes(pickle.dumps((kinds, samples)))


def listing(request):
    kinds, samples = pickle.loads(Path(request.root, "samples.pickle").read_bytes())
    references = [
        beam_prep.Reference(
            sample["key"],
            request.file(sample["path"]),
            text=sample["text"],
            label=sample["label"],
            mask=request.file(sample["mask"]) if "mask" in sample else None,
            objects=tuple(beam_prep.Annotation(**one) for one in sample["objects"]),
        )
        for sample in samples
    ]
    points = POINTS if "keypoints" in kinds else ()
    return beam_prep.Listing(references, CLASSES, labels=kinds, keypoint_names=points)


def pack(root, output, **options):
    return write(
        "pack", root, output, source=SOURCE, **{"split": "train", "shuffle": False} | options
    )


def records_of(output):
    return [json.loads(text) for batch in beam_prep.read(output) for text in batch["json"]]
