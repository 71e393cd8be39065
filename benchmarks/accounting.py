"""Listing, with every file accounted for, beside release 1.0, which accounted for none."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path
from statistics import median

from tests.support import PROJECT

from .inputs import Inputs
from .measure import markdown, spread

_SAMPLES = 50_000


def _splits(count: int) -> Iterator[tuple[str, str]]:
    """Each sample's name and split. A fifth is `val`: not read, but to be accounted for."""
    return ((f"{number:07d}", "train" if number % 5 else "val") for number in range(count))


def _put(path: Path, content: Path | str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Path):
        path.symlink_to(content)
    else:
        path.write_text(content)


def _photo(data: Path) -> Path:
    return min(data.glob("coco/train2017/*.jpg"))


def _class_folders(data: Path, root: Path, count: int) -> None:
    photo = _photo(data)
    for name, split in _splits(count):
        _put(root / split / f"class{int(name) % 101}/{name}.jpg", photo)


def _coco(data: Path, root: Path, count: int) -> None:
    """Both splits share one folder, which is the most work for the accounts."""
    source = json.loads((data / "coco/annotations/instances_train2017.json").read_bytes())
    documents = {split: source | {"images": [], "annotations": []} for split in ("train", "val")}
    photo, objects = _photo(data), cycle(source["annotations"])
    for name, split in _splits(count):
        _put(root / f"images/{name}.jpg", photo)
        documents[split]["images"].append({"id": int(name), "file_name": f"{name}.jpg"})
        documents[split]["annotations"] += (
            next(objects) | {"image_id": int(name)} for _ in range(7)
        )
    for split, document in documents.items():
        _put(root / f"annotations/instances_{split}.json", json.dumps(document))


def _voc(data: Path, root: Path, count: int) -> None:
    photo, files = _photo(data), cycle(sorted(data.glob("voc_raccoon/Annotations/*.xml")))
    for name, _ in _splits(count):
        _put(root / f"JPEGImages/{name}.jpg", photo)
        _put(root / f"Annotations/{name}.xml", next(files))
    for split in ("train", "val"):
        names = (name for name, own in _splits(count) if own == split)
        _put(root / f"ImageSets/Main/{split}.txt", "\n".join(names))


def _ultralytics(data: Path, root: Path, count: int) -> None:
    photo, files = _photo(data), cycle(sorted(data.glob("yolo_coco8/labels/*/*.txt")))
    for name, split in _splits(count):
        _put(root / f"images/{split}/{name}.jpg", photo)
        _put(root / f"labels/{split}/{name}.txt", next(files))
    _put(root / "data.yaml", data / "yolo_coco8/coco8.yaml")


def _mask_folders(data: Path, root: Path, count: int) -> None:
    photo, mask = _photo(data), min(data.glob("cityscapes_small/gtFine/*/*/*TrainIds.png"))
    for name, split in _splits(count):
        _put(root / f"images/{split}/{name}.jpg", photo)
        _put(root / f"masks/{split}/{name}_mask.png", mask)


def _label_list(data: Path, root: Path, count: int) -> None:
    photo = _photo(data)
    for name, _ in _splits(count):
        _put(root / f"images/{name}.jpg", photo)
    for split in ("train", "val"):
        lines = (f"images/{name}.jpg\tword" for name, own in _splits(count) if own == split)
        _put(root / f"{split}.txt", "\n".join(lines))


_LAYOUTS: dict[str, tuple[str, Callable[[Path, Path, int], None]]] = {
    "class-folders": ("tf-classification", _class_folders),
    "coco": ("tf-detection", _coco),
    "voc": ("tf-detection", _voc),
    "ultralytics": ("tf-detection", _ultralytics),
    "mask-folders": ("tf-segmentation", _mask_folders),
    "label-list": ("ctc-train", _label_list),
}


def _listed(code: Path, recipe: str, root: Path) -> tuple[float, str]:
    command = [
        sys.executable,
        "-P",
        PROJECT / "benchmarks/sides/accounting.py",
        recipe,
        root,
        "train",
    ]
    seconds, digest = subprocess.check_output(
        command, env=os.environ | {"PYTHONPATH": str(code)}, text=True
    ).split()
    return float(seconds), digest


def table(inputs: Inputs, runs: int) -> list[str]:
    old, count, rows = inputs.release_1(), inputs.count(_SAMPLES), []
    for name, (recipe, build) in _LAYOUTS.items():
        build(inputs.data, root := inputs.folder / name, count)
        turns = [[_listed(code, recipe, root) for code in (old, PROJECT)] for _ in range(runs)]
        if len({digest for turn in turns for _, digest in turn}) > 1:
            raise SystemExit(f"{name}: release 1.0 lists other samples")
        before, now = (median(turn[side][0] for turn in turns) for side in (0, 1))
        ratios = [turn[1][0] / turn[0][0] for turn in turns]
        rows.append((f"`{name}`, {count:,}", f"{before:.2f}", f"{now:.2f}", spread(ratios)))
    return markdown(("Source and pictures", "1.0, s", "Now, s", "Time against 1.0"), rows)


TABLES = {"listing-accounts": table}
