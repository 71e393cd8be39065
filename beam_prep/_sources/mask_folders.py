"""A folder of pictures beside a folder of masks with the same names."""

import re
from collections.abc import Iterator

from .._codecs.images import SUFFIXES
from .._errors import DataError
from .._model.reference import File, Reference
from .._storage import paths
from .base import Listing, Request, unpaired

SUPPLIES = frozenset({"mask"})

_IMAGE_FOLDERS = ("images", "image", "imgs", "img", "img_dir")
_MASK_FOLDERS = ("masks", "mask", "labels", "label", "annotations", "ann_dir")
_MASK_ENDING = re.compile(r"[_-](mask|label|gt|seg)$")


def _splits(request: Request) -> dict[str, tuple[str, str]]:
    """Either <split>/images or images/<split>; with --images, the input may be the masks."""
    tree, pairs = request.tree, {}
    for outer, base in request.split_folders(request.input).items():
        pictures = request.images or tree.first_folder(base, _IMAGE_FOLDERS)
        masks = tree.first_folder(base, _MASK_FOLDERS) or (request.images and request.input)
        if pictures and masks and any(tree.files_below(masks, SUFFIXES)):
            for inner, folder in request.split_folders(pictures).items():
                pairs[inner or outer] = folder, paths.join(masks, inner)
    return pairs


def fits(request: Request) -> bool:
    return bool(_splits(request))


def read(request: Request) -> Listing:
    if not (splits := _splits(request)):
        raise DataError(f"{request.root} has no images/ folder beside a masks/ folder")
    split, chosen = request.choose(splits)
    references = (reference for pair in chosen for reference in _references(request, *pair))
    return Listing(references, request.class_file(request.root) or (), split)


def _references(request: Request, pictures: str, masks: str) -> Iterator[Reference]:
    def stem(path: str, folder: str) -> str:
        return paths.without_suffix(paths.relative(path, folder))

    tree = request.tree
    exact = {stem(path, masks): path for path in tree.files_below(masks, SUFFIXES)}
    loose = {_MASK_ENDING.sub("", name.lower()): path for name, path in exact.items()}
    unused = dict.fromkeys(exact.values())
    for path in tree.files_below(pictures, SUFFIXES):
        name = stem(path, pictures)
        found = exact.get(name) or loose.get(name.lower())
        unused.pop(found or "", None)
        mask = tree.file(found) if found else File(f"{masks}/{name}.png")
        yield Reference(paths.without_suffix(request.relative(path)), tree.file(path), mask=mask)
    for path in unused if "mask" in request.needs else ():
        yield unpaired(request.relative(path), tree.file(path), "image")
