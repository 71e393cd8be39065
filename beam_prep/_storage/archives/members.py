"""Reading a `File` that may be a member of another: of a zip, a tar, a table or a record file.

`Extent.encoding` says how the member is kept:

- `stored`: as it is.
- `zip`: behind a zip's local header, stored or deflated.
- `gzip`: as a gzip stream, whose inflated size nobody knows beforehand.
- `base64`: as a JSON string.
- `parquet:<column>`: as that column's values, end to end, in the row group numbered `offset`.
- `row:<column>`: as one of those values, in the row numbered `length`.
"""

import base64
import io
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import count
from typing import Any

import google_crc32c
import msgspec
from msgspec.structs import replace

from ..._errors import BadSample
from ..._model.reference import Extent, File
from .. import paths, stores
from . import copies, inflating

_PIECE = 16 << 20
_DISK_BUFFER, _BUCKET_BUFFER = 8 << 10, 4 << 20


def member(container: File, name: str, offset: int, length: int, crc32c: int | None = None) -> File:
    """The file that lies, as it is, at `offset` in `container`. A checksum is checked on reads."""
    outer = container if container.extent else None
    extent = Extent(container.path, offset, length, "stored", crc32c, outer)
    return File(f"{container.path}/{name}", length, container.modified, extent)


def extent_in(container: File, offset: int, length: int, encoding: str = "stored") -> Extent:
    outer = container if container.extent else None
    return Extent(container.path, offset, length, encoding, outer=outer)


def _container(extent: Extent) -> File:
    return extent.outer or File(extent.container)


def gunzipped(file: File) -> File:
    """The content of `file` if that is a gzip stream, or else `file` itself."""
    if read_start(file, 3) != inflating.GZIP_MAGIC:
        return file
    return decoded(file, 0, "gzip")


def decoded(file: File, offset: int, encoding: str) -> File:
    """A stream that is made from `file`, to be the container of members. Its size is `file`'s."""
    return File(
        file.path, file.size, file.modified, Extent(file.path, offset, 0, encoding, outer=file)
    )


def read_member(file: File, extent: Extent) -> bytes:
    """All of a member, in one request."""
    if extent.encoding == "base64":
        return _read_base64(extent)
    if extent.encoding.startswith("row:"):
        cell = located(file)
        return read_range(cell, 0, cell.size) if cell else b""
    data = read_range(_container(extent), extent.offset, extent.length)
    if len(data) < extent.length:
        raise BadSample("damaged_file", f"{file.path} is cut off; copy its container again")
    if extent.encoding == "zip":
        return b"".join(inflating.unzip(file, extent, iter([data])))
    if extent.checksum is not None and google_crc32c.value(data) != extent.checksum:
        fact = "fails its checksum; copy the pack or make it again"
        raise BadSample("damaged_file", f"{file.path} {fact}")
    return data


def located(named: File) -> File | None:
    """A Parquet cell that is named by its row, by its bytes; None if it is null."""
    if (extent := named.extent) is None or extent.outer is None:
        raise ValueError(f"{named.path} is not a cell")
    column = extent.encoding.removeprefix("row:")
    found = cells(extent.outer, extent.offset, column)[extent.length]
    return found and replace(found, path=named.path)


@lru_cache(maxsize=8)
def cells(file: File, row_group: int, column: str) -> list[File | None]:
    """A file for each row of a binary column, such as `image.bytes`; None where it is null.

    An uncompressed column is read in place, and any other from an unpacked copy.
    """
    from .parquet_columns import places, reading, table_of

    with reading(file):
        table = table_of(file, opened(file))
        is_in_place, found = places(file, table, row_group, column, partial(read_range, file))
    container = file if is_in_place else decoded(file, row_group, f"parquet:{column}")
    return [one and member(container, f"{column}/{one[0]}", *one[1:]) for one in found]


def _read_base64(extent: Extent) -> bytes:
    # The string is nearly all of its document, so a copy of that on disk would gain nothing.
    if extent.outer and extent.outer.extent:
        text = read_member(extent.outer, extent.outer.extent)[extent.offset :][: extent.length]
    else:
        text = stores.read(extent.container, extent.offset, extent.length)
    try:
        # Web programs put `data:image/png;base64,` in front.
        return base64.b64decode(msgspec.json.decode(text, type=str).rpartition(",")[2])
    except (msgspec.DecodeError, ValueError):
        fact = "holds an image that is not in base64; save it again"
        raise BadSample("bad_annotation", f"{extent.container} {fact}") from None


def read_range(file: File, start: int, length: int) -> bytes:
    """Up to `length` bytes. What cannot be read from the middle is first unpacked to the disk."""
    if (extent := file.extent) is None:
        return stores.read(file.path, start, length)
    if extent.encoding == "stored":
        length = max(0, min(length, extent.length - start))
        return read_range(_container(extent), extent.offset + start, length)
    return stores.read(copies.copy_of(file, read_pieces), start, length)


def read_pieces(file: File, piece: int = _PIECE) -> Iterator[bytes]:
    """All of `file`, from the start, fetched `piece` bytes at a time. Nothing goes to the disk."""
    if (extent := file.extent) is None:
        return _until_end(file.path, piece) if file.exists else iter(())
    container = _container(extent)
    if extent.encoding == "gzip":
        return inflating.gunzip(file, read_pieces(container, piece))
    if extent.encoding.startswith("parquet:"):
        from .parquet_columns import table_of, values  # It imports pyarrow, which few jobs need.

        table, column = table_of(container, opened(container)), extent.encoding.partition(":")[2]
        return filter(None, values(container, table, extent.offset, column))
    if extent.encoding == "base64":
        return iter([_read_base64(extent)])
    pieces = _ranges(container, extent.offset, extent.length, piece)
    return inflating.unzip(file, extent, pieces) if extent.encoding == "zip" else pieces


def _until_end(path: str, piece: int) -> Iterator[bytes]:
    # An object with `Content-Encoding: gzip` is listed with a smaller size than it is read with.
    for start in count(0, piece):
        if data := stores.read(path, start, piece):
            yield data
        if len(data) < piece:
            return


def _ranges(file: File, offset: int, length: int, piece: int) -> Iterator[bytes]:
    for start in range(0, length, piece):
        yield read_range(file, offset + start, min(piece, length - start))


def read_start(file: File, length: int) -> bytes:
    """The first `length` bytes, or fewer. A missing file has none."""
    if file.extent is None:
        return stores.read(file.path, 0, length) if file.size > 0 else b""
    data = b""
    for piece in read_pieces(file, max(length, _DISK_BUFFER)):
        data += piece
        if len(data) >= length:
            break
    return data[:length]


class _Ranges(io.RawIOBase):
    def __init__(self, file: File) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._file.size}
        if origins[whence] + offset < 0:
            raise OSError("an offset lies before the start of the file")
        self._position = origins[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        length = min(len(buffer), self._file.size - self._position)
        data = read_range(self._file, self._position, length) if length > 0 else b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def opened(file: File) -> io.BufferedReader:
    """`file` as a seekable file object, for the libraries that want one."""
    if file.extent and file.extent.encoding != "stored":
        file = stores.stat(copies.copy_of(file, read_pieces))
    # From a bucket, reading on costs less than asking again.
    buffer = _DISK_BUFFER if paths.is_local(file.path) else _BUCKET_BUFFER
    return io.BufferedReader(_Ranges(file), buffer)
