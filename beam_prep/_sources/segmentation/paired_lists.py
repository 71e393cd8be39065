"""DANet's lists: <split>Images.txt and <split>Labels.txt, paired by position."""

import re
from collections.abc import Iterator
from contextlib import suppress

from ..._codecs import documents
from ..._errors import BadSample, DataError
from ..._model.reference import Reference
from ..._storage import paths
from ..common import image_lookup, probing, splits
from ..common.base import Listing, Request
from ..common.list_lines import IMAGE_SUFFIX
from .cityscapes import CLASSES

SUPPLIES = frozenset({"mask"})
OPTIONS = frozenset({"images", "classes", "mask_values"})

_IMAGE_LIST = re.compile(r"(.+)Images\.txt", re.IGNORECASE)
# Any whitespace separates two paths, but only after a suffix: a path may hold spaces.
_PATH = re.compile(rf"\S.*?(?:{IMAGE_SUFFIX}(?=\s)|$)")


def _lists(request: Request) -> dict[str, str]:
    folder = request.tree.first_folder(request.root, ["cityscapes"]) or request.root
    found = probing.given(request, ".txt") or [
        path for place in (request.root, folder) for path in request.tree.files(place, (".txt",))
    ]
    return {match[1]: path for path in found if (match := _IMAGE_LIST.fullmatch(paths.name(path)))}


def fits(request: Request) -> bool:
    # Food-101 and CUB have such lists of images too, but none of masks.
    return any(request.tree.spelt(_label_list(path)) for path in _lists(request).values())


def read(request: Request) -> Listing:
    if not (lists := _lists(request)):
        raise DataError(f"{request.root} has no <split>Images.txt; check --input")
    split, chosen = splits.choose(request, lists)

    found = [reference for path in chosen for reference in _references(request, path)]

    def references() -> Iterator[Reference]:
        yield from found
        for path in (path for path in lists.values() if path not in chosen):
            request.used.add(_label_list(path))
            with suppress(BadSample):  # It is refused when that split is read.
                for one in (path, _label_list(path)):
                    image_lookup.use_listed(request, _names(request, one), [paths.parent(path)])

    return Listing(references(), request.classes or CLASSES, split)


def _label_list(image_list: str) -> str:
    return image_list[: -len("Images.txt")] + "Labels.txt"


def _names(request: Request, path: str) -> list[str]:
    lines = documents.read_lines(request.tree.file(path))
    return [name for _, line in lines for name in _PATH.findall(line)]


def _references(request: Request, image_list: str) -> Iterator[Reference]:
    label_list = _label_list(image_list)
    request.used.add(label_list)
    images, labels = _names(request, image_list), _names(request, label_list)
    if len(images) != len(labels):
        raise DataError(
            f"{image_list} names {len(images)} files but {label_list} names {len(labels)}; "
            "they pair up by position, so make them equally long"
        )
    folder = paths.parent(image_list)
    find_image = image_lookup.exact_locator(request, images, [request.images or folder])
    find_label = image_lookup.exact_locator(request, labels, [folder])
    for image, label in zip(map(find_image, images), map(find_label, labels), strict=True):
        key = paths.without_suffix(paths.relative(image.path, request.images or folder))
        is_raw = label.path.lower().endswith("_labelids.png")
        yield Reference(key, image, mask=label, cityscapes_ids=is_raw)
