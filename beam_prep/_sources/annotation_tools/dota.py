"""DOTA: for each image a text file of oriented boxes, `x1 y1 ... x4 y4 class difficulty`."""

import re
from collections.abc import Iterator
from itertools import islice

from ..._codecs import documents
from ..._errors import DataError
from ..._model.reference import File
from ..._storage import paths
from ..common import class_lists, fields, probing, shapes, splits
from ..common.base import Listing, Request
from ..common.class_files import is_class_file
from ..common.named_labels import NamedSample
from . import layouts

SUPPLIES = frozenset({"boxes", "corners"})
OPTIONS = frozenset({"images", "classes"})

_FOLDERS = re.compile(r"label_?txt.*|annfiles|annotations|labels", re.IGNORECASE)
_HEADER = re.compile(r"(imagesource|gsd|acquisition[ _]dates?)\s*:", re.IGNORECASE)
_NUMBER = r"[-+]?[\d.]+(?:[eE][-+]?\d+)?"
_LINE = re.compile(rf"((?:{_NUMBER}[\s,]+){{8}})(.+?)(?:[\s,]+(\d))?")
_PROBES = 16


def _label_folders(request: Request) -> Iterator[str]:
    tops = dict.fromkeys([request.root, *splits.folders_in(request, request.root).values()])
    for folder in (child for top in tops for child in request.tree.folders(top)):
        if _FOLDERS.fullmatch(paths.name(folder)):
            yield folder


def _label_files(request: Request, folder: str) -> Iterator[str]:
    files = request.tree.files_below(folder, (".txt",))
    return (path for path in files if not is_class_file(path))


def _is_dota(request: Request, folder: str) -> bool | None:
    """None if its files say nothing. A line of YOLO's has no word in it."""
    heads = (probing.head(request, path) for path in islice(_label_files(request, folder), _PROBES))
    firsts = [head.strip().partition("\n")[0].strip() for head in heads if head.strip()]
    if not firsts:
        return None
    is_named = paths.name(folder).lower().startswith(("labeltxt", "annfiles"))
    alike = [
        line
        for line in firsts
        if _HEADER.match(line)
        or (
            (match := _LINE.fullmatch(line)) and (is_named or re.search(r"[^\d\s.,eE+-]", match[2]))
        )
    ]
    return bool(alike) if is_named else len(alike) == len(firsts)


def fits(request: Request) -> bool:
    if request.is_file:
        return False
    verdicts = {_is_dota(request, folder) for folder in _label_folders(request)}
    # Beside a conversion to another layout, it is read only on request.
    return True in verdicts and False not in verdicts


def read(request: Request) -> Listing:
    folders = [folder for folder in _label_folders(request) if _is_dota(request, folder)]
    if not folders:
        raise DataError(f"{request.input} holds no labelTxt folder in DOTA's form; check --input")
    if len({paths.parent(folder) for folder in folders}) < len(folders):
        names = ", ".join(map(request.relative, folders))
        raise DataError(f"{request.input} holds several sets of labels ({names}); keep one there")
    listed = (path for folder in folders for path in _label_files(request, folder))
    found = layouts.read_label_files(request, splits.files_by_folder(request, listed), _shapes)
    found.samples.kinds = SUPPLIES
    return found.listing(request, class_lists.class_file(request, request.root, *folders))


def _shapes(sample: NamedSample, file: File, data: bytes) -> Iterator[shapes.Shape]:
    for number, line in documents.parse_lines(file, data):
        if header := _HEADER.match(line):
            if (value := fields.value_of(line[header.end() :].strip())) not in (
                None,
                "null",
                "None",
            ):
                sample.reference.metadata[header[1].lower().replace(" ", "_")] = value
            continue
        try:
            if not (match := _LINE.fullmatch(line)):
                raise ValueError
            corners = shapes.checked(map(float, match[1].replace(",", " ").split()))
        except ValueError:
            form = "x1 y1 x2 y2 x3 y3 x4 y4 class difficulty"
            raise layouts.bad_line(file, number, line, form) from None
        # 1 is difficult; 2 is what a tile has cut.
        flags = {"difficult": match[3] not in (None, "0"), "truncated": match[3] == "2"}
        yield shapes.Shape(match[2], shapes.oriented(corners), flags=flags)
