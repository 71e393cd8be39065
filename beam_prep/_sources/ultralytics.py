"""Ultralytics folders, described by their YAML file."""

import re
from typing import Any

from .._codecs import documents
from .._errors import DataError, UsageError
from .._storage import paths
from . import yolo_labels
from .base import Listing, Request, is_split

SUPPLIES = frozenset({"boxes"})

_CLASS_KEYS = re.compile(r"""^\W*(names|nc)["']?\s*:""", re.MULTILINE)
_NOTHING = ("", "null", "~", "None")


def _descriptions(request: Request) -> list[str]:
    found = request.given(".yaml", ".yml") or request.tree.files(request.input, (".yaml", ".yml"))
    return [
        path for path in found if path == request.input or _CLASS_KEYS.search(request.head(path))
    ]


def fits(request: Request) -> bool:
    return bool(_descriptions(request))


def read(request: Request) -> Listing:
    found = _descriptions(request)
    if len(found) != 1:
        raise UsageError(
            f"{request.input} holds {len(found)} dataset YAML files; point --input at one"
        )
    document = documents.read_yaml(request.tree.file(found[0]), typed=False)
    if not isinstance(document, dict):
        raise DataError(f"{found[0]} must be a mapping with `train`, `val` and `names`")
    values = {
        name: value if isinstance(value, list) else [value]
        for name, value in document.items()
        if (is_split(name) or name == request.split) and value and value not in _NOTHING
    }
    if not values:
        raise DataError(f"{found[0]} names no split; add `train:` or `val:` with a folder")
    split, chosen = request.choose(values)
    base = str(document.get("path", ""))
    entries = [_locate(request, found[0], base, str(entry)) for one in chosen for entry in one]
    classes = request.classes or _classes(document, found[0])
    return yolo_labels.listing(request, entries, classes, split, keypoints="kpt_shape" in document)


def _locate(request: Request, description: str, base: str, entry: str) -> str:
    """Below the YAML file if it is there, since `path` and `../` often describe another machine."""
    tree = request.tree
    parts = [part for part in entry.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    stated = paths.join(paths.join(request.root, "" if base in _NOTHING else base), entry)
    # Never cut down to `images`, or `train/images` could become any other split's.
    shortest = 2 if parts and parts[-1].lower() == "images" else 1
    tails = (parts[start:] for start in range(max(1, len(parts) - shortest + 1)))
    near = [paths.join(request.root, "/".join(tail)) for tail in tails]
    places = (
        [*near, stated]
        if entry.startswith("..") or not paths.is_local(request.root)
        else [stated, *near]
    )
    for place in places:
        if tree.is_closed(place, request.root):
            continue
        if tree.folder(place) or tree.file(place).exists:
            return place
    raise DataError(
        f"{description} names {entry!r}, but {near[0]} does not exist; correct the path"
    )


def _classes(document: dict[str, Any], path: str) -> list[str]:
    names, count = document.get("names"), str(document.get("nc", ""))
    if isinstance(names, dict):
        if set(names) != set(map(str, range(len(names)))):
            raise DataError(f"{path}: `names` must number its classes from 0, without gaps")
        names = [names[str(number)] for number in range(len(names))]
    if not names and count.isdecimal() and len(count) < 7:
        names = [str(number) for number in range(int(count))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise DataError(f"{path} needs `names`, a list of classes; or pass --classes")
    if count.isdecimal() and int(count) != len(names):
        raise DataError(f"{path}: `nc` is {count} but `names` has {len(names)}; make them agree")
    return names
