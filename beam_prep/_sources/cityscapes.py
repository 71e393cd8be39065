"""The Cityscapes tree: leftImg8bit/<split>/<city>/ beside gtFine/<split>/<city>/."""

from collections.abc import Iterator

from .._codecs.images import SUFFIXES
from .._errors import DataError
from .._model.reference import Reference
from .._storage import paths
from .base import Listing, Request, unpaired
from .cityscapes_labels import CLASSES

SUPPLIES = frozenset({"mask"})

_RAW_IDS, _TRAIN_IDS = "_gtFine_labelIds.png", "_gtFine_labelTrainIds.png"


def fits(request: Request) -> bool:
    return request.tree.first_folder(request.input, ["leftImg8bit"]) is not None


def read(request: Request) -> Listing:
    pictures = request.images or request.tree.first_folder(request.root, ["leftImg8bit"])
    folders = {paths.name(f): f for f in request.tree.folders(pictures)} if pictures else {}
    if not folders:
        raise DataError(f"{request.root} has no leftImg8bit/<split>/ folder; check --input")
    split, chosen = request.choose(folders)
    references = (reference for folder in chosen for reference in _references(request, folder))
    return Listing(references, CLASSES, split)


def _references(request: Request, folder: str) -> Iterator[Reference]:
    split, tree = paths.name(folder), request.tree
    labels = tree.folder(f"{request.root}/gtFine/{split}") or f"{request.root}/gtFine/{split}"
    paired = set()
    for path in tree.files_below(folder, SUFFIXES):
        stem = paths.without_suffix(paths.relative(path, folder))
        stem = stem[: -len("_leftImg8bit")] if stem.lower().endswith("_leftimg8bit") else stem
        paired.add(stem.lower())
        mask, mapped = tree.file(f"{labels}/{stem}{_RAW_IDS}"), False
        if not mask.exists and (train_ids := tree.file(f"{labels}/{stem}{_TRAIN_IDS}")).exists:
            mask, mapped = train_ids, True
        key = f"{split}/{paths.name(stem)}"
        yield Reference(key, tree.file(path), mask=mask, cityscapes_ids=not mapped)
    for path in tree.files_below(labels, (".png",)) if "mask" in request.needs else ():
        stem, found, _ = paths.relative(path, labels).partition("_gtFine_label")
        if found and stem.lower() not in paired:
            paired.add(stem.lower())
            yield unpaired(f"{split}/{paths.name(stem)}", tree.file(path), "image")
