"""Named values on samples and objects: their types, and how they travel."""

import datetime
import decimal
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
from msgspec.msgpack import Ext
from msgspec.structs import replace

from .._errors import DataError
from .label_counts import LabelCounts
from .reference import Column, Dataset, Reference

_ARRAY, _TIME = 1, 2
_TYPES = {bool: "bool", int: "int64", float: "float64", str: "str"}
_NUMBERS = "biuf"


def plain_values(values: Mapping[Any, Any]) -> dict[str, Any]:
    """As metadata holds them. A missing value is left out, and one of another type is its JSON."""
    plain = {}
    for name, given in values.items():
        if (value := given if type(given) in (str, bool) else _plain(given)) is not None:
            plain[str(name)] = value
    return plain


def _plain(value: Any) -> Any:
    if hasattr(value, "detach"):  # A tensor of PyTorch's, as a model's output is.
        value = value.detach().cpu()
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if hasattr(value, "to_utc_datetime"):  # Beam's Timestamp.
        value = value.to_utc_datetime(has_tz=True)
    if isinstance(value, list | tuple) or hasattr(value, "__array__"):
        value = _as_array(value)
    if value is None or isinstance(value, np.ndarray):
        return value
    if isinstance(value, datetime.date):
        # pandas' Timestamp is a datetime, and its NaT is unequal to itself.
        return _parse_time(value.isoformat()) if value == value else None
    if isinstance(value, float | decimal.Decimal):
        return None if math.isnan(value) else float(value)
    if type(value) in _TYPES:
        return str(value) if isinstance(value, int) and not -(2**63) <= value < 2**63 else value
    return value if isinstance(value, str) else msgspec.json.encode(value, enc_hook=str).decode()


def _as_array(value: Any) -> Any:
    """A number, an array of numbers, or else what it was."""
    try:
        array = np.asarray(value)
    except ValueError:  # Its rows differ in length.
        return value
    if array.ndim == 0:
        return array.item()
    return array if array.dtype.kind in _NUMBERS else array.tolist()


def _parse_time(text: str) -> datetime.date:
    has_time = len(text) > len("2024-01-31")
    return (datetime.datetime if has_time else datetime.date).fromisoformat(text)


def column_of(name: str, value: Any) -> Column:
    if isinstance(value, np.ndarray):
        return Column(name, value.dtype.name, value.shape)
    if isinstance(value, datetime.datetime):
        return Column(name, "time" if value.tzinfo is None else "utc_time")
    return Column(
        name, "date" if isinstance(value, datetime.date) else _TYPES.get(type(value), "str")
    )


