"""Images whose metadata says where they were taken."""

import io
from collections.abc import Iterator
from contextlib import suppress

from PIL import ExifTags, Image

from .problems import Suspicion

# The tag that leads to EXIF's GPS data, in either byte order, with its type and count.
_GPS_TAGS = b"\x88\x25\x00\x04\x00\x00\x00\x01", b"\x25\x88\x04\x00\x01\x00\x00\x00"
_START_OF_SCAN = b"\xff\xda"


def suspect_location(data: bytes, format: str) -> Iterator[Suspicion]:
    """Searching the bytes clears most files, which spares parsing them."""
    metadata = _before_scan(data) if format == "jpeg" else data
    if b"exif:GPSLatitude" in metadata or (
        any(tag in metadata for tag in _GPS_TAGS) and _has_exif_position(data)
    ):
        yield Suspicion("gps_location", "its metadata says where it was taken")


def _before_scan(jpeg: bytes) -> bytes:
    position = 2
    while position < len(jpeg) and not jpeg.startswith(_START_OF_SCAN, position):
        position += 2 + int.from_bytes(jpeg[position + 2 : position + 4])
    return jpeg[:position]


def _has_exif_position(data: bytes) -> bool:
    """Cameras without a fix write the GPS section too, with no position in it."""
    with suppress(Exception), Image.open(io.BytesIO(data)) as image:
        return ExifTags.GPS.GPSLatitude in image.getexif().get_ifd(ExifTags.IFD.GPSInfo)
    return False
