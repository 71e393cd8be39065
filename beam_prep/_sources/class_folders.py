"""One folder of pictures for each class, as in ImageNet."""

from collections.abc import Iterator, Mapping

from .._codecs.images import SUFFIXES
from .._errors import DataError
from .._model.reference import Reference, Skip
from .._storage import paths
from .base import Listing, Request

SUPPLIES = frozenset({"label"})


def _splits(request: Request) -> dict[str, str]:
    # A folder of pictures called `train` is a class, as in vehicle datasets.
    splits = request.split_folders(request.input)
    has_classes = any(request.tree.folders(folder) for folder in splits.values())
    return splits if has_classes else {"": request.input}


def fits(request: Request) -> bool:
    tree = request.tree
    folders = (child for split in _splits(request).values() for child in tree.folders(split))
    names = {paths.name(folder) for folder in folders if tree.has_files(folder, SUFFIXES)}
    return len(names) > (0 if request.required else 1)


def read(request: Request) -> Listing:
    splits = _splits(request)
    split, chosen = request.choose(splits)
    # Names come from every split, so that all splits agree on the ids.
    names = {paths.name(child) for f in splits.values() for child in request.tree.folders(f)}
    if odd := [name for name in sorted(names) if not paths.is_utf8(name)]:
        raise DataError(f"the name of the class folder {odd[0]!a} is not UTF-8; rename it")
    classes = request.classes or sorted(names)
    positions = {name: position for position, name in enumerate(classes)}
    references = (r for folder in chosen for r in _references(request, folder, positions))
    return Listing(references, classes, split)


def _references(request: Request, folder: str, positions: Mapping[str, int]) -> Iterator[Reference]:
    for path in request.tree.files_below(folder, SUFFIXES):
        name = paths.relative(path, folder).split("/")[0]
        reference = Reference(request.relative(path), request.tree.file(path))
        if name in positions:
            reference.label = positions[name]
        else:
            reference.skip = Skip("unknown_class", f"{path} is not in the folder of a known class")
        yield reference
