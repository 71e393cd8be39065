"""Writing a file so that it appears whole or not at all."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import google_crc32c
import numpy as np

from . import failing_to, store_of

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


class StagedFile:
    """Streams to a name in `staging` that no other attempt has, and takes `path` on commit."""

    def __init__(self, path: str, staging: str) -> None:
        self.path, self.size, self.crc32c = path, 0, 0
        self._store = store_of(path)
        self._temporary = f"{staging}/{uuid.uuid4().hex}"
        with failing_to("write", path):
            self._file = self._store.create(self._temporary)

    def write(self, data: Buffer) -> None:
        with failing_to("write", self.path):
            for piece in pieces(data):
                self.crc32c = crc32c(piece, self.crc32c)
                self.size += len(piece)
                self._file.write(piece)

    def commit(self) -> None:
        with failing_to("write", self.path):
            self._file.close()
            self._store.rename(self._temporary, self.path)

    def discard(self) -> None:
        with suppress(OSError):
            self._file.close()
        with suppress(OSError):
            self._store.delete([self._temporary])


def write_whole(path: str, staging: str, parts: Iterable[Buffer]) -> StagedFile:
    file = StagedFile(path, staging)
    try:
        for part in parts:
            file.write(part)
        file.commit()
    except BaseException:
        file.discard()
        raise
    return file
