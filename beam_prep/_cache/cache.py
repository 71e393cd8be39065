"""One process's way into the cache: what it may still add, and how often it was served."""

import fcntl
import os
import secrets
import struct
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from ..transforms._sample import Array
from .shared_files import NAME_BYTES, SharedFile
from .store import Entry, Key, Store

_COUNTS = struct.Struct("QQ")
_ROOM_SECONDS, _FULL_SECONDS = 0.05, 1
"""How long a measurement of the room is trusted. Others are filling it too."""


class CacheInfo(NamedTuple):
    """What `Loader.cache_info` returns."""

    hits: int = 0
    """Images and masks that this loader took from the cache."""
    misses: int = 0
    """Those that it decoded."""
    size: int = 0
    """The bytes that the cache holds, for all that share it."""
    capacity: int = 0
    """The bytes that it could hold, by what is free now."""


class _Opened(NamedTuple):
    store: Store
    totals: SharedFile


class Cache:
    """Its copies in other processes share its entries and its counts."""

    file_bytes = 0
    """Of all the dataset's images. If they lie in a bucket, they come before their pixels."""

    def __init__(self, open_store: Callable[[], Store], decoders: str) -> None:
        """`decoders` names their versions, since others might give other pixels."""
        self._open_store, self.decoders = open_store, decoders
        self._opened: _Opened | None = None
        self._before = 0, 0
        self._hits = self._misses = 0
        self._room, self._measured = 0, float("-inf")
        self.open()

    def open(self) -> _Opened:
        """Call it before a copy is made, so that the entries outlast that copy's process."""
        if self._opened is None:
            totals = SharedFile(secrets.token_hex(8), NAME_BYTES + _COUNTS.size)
            self._opened = _Opened(self._open_store(), totals)
        return self._opened

    def close(self) -> None:
        """Give the memory back, unless others use it. The counts stay."""
        self._before, self._opened = self._counts(), None

    def find(self, key: Key) -> Entry | None:
        return self.open().store.find(key)

    def has_room(self, size: int) -> bool:
        age = time.monotonic() - self._measured
        if not 0 <= age < (_ROOM_SECONDS if size <= self._room else _FULL_SECONDS):
            self._room, self._measured = self.open().store.room(), time.monotonic()
        return size <= self._room

    def put(self, key: Key, array: Array, facts: bytes = b"") -> None:
        self._room -= array.nbytes
        with suppress(OSError):  # It will be a miss.
            self.open().store.put(key, array, facts)

    def count(self, *, is_hit: bool) -> None:
        self._hits += is_hit
        self._misses += not is_hit

    def share_counts(self) -> None:
        """Add this process's to the totals. That takes a lock, so it is done once for a batch."""
        with suppress(OSError), self.open().totals.reopened() as own:
            fcntl.flock(own, fcntl.LOCK_EX)
            hits, misses = self._totals()
            os.pwrite(own, _COUNTS.pack(hits + self._hits, misses + self._misses), NAME_BYTES)
            fcntl.flock(own, fcntl.LOCK_UN)  # Closing would not, if another thread has forked.
        self._hits = self._misses = 0

    def info(self) -> CacheInfo:
        if self._opened is None:
            return CacheInfo(*self._counts())
        size = self._opened.store.size()
        return CacheInfo(*self._counts(), size, size + self._opened.store.room())

    def _counts(self) -> tuple[int, int]:
        hits, misses = self._totals()
        return self._before[0] + hits, self._before[1] + misses

    def _totals(self) -> tuple[int, int]:
        if self._opened is None:
            return 0, 0
        return _COUNTS.unpack(os.pread(self._opened.totals.descriptor, _COUNTS.size, NAME_BYTES))
