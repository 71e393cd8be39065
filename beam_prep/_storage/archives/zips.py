"""A zip file as a folder: `export.zip/train/a.jpg` is the member `train/a.jpg`.

Only the directory at the zip's end is read here. Each member is then a range of bytes that any
worker can fetch and inflate for itself.
"""

import io
import re
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator
from itertools import pairwise

from ..._errors import DataError
from ..._model.reference import Extent, File
from .. import stores
from . import inflating
from .members import opened

MEMBERS = 5_000_000
DIRECTORY_BYTES = 1 << 30
_ANY_RATIO_TOTAL = 1 << 30

_SUFFIX = re.compile(r"\.zip(?=/|$)", re.IGNORECASE)
_LEADS_OUTSIDE = re.compile(r"^/|^[a-zA-Z]:/|(^|/)\.\.(/|$)|\x00")
_ENCRYPTED, _UTF8 = 0x1, 0x800
_UNICODE_PATH = 0x7075
_LONGEST_HEADER = inflating.LOCAL_HEADER.size + 2 * 0xFFFF
_UNPACK = "unpack it, and pass the folder"


def holding(path: str) -> File | None:
    """The zip that `path` is, or leads through."""
    files = (stores.stat(path[: match.end()]) for match in _SUFFIX.finditer(path))
    return next((file for file in files if file.exists), None)


def members(archive: File) -> list[File]:
    """Every file in the zip. One that cannot be read safely refuses the whole zip."""
    entries = sorted(_directory(archive), key=lambda entry: entry.header_offset)
    if sum(entry.file_size for entry in entries) > max(
        _ANY_RATIO_TOTAL, inflating.RATIO * archive.size
    ):
        fact = f"unpacks past the limit of {inflating.RATIO} times its size"
        raise DataError(f"{archive.path} {fact}; if it is sound, {_UNPACK}")
    spans = pairwise([*(entry.header_offset for entry in entries), archive.size])
    files: dict[str, File] = {}
    contents: dict[str, tuple[int, int]] = {}
    for entry, (start, end) in zip(entries, spans, strict=True):
        name = _name(entry).replace("\\", "/")
        if name.endswith("/") or not name:
            continue
        path = "/".join([archive.path, *(p for p in name.split("/") if p not in ("", "."))])
        fault = _fault(entry, name, end - start)
        if contents.setdefault(path, (entry.CRC, entry.file_size)) != (entry.CRC, entry.file_size):
            fault = "is there twice, with different contents; keep one"
        if fault:
            raise DataError(f"{archive.path}: the member {name!r} {fault}")
        length = min(end - start, _LONGEST_HEADER + entry.compress_size)
        extent = Extent(archive.path, start, length, "zip", entry.CRC)
        files[path] = File(path, entry.file_size, archive.modified, extent)
    return list(files.values())


def _fault(entry: zipfile.ZipInfo, name: str, room: int) -> str | None:
    if _LEADS_OUTSIDE.search(name):
        return "has a name that leads outside the zip; make the zip again from inside the dataset"
    if stat.S_ISLNK(entry.external_attr >> 16):
        return "is a link, which may lead outside the zip; zip the file itself"
    if entry.flag_bits & _ENCRYPTED:
        return f"is encrypted; {_UNPACK}"
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        method = zipfile.compressor_names.get(entry.compress_type, entry.compress_type)  # type: ignore[attr-defined]
        return f"is compressed by the method {method}, and only deflate is read; {_UNPACK}"
    if entry.header_offset < 0 or inflating.LOCAL_HEADER.size + entry.compress_size > room:
        return "overlaps another, or lies outside the file; copy or download the zip again"
    if entry.file_size > max(inflating.ANY_RATIO_BYTES, inflating.RATIO * entry.compress_size):
        return (
            f"unpacks to {entry.file_size:,} bytes, past the limit of {inflating.RATIO} times its "
            f"compressed size; if it is sound, {_UNPACK}"
        )
    return None


class _Limited(io.BufferedReader):
    """`zipfile` takes the whole directory in one read, so that is where its limits are kept."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > DIRECTORY_BYTES:
            raise OverflowError(f"{DIRECTORY_BYTES:,} bytes for its directory")
        data = super().read(size)
        if data.count(b"PK\x01\x02") > MEMBERS:
            raise OverflowError(f"{MEMBERS:,} members")
        return data


def _directory(archive: File) -> list[zipfile.ZipInfo]:
    try:
        # Latin-1 keeps the bytes of the names whose encoding is not stated.
        with (
            _Limited(opened(archive).detach()) as stream,
            zipfile.ZipFile(stream, metadata_encoding="latin-1") as listed,
        ):
            return listed.infolist()
    except OverflowError as limit:
        raise DataError(f"{archive.path} passes the limit of {limit}; {_UNPACK}") from None
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError, struct.error) as error:
        raise DataError(
            f"{archive.path} is not a whole zip file ({error}); copy or download it again"
        ) from None


def _name(entry: zipfile.ZipInfo) -> str:
    """Without the UTF-8 flag, a name is bytes, as on a disk. No code page is guessed."""
    if entry.flag_bits & _UTF8:
        return entry.orig_filename
    name = entry.orig_filename.encode("latin-1")
    if not name.isascii():
        # Windows programs add the name in UTF-8, after a version and the plain name's checksum.
        prefix = struct.pack("<BI", 1, zlib.crc32(name))
        for kind, value in _extra_fields(entry.extra):
            if kind == _UNICODE_PATH and value.startswith(prefix):
                name = value.removeprefix(prefix)
    return name.decode(errors="surrogateescape")


def _extra_fields(extra: bytes) -> Iterator[tuple[int, bytes]]:
    while len(extra) >= 4:
        kind, length = struct.unpack_from("<HH", extra)
        yield kind, extra[4 : 4 + length]
        extra = extra[4 + length :]
