"""Whole samples as the rows of a Parquet file. Importing this module imports pyarrow."""

import io
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from ..._model.metadata import typed
from ..._model.reference import Column, Dataset
from ...transforms._record import Record, decode_polygons
from .base import Format, Target
from .coco import area_of, extent_of
from .names import distinct_names, stem_of, suffix_of
from .packs import ContainerWriter, Packed

# The Hub's viewer reads a whole row group to show one row.
_GROUP_ROWS, _GROUP_BYTES = 1000, 32 << 20
_LENGTH_PREFIX = 4
_PICTURES = ("image", "mask")
_OF_ROWS = (*_PICTURES, "key", "image_id", "width", "height", "objects", "label", "text")
_OF_OBJECTS = ("bbox", "category", "area", "iscrowd", "polygons", "rle", "keypoints", "corners")


class _Type(NamedTuple):
    """A column's type, for Arrow and as `datasets` describes it."""

    arrow: Any
    feature: Mapping[str, Any]


def _value(dtype: str) -> _Type:
    return _Type(pa.type_for_alias(dtype), {"dtype": dtype, "_type": "Value"})


def _list(item: _Type, length: int = -1) -> _Type:
    # Every version of `datasets` knows `Sequence`; only the later ones know `List`.
    feature = {"feature": item.feature, "length": length, "_type": "Sequence"}
    return _Type(pa.list_(item.arrow, length), feature)


def _struct(fields: Mapping[str, _Type]) -> _Type:
    arrow = pa.struct({name: one.arrow for name, one in fields.items()})
    return _Type(arrow, {name: one.feature for name, one in fields.items()})


def _of_column(column: Column) -> _Type:
    times = {"date": pa.date32(), "time": pa.timestamp("us"), "utc_time": pa.timestamp("us", "UTC")}
    if arrow := times.get(column.dtype):
        name = "date32" if column.dtype == "date" else str(arrow)
        return _Type(arrow, {"dtype": name, "_type": "Value"})
    type = _value("string" if column.dtype == "str" else column.dtype)
    for _ in column.shape:
        type = _list(type)
    return type


def _name_of(column: Column, taken: Collection[str]) -> str:
    return f"metadata_{column.name}" if column.name in taken else column.name


def _cell(value: Any, column: Column) -> Any:
    value = typed(value, column)
    return value.tolist() if column.shape and value is not None else value


def _schema(dataset: Dataset) -> Any:
    picture = _Type(pa.struct({"bytes": pa.binary(), "path": pa.string()}), {"_type": "Image"})
    names = distinct_names(dataset.classes)  # `datasets` refuses one that repeats.
    named_class = _Type(pa.int64(), {"names": names, "_type": "ClassLabel"})
    whole, number, text = _value("int64"), _value("float64"), _value("string")

    def present(kinds: Mapping[str, Mapping[str, _Type]]) -> dict[str, _Type]:
        held = (types for kind, types in kinds.items() if kind in dataset.labels)
        return {name: one for types in held for name, one in types.items()}

    of_objects = {
        "boxes": {
            "bbox": _list(number, 4),
            "category": named_class,
            "area": number,
            "iscrowd": _value("bool"),
        },
        "segments": {"polygons": _list(_list(number)), "rle": text},
        "keypoints": {"keypoints": _list(_list(number, 3))},
        "corners": {"corners": _list(_list(number, 2), 4)},
    }
    attributes = {_name_of(one, _OF_OBJECTS): _of_column(one) for one in dataset.attributes}
    objects = _struct(
        {name: _list(one) for name, one in (present(of_objects) | attributes).items()}
    )
    label = _list(named_class) if dataset.is_multi_label else named_class
    row = _struct(
        {
            "image": picture,
            **present({"mask": {"mask": picture}}),
            "key": text,
            "image_id": whole,
            "width": whole,
            "height": whole,
            **present({"boxes": {"objects": objects}, "label": {"label": label}}),
            **present({"text": {"text": text}}),
            **{_name_of(one, _OF_ROWS): _of_column(one) for one in dataset.metadata},
        }
    )
    description = msgspec.json.encode({"info": {"features": row.feature}})
    return pa.schema(row.arrow, {"huggingface": description})


def _row(sample: Packed, dataset: Dataset) -> dict[str, Any]:
    """Every column that there could be. Arrow takes those of the schema."""
    record, stem = sample.record, stem_of(sample.record.key)
    return {
        "image": {"bytes": sample.image, "path": stem + suffix_of(record.format, record.file_name)},
        "mask": {"bytes": sample.mask, "path": f"{stem}.mask.png"} if sample.mask else None,
        "key": record.key,
        "image_id": record.image_id,
        "width": record.width,
        "height": record.height,
        "objects": _objects(record, dataset),
        "label": record.labels if dataset.is_multi_label else record.label,
        "text": record.text,
        **{
            _name_of(one, _OF_ROWS): _cell((record.metadata or {})[one.name], one)
            for one in dataset.metadata
        },
    }


def _objects(record: Record, dataset: Dataset) -> dict[str, Any]:
    objects = record.objects
    return {
        "bbox": [extent_of(box) for box in objects.boxes],
        "category": objects.labels,
        "area": [area_of(record, row) for row in range(len(objects.boxes))],
        "iscrowd": objects.crowd,
        "polygons": [decode_polygons(one) for one in objects.polygons],
        "rle": objects.rles,
        "keypoints": objects.keypoints,
        "corners": objects.corners,
        **{
            _name_of(one, _OF_OBJECTS): [
                _cell(value, one) for value in (objects.attributes or {})[one.name]
            ]
            for one in dataset.attributes
        },
    }


class ParquetWriter(ContainerWriter):
    """Images are stored plain, so that the index can point straight at their bytes."""

    def __init__(self, format: Format, target: Target, shard: int) -> None:
        super().__init__(format, target, shard)
        self._group: list[Packed] = []
        self._group_bytes = 0
        self._schema = _schema(target.dataset)
        self._unsaved = _Unsaved()
        self._writer = pq.ParquetWriter(
            self._unsaved,
            self._schema,
            compression="none",
            use_dictionary=False,
            write_statistics=False,
            write_page_index=True,
        )

    def write(self, sample: Packed) -> None:
        self.index.add(sample.record)
        self.keep_record(sample.json)
        self._group.append(sample)
        self._group_bytes += len(sample.image) + len(sample.mask)
        if len(self._group) >= _GROUP_ROWS or self._group_bytes >= _GROUP_BYTES:
            self._write_group()

    def close(self) -> bytes:
        if self._group:
            self._write_group()
        self._writer.close()
        self.file.write(self._unsaved.take())
        return super().close()

    def _write_group(self) -> None:
        rows = [_row(sample, self.target.dataset) for sample in self._group]
        self._writer.write_table(pa.Table.from_pylist(rows, self._schema))
        written, end = self._unsaved.take(), 0
        for member in (name for name in _PICTURES if name in self._schema.names):
            for data in (getattr(sample, member) for sample in self._group):
                start = _place(data, written, end)
                self.index.place(member, self.name, self.file.size + start, data)
                end = start + len(data)
        self.file.write(written)
        self._group, self._group_bytes = [], 0


def _place(data: bytes, written: bytes, after: int) -> int:
    """Any place that holds these bytes will do, so no page header needs parsing."""
    is_next = data and written.startswith(data, after + _LENGTH_PREFIX)
    return after + _LENGTH_PREFIX if is_next else written.index(data, after)


class _Unsaved(io.RawIOBase):
    """What Arrow has written since it was last asked. Storage errors so never pass through it."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._parts.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)
