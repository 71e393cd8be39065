"""Where a batch's large arrays are made. A loader's worker makes them in shared memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
from numpy.typing import DTypeLike

from .._sample import Array

Allocator = Callable[[tuple[int, ...], DTypeLike], Array]

_allocator: ContextVar[Allocator | None] = ContextVar("allocator", default=None)


def empty_field(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """`np.empty`, for an array that goes into the batch as it is."""
    allocate = _allocator.get()
    return np.empty(shape, dtype) if allocate is None else allocate(shape, dtype)


def zeroed_field(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """`np.zeros`, for an array that goes into the batch as it is."""
    allocate = _allocator.get()
    if allocate is None:
        return np.zeros(shape, dtype)
    array = allocate(shape, dtype)
    array.fill(0)
    return array


@contextmanager
def fields_from(allocator: Allocator) -> Iterator[None]:
    token = _allocator.set(allocator)
    try:
        yield
    finally:
        _allocator.reset(token)
