"""Taking a field's nested lists apart into flat values, and putting them together again."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...transforms._arrangements.base import Field, as_field
from .base import Damaged

TEXT_TYPES = ("bytes", "str")


class Flat(NamedTuple):
    """A field as stored: its values' bytes, their shapes in a row, and its lists' lengths."""

    values: Sequence[Any]
    shapes: Sequence[int]
    lengths: Sequence[int]
    """Each list's length, outermost first and depth first."""


def flatten(column: Any, field: Field) -> Flat:
    lengths: list[int] = []
    values = [_stored(leaf, field) for leaf in _leaves(column, field.nesting, lengths)]
    return Flat(values, [side for value in values for side in value.shape], lengths)


# This and `_nest` are not closures: one that calls itself would keep its batch in memory.
def _leaves(node: Any, depth: int, lengths: list[int]) -> Iterator[Any]:
    if not depth:
        yield node
        return
    lengths.append(len(node))
    for child in node:
        yield from _leaves(child, depth - 1, lengths)


def _nest(leaves: Iterator[Any], depth: int, lengths: Iterator[int]) -> Any:
    if not depth:
        return next(leaves)
    return [_nest(leaves, depth - 1, lengths) for _ in range(next(lengths))]


def _stored(value: Any, field: Field) -> Any:
    if field.dtype in TEXT_TYPES:
        return np.frombuffer(value.encode() if field.dtype == "str" else value, np.uint8)
    return np.ascontiguousarray(value, stored_dtype(field))


def stored_dtype(field: Field) -> np.dtype[Any]:
    return np.dtype("u1" if field.dtype in TEXT_TYPES else field.dtype).newbyteorder("<")


def value_shapes(shapes: Sequence[int], field: Field) -> list[Sequence[int]]:
    if not field.nesting:
        return [shapes]
    rank = 1 if field.dtype in TEXT_TYPES else len(field.shape)
    return [shapes[start : start + rank] for start in range(0, len(shapes), rank)]


def split_values(data: bytes, shapes: Sequence[int], field: Field) -> Iterator[memoryview]:
    """Cut joined values apart."""
    view, size = memoryview(data), stored_dtype(field).itemsize
    for shape in value_shapes(shapes, field):
        length = math.prod(shape) * size
        yield view[:length]
        view = view[length:]


def restore(flat: Flat, field: Field) -> Any:
    values = (
        _value(data, shape, field)
        for data, shape in zip(flat.values, value_shapes(flat.shapes, field), strict=True)
    )
    try:
        return _nest(values, field.nesting, iter(flat.lengths))
    except (ValueError, StopIteration):
        raise Damaged("a field does not have the size that its shape states") from None


def _value(data: memoryview, shape: Sequence[int], field: Field) -> Any:
    if field.dtype in TEXT_TYPES:
        return str(data, "utf-8") if field.dtype == "str" else bytes(data)
    # A copy, so that the array is aligned and the caller may write to it.
    return np.frombuffer(data, stored_dtype(field)).reshape(shape).copy()


def check_types(columns: Mapping[str, Any], fields: Mapping[str, Field]) -> None:
    """Raise `ValueError` for a value that its field's type would change, as 0.7 in integers."""
    for name, field in fields.items():
        if field.dtype not in TEXT_TYPES and not field.dtype.startswith("float"):
            for leaf in _leaves(columns[name], field.nesting, []):
                as_field(leaf, field.dtype, name)
