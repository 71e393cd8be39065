"""Parquet files with an image in each row, as Hugging Face `datasets` and pandas write them.

Listing reads only the label columns. Where the images lie is found out on all workers.
"""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ..._errors import DataError
from ..._model.reference import File, Reference, Skip
from ..._storage import paths
from ..common import class_lists, splits
from ..common.base import Listing, Request
from ..common.class_files import ClassFile
from ..common.class_numbers import by_number
from ..common.named_labels import NamedSample, to_listing
from . import box_formats, object_columns, shard_files
from .row_labels import ClassName, Columns, LabelCells, add_classes, add_labels, label_columns

SUPPLIES = frozenset({"label", "text", "mask", "boxes", "segments", "keypoints", "corners"})
OPTIONS = frozenset({"classes", "mask_values", "input_boxes", "label_frame"})

_NAME = re.compile(r"\.parquet$", re.IGNORECASE)
_PICTURE = re.compile(r"image|img|picture|photo|jpe?g|png|webp|mask", re.IGNORECASE)
_NUMBER_TYPES = {"halffloat": "float16", "float": "float32", "double": "float64"} | {
    name: name for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")
}
"""NumPy's names, by Arrow's."""
_BYTES = ("file", "binary")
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
    is_divided = len(files) == 1 and _Shard(request.tree.file(shards[0])).has_split_column
    split, chosen = ("", list(files)) if is_divided else splits.choose_names(request, files)
    first = _Shard(request.tree.file(files[chosen[0]][0]))
    of_objects, of_images = first.class_names(request)
    listed = class_lists.class_source(request, [request.root])
    if request.classes is None and (of_objects or of_images):
        listed = ClassFile.plain(
            "the table", [*of_objects, *(n for n in of_images if n not in of_objects)]
        )
    cells = LabelCells()

    def read_shard(file: File) -> Iterator[NamedSample]:
        return _Shard(file).samples(request, cells)

    found = shard_files.read_splits(
        request,
        files,
        chosen,
        read_shard,
        needs_all=lambda: not listed and first.has_classes(request),
    )
    if is_divided:
        found.divide_by_column(request)
        split, chosen = splits.choose_names(request, found.by_split)
    add_classes(found, cells)
    box_formats.settle(request, found)
    by_number(request, found, listed, first=0)
    if of_objects and of_images and request.classes is None and found.classes:
        found.classes, found.tag_classes = of_objects, of_images
    found.left_out = first.unread_columns(request)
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
        """The columns that hold images, and the path of each one's bytes."""

    def _feature(self, name: str) -> dict[str, Any]:
        feature = self._features.get(name)
        return feature if isinstance(feature, dict) else {}

    @property
    def has_split_column(self) -> bool:
        return any(
            name.lower() == "split" and kind == "plain" for name, kind in self._kinds.items()
        )

    def _label_columns(self, request: Request) -> Columns:
        kinds = {name: kind for name, kind in self._kinds.items() if name not in self.pictures}
        named = [name for name in kinds if self._feature(name).get("_type") == "ClassLabel"]
        named = [name for name in named if name.lower() != "split"]
        columns = label_columns(request, self._file.path, kinds, named)
        # A dataset has one class list. Where that is its masks', a scene's class is metadata.
        reads_masks = "mask" in request.needs and self._picture_columns(request)[1]
        return dataclasses.replace(columns, label="") if reads_masks else columns

    def has_classes(self, request: Request) -> bool:
        columns = self._label_columns(request)
        return bool(columns.label or columns.objects or columns.object_lists)

    def unread_columns(self, request: Request) -> list[str]:
        read = self._picture_columns(request)
        files = (name for name, kind in self._kinds.items() if kind in _BYTES and name not in read)
        return [f"the column {name}" for name in files]

    def class_names(self, request: Request) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Those that the schema gives to the classes of objects, and of whole images."""
        columns = self._label_columns(request)
        lists = {name: self._features.get(name) for name in columns.object_lists}
        objects = _class_names(self._features.get(columns.objects, lists), object_columns.CLASSES)
        return objects, _class_names(self._features.get(columns.label), ())

    def _picture_columns(self, request: Request) -> tuple[str, str | None]:
        masks = [name for name in self.pictures if _MASK.search(name)]
        images = [name for name in self.pictures if name not in masks]
        image = "image" if "image" in images else images[0] if len(images) == 1 else None
        if image is None or (len(masks) > 1 and "mask" not in masks and "mask" in request.required):
            raise DataError(
                f"{self._file.path} has the columns {', '.join(self._kinds)}, of which "
                f"{len(self.pictures)} hold images; call the one to read `image`, "
                "and its mask `mask`"
            )
        return image, "mask" if "mask" in masks else masks[0] if len(masks) == 1 else None

    def samples(self, request: Request, cells: LabelCells) -> Iterator[NamedSample]:
        file, columns = self._file, self._label_columns(request)
        image, mask = self._picture_columns(request)
        object_names, _ = self.class_names(request)
        names = {
            name: _class_names(self._features.get(name), ())
            for name in self._kinds
            if name not in (columns.objects, *columns.object_lists)
        }
        for number, (group, place, row) in enumerate(self._rows(image, columns)):
            stated = str((row.pop(image, None) or {}).get("path") or "").replace("\\", "/")
            whole, name = f"{file.path}/{number}", paths.name(stated)
            cell = partial(self._parquet.cell, file, group, place)
            picture = cell(self.pictures[image], f"{whole}/{name}" if name else whole)
            reference = Reference(name, picture, annotation=File(whole, 0, file.modified))
            reference.mask = cell(self.pictures[mask], f"{whole}/{mask}") if mask else None
            sample = NamedSample(reference)
            row = {key: _named(value, names.get(key, ())) for key, value in row.items()}
            add_labels(request, sample, row, columns, cells)
            for one in sample.objects:
                one.name = _named(one.name, object_names)
            yield sample

    def _has_names(self, column: str) -> bool:
        return bool(_class_names(self._features.get(column), ()))

    def _rows(self, image: str, columns: Columns) -> Iterator[tuple[int, int, dict[str, Any]]]:
        """Each with its row group and its place there, and without the columns of bytes."""
        wanted = [
            n
            for n, kind in self._kinds.items()
            if kind not in _BYTES and not n.startswith("__index")
        ]
        wanted += [f"{image}.path"] if self._kinds[image] == "file" else []
        for group in range(self._table.num_row_groups):
            with self._parquet.reading(self._file):
                table = self._table.read_row_group(group, wanted, use_threads=False)
                if (count := table.num_rows) != self._table.metadata.row_group(group).num_rows:
                    raise ValueError(f"row group {group} has other rows than its footer says")
                values = {
                    n: _values(table[n], n in columns.names or self._has_names(n))
                    for n in table.column_names
                }
            for place in range(count):
                yield group, place, {name: column[place] for name, column in values.items()}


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


def _values(column: Any, is_label: bool) -> Sequence[Any]:
    """Lists of numbers, such as embeddings, become arrays of their own type."""
    item = column.type
    while hasattr(item, "value_type") and not hasattr(item, "index_type"):
        item = item.value_type
    values: list[Any] = column.to_pylist()
    if item != column.type and not is_label and str(item) in _NUMBER_TYPES:
        with suppress(ValueError, TypeError):  # Its rows differ in length, or hold nulls.
            return [one and np.array(one, _NUMBER_TYPES[str(item)]) for one in values]
    return values


def _named(value: Any, names: Sequence[str]) -> Any:
    """A `ClassLabel` by its name, as each shard may have a list of its own."""
    if not names:
        return value
    if isinstance(value, list):
        return [_named(one, names) for one in value]
    if isinstance(value, int):
        return None if value < 0 else ClassName(names[value]) if value < len(names) else value
    return value


def _with_places(references: list[Reference]) -> Iterator[Reference]:
    from ..._storage.archives.parquet import located

    for reference in references:
        if reference.skip is None:
            if image := located(reference.image):
                reference.image = image
            else:
                fact = "has no image's bytes; write the table again with them embedded"
                reference.skip = Skip("missing_file", f"{reference.image.path} {fact}")
            reference.mask = reference.mask and located(reference.mask)
        yield reference
