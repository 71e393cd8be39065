"""Images whose metadata says where they were taken."""

import io
from collections.abc import Iterator
from contextlib import suppress

from PIL import ExifTags, Image

from .problems import Suspicion

# The tag that leads to EXIF's GPS data, in either byte order, with its type and count.
_GPS_TAGS = b"\x88\x25\x00\x04\x00\x00\x00\x01", b"\x25\x88\x04\x00\x01\x00\x00\x00"
_JPEG_SEGMENTS = 256 << 10


def suspect_location(data: bytes, format: str) -> Iterator[Suspicion]:
    """Searching the bytes clears most files, which spares parsing them."""
    metadata = data[:_JPEG_SEGMENTS] if format == "jpeg" else data
    if b"exif:GPSLatitude" in metadata or (
        any(tag in metadata for tag in _GPS_TAGS) and _has_exif_position(data)
    ):
        yield Suspicion("gps_location", "its metadata says where it was taken")


def _has_exif_position(data: bytes) -> bool:
    """Cameras without a fix write the GPS section too, with no position in it."""
    with suppress(Exception), Image.open(io.BytesIO(data)) as image:
        return ExifTags.GPS.GPSLatitude in image.getexif().get_ifd(ExifTags.IFD.GPSInfo)
    return False
