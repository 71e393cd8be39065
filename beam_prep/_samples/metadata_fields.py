"""Metadata and attributes as fields of a batch, for `columns`."""

import datetime
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._errors import UsageError, unknown_name
from .._model.metadata import typed
from .._model.reference import Column, Dataset
from ..transforms._arrangements.base import Field
from ..transforms._sample import Sample

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


class MetadataField(NamedTuple):
    """A time is in microseconds since 1970. A missing value is NaN, or empty if it is text."""

    column: Column
    form: Field
    is_on_objects: bool

    def values(self, samples: Sequence[Sample]) -> Any:
        if self.is_on_objects:
            return [self._joined(_attributes_of(sample)) for sample in samples]
        return self._joined([sample.metadata for sample in samples])

    def _joined(self, holders: Sequence[Mapping[str, Any]]) -> Any:
        column, dtype = self.column, self.form.dtype
        values = [typed(holder.get(column.name), column) for holder in holders]
        if dtype == "str":
            return [value or "" for value in values]
        shape = tuple(side or 0 for side in column.shape)
        missing = np.full(shape, np.nan if dtype.startswith("float") else 0, dtype)
        arrays = [missing if one is None else np.asarray(_number(one), dtype) for one in values]
        if self.form.nesting and not self.is_on_objects:
            return [one.ravel() if len(self.form.shape) == 1 else one for one in arrays]
        return np.array(arrays, dtype).reshape(len(arrays), *shape)


def _attributes_of(sample: Sample) -> Sequence[Mapping[str, Any]]:
    objects = sample.objects
    return [{}] * len(objects) if objects.attributes is None else objects.attributes.tolist()


def _number(value: Any) -> Any:
    if not isinstance(value, datetime.date):
        return value
    if not isinstance(value, datetime.datetime):
        value = datetime.datetime.combine(value, datetime.time())
    moment = value if value.tzinfo else value.replace(tzinfo=datetime.UTC)
    return (moment - _EPOCH) // datetime.timedelta(microseconds=1)


def find_column(dataset: Dataset, name: str) -> tuple[Column, bool]:
    """And whether it is an attribute of objects."""
    found = {column.name: (column, True) for column in dataset.attributes}
    found |= {column.name: (column, False) for column in dataset.metadata}
    if name not in found:
        fact = unknown_name("column", name, found) if found else f"no sample has {name!r}"
        raise UsageError(f"--columns: {fact}")
    return found[name]


def metadata_field(dataset: Dataset, name: str, *, is_per_sample: bool) -> MetadataField:
    column, is_on_objects = find_column(dataset, name)
    nesting = int(is_on_objects)
    if column.dtype == "str":
        return MetadataField(column, Field("str", nesting=1 + nesting), is_on_objects)
    dtype = column.dtype if column.is_number else "int64"
    if not column.is_complete and not dtype.startswith("float"):
        dtype = "float64"
    if is_on_objects and (None in column.shape or (is_per_sample and column.shape)):
        raise UsageError(f"--columns: each object's {name!r} must have one size, or be one number")
    if is_per_sample:  # A tf.train.Example has flat lists of two kinds of number.
        dtype = "float32" if dtype.startswith("float") else "int64"
        is_list = is_on_objects or bool(column.shape)
        form = Field(dtype, (None,), nesting=1) if is_list else Field(dtype)
    elif is_on_objects:
        form = Field(dtype, (None, *column.shape), nesting=1)
    else:
        form = Field(dtype, column.shape, nesting=1) if None in column.shape else Field(dtype)
    return MetadataField(column, form, is_on_objects)


def with_typed_metadata(sample: Sample, dataset: Dataset) -> Sample:
    """With every name of the dataset's, each in one type. A missing value is None."""

    def complete(values: Mapping[str, Any], columns: Sequence[Column]) -> dict[str, Any]:
        return {column.name: typed(values.get(column.name), column) for column in columns}

    if dataset.metadata or sample.metadata:
        sample = sample.replace(metadata=complete(sample.metadata, dataset.metadata))
    if dataset.attributes:
        attributes = [complete(own, dataset.attributes) for own in _attributes_of(sample)]
        column = np.fromiter(attributes, object, len(attributes))
        sample = sample.replace(objects=sample.objects.replace(attributes=column))
    return sample
