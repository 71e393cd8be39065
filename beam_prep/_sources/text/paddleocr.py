"""PaddleOCR's detection lists, as PPOCRLabel writes them: a path, a tab, and its words as JSON."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec

from ..._codecs import documents
from ..._errors import DataError
from ..._model.reference import File
from ..._storage import paths
from ..annotation_tools import layouts
from ..common import shapes
from ..common.base import Listing, Request
from ..common.fields import flattened
from ..common.named_labels import NamedSample

SUPPLIES = frozenset({"boxes", "segments", "corners"})
OPTIONS = frozenset({"images", "classes"})

_SIGN = re.compile(r'^[^\n{]+\s\[\s*\{[^\n]*"points"\s*:', re.MULTILINE)
_LINE = re.compile(r"(.+?)\s+(\[\s*[{\]].*)")
_CLASS_KEYS = ("key_cls", "label")
"""Those of sets for extracting key information."""
_KEYS = ("transcription", "points", "difficult", "id", *_CLASS_KEYS)


def _files(request: Request) -> list[str]:
    return layouts.find_documents(request, (".txt",), _SIGN)


def fits(request: Request) -> bool:
    return bool(_files(request))


def read(request: Request) -> Listing:
    files = _files(request)
    found = layouts.read_documents(request, files, partial(_samples, request), "PaddleOCR")
    for folder in map(paths.parent, files):  # PPOCRLabel keeps these beside its list.
        request.used.add(
            *(f"{folder}/{name}" for name in ("crop_img", "rec_gt.txt", "fileState.txt"))
        )
        if request.tree.folder(f"{folder}/crop_img"):
            found.samples.left_out = ["the word crops in crop_img/"]
    return found.listing(request, request.classes)


def _samples(request: Request, file: File, data: bytes) -> Iterator[NamedSample]:
    for number, line in documents.parse_lines(file, data):
        if not (match := _LINE.fullmatch(line)):
            fact = "is not a path, a tab and a JSON list; correct or remove it"
            raise DataError(f"{file.path} line {number} {fact}")
        yield layouts.sample_of(request, file, match[1], _shapes(match[2]))


def _shapes(text: str) -> Iterator[shapes.Shape]:
    for one in msgspec.json.decode(text, type=list[dict[str, Any]]):
        form = shapes.quadrilateral(
            shapes.checked(float(v) for x, y in one["points"] for v in (x, y))
        )
        name = next((one[key] for key in _CLASS_KEYS if one.get(key) not in (None, "None")), "text")
        words = str(one.get("transcription", ""))
        shape = shapes.word(form, words, str(name), difficult=bool(one.get("difficult")))
        shape.attributes |= flattened(one, _KEYS)
        yield shape
