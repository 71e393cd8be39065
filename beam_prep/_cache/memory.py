"""The cache in memory: a shared file that starts with a hash table, and grows by whole entries.

An entry goes into the table only once it is written, so a writer may be killed at any point.
Entries are copied out rather than mapped, so they count towards no process's own memory.
"""

import os
import struct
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
_SLOT_BYTES = 8
"""A slot says where its entry starts."""
_TABLE_END = NAME_BYTES + (_SLOTS + _PROBES) * _SLOT_BYTES
_HEAD = struct.Struct("16s3s3II")
"""The key's digest, the array's type and shape, and the length of the facts. Both follow."""


class _Place(NamedTuple):
    slot: int = 0
    """Where the entry's slot lies, or a free one for it. 0 if the table is too full."""
    start: int = 0
    """0 if there is no such entry."""
    head: bytes = b""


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
        self._file = SharedFile(blake2b(name.encode(), digest_size=8).hexdigest(), _TABLE_END)

    def find(self, key: Key) -> _Entry | None:
        _, start, head = self._probe(_digest(key))
        if not start:
            return None
        _, dtype, *shape, length = _HEAD.unpack(head)
        facts = os.pread(self._file.descriptor, length, start + _HEAD.size)
        form = tuple(filter(None, shape)), dtype.decode()
        return _Entry(self._file, start + _HEAD.size + length, *form, facts)

    def put(self, key: Key, array: Array, facts: bytes) -> None:
        digest = _digest(key)
        slot, start, _ = self._probe(digest)
        if start or not slot:
            return
        dtype, shape = array.dtype.str.encode(), (*array.shape, 0)[:3]
        head = _HEAD.pack(digest, dtype, *shape, len(facts)) + facts
        with self._file.reopened(os.O_APPEND) as own:
            length = os.writev(own, [head, np.ascontiguousarray(array).data])
            start = os.lseek(own, 0, os.SEEK_CUR) - length
        if length == len(head) + array.nbytes:
            # If another writer took the slot meanwhile, its entry is lost, and is a miss once more.
            os.pwrite(self._file.descriptor, start.to_bytes(_SLOT_BYTES), slot)

    def size(self) -> int:
        return os.fstat(self._file.descriptor).st_blocks * 512

    def room(self) -> int:
        held = memory_held()
        return max(0, int(SHARE * (free_memory() + held)) - held)

    def _probe(self, digest: bytes) -> _Place:
        descriptor, first = self._file.descriptor, int.from_bytes(digest[:4]) % _SLOTS
        for number in range(first, first + _PROBES):
            slot = NAME_BYTES + number * _SLOT_BYTES
            if not (start := int.from_bytes(os.pread(descriptor, _SLOT_BYTES, slot))):
                return _Place(slot)
            if (head := os.pread(descriptor, _HEAD.size, start)).startswith(digest):
                return _Place(slot, start, head)
        return _Place()


def _digest(key: Key) -> bytes:
    return blake2b(f"{key.name}\n{key.version}".encode(), digest_size=16).digest()