@dataclass
class _Columns:
    holders: int = 0
    types: dict[str, Column] = field(default_factory=dict)
    values: Counter[str] = field(default_factory=Counter)

    def add(self, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            self.values[name] += 1
            known = self.types.get(name)
            if known is None or known.dtype != _TYPES.get(type(value)) or known.shape:
                self._widen(column_of(name, value))

    def merge(self, other: "_Columns") -> None:
        self.holders += other.holders
        self.values.update(other.values)
        for column in other.types.values():
            self._widen(column)

    def _widen(self, column: Column) -> None:
        if (known := self.types.setdefault(column.name, column)) != column:
            self.types[column.name] = _common(known, column)

    def columns(self) -> tuple[Column, ...]:
        return tuple(
            replace(column, is_complete=self.values[name] == self.holders)
            for name, column in sorted(self.types.items())
        )

    @classmethod
    def of(cls, holders: int, columns: Sequence[Column]) -> "_Columns":
        types = {column.name: replace(column, is_complete=True) for column in columns}
        return cls(
            holders, types, Counter({one.name: holders for one in columns if one.is_complete})
        )


@dataclass
class Schema:
    """What some references carry besides their labels. Schemas merge alike in any order."""

    metadata: _Columns = field(default_factory=_Columns)
    attributes: _Columns = field(default_factory=_Columns)
    has_cut_pictures: bool = False
    has_cut_words: bool = False
    labels: LabelCounts = field(default_factory=LabelCounts)
    """Counted only for an export."""

    @classmethod
    def known(
        cls, metadata: Sequence[Column], attributes: Sequence[Column], has_cut_pictures: bool
    ) -> "Schema":
        return cls(_Columns.of(1, metadata), _Columns.of(1, attributes), has_cut_pictures)

    def add(self, reference: Reference) -> None:
        self.metadata.holders += 1
        self.attributes.holders += len(reference.objects)
        if reference.metadata:
            self.metadata.add(reference.metadata)
        for one in reference.objects:
            if one.attributes:
                self.attributes.add(one.attributes)
        if reference.window or reference.to_original:
            self.has_cut_pictures = True
            self.has_cut_words |= bool(reference.window and reference.text)

    def merge(self, other: "Schema") -> None:
        self.metadata.merge(other.metadata)
        self.attributes.merge(other.attributes)
        self.has_cut_pictures |= other.has_cut_pictures
        self.has_cut_words |= other.has_cut_words
        self.labels.merge(other.labels)

    def of(self, dataset: Dataset) -> Dataset:
        """No listing says whether its objects have texts, which their crops take as labels."""
        labels = {*dataset.labels, "text"} if self.has_cut_words else dataset.labels
        return replace(
            dataset,
            labels=tuple(sorted(labels)),
            metadata=self.metadata.columns(),
            attributes=self.attributes.columns(),
            has_cut_pictures=self.has_cut_pictures,
        )


def _common(one: Column, other: Column) -> Column:
    if len(one.shape) != len(other.shape):
        ranks = sorted(len(column.shape) for column in (one, other))
        raise DataError(
            f"the values of {one.name!r} have {ranks[0]} dimensions in some samples and "
            f"{ranks[1]} in others; give them one form, or different names"
        )
    shape = tuple(a if a == b else None for a, b in zip(one.shape, other.shape, strict=True))
    if one.is_number and other.is_number:
        return Column(one.name, np.promote_types(one.dtype, other.dtype).name, shape)
    return Column(one.name, one.dtype if one.dtype == other.dtype else "str", shape)


def typed(value: Any, column: Column) -> Any:
    """A value, also one that was read from JSON, in its column's type."""
    if value is None:
        return None
    if column.is_number:
        array = np.asarray(value, column.dtype)
        return array if column.shape else array.item()
    if column.dtype == "str":
        return value.isoformat() if isinstance(value, datetime.date) else str(value)
    return _parse_time(value) if isinstance(value, str) else value


def _pack_array(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value.item()  # One of NumPy's numbers.
    return Ext(_ARRAY, msgspec.msgpack.encode([value.dtype.str, value.shape, value.tobytes()]))


def _unpack(code: int, data: memoryview) -> Any:
    if code == _TIME:
        return _parse_time(str(data, "ascii"))
    dtype, shape, values = msgspec.msgpack.decode(data)
    return np.frombuffer(values, dtype).reshape(shape)


_encode = msgspec.msgpack.Encoder(enc_hook=_pack_array).encode
decode = msgspec.msgpack.Decoder(Reference, ext_hook=_unpack).decode


def encode(reference: Reference) -> bytes:
    """A reference with its metadata. MessagePack by itself would give a time back as text."""
    if reference.metadata:
        reference = replace(reference, metadata=_with_marked_times(reference.metadata))
    if any(one.attributes for one in reference.objects):
        objects = (
            replace(one, attributes=_with_marked_times(one.attributes)) for one in reference.objects
        )
        reference = replace(reference, objects=tuple(objects))
    return _encode(reference)


def _with_marked_times(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: Ext(_TIME, value.isoformat().encode()) if isinstance(value, datetime.date) else value
        for name, value in sorted(values.items())
    }
