"""TFRecord's framing: a length, the payload, and a masked CRC-32C after each."""

import struct
from collections.abc import Callable, Iterator, Sequence

from .._storage.staged import Buffer, crc32c, pieces
from .base import Damaged

OVERHEAD = 16
_SMALL = 64 << 10


def _masked(crc: int) -> bytes:
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def byte_count(parts: Sequence[Buffer]) -> int:
    return sum(len(part) if isinstance(part, bytes) else part.nbytes for part in parts)


def write_record(write: Callable[[bytes | memoryview], None], parts: Sequence[Buffer]) -> int:
    """Frame the payload made of `parts` without copying the large ones. Returns its full size."""
    size = byte_count(parts)
    length = struct.pack("<Q", size)
    pending, crc = [length, _masked(crc32c(length))], 0
    for part in parts:
        for piece in (part,) if isinstance(part, bytes) and len(part) < _SMALL else pieces(part):
            crc = crc32c(piece, crc)
            if len(piece) < _SMALL:
                pending.append(bytes(piece))
                continue
            if pending:
                write(b"".join(pending))
                pending = []
            write(piece)
    write(b"".join([*pending, _masked(crc)]))
    return size + OVERHEAD


def read_records(data: bytes) -> Iterator[memoryview]:
    """Each payload in `data`, once its checksums hold."""
    rest = memoryview(data)
    while rest:
        if len(rest) < OVERHEAD:
            raise Damaged("a record is cut off")
        if rest[8:12] != _masked(crc32c(rest[:8])):
            raise Damaged("a record's length fails its checksum")
        end = 12 + int.from_bytes(rest[:8], "little")
        if len(rest) < end + 4:
            raise Damaged("a record is cut off")
        if rest[end : end + 4] != _masked(crc32c(rest[12:end])):
            raise Damaged("a record fails its checksum")
        yield rest[12:end]
        rest = rest[end + 4 :]
