"""COCO to YOLO beside supervision, and the size of a pack beside its input's."""

import json
import shutil
from pathlib import Path

import numpy as np

from .comparisons import OFFLINE, compare
from .inputs import Inputs
from .measure import beam_prep, markdown, measure, python_of, side

_PHOTO_SETS = {"coco": ("--split", "train"), "voc_raccoon": (), "cityscapes": ()}


def _boxes_only(inputs: Inputs, count: int) -> Path:
    """supervision refuses linked images, and would hold a full bitmap for every outline."""
    root = inputs.coco(count)
    for link in (root / "train").iterdir():
        photo = link.resolve()
        link.unlink()
        shutil.copyfile(photo, link)
    document = json.loads((root / "instances_train.json").read_bytes())
    for annotation in document["annotations"]:
        del annotation["segmentation"]
    (root / "instances_train.json").write_text(json.dumps(document))
    return root


def _same_folders(name: str, ours: Path, theirs: Path) -> None:
    def sizes(folder: Path) -> dict[str, int]:
        return {path.name: path.stat().st_size for path in (folder / "images").iterdir()}

    def numbers(folder: Path) -> np.ndarray:
        files = sorted((folder / "labels").iterdir())
        return np.array([word for path in files for word in path.read_text().split()], float)

    mine, other = numbers(ours), numbers(theirs)
    is_alike = len(mine) == len(other) > 0 and np.allclose(mine, other, rtol=0, atol=1e-4)
    if not is_alike or sizes(ours) != sizes(theirs):
        raise SystemExit(f"our folder differs from that of {name}")


def coco_to_yolo(inputs: Inputs, runs: int) -> list[str]:
    count, python = inputs.count(10_000), python_of("peers")
    root = _boxes_only(inputs, count)
    sides = {"supervision": lambda out: (*OFFLINE, *side("converter", root, out, python=python))}
    ours = "pack", "--input", root, "--format", "yolo"
    return compare(inputs, count, runs, ours, sides, _same_folders)


def pack_size(inputs: Inputs, runs: int) -> list[str]:
    """A real set's images and labels, in bytes."""

    def size(*places: Path) -> int:
        files = (path for place in places for path in (place, *place.rglob("*")))
        return sum(path.stat().st_size for path in files if path.is_file())

    rows = []
    for name, options in _PHOTO_SETS.items():
        source, output = inputs.data / name, inputs.folder / name
        measure(beam_prep("run", "pack", "--input", source, "--output", output, *options))
        used = source.rglob("*train2017*") if options else [source]
        before, after = size(*used), size(output)
        rows.append([name, f"{before:,}", f"{after:,}", f"{after / before - 1:+.1%}"])
    return markdown(("Dataset", "Input", "Pack", "Change"), rows)


TABLES = {"coco-to-yolo": coco_to_yolo, "pack-size": pack_size}
