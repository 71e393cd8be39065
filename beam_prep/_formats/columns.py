"""Taking a field's nested lists apart into flat values, and putting them together again."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ..transforms._arrangement import Field
from .base import Damaged

TEXT_TYPES = ("bytes", "str")


class Flat(NamedTuple):
    """A field as stored: its values' bytes, their shapes in a row, and its lists' lengths."""

    values: Sequence[Any]
    shapes: Sequence[int]
    lengths: Sequence[int]
    """Each list's length, outermost first and depth first."""


def flatten(column: Any, field: Field) -> Flat:
    values: list[Any] = []
    lengths: list[int] = []

    def visit(node: Any, depth: int) -> None:
        if depth:
            lengths.append(len(node))
            for child in node:
                visit(child, depth - 1)
        elif field.dtype in TEXT_TYPES:
            values.append(np.frombuffer(node.encode() if field.dtype == "str" else node, np.uint8))
        else:
            values.append(np.ascontiguousarray(node, stored_dtype(field)))

    visit(column, field.nesting)
    return Flat(values, [side for value in values for side in value.shape], lengths)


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
    lengths = iter(flat.lengths)

    def build(depth: int) -> Any:
        if depth == 1:
            return list(islice(values, next(lengths)))
        return [build(depth - 1) for _ in range(next(lengths))] if depth else next(values)

    try:
        return build(field.nesting)
    except (ValueError, StopIteration):
        raise Damaged("a field does not have the size that its shape states") from None


def _value(data: memoryview, shape: Sequence[int], field: Field) -> Any:
    if field.dtype in TEXT_TYPES:
        return str(data, "utf-8") if field.dtype == "str" else bytes(data)
    # A copy, so that the array is aligned and the caller may write to it.
    return np.frombuffer(data, stored_dtype(field)).reshape(shape).copy()
