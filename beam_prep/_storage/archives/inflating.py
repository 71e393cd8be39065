"""Inflating zip members and gzip streams a piece at a time, with their checksums checked."""

import struct
import zipfile
import zlib
from collections.abc import Iterator
from itertools import chain

from ..._errors import BadSample
from ..._model.reference import Extent, File

GZIP_MAGIC = b"\x1f\x8b\x08"
LOCAL_HEADER = struct.Struct("<4s4xH16xHH")
"""The signature, the method, and the lengths of the name and the extra field that follow."""

RATIO = 200
"""How many times its compressed size something large may take. Text reaches 30 or so."""
ANY_RATIO_BYTES = 32 << 20
"""Up to here there is no such limit, since a blank mask shrinks a thousandfold."""

_PIECE = 4 << 20


def _damaged(file: File, fact: object) -> BadSample:
    return BadSample("damaged_file", f"{file.path} is damaged ({fact}); copy or download it again")


def unzip(file: File, extent: Extent, pieces: Iterator[bytes]) -> Iterator[bytes]:
    """The content of the zip member whose local header starts `pieces`."""
    first = next(pieces, b"")
    if len(first) < LOCAL_HEADER.size or not first.startswith(b"PK\x03\x04"):
        raise _damaged(file, "its header is not where the zip says")
    _, method, name_length, extra_length = LOCAL_HEADER.unpack_from(first)
    data = _slice(chain([first], pieces), LOCAL_HEADER.size + name_length + extra_length)
    size = checksum = 0
    is_stored = method == zipfile.ZIP_STORED
    for piece in data if is_stored else _inflate(file, data, -zlib.MAX_WBITS):
        # Something may follow stored data, such as a second copy of its sizes.
        content = piece[: file.size - size] if is_stored else piece
        size, checksum = size + len(content), zlib.crc32(content, checksum)
        if size > file.size:
            raise _damaged(file, f"it holds more than the {file.size:,} bytes that the zip states")
        yield content
    if (size, checksum) != (file.size, extent.checksum):
        raise _damaged(file, "it fails the zip's checksum")


def _slice(pieces: Iterator[bytes], start: int) -> Iterator[bytes]:
    for piece in pieces:
        yield piece[start:]
        start = max(0, start - len(piece))


def gunzip(file: File, pieces: Iterator[bytes]) -> Iterator[bytes]:
    size = 0
    for piece in _inflate(file, pieces, 16 + zlib.MAX_WBITS):
        size += len(piece)
        if size > max(ANY_RATIO_BYTES, RATIO * file.size):
            fact = f"inflates past the limit of {RATIO} times its size; if it is sound, gunzip it"
            raise BadSample("too_large", f"{file.path} {fact}")
        yield piece


def _inflate(file: File, pieces: Iterator[bytes], window: int) -> Iterator[bytes]:
    """A negative `window` means one raw stream. Gzip streams may follow one another."""
    stream = zlib.decompressobj(window)
    try:
        for data in pieces:
            while data:
                if stream.eof and (window < 0 or not data.strip(b"\0")):
                    return
                if stream.eof:
                    stream = zlib.decompressobj(window)
                yield stream.decompress(data, _PIECE)
                data = stream.unused_data if stream.eof else stream.unconsumed_tail
        yield stream.flush()
    except zlib.error as error:
        raise _damaged(file, error) from None
    if not stream.eof:
        raise _damaged(file, "it is cut off")
