"""Taking the metadata out of a JPEG or a PNG, without touching its pixels.

A location may lie in EXIF, a maker's note, XMP, IPTC, a comment, or an image or video that follows
the end marker. So only what is known to describe the pixels stays.
"""

import re
import struct
from collections.abc import Iterator

_PNG_SIGNATURE_BYTES = 8
_PNG_CHUNKS = frozenset(b"IHDR PLTE IDAT IEND tRNS gAMA cHRM sRGB iCCP cICP sBIT pHYs".split())
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
"""Not a stuffed byte, a fill byte, or a marker without a length."""
_END, _COMMENT, _APPLICATIONS = 0xD9, 0xFE, range(0xE0, 0xF0)
_KEPT_APPLICATIONS = {0xE0: b"JFIF\0", 0xE2: b"ICC_PROFILE\0", 0xEE: b"Adobe"}


def without_metadata(data: bytes, format: str) -> bytes:
    return b"".join(_jpeg_parts(data) if format == "jpeg" else _png_parts(data))


def _jpeg_parts(data: bytes) -> Iterator[bytes]:
    position = 0
    while found := _MARKER.search(data, position):
        start = found.start()
        if (marker := data[start + 1]) == _END:
            yield data[position : found.end()]
            return
        end = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        name = _KEPT_APPLICATIONS.get(marker)
        is_metadata = marker == _COMMENT or (
            marker in _APPLICATIONS and not (name and data.startswith(name, start + 4))
        )
        yield data[position : start if is_metadata else end]
        position = end
    yield data[position:]


def _png_parts(data: bytes) -> Iterator[bytes]:
    position, name = _PNG_SIGNATURE_BYTES, b""
    yield data[:position]
    while name != b"IEND":
        length, name = struct.unpack_from(">I4s", data, position)
        if name in _PNG_CHUNKS:
            yield data[position : position + length + 12]
        position += length + 12
