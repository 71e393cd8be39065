"""Apple's Create ML: a JSON list of images, with boxes by their centre. LabelImg writes it too."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from ..._codecs import documents
from ..._errors import DataError
from ..._model.reference import File
from ..._storage import paths
from ..common import box_units, class_lists, shapes
from ..common.base import Listing, Request
from ..common.fields import flattened
from ..common.named_labels import NamedSample
from . import layouts

SUPPLIES = frozenset({"boxes"})
OPTIONS = frozenset({"images", "classes"})

_IMAGE_KEYS = ("image", "imagefilename", "imageFilename", "imageURL")
_OBJECT_KEYS = ("annotations", "annotation")
_SIGN = re.compile(
    rf'\A\s*\[(?=.*"({"|".join(_IMAGE_KEYS)})"\s*:\s*")(?!.*"data"\s*:\s*\{{)'
    r'.*"(coordinates"\s*:\s*\{|annotations?"\s*:\s*\[\s*\])',
    re.DOTALL,
)


def _files(request: Request) -> list[str]:
    return layouts.find_documents(request, (".json",), _SIGN)


def fits(request: Request) -> bool:
    return bool(_files(request))


def read(request: Request) -> Listing:
    files = _files(request)
    found = layouts.read_documents(request, files, partial(_samples, request), "Create ML")
    found.samples.kinds = SUPPLIES
    folders = dict.fromkeys([request.root, *map(paths.parent, files)])
    return found.listing(request, class_lists.class_file(request, *folders))


def _samples(request: Request, file: File, data: bytes) -> Iterator[NamedSample]:
    for number, entry in enumerate(documents.parse_json(file, data, list[dict[str, Any]]), 1):
        name, objects = (
            next(filter(None, map(entry.get, keys)), None) for keys in (_IMAGE_KEYS, _OBJECT_KEYS)
        )
        if not isinstance(name, str):
            raise DataError(f"{file.path}: entry {number} names no `image`; add it")
        sample = layouts.sample_of(request, file, name, _shapes(objects or ()))
        sample.reference.metadata = flattened(entry, (*_IMAGE_KEYS, *_OBJECT_KEYS))
        yield sample


def _shapes(objects: Any) -> Iterator[shapes.Shape]:
    for one in objects:
        numbers = shapes.checked(
            float(one["coordinates"][key]) for key in ("x", "y", "width", "height")
        )
        box = shapes.rectangle(*box_units.corners(numbers, "cxcywh"))
        attributes = flattened(one, ("label", "coordinates"))
        yield shapes.Shape(
            "" if one["label"] is None else str(one["label"]).strip(), box, attributes=attributes
        )
