"""TFRecord's framing: a length, the payload, and a masked CRC-32C after each."""

import struct
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from ..._storage.staged import Buffer, crc32c, pieces
from .base import Damaged, byte_count

HEADER, OVERHEAD = 12, 16
SMALL_PART = 128 << 10


def _masked(crc: int) -> bytes:
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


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


def payload_length(header: bytes | memoryview) -> int:
    """From a record's first bytes, once their checksum holds."""
    if header[8:HEADER] != _masked(crc32c(header[:8])):
        raise Damaged("a record's length fails its checksum")
    return int.from_bytes(header[:8], "little")


def read_records(data: bytes) -> Iterator[memoryview]:
    """Each payload in `data`, once its checksums hold."""
    rest = memoryview(data)
    while rest:
        if len(rest) < OVERHEAD:
            raise Damaged("a record is cut off")
        end = HEADER + payload_length(rest)
        if len(rest) < end + 4:
            raise Damaged("a record is cut off")
        if rest[end : end + 4] != _masked(crc32c(rest[HEADER:end])):
            raise Damaged("a record fails its checksum")
        yield rest[HEADER:end]
        rest = rest[end + 4 :]
