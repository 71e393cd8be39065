"""Small generated datasets, one for each family of recipes."""

import io
import json

import lmdb
import numpy as np
from PIL import Image

WORDS = "beam shard pixel crop label tensor rank epoch grid anchor a zz9 0123456789".split()


def picture(height, width, seed=0):
    """Smooth colour with some grain, so that it compresses and resizes like a photo."""
    rng = np.random.default_rng(seed)
    coarse = Image.fromarray(rng.integers(0, 256, (4, 5, 3), np.uint8))
    smooth = np.asarray(coarse.resize((width, height), Image.Resampling.BICUBIC))
    return (smooth + rng.normal(0, 3, smooth.shape)).clip(0, 255).astype(np.uint8)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def cityscapes(root, count=6, split="val", size=(32, 64)):
    for number in range(count):
        city = ("bonn", "ulm")[number % 2]
        stem = f"{split}/{city}/{city}_{number:06d}_000019"
        ids = np.random.default_rng(number).integers(0, 34, (4, 4), np.uint8)
        ids = np.asarray(Image.fromarray(ids).resize(size[::-1], Image.Resampling.NEAREST))
        save(root / f"leftImg8bit/{stem}_leftImg8bit.png", picture(*size, number))
        save(root / f"gtFine/{stem}_gtFine_labelIds.png", ids)
    return root


def coco(root, count=8, split="train"):
    """Images of mixed sizes, each with one to three triangles of three classes."""
    rng = np.random.default_rng(0)
    images, annotations = [], []
    for number in range(count):
        height, width = rng.integers(60, 120, 2).tolist()
        name = f"{number:04d}.jpg"
        save(root / split / name, picture(height, width, number))
        images.append({"id": 100 + number, "file_name": name, "height": height, "width": width})
        for _ in range(1 + number % 3):
            (x, y), (w, h) = rng.integers(0, 30, 2).tolist(), rng.integers(12, 30, 2).tolist()
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": 100 + number,
                    "category_id": int(rng.choice([1, 2, 5])),
                    "bbox": [x, y, w, h],
                    "area": w * h / 2,
                    "iscrowd": 0,
                    "segmentation": [[x, y, x + w, y, x, y + h]],
                }
            )
    categories = [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}, {"id": 5, "name": "bird"}]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (root / "annotations").mkdir(exist_ok=True)
    (root / f"annotations/instances_{split}.json").write_text(json.dumps(document))
    return root


def jpeg_bytes(pixels):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG")
    return buffer.getvalue()


def write_lmdb(root, records):
    """`records` maps each key to its value, both as bytes."""
    root.mkdir(parents=True, exist_ok=True)
    with lmdb.open(str(root), map_size=1 << 30) as database, database.begin(write=True) as writing:
        for key, value in records.items():
            writing.put(key, value)
    return root


def text_records(labels, images=None):
    records = {b"num-samples": b"%d" % len(labels)}
    for number, label in enumerate(labels, 1):
        image = images[number - 1] if images else jpeg_bytes(picture(20, 20 + number % 70, number))
        records[b"image-%09d" % number], records[b"label-%09d" % number] = image, label.encode()
    return records


def text_lmdb(root, count=40):
    return write_lmdb(root, text_records([WORDS[n % len(WORDS)] for n in range(count)]))


def class_folders(root, count=6):
    for number in range(count):
        save(root / ("ant", "bee")[number % 2] / f"{number}.jpg", picture(24, 30, number))
    return root
