"""Parquet files with a picture in each row, as Hugging Face `datasets` and pandas write them.

Listing reads only the label columns. Where the pictures lie is found out on all workers.
"""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from ..._errors import DataError
from ..._model.reference import File, Reference, Skip
from ..._storage import paths
from ..common import class_lists, splits
from ..common.base import Listing, Request
from ..common.class_files import ClassFile
from ..common.class_numbers import by_number
from ..common.named_labels import NamedSample, to_listing
from . import object_columns, shard_files
from .row_labels import Columns, add_labels, label_columns

SUPPLIES = frozenset({"label", "text", "mask", "boxes", "segments", "keypoints", "corners"})

_NAME = re.compile(r"\.parquet$", re.IGNORECASE)
_PICTURE = re.compile(r"image|img|picture|photo|jpe?g|png|webp|mask", re.IGNORECASE)
_MASK = re.compile(r"mask|seg|label|annotation", re.IGNORECASE)


def fits(request: Request) -> bool:
    shards = shard_files.find(request, _NAME)
    if not shard_files.are_the_dataset(request, shards):
        return False
    try:
        # Downloaders put a table of addresses beside their tars.
        return bool(_Shard(request.tree.file(shards[0])).pictures)
    except DataError:
        return True  # Reading will say what is wrong with it.


def read(request: Request) -> Listing:
    if not (shards := shard_files.find(request, _NAME)):
        raise DataError(f"{request.input} holds no Parquet file; check --input")
    files = shard_files.by_split(request, shards)
    split, chosen = splits.choose_names(request, files)
    declared = _Shard(request.tree.file(files[chosen[0]][0])).class_names(request)
    listed = class_lists.class_source(request, [request.root])
    if declared and request.classes is None:
        listed = ClassFile.plain("the table", declared)

    def read_shard(file: File) -> Iterator[NamedSample]:
        return _Shard(file).samples(request, listed.names if listed else ())

    found = shard_files.read_splits(request, files, chosen, read_shard, knows_classes=bool(listed))
    object_columns.settle_boxes(request, found)
    by_number(request, found, listed, first=0)
    return dataclasses.replace(to_listing(request, found, split, chosen), complete=_with_places)


class _Shard:
    def __init__(self, file: File) -> None:
        from ..._storage.archives import parquet  # It imports pyarrow, which few jobs need.

        self._file, self._parquet = file, parquet
        self._table = parquet.open_table(file)
        with parquet.reading(file):
            self._features = parquet.features(self._table)
            self._kinds = parquet.column_kinds(self._table)
        self.pictures = {
            name: f"{name}.bytes" if kind == "file" else name
            for name, kind in self._kinds.items()
            if (kind == "file" and self._feature(name).get("_type", "Image") == "Image")
            or (kind == "binary" and _PICTURE.search(name))
        }
        """The columns that hold pictures, and the path of each one's bytes."""

    def _feature(self, name: str) -> dict[str, Any]:
        feature = self._features.get(name)
        return feature if isinstance(feature, dict) else {}

    def _label_columns(self, request: Request) -> Columns:
        kinds = {name: kind for name, kind in self._kinds.items() if name not in self.pictures}
        named = [name for name in kinds if self._feature(name).get("_type") == "ClassLabel"]
        return label_columns(request, self._file.path, kinds, named)

    def _names(self, columns: Columns) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Those that the schema gives to the classes of objects, and of whole pictures."""
        objects = _class_names(self._features.get(columns.objects), object_columns.CLASSES)
        return objects, _class_names(self._features.get(columns.label), ())

    def class_names(self, request: Request) -> tuple[str, ...]:
        objects, whole = self._names(self._label_columns(request))
        if "label" in request.required or not objects:
            return whole
        return (*objects, *(name for name in whole if name not in objects))

    def _picture_columns(self, request: Request) -> tuple[str, str | None]:
        masks = [name for name in self.pictures if _MASK.search(name)]
        images = [name for name in self.pictures if name not in masks]
        image = "image" if "image" in images else images[0] if len(images) == 1 else None
        if image is None or (len(masks) > 1 and "mask" not in masks and "mask" in request.required):
            raise DataError(
                f"{self._file.path} has the columns {', '.join(self._kinds)}, of which "
                f"{len(self.pictures)} hold pictures; call the one to read `image`, "
                "and its mask `mask`"
            )
        return image, "mask" if "mask" in masks else masks[0] if len(masks) == 1 else None

    def samples(self, request: Request, classes: Sequence[str]) -> Iterator[NamedSample]:
        file, columns = self._file, self._label_columns(request)
        image, mask = self._picture_columns(request)
        unread = [name for name in self._kinds if name not in (*columns, image, mask)]
        if unread and request.needs and not request.required:  # The recipe keeps all labels.
            request.warn(f"these columns are not read: {', '.join(unread[:10])}")
        object_names, names = self._names(columns)
        wanted = [
            *filter(None, columns),
            *([f"{image}.path"] if self._kinds[image] == "file" else []),
        ]
        number = 0
        for group in range(self._table.num_row_groups):
            with self._parquet.reading(file):
                rows = self._table.read_row_group(group, wanted, use_threads=False).to_pylist()
                if len(rows) != self._table.metadata.row_group(group).num_rows:
                    raise ValueError(f"row group {group} has other rows than its footer says")
            for place, row in enumerate(rows):
                stated = str((row.get(image) or {}).get("path") or "").replace("\\", "/")
                whole, name = f"{file.path}/{number}", paths.name(stated)
                cell = partial(self._parquet.cell, file, group, place)
                picture = cell(self.pictures[image], f"{whole}/{name}" if name else whole)
                reference = Reference(name, picture, annotation=File(whole, 0, file.modified))
                reference.mask = cell(self.pictures[mask], f"{whole}/{mask}") if mask else None
                sample = NamedSample(reference)
                add_labels(request, sample, row, columns)
                sample.tags = [_in_list(tag, names, classes) for tag in sample.tags]
                for one in sample.objects:
                    one.name = _in_list(one.name, object_names, classes)
                yield sample
                number += 1


def _class_names(feature: Any, fields: Sequence[str]) -> tuple[str, ...]:
    """Of a `ClassLabel`, however its version of `datasets` nests lists and structs around it."""
    if isinstance(feature, list) and feature:
        return _class_names(feature[0], fields)
    if not isinstance(feature, dict):
        return ()
    if feature.get("_type") == "ClassLabel" and isinstance(feature.get("names"), list):
        return tuple(map(str, feature["names"]))
    inner = next((feature[name] for name in ("feature", *fields) if name in feature), None)
    return _class_names(inner, fields)


def _in_list(name: str | int, own: Sequence[str], classes: Sequence[str]) -> str | int:
    """A shard with a class list of its own is matched by name."""
    if (
        isinstance(name, int)
        and name < len(own)
        and own[name : name + 1] != classes[name : name + 1]
    ):
        return own[name]
    return name


def _with_places(references: list[Reference]) -> Iterator[Reference]:
    from ..._storage.archives.parquet import located

    for reference in references:
        if reference.skip is None:
            if image := located(reference.image):
                reference.image = image
            else:
                fact = "has no picture's bytes; write the table again with them embedded"
                reference.skip = Skip("missing_file", f"{reference.image.path} {fact}")
            reference.mask = reference.mask and located(reference.mask)
        yield reference
