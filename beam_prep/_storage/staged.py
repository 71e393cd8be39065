"""Writing a file so that it appears whole or not at all."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import google_crc32c
import numpy as np

from . import failing_to, local, paths, store_of
from .cloud.bucket import Buckets

Buffer = bytes | memoryview | np.ndarray[Any, Any]

# Small enough that a piece is still in the processor's cache when it is summed and written.
_PIECE = 256 << 10

if google_crc32c.implementation != "c":
    raise ImportError("google-crc32c lacks its C extension; install it from a wheel")


def crc32c(data: Buffer, start: int = 0) -> int:
    return int(google_crc32c.extend(start, data))


def pieces(data: Buffer) -> Iterator[memoryview]:
    """The bytes of `data` in cache-sized views."""
    if isinstance(data, np.ndarray):
        data = np.ascontiguousarray(data).reshape(-1).view(np.uint8).data
    view = memoryview(data)
    return (view[start : start + _PIECE] for start in range(0, len(view), _PIECE))


class _Renamed:
    """Streams to a name in `staging` that no other attempt has, and takes `path` on commit."""

    def __init__(self, store: Any, path: str, staging: str, is_synced: bool) -> None:
        self._store, self._path, self._is_synced = store, path, is_synced
        self._temporary = f"{staging}/{uuid.uuid4().hex}"
        self._file = store.create(self._temporary)

    def write(self, data: memoryview) -> None:
        self._file.write(data)

    def close(self) -> None:
        self._file.close()

    def commit(self) -> None:
        is_synced = self._is_synced and self._store is local
        self._file.close()
        if is_synced:
            local.sync(self._temporary)
        self._store.rename(self._temporary, self._path)
        if is_synced:
            local.sync(paths.parent(self._path))

    def discard(self) -> None:
        with suppress(OSError):
            self._file.close()
        with suppress(OSError):
            self._store.delete([self._temporary])


class StagedFile:
    """Nothing shows at `path` until the commit. A bucket sees to that itself, without `staging`."""

    def __init__(self, path: str, staging: str, *, is_synced: bool = False) -> None:
        """With `is_synced`, the commit lasts through a power cut."""
        self.path, self.size, self.crc32c = path, 0, 0
        with failing_to("write", path):
            store = store_of(path)
            self._file = (
                store.upload(path)
                if isinstance(store, Buckets)
                else _Renamed(store, path, staging, is_synced)
            )

    def write(self, data: Buffer) -> None:
        with failing_to("write", self.path):
            for piece in pieces(data):
                self.crc32c = crc32c(piece, self.crc32c)
                self.size += len(piece)
                self._file.write(piece)

    def close(self) -> None:
        """So that many files can wait for their commits without a handle each."""
        if isinstance(self._file, _Renamed):
            with failing_to("write", self.path):
                self._file.close()

    def commit(self) -> None:
        try:
            with failing_to("write", self.path):
                self._file.commit()
        except BaseException:
            self.discard()
            raise

    def discard(self) -> None:
        self._file.discard()


def staged(
    path: str, staging: str, parts: Iterable[Buffer], *, is_synced: bool = False
) -> StagedFile:
    """All of a file, ready for its commit."""
    file = StagedFile(path, staging, is_synced=is_synced)
    try:
        for part in parts:
            file.write(part)
        file.close()
    except BaseException:
        file.discard()
        raise
    return file
