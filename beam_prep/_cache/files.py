"""A dataset's file as it is read through the cache. An entry serves only its own version."""

import os
import time
from collections.abc import Callable
from functools import cached_property

import numpy as np

from .._model.reference import File
from .._storage import local, paths
from ..transforms._deferred import Window
from ..transforms._sample import Array
from .cache import Cache
from .store import Entry, Key

Read = Callable[[], bytes]

_SECOND = 10**9
_FINE_TICK, _COARSE_TICK = _SECOND // 50, 2 * _SECOND
"""How far a file system's clock may lag, with and without fractions of a second."""


class CachedFile:
    """Calling it gives its bytes, like the result of `read_later`, which is used on a miss."""

    def __init__(
        self, cache: Cache, read_later: Callable[[File], Read], file: File, record: int = 0
    ) -> None:
        """`record` is a number in the database that `file` is."""
        self.cache, self._start = cache, lambda: read_later(file)
        container, extent = _container(file), file.extent
        self._name = ascii((file.path, extent and extent.offset, record))
        is_local = paths.is_local(container)
        # A bucket is not asked again, so there the version is the one that was listed.
        stamp = _stamp(container) if is_local else "listed"
        listed = file.size, file.modified, extent
        self._version = ascii((stamp, listed)) if stamp and file.data is None else None
        self._keeps_bytes = not is_local and not record  # A database is copied whole.
        self._found: dict[str, Entry | None] = {}
        self._is_first_fetch = self._keeps_bytes and not self.find("bytes")
        self._started = self._start() if self._is_first_fetch else None

    def __call__(self) -> bytes:
        return self._data

    @cached_property
    def _data(self) -> bytes:
        if self._keeps_bytes and not self._started and (kept := self.read("bytes")) is not None:
            return kept.tobytes()
        data = (self._started or self._start())()
        if self._keeps_bytes and self._version and data and self.cache.has_room(len(data)):
            self.put("bytes", np.frombuffer(data, np.uint8)[None])
        return data

    def find(self, what: str) -> Entry | None:
        if self._version and self._found.get(what) is None:
            self._found[what] = self.cache.find(self._key(what))
        return self._found.get(what)

    def read(self, what: str, window: Window | None = None) -> Array | None:
        entry = self.find(what)
        self._found.clear()  # An entry would keep a closed cache in memory.
        return entry.read(window) if entry else None

    def has_room_for_pixels(self, size: int) -> bool:
        """Until a bucket's file comes round again, there may be others that were never fetched."""
        reserved = self.cache.file_bytes if self._is_first_fetch else 0
        return bool(self._version) and self.cache.has_room(size + reserved)

    def put(self, what: str, array: Array, facts: bytes = b"") -> None:
        self.cache.put(self._key(what), array, facts)

    def _key(self, what: str) -> Key:
        return Key(f"{self._name} {what}", f"{self._version} {self.cache.decoders}")


def _container(file: File) -> str:
    """The path of the outermost file that it lies in."""
    while (extent := file.extent) is not None:
        file = extent.outer or File(extent.container)
    return file.path


def _stamp(path: str) -> tuple[int, ...] | None:
    """Taken before the file is read. None if it could still change without a sign.

    Programs can set the time of modification back, but not that of the last change.
    """
    try:
        status = os.stat(local.native(path))
    except (OSError, ValueError):
        return None
    changed = status.st_ctime_ns
    if abs(time.time_ns() - changed) < (_FINE_TICK if changed % _SECOND else _COARSE_TICK):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, changed
