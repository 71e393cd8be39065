"""TFRecord's framing: a length, the payload, and a masked CRC-32C after each."""

import struct
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from .._storage.staged import Buffer, crc32c, pieces
from .base import Damaged

OVERHEAD = 16
SMALL_PART = 128 << 10


def _masked(crc: int) -> bytes:
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def byte_count(parts: Sequence[Buffer]) -> int:
    total = 0
    for part in parts:  # Three times as fast as `sum`, for the one or two parts that are usual.
        total += len(part) if isinstance(part, bytes) else part.nbytes
    return total


def write_record(write: Callable[[bytes | memoryview], None], parts: Sequence[Buffer]) -> int:
    """Frame the payload made of `parts` without copying the large ones. Returns its full size."""
    size = byte_count(parts)
    length = struct.pack("<Q", size)
    header, crc = length + _masked(crc32c(length)), 0
    if size < SMALL_PART:
        payload = b"".join(parts)  # type: ignore[arg-type]
        write(b"".join([header, payload, _masked(crc32c(payload))]))
        return size + OVERHEAD
    write(header)
    for is_small, run in groupby(parts, lambda part: byte_count([part]) < SMALL_PART):
        for part in [b"".join(run)] if is_small else run:  # type: ignore[arg-type]
            for piece in pieces(part):
                crc = crc32c(piece, crc)
                write(piece)
    write(_masked(crc))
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
