"""Digests of every recipe, pack format and edit on generated data, for a fixed seed.

python -m tests.product.pinned > tests/product/pinned.json

A digest may change only in a commit that says why, and never for a recipe that the manual calls
identical to its original. The inputs come from integer arithmetic and are stored uncompressed, so
neither a codec nor a random generator can move them.
"""

import hashlib
import io
import json
import struct
import tempfile
import zlib
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pyarrow.parquet as pq
from PIL import Image

import beam_prep
from tests.support import datasets
from tests.support.running import write

SEED = 7
_MASK = "image/segmentation/class/encoded"

_DESCRIPTIONS = ("annotations.json", "data.yaml")
_STREETS = {"input": "streets", "split": "val"}
_OBJECTS = {"input": "objects", "split": "train"}
_DRAWS = {"epochs": 3}
_DANET = {"set": {"base_size": 90, "crop_size": 75}}
_YOLOV3 = {"set": {"input_shape": [160, 224]}}
CASES = {
    "ocrnet": _STREETS,
    "danet-train": _STREETS | _DANET | _DRAWS,
    "danet-val": _STREETS | _DANET,
    "danet-test": _STREETS,
    "yolov3-train": _OBJECTS | _YOLOV3 | _DRAWS,
    "yolov3-val": _OBJECTS | _YOLOV3,
    "rcnn-train": _OBJECTS | _DRAWS | {"set": {"size": 150, "masks": True}},
    "rcnn-eval": _OBJECTS | {"set": {"size": 150}},
    "rcnn-test": _OBJECTS | {"set": {"size": 150}},
    "ssd-train": _OBJECTS | _DRAWS | {"set": {"size": 150}},
    "ssd-eval": _OBJECTS | {"set": {"size": 150}},
    "ssd-test": _OBJECTS | {"set": {"size": 150}},
    "paddle-yolo-train": _OBJECTS | _DRAWS | {"set": {"size": 160, "sizes": [96, 128]}},
    "paddle-yolo-eval": _OBJECTS | {"set": {"size": 160}},
    "paddle-yolo-test": _OBJECTS | {"set": {"size": 160}},
    "ctc-train": {"input": "words"} | _DRAWS,
    "ctc-test": {"input": "words"},
    "tf-detection": _OBJECTS,
    "tf-segmentation": _STREETS,
    # As PNG, the files' own bytes are passed on, and no JPEG encoder takes part.
    "tf-classification": {"input": "classes", "store_images": "png", "shuffle": True},
    "classify-train": {"input": "classes", "set": {"size": 20}} | _DRAWS,
    "classify-val": {"input": "classes", "set": {"size": 20}},
    "segment-train": _STREETS | _DRAWS | {"set": {"size": 40}},
    "segment-val": _STREETS | {"set": {"size": 40}},
    "detect-train": _OBJECTS | _DRAWS | {"set": {"size": 96, "masks": True}},
    "detect-val": _OBJECTS | {"set": {"size": 96, "masks": True}},
    "mosaic-train": _OBJECTS | _DRAWS | {"set": {"size": 96}},
    "mosaic-train with masks": _OBJECTS | _DRAWS | {"set": {"size": 96, "masks": True}},
    "mosaic-train with all": _OBJECTS | _DRAWS | {"set": {"size": 96, "mixup": 1, "copy_paste": 1}},
    "timm-train": {"input": "classes", "set": {"size": 20}, "epochs": 10},
    "timm-train --weights": {"input": "classes", "set": {"size": 20}, "weights": "class-balanced"},
    "timm-val": {"input": "classes", "set": {"size": 20}},
    "torchvision-train": _OBJECTS | _DRAWS | {"set": {"augmentation": "ssd", "masks": True}},
    "torchvision-val": _OBJECTS,
    "letterbox-val": _OBJECTS | {"set": {"size": 96}},
    "rtdetr-train": _OBJECTS | _DRAWS | {"set": {"size": 96}},
    "rtdetr-val": _OBJECTS | {"set": {"size": 96}},
    "lsj-train": _OBJECTS | _DRAWS | {"set": {"size": 96, "masks": True}},
    "text-train": {"input": "words", "set": {"alphabet": "auto"}} | _DRAWS,
    "text-val": {"input": "words"},
    "segment-val from outlines": _OBJECTS | {"set": {"size": 64}},
    "segment-val --class-map": _STREETS | {"class_map": {"road": None, "wall": "fence"}},
    **{
        f"pack --format {format}": _OBJECTS | {"format": format}
        for format in ("webdataset", "tfrecord", "parquet", "coco", "yolo")
    },
    **{
        f"pack {name}": _OBJECTS | {"format": "tfrecord"} | options
        for name, options in {
            "of two inputs": {"input": ["objects", "others"]},
            "--class-map": {"class_map": {"cat": "dog", "bird": None}},
            "--keep-classes": {"keep_classes": "bird,cat"},
            "--min-box": {"min_box": 16},
            "--keep-empty": {"keep_classes": "bird", "keep_empty": 0.5},
            "--drop-duplicates": {"input": ["objects", "copies"], "drop_duplicates": True},
            "--all-splits": {"split": None, "all_splits": True},
            "--resplit": {"resplit": "train=75,val=25"},
            "--limit --shuffle": {"limit": 4, "shuffle": True},
            "--group-by": {"resplit": "train=50,val=50", "group_by": "([0-2])"},
        }.items()
    },
    "pack of image classes": {"input": "classes", "format": "tfrecord"},
    "pack --format folders": {"input": "classes", "format": "folders"},
    "classify-val --crop-objects": _OBJECTS
    | {"crop_objects": True, "crop_margin": 0.1, "set": {"size": 20}},
    "detect-val --tile": _OBJECTS | {"tile": 48, "tile_keep_empty": 0.5, "set": {"size": 48}},
}


