"""The Cityscapes tree: leftImg8bit/<split>/<city>/ beside gtFine/ or gtCoarse/."""

from collections.abc import Iterator

import numpy as np

from ..._codecs.images import SUFFIXES
from ..._errors import DataError
from ..._model.reference import Reference
from ..._storage import paths
from ...transforms._sample import IGNORE
from ..common import splits
from ..common.base import Listing, Request, unpaired

SUPPLIES = frozenset({"mask"})
OPTIONS = frozenset({"images", "mask_values"})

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

_RAW_IDS, _TRAIN_IDS = "labelIds.png", "labelTrainIds.png"
_QUALITIES = ("gtFine", "gtCoarse")
_OF_A_FRAME = (
    *(_RAW_IDS, _TRAIN_IDS, "instanceIds.png", "instanceTrainIds.png"),
    *("color.png", "polygons.json"),
)
"""Forms of one annotation. A frame needs only one, and the others are not left over."""


def _folders(request: Request, name: str) -> list[str]:
    """Each download unpacks to a folder of its own, such as gtFine_trainvaltest/gtFine/."""
    tree = request.tree
    downloads = (
        f for f in tree.folders(request.input) if paths.name(f).startswith(f"{name}_train")
    )
    found = (tree.first_folder(place, [name]) for place in (request.input, *downloads))
    return list(filter(None, found))


def fits(request: Request) -> bool:
    return bool(_folders(request, "leftImg8bit"))


def read(request: Request) -> Listing:
    tops = [request.images] if request.images else _folders(request, "leftImg8bit")
    folders = {paths.name(f): f for top in tops for f in request.tree.folders(top)}
    if not folders:
        raise DataError(f"{request.root} has no leftImg8bit/<split>/ folder; check --input")
    split, chosen = splits.choose(request, folders)
    masks = {folder: _masks(request, paths.name(folder)) for folder in chosen}
    references = (one for folder in chosen for one in _references(request, folder, *masks[folder]))
    has_masks = any(request.tree.folder(labels) for labels, _ in masks.values())
    names = (
        path for labels, _ in masks.values() for path in request.tree.files_below(labels, (".png",))
    )
    has_instances = any(path.endswith("_instanceIds.png") for path in names)
    return Listing(
        references,
        CLASSES,
        split,
        labels=SUPPLIES if has_masks else (),
        left_out=["instance masks"] if has_instances else [],
    )


def _masks(request: Request, split: str) -> tuple[str, str]:
    """The folder of a split's masks and their quality: fine if there are any, or else coarse."""
    for quality in _QUALITIES:
        for top in _folders(request, quality):
            if folder := request.tree.folder(f"{top}/{split}"):
                return folder, quality
    return f"{request.root}/gtFine/{split}", "gtFine"


def _references(request: Request, folder: str, labels: str, quality: str) -> Iterator[Reference]:
    split, tree = paths.name(folder), request.tree
    paired = set()
    for path in tree.files_below(folder, SUFFIXES):
        stem = paths.without_suffix(paths.relative(path, folder))
        stem = stem[: -len("_leftImg8bit")] if stem.lower().endswith("_leftimg8bit") else stem
        paired.add(stem.lower())
        start = f"{labels}/{stem}_{quality}_"
        mask, mapped = tree.file(start + _RAW_IDS), False
        if not mask.exists and (train_ids := tree.file(start + _TRAIN_IDS)).exists:
            mask, mapped = train_ids, True
        for ending in _OF_A_FRAME:
            request.used.add_file(start + ending)
        key = f"{split}/{paths.name(stem)}"
        yield Reference(key, tree.file(path), mask=mask, cityscapes_ids=not mapped)
    for path in tree.files_below(labels, (".png",)) if "mask" in request.needs else ():
        stem, found, _ = paths.relative(path, labels).partition(f"_{quality}_label")
        if found and stem.lower() not in paired:
            paired.add(stem.lower())
            yield unpaired(f"{split}/{paths.name(stem)}", tree.file(path), "image")
