"""KITTI's object labels: for each image a text file, with a class and 14 numbers on each line."""

import re
from collections.abc import Iterator

import numpy as np

from ..._codecs import documents
from ..._errors import DataError
from ..._model.reference import File
from ..common import class_lists, shapes, splits
from ..common.base import Listing, Request
from ..common.named_labels import NamedSample
from . import layouts

SUPPLIES = frozenset({"boxes"})
OPTIONS = frozenset({"images", "classes"})

_LINE = re.compile(
    r"(\S*[^\s\d.:]\S*?(?: [^\s\d.+-]\S*)*)((?:\s+[-+]?[\d.]+(?:[eE][-+]?\d+)?){14,15})"
)
_FORM = "class truncated occluded alpha x1 y1 x2 y2 height width length x y z rotation_y"


def _files(request: Request) -> list[str]:
    def holds_labels(_: str, lines: list[str]) -> bool:
        return 2 * sum(bool(_LINE.fullmatch(line)) for line in lines) >= len(lines)

    return layouts.find_label_files(request, holds_labels)


def fits(request: Request) -> bool:
    return bool(_files(request))


def read(request: Request) -> Listing:
    if not (files := _files(request)):
        raise DataError(f"{request.input} holds no label files in KITTI's form; check --input")
    by_split = splits.files_by_folder(request, files)
    if len(by_split) == 1 and request.tree.first_folder(request.root, ["ImageSets"]):
        by_split = {"": files}  # Its lists divide training/.
    found = layouts.read_label_files(request, by_split, _shapes)
    found.samples.kinds = SUPPLIES
    return found.listing(request, class_lists.class_file(request, request.root))


def _shapes(_: NamedSample, file: File, data: bytes) -> Iterator[shapes.Shape]:
    for number, line in documents.parse_lines(file, data):
        try:
            if not (match := _LINE.fullmatch(line)):
                raise ValueError
            truncation, occluded, alpha, *rest = shapes.checked(map(float, match[2].split()))
        except ValueError:
            raise layouts.bad_line(file, number, line, _FORM) from None
        box = shapes.rectangle(*rest[:4])
        if match[1].lower() == "dontcare":
            yield shapes.ignore_region(box)
            continue
        attributes: dict[str, object] = {"truncation": truncation, "occlusion": int(occluded)}
        if max(rest[4:7]) > 0:  # Exports of plain boxes write 0 or -1 for all of these.
            attributes |= {"alpha": alpha, "rotation_y": rest[10]}
            attributes |= {"dimensions": np.array(rest[4:7]), "location": np.array(rest[7:10])}
        if len(rest) > 11:
            attributes["score"] = rest[11]
        yield shapes.Shape(match[1], box, None, {"truncated": truncation > 0}, attributes)