def stored_png(pixels):
    """A PNG whose rows are neither filtered nor compressed."""
    height, width = pixels.shape[:2]
    rows = b"".join(b"\0" + row.tobytes() for row in pixels)
    block = struct.pack("<BHH", 1, len(rows), len(rows) ^ 0xFFFF) + rows
    colour_type = 2 if pixels.ndim == 3 else 0
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, colour_type, 0, 0, 0),
        b"IDAT\x78\x01" + block + struct.pack(">I", zlib.adler32(rows)),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def _picture(height, width, number):
    y, x, channel = np.indices((height, width, 3))
    levels = (3 + channel) * x + (5 + number) * y + x * y % 13 + 40 * channel + 29 * number
    return stored_png((levels % 256).astype(np.uint8))


def _save(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def _write_streets(root):
    y, x = np.indices((32, 64))
    for number in range(6):
        stem = f"val/ulm/ulm_{number:06d}_000019"
        ids = ((y // 8 * 8 + x // 8 + 3 * number) % 34).astype(np.uint8)
        _save(root / f"leftImg8bit/{stem}_leftImg8bit.png", _picture(32, 64, number))
        _save(root / f"gtFine/{stem}_gtFine_labelIds.png", stored_png(ids))


def _write_objects(root, names=("cat", "dog", "bird"), first=0):
    images, annotations = [], []
    for number in range(first, first + 8):
        height, width, name = 60 + number * 23 % 50, 64 + number * 37 % 55, f"{number}.png"
        _save(root / "train" / name, _picture(height, width, number))
        images.append({"id": 100 + number, "file_name": name, "height": height, "width": width})
        for _ in range(1 + number % 3):
            count = len(annotations) + 1
            x, y, w, h = count * 7 % 30, count * 11 % 30, 12 + count * 5 % 18, 12 + count * 3 % 18
            annotations.append(
                {
                    "id": count,
                    "image_id": 100 + number,
                    "category_id": (1, 2, 5)[count % 3],
                    "bbox": [x, y, w, h],
                    "area": w * h / 2,
                    "iscrowd": 0,
                    "segmentation": [[x, y, x + w, y, x, y + h]],
                }
            )
    categories = [{"id": id, "name": name} for id, name in zip((1, 2, 5), names, strict=True)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    _save(root / "annotations/instances_train.json", json.dumps(document).encode())


def write_inputs(root):
    _write_streets(root / "streets")
    _write_objects(root / "objects")
    _write_objects(root / "copies")
    _write_objects(root / "others", ("fox", "cat", "owl"), first=8)
    words = "beam shard pixel crop label tensor rank epoch grid anchor a zz9".split()
    crops = [_picture(20, 20 + 11 * number, number) for number in range(len(words))]
    datasets.write_lmdb(root / "words", datasets.text_records(words, crops))
    for number in range(6):
        folder = root / "classes" / ("ant", "bee")[number % 2]
        _save(folder / f"{number}.png", _picture(24, 30, number))
    return root


@contextmanager
def _without_ipp():
    """Intel's kernels round differently on different processors."""
    was_on = cv2.ipp.useIPP()
    cv2.ipp.setUseIPP(False)
    try:
        yield
    finally:
        cv2.ipp.setUseIPP(was_on)


def digest_of(case, inputs, output):
    options = CASES[case] | {"output": output, "seed": SEED, "batch_size": 2}
    names = [options["input"]] if isinstance(options["input"], str) else options["input"]
    options["input"] = [inputs / name for name in names]
    recipe = case.split()[0]
    if options.get("resplit") or options.get("all_splits"):
        manifests = beam_prep.run(recipe, **options)["splits"]
        parts = (_digest(manifest, output / name) for name, manifest in manifests.items())
        return hashlib.sha256(" ".join(parts).encode()).hexdigest()
    with _without_ipp():
        return _digest(write(recipe, **options), output)


def _digest(manifest, output):
    digest = hashlib.sha256()
    if _MASK in manifest["fields"]:
        # These shards hold PNGs that we compress, so what counts is the pixels in them.
        for batch in beam_prep.read(output):
            masks = [np.asarray(Image.open(io.BytesIO(data))).tolist() for data in batch.pop(_MASK)]
            values = {name: np.asarray(column).tolist() for name, column in batch.items()}
            digest.update(repr([values, masks]).encode())
        return digest.hexdigest()
    for file in manifest["files"]:
        path = output / file["path"]
        if path.suffix in (".tfrecord", ".bin", ".tar") or path.name in _DESCRIPTIONS:
            digest.update(file["path"].encode() + path.read_bytes())
        elif path.suffix == ".parquet":  # Its bytes name the version of pyarrow.
            digest.update(repr(pq.read_table(path).to_pylist()).encode())
    for path in sorted([*output.glob("images/**/*.*"), *output.glob("labels/*.txt")]):
        digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        made = write_inputs(Path(scratch, "inputs"))
        digests = {case: digest_of(case, made, Path(scratch, case)) for case in CASES}
    print(json.dumps(digests, indent=2))
