"""Hugging Face's imagefolder: images, and `metadata.jsonl` with a line for each."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import msgspec

from ..._codecs import documents
from ..._errors import DataError
from ..._model.reference import File, Reference
from ..._storage import paths
from ..common import class_lists, image_lookup, probing, splits
from ..common.base import Listing, Request
from ..common.class_numbers import by_number
from ..common.named_labels import NamedSample, NamedSet, to_listing
from . import box_formats
from .row_labels import LabelCells, add_classes, add_labels, label_columns

SUPPLIES = frozenset({"label", "text", "boxes", "segments", "keypoints", "corners"})
OPTIONS = frozenset({"images", "classes", "input_boxes", "label_frame"})

_FILE = "metadata.jsonl"


def _tables(request: Request) -> dict[str, str]:
    if request.is_file:
        return {"": request.input} if paths.name(request.input) == _FILE else {}
    folders = {"": request.root} | splits.folders_in(request, request.root)
    found = {name: request.tree.spelt(f"{folder}/{_FILE}") for name, folder in folders.items()}
    return {
        name: path
        for name, path in found.items()
        if path and "file_name" in probing.head(request, path)
    }


def fits(request: Request) -> bool:
    return bool(_tables(request))


def read(request: Request) -> Listing:
    if not (tables := _tables(request)):
        raise DataError(f"{request.input} holds no {_FILE} with a `file_name`; check --input")
    request.used.add(*tables.values())
    found, cells = NamedSet(), LabelCells()
    for name, path in tables.items():
        for sample in _samples(request, request.tree.file(path), cells):
            # One file at the top may describe the folders of all splits.
            own = name or splits.on_path(request, sample.reference.image.path)
            found.by_split.setdefault(own, []).append(sample)
    found.divide_by_column(request)
    split, chosen = splits.choose_names(request, found.by_split)
    add_classes(found, cells)
    box_formats.settle(request, found)
    folders = [request.root, *map(paths.parent, tables.values())]
    by_number(request, found, class_lists.class_source(request, folders), first=0)
    return to_listing(request, found, split, chosen)


def _rows(file: File) -> Iterator[dict[str, Any]]:
    for number, line in documents.read_lines(file):
        try:
            row = msgspec.json.decode(line, type=dict[str, Any])
        except (msgspec.DecodeError, RecursionError):
            row = {}
        if not isinstance(row.get("file_name"), str) or not paths.is_local(row["file_name"]):
            fact = "is not a JSON object with a `file_name`; correct or remove it"
            raise DataError(f"{file.path} line {number} {fact}")
        yield row


def _samples(request: Request, file: File, cells: LabelCells) -> Iterator[NamedSample]:
    rows = list(_rows(file))
    kinds = {
        name: "nested" if isinstance(value, list | dict) else "plain"
        for row in rows
        for name, value in row.items()
        if value is not None
    }
    columns = dataclasses.replace(label_columns(request, file.path, kinds), key="")
    names = [row["file_name"] for row in rows]
    locate = image_lookup.exact_locator(request, names, [request.images or paths.parent(file.path)])
    for row in rows:
        image = locate(row.pop("file_name"))
        sample = NamedSample(Reference(request.relative(image.path), image, annotation=file))
        add_labels(request, sample, row, columns, cells)
        yield sample
