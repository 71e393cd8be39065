"""The cache in memory: a shared file that starts with a hash table, and grows by whole entries.

An entry goes into the table only once it is written, so a writer may be killed at any point.
Entries are copied out rather than mapped, so they count towards no process's own memory.
"""

import errno
import os
import struct
from collections.abc import Iterator
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from ..transforms._deferred import Window
from ..transforms._sample import Array
from .free_memory import free_memory
from .shared_files import NAME_BYTES, SharedFile, memory_held
from .store import Key

SHARE = 0.4
"""What all caches together may take of the memory that would be free without them."""

_SLOTS, _PROBES = 1 << 22, 16
_SLOT = struct.Struct("I")
"""Where an entry starts, in blocks; 0 for none."""
_BLOCK = 256
_TABLE_END = NAME_BYTES + (_SLOTS + _PROBES) * _SLOT.size
_LARGEST = _BLOCK << 32
_HEAD = struct.Struct("16s3s3II")
"""The key's digest, the array's type and shape, and the length of the facts. Both follow."""


class _Entry(NamedTuple):
    file: SharedFile
    start: int
    shape: tuple[int, ...]
    dtype: str
    facts: bytes

    def read(self, window: Window | None = None) -> Array | None:
        top, _, bottom, _ = window or (0, 0, *self.shape[:2])
        array = np.empty((bottom, *self.shape[1:]), self.dtype)
        rows = array[top:]
        count = os.preadv(self.file.descriptor, [rows.data], self.start + top * array.strides[0])
        return array if count == rows.nbytes else None


class MemoryStore:
    """All that have the same name share their entries, which last as long as any of them."""

    def __init__(self, name: str) -> None:
        self._file = SharedFile(blake2b(name.encode(), digest_size=8).hexdigest())

    def find(self, key: Key) -> _Entry | None:
        digest, descriptor = _digest(key), self._file.descriptor
        for _, start in self._probe(digest):
            if not start:
                break
            if (head := os.pread(descriptor, _HEAD.size, start)).startswith(digest):
                _, dtype, *shape, length = _HEAD.unpack(head)
                facts = os.pread(descriptor, length, start + _HEAD.size)
                form = tuple(filter(None, shape)), dtype.decode()
                return _Entry(self._file, start + _HEAD.size + length, *form, facts)
        return None

    def put(self, key: Key, array: Array, facts: bytes) -> None:
        digest, descriptor = _digest(key), self._file.descriptor
        slot = next((slot for slot, start in self._probe(digest) if not start), None)
        if slot is None or self.find(key):
            return
        dtype, shape = array.dtype.str.encode(), (*array.shape, 0)[:3]
        head = _HEAD.pack(digest, dtype, *shape, len(facts)) + facts
        length = len(head) + array.nbytes
        start = self._reserve(length)
        if os.pwritev(descriptor, [head, np.ascontiguousarray(array).data], start) == length:
            # If another writer took the slot meanwhile, its entry is lost, and is a miss once more.
            os.pwrite(descriptor, _SLOT.pack(start // _BLOCK), slot)

    def size(self) -> int:
        return os.fstat(self._file.descriptor).st_blocks * 512

    def room(self) -> int:
        held = memory_held()
        return max(0, int(SHARE * (free_memory() + held)) - held)

    def _probe(self, digest: bytes) -> Iterator[tuple[int, int]]:
        """The slots that the entry may be in: where each lies, and where its entry starts."""
        first = NAME_BYTES + int.from_bytes(digest[:4]) % _SLOTS * _SLOT.size
        length = _PROBES * _SLOT.size
        slots = os.pread(self._file.descriptor, length, first).ljust(length, b"\0")
        for number, (block,) in enumerate(_SLOT.iter_unpack(slots)):
            yield first + number * _SLOT.size, block * _BLOCK

    def _reserve(self, length: int) -> int:
        with self._file.locked():
            end = max(os.fstat(self._file.descriptor).st_size, _TABLE_END)
            start = -(-end // _BLOCK) * _BLOCK
            if start >= _LARGEST:
                raise OSError(errno.EFBIG, "the cache is as large as it can be")
            os.ftruncate(self._file.descriptor, start + length)
        return start


def _digest(key: Key) -> bytes:
    return blake2b(f"{key.name}\n{key.version}".encode(), digest_size=16).digest()
