"""Handing a value to another process through memory that both have mapped.

The memory is a file with no name, so the system frees it with its last user, however that ends.
"""

import math
import mmap
import os
import pickle
import struct
import weakref
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._storage.local import nameless_file
from ..transforms._sample import Array

_HEADER = struct.Struct("QQ")
"""Where the table of contents starts and ends."""
_ALIGNMENT = 64
_SMALL_BYTES = 64 << 10
"""Smaller arrays are copied out, so that keeping a batch's labels does not keep its images."""

_forks = 0


def _count_fork() -> None:
    global _forks
    _forks += 1


os.register_at_fork(before=_count_fork)


class Slot:
    """Room for one value at a time. It grows as needed, and its pages are used again."""

    def __init__(self, descriptor: int | None = None) -> None:
        self.descriptor = nameless_file() if descriptor is None else descriptor
        weakref.finalize(self, os.close, self.descriptor)
        self._mapping: mmap.mmap | None = None
        self._end = _HEADER.size
        self._offsets: dict[int, int] = {}
        """Of the arrays that `allocate` gave for the next value, by their address."""
        self._allocated: list[Array] = []
        """Held, so that no other array can come to have one of those addresses."""
        self._lent: weakref.ref[Array] | None = None
        self._forks_when_lent = _forks

    def allocate(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        """An array that `write` need not copy."""
        offset, room = self._reserve(math.prod(shape) * np.dtype(dtype).itemsize)
        self._offsets[room.ctypes.data] = offset
        self._allocated.append(room)
        return room.view(dtype).reshape(shape)

    def write(self, value: object) -> None:
        spans: list[tuple[int, int]] = []

        def is_pickled_inline(buffer: pickle.PickleBuffer) -> bool:
            data = buffer.raw()
            if data.nbytes >= _SMALL_BYTES:
                spans.append(self._place(data))
            return data.nbytes < _SMALL_BYTES

        pickled = pickle.dumps(value, 5, buffer_callback=is_pickled_inline)
        contents = self._place(pickle.dumps((self._place(pickled), spans)))
        _HEADER.pack_into(self._mapped(_HEADER.size), 0, *contents)
        self._end, self._offsets, self._allocated = _HEADER.size, {}, []

    def read(self, *, copy: bool = False) -> Any:
        """The value that was last written. Without `copy`, its large arrays stay in this slot."""
        start, end = _HEADER.unpack_from(self._mapped(_HEADER.size))
        # NumPy makes every view of `whole` refer to it, so it lives as long as any of them.
        whole = np.frombuffer(self._mapped(end), np.uint8)
        self._lent, self._forks_when_lent = weakref.ref(whole), _forks
        (first, last), spans = pickle.loads(whole[start:end].data)
        buffers = [whole[slice(*span)] for span in spans]
        if copy:
            buffers = [buffer.copy() for buffer in buffers]
        return pickle.loads(whole[first:last].data, buffers=buffers)

    @property
    def is_lent(self) -> bool:
        """Whether anything still refers to an array that `read` gave."""
        return self._lent is not None and self._lent() is not None

    @property
    def may_be_inherited(self) -> bool:
        """Whether a fork may hold such an array. It would see whatever is written here next."""
        return self._forks_when_lent != _forks

    def _place(self, data: bytes | memoryview) -> tuple[int, int]:
        source = np.frombuffer(data, np.uint8)
        offset = self._offsets.get(source.ctypes.data)
        if offset is None:
            offset, room = self._reserve(len(source))
            room[:] = source
        return offset, offset + len(source)

    def _reserve(self, size: int) -> tuple[int, Array]:
        offset = -(-self._end // _ALIGNMENT) * _ALIGNMENT
        self._end = offset + size
        return offset, np.frombuffer(self._mapped(self._end), np.uint8, size, offset)

    def _mapped(self, size: int) -> mmap.mmap:
        """At least `size` bytes. Arrays in an earlier, smaller mapping stay valid."""
        if self._mapping is None or len(self._mapping) < size:
            if os.fstat(self.descriptor).st_size < size:
                os.ftruncate(self.descriptor, 2 * size)  # Untouched pages cost nothing.
            self._mapping = mmap.mmap(self.descriptor, 0)
        return self._mapping
