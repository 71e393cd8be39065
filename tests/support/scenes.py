"""Detection sets whose objects are painted, so that pixels can vouch for labels."""

import json
from typing import NamedTuple

import numpy as np
import yaml

from .datasets import picture, save

COLOURS = {"cat": (255, 0, 0), "dog": (0, 255, 0), "bird": (0, 0, 255), "fox": (255, 255, 0)}
"""Brighter than any background."""


class Scene(NamedTuple):
    name: str
    shapes: list
    """Each a class name and x1, y1, x2, y2."""
    seed: int
    """Scenes of one seed and size have the same background."""
    size: tuple = (48, 64)

    def pixels(self):
        pixels = picture(*self.size, self.seed) // 4 * 3
        for name, x1, y1, x2, y2 in self.shapes:
            pixels[y1:y2, x1:x2] = COLOURS[name]
        return pixels


def painted(pixels, name):
    return (np.asarray(pixels) == COLOURS[name]).all(axis=-1)


def some_scenes(count, classes, first_seed=0):
    """One small shape in each, of the classes in turn."""
    return [
        Scene(f"{n:03d}.png", [(classes[n % len(classes)], 2 + n % 30, 4, 12 + n % 30, 16)], seed)
        for n, seed in enumerate(range(first_seed, first_seed + count))
    ]


def write_coco(root, scenes, classes, split="train"):
    images, annotations = [], []
    for number, scene in enumerate(scenes):
        save(root / split / scene.name, scene.pixels())
        height, width = scene.size
        images.append({"id": number, "file_name": scene.name, "height": height, "width": width})
        for name, x1, y1, x2, y2 in scene.shapes:
            annotation = {
                "id": len(annotations),
                "image_id": number,
                "category_id": 10 + classes.index(name),
                "bbox": [x1, y1, x2 - x1, y2 - y1],
                "segmentation": [[x1, y1, x2, y1, x2, y2, x1, y2]],
            }
            annotations.append(annotation)
    categories = [{"id": 10 + number, "name": name} for number, name in enumerate(classes)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (root / "annotations").mkdir(exist_ok=True)
    (root / f"annotations/instances_{split}.json").write_text(json.dumps(document))
    return root


def write_yolo(root, scenes, classes, split="train"):
    (root / "labels" / split).mkdir(parents=True)
    for scene in scenes:
        path = save(root / "images" / split / scene.name, scene.pixels())
        height, width = scene.size
        lines = (
            f"{classes.index(name)} {(x1 + x2) / 2 / width} {(y1 + y2) / 2 / height} "
            f"{(x2 - x1) / width} {(y2 - y1) / height}\n"
            for name, x1, y1, x2, y2 in scene.shapes
        )
        (root / "labels" / split / f"{path.stem}.txt").write_text("".join(lines))
    keys = {"valid": "val"}
    folders = {keys.get(one.name, one.name): f"images/{one.name}" for one in root.glob("images/*")}
    (root / "data.yaml").write_text(yaml.safe_dump({**folders, "names": list(classes)}))
    return root


def write_masks(root, scenes, classes):
    """Class 0 is the background, so `classes` starts with its name."""
    for scene in scenes:
        mask = np.zeros(scene.size, np.uint8)
        for name, x1, y1, x2, y2 in scene.shapes:
            mask[y1:y2, x1:x2] = classes.index(name)
        save(root / "images" / scene.name, scene.pixels())
        save(root / "masks" / scene.name, mask)
    (root / "classes.txt").write_text("\n".join(classes))
    return root
