"""The cache on a disk: a file for each entry, in tiles, so that a crop reads only its own.

The header and each tile have a checksum. A file that is cut off, damaged or half written is
therefore only a miss, and is written again in place. So is that of an earlier version.
"""

import os
import struct
import weakref
from collections.abc import Iterator
from contextlib import suppress
from hashlib import blake2b
from itertools import accumulate
from typing import IO, Any, NamedTuple

import google_crc32c
import msgspec
import numpy as np
import zstandard

from .._storage import local
from ..transforms._deferred import Window
from ..transforms._sample import Array, Size
from .store import Key

_TILE = 128, 256
_START = struct.Struct("<II")
"""The header's length and checksum."""
_LONGEST_HEADER = 16 << 20
_SPARE_SHARE, _MOST_SPARE = 0.05, 10 << 30
"""What is left free on the disk, for checkpoints and logs."""


class _Header(msgspec.Struct, array_like=True):
    key: tuple[str, str]
    facts: bytes
    shape: tuple[int, ...]
    dtype: str
    tile: Size
    is_compressed: bool
    bounds: list[int]
    """Where the tiles start and end after the header, row by row."""
    checksums: list[int]


class FolderStore:
    """Lies in a folder of the user's own within `folder`, which nobody else can look into."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        os.makedirs(local.native(folder), 0o700, exist_ok=True)
        own = local.native(f"{folder}/beam_prep-{os.geteuid()}")
        os.makedirs(own, 0o700, exist_ok=True)
        # Held open, so that nobody can put another folder in its place.
        self._descriptor = os.open(own, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        weakref.finalize(self, os.close, self._descriptor)
        status = os.fstat(self._descriptor)
        if status.st_uid != os.geteuid():
            raise PermissionError(f"{os.fsdecode(own)} belongs to another user")
        if status.st_mode & 0o077:
            os.fchmod(self._descriptor, 0o700)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return FolderStore, (self._folder,)

    def find(self, key: Key) -> "_Entry | None":
        path = _path(key)
        with suppress(OSError, struct.error, msgspec.MsgspecError), self.open(path) as file:
            length, checksum = _START.unpack(file.read(_START.size))
            if google_crc32c.value(data := file.read(min(length, _LONGEST_HEADER))) == checksum:
                header = msgspec.msgpack.decode(data, type=_Header)
                if header.key == key:
                    return _Entry(self, path, _START.size + length, header)
        return None

    def put(self, key: Key, array: Array, facts: bytes) -> None:
        is_bytes = len(array) == 1
        # A mask shrinks to a hundredth at little cost. An image would slow the first epoch.
        is_compressed = array.ndim == 2 and not is_bytes
        tile = (1, array.shape[1]) if is_bytes else _TILE
        tiles = [part.tobytes() for _, part in _tiles(array, tile)]
        if is_compressed:
            tiles = list(map(zstandard.ZstdCompressor(1).compress, tiles))
        bounds, checksums = [0, *accumulate(map(len, tiles))], list(map(google_crc32c.value, tiles))
        form = array.shape, array.dtype.str, tile, is_compressed
        header = msgspec.msgpack.encode(_Header(key, facts, *form, bounds, checksums))
        start = _START.pack(len(header), google_crc32c.value(header))
        self._write(_path(key), [start, header, *tiles])

    def size(self) -> int:
        total = 0
        for _, _, names, folder in os.fwalk(dir_fd=self._descriptor):
            for name in names:
                with suppress(OSError):
                    total += os.stat(name, dir_fd=folder).st_size
        return total

    def room(self) -> int:
        disk = os.fstatvfs(self._descriptor)
        spare = min(int(_SPARE_SHARE * disk.f_blocks * disk.f_frsize), _MOST_SPARE)
        return max(0, disk.f_bavail * disk.f_frsize - spare)

    def open(self, path: str, mode: str = "rb") -> IO[bytes]:
        def opener(path: str, flags: int) -> int:
            # Not emptied, since another process may be reading what is being written again.
            return os.open(path, flags & ~os.O_TRUNC, 0o600, dir_fd=self._descriptor)

        return open(path, mode, opener=opener)

    def _write(self, path: str, parts: list[bytes]) -> None:
        with suppress(FileExistsError):
            os.mkdir(os.path.dirname(path), 0o700, dir_fd=self._descriptor)
        try:
            with self.open(path, "wb") as file:
                file.writelines(parts)
                file.truncate()
        except OSError:
            os.remove(path, dir_fd=self._descriptor)
            raise


class _Entry(NamedTuple):
    store: FolderStore
    path: str
    start: int
    header: _Header

    @property
    def facts(self) -> bytes:
        return self.header.facts

    def read(self, window: Window | None = None) -> Array | None:
        header = self.header
        array = np.empty(header.shape, header.dtype)
        unpack: Any = zstandard.ZstdDecompressor().decompress if header.is_compressed else bytes
        with suppress(OSError), self.store.open(self.path) as file:
            for number, part in _tiles(array, header.tile, window):
                start, end = header.bounds[number : number + 2]
                data = os.pread(file.fileno(), end - start, self.start + start)
                if google_crc32c.value(data) != header.checksums[number]:
                    return None
                part[:] = np.frombuffer(unpack(data), header.dtype).reshape(part.shape)
            return array
        return None


def _path(key: Key) -> str:
    digest = blake2b(key.name.encode(), digest_size=16).hexdigest()
    return f"{digest[:2]}/{digest[2:]}"


def _tiles(array: Array, tile: Size, window: Window | None = None) -> Iterator[tuple[int, Array]]:
    """The number and the view of each tile that the window touches."""
    height, width = tile
    top, left, bottom, right = window or (0, 0, *array.shape[:2])
    across = -(-array.shape[1] // width)
    for row in range(top // height, -(-bottom // height)):
        band = array[row * height : (row + 1) * height]
        for column in range(left // width, -(-right // width)):
            yield row * across + column, band[:, column * width : (column + 1) * width]
