"""Decoding images.

Plain JPEGs and PNGs go to the fastest decoders that give Pillow's very pixels; Pillow takes the
rest. An image always comes out as 8-bit RGB, with transparency blended onto white.
"""

import io
import struct
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

import cv2
import kornia_rs
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, TiffImagePlugin, UnidentifiedImageError

from .._errors import BadSample
from ..transforms._deferred import Picture, pixels_of
from ..transforms._sample import Array, Note, Size
from . import jpeg_damage, limits, tiff_bands

_JPEG_SUFFIXES = ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"
_OTHER_SUFFIXES = ".png .webp .bmp .gif .tif .tiff .pgm .ppm .avif .jp2 .j2k .jpf .jpx".split()
SUFFIXES = frozenset([*_JPEG_SUFFIXES, *_OTHER_SUFFIXES])
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF", "JPEG2000")
_PNG = b"\x89PNG\r\n\x1a\n"
_PNG_END = b"IEND\xaeB`\x82"
_DIM = 64
"""The level that an image of 14 bits or fewer stays under when it is read as 16."""
_HEADER_MARKERS = frozenset([0xC0, 0xC1, 0xC2, 0xC4, 0xDB, 0xDD, 0xFE, *range(0xE0, 0xF0)])
_PILLOWS_LIMIT = threading.RLock()

# We apply a limit of our own, before any pixel is decoded.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", module=r"PIL\.(TiffImagePlugin|JpegImagePlugin)")


class Decoded(NamedTuple):
    """Pixels as they are stored, with the EXIF orientation that turns them upright."""

    picture: Picture
    orientation: int
    format: str
    is_plain: bool
    """Whether the file is an 8-bit RGB JPEG or PNG that any decoder reads to these pixels."""
    notes: tuple[Note, ...] = ()

    @property
    def pixels(self) -> Array:
        return pixels_of(self.picture)


class JpegHeader(NamedTuple):
    size: Size
    orientation: int
    is_plain: bool


def decode_image(
    data: bytes, name: str, bits: int | None = None, max_pixels: int | None = None
) -> Decoded:
    """`bits` says how many of a 16-bit image's bits are in use."""
    with decoding(name, max_pixels) as limit:
        if data.startswith(b"\xff\xd8"):
            if (decoded := _decode_jpeg(data, name, limit)) is not None:
                return decoded
        elif png_kind(data) == (8, 2):
            return Decoded(decode_png(data, name, "rgb", limit), 1, "png", True)
        image = open_checked(data, name, limit)
        format = "jpeg" if image.format in ("JPEG", "MPO") else str(image.format).lower()
        notes = []
        is_deep = is_16_bit(image, data)
        if tiff_bands.has_extra_band(image, name):
            image = image.convert("RGB")
            notes.append(
                Note("extra_band", f"{name} has a fourth band that is not alpha; left out")
            )
        if image.mode == "F":
            raise tiff_bands.unsupported(name, "holds floating-point numbers")
        pixels = _from_low_bits(image, data, name, bits) if is_deep and bits else _to_rgb(image)
        if is_deep and not bits and pixels.max() < _DIM:
            fact = (
                "uses little of its 16 bits and came out dark; --image-bits says how many it uses"
            )
            notes.append(Note("dim_16_bit", f"{name} {fact}"))
        return Decoded(pixels, orientation_of(image), format, False, tuple(notes))


def stored_size_and_orientation(
    data: bytes, name: str, max_pixels: int | None = None
) -> tuple[Size, int]:
    """From the start of a file, with no pixel decoded."""
    with decoding(name, max_pixels) as limit:
        image = _open(data, name, limit)
        return (image.height, image.width), orientation_of(image)


@contextmanager
def decoding(name: str, max_pixels: int | None) -> Iterator[int]:
    """Gives the limit on pixels. The bytes are in memory, so any error is a fault of the file."""
    limit = max_pixels or limits.IMAGE_PIXELS
    try:
        with _without_pillows_limit() if limit > limits.IMAGE_PIXELS else nullcontext():
            yield limit
    except (BadSample, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise _too_large(name, limit) from None
    except UnidentifiedImageError:
        raise BadSample("corrupt_image", f"{name} is not an image in a known format") from None
    except Exception as error:
        raise BadSample("corrupt_image", f"{name} is corrupt or cut off ({error})") from None


@contextmanager
def _without_pillows_limit() -> Iterator[None]:
    """Pillow has one limit for the whole process, a little above our default."""
    with _PILLOWS_LIMIT:
        usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = usual


def _too_large(name: str, limit: int) -> BadSample:
    fact = f"has more pixels than the limit of {limit:,}; --max-pixels raises it"
    return BadSample("too_large", f"{name} {fact}")


def _check_pixels(height: int, width: int, name: str, limit: int) -> None:
    if height * width > limit:
        raise _too_large(name, limit)


def jpeg_header(data: bytes, name: str, max_pixels: int | None = None) -> JpegHeader | None:
    """None unless it is a grey or colour JPEG with a faultless header."""
    if not data.startswith(b"\xff\xd8"):
        return None
    try:
        height, width, colours, _ = simplejpeg.decode_jpeg_header(data)
    except (KeyError, ValueError):
        return None
    if colours in jpeg_damage.INKS:
        return None
    with decoding(name, max_pixels) as limit:
        _check_pixels(height, width, name, limit)
        orientation = _jpeg_orientation(data)
    return JpegHeader((height, width), orientation, colours != "Gray" and orientation == 1)


def _jpeg_orientation(data: bytes) -> int:
    """Pillow is slow to open a file, so it is asked only if a segment starts with EXIF's mark."""
    position = 2
    while data[position : position + 1] == b"\xff" and data[position + 1] in _HEADER_MARKERS:
        if data.startswith(b"Exif\0", position + 4):
            break
        position += 2 + int.from_bytes(data[position + 2 : position + 4])
    is_at_pixels = data.startswith(b"\xff\xda", position)
    return 1 if is_at_pixels else orientation_of(Image.open(io.BytesIO(data)))


def _decode_jpeg(data: bytes, name: str, limit: int) -> Decoded | None:
    """None if the file is sound but needs Pillow, which would pass over a damaged one."""
    try:
        height, width, colours, _ = simplejpeg.decode_jpeg_header(data)
        _check_pixels(height, width, name, limit)
        is_ink = colours in jpeg_damage.INKS
        pixels = simplejpeg.decode_jpeg(data, "CMYK" if is_ink else "RGB")
    except KeyError:  # A chroma layout that simplejpeg has no name for.
        return None
    except ValueError:
        jpeg_damage.refuse_damage(data)
        return None
    if is_ink:
        return None
    orientation = _jpeg_orientation(data)
    return Decoded(pixels, orientation, "jpeg", colours != "Gray" and orientation == 1)


def png_kind(data: bytes) -> tuple[int, int] | None:
    """Bit depth and colour type, for a PNG without transparency, orientation or animation."""
    if not data.startswith(_PNG):
        return None
    position = len(_PNG)
    while position + 8 <= len(data):
        length, chunk = struct.unpack_from(">I4s", data, position)
        if chunk in (b"tRNS", b"eXIf", b"acTL"):
            return None
        if chunk == b"IEND":
            return data[24], data[25]
        position += length + 12
    return None


def decode_png(data: bytes, name: str, mode: str, limit: int) -> Array:
    width, height = struct.unpack_from(">II", data, 16)
    _check_pixels(height, width, name, limit)
    pixels: Array = kornia_rs.io.decode_image_png_u8(data, (height, width), mode)
    return pixels


def _open(data: bytes, name: str, limit: int) -> Image.Image:
    tiff_bands.refuse_unsupported(data, name)
    image = Image.open(io.BytesIO(data), formats=_FORMATS)
    _check_pixels(image.height, image.width, name, limit)
    return image


def open_checked(data: bytes, name: str, limit: int) -> Image.Image:
    image = _open(data, name, limit)
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        tiff_bands.refuse_band_pages(image, name)
    if image.format == "PNG":
        if _PNG_END not in data:
            raise ValueError("it has no end marker")
        # Loading alone does not check the pixel data's checksums.
        Image.open(io.BytesIO(data)).verify()
    image.load()
    return image


def orientation_of(image: Image.Image) -> int:
    """From EXIF alone, as browsers read it. Pillow has already turned a TIFF."""
    try:
        exif = Image.Exif()
        exif.load(image.info.get("exif", b""))
        orientation = exif.get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, OSError, ValueError, struct.error):
        return 1
    return int(orientation) if orientation in range(1, 9) else 1


def is_16_bit(image: Image.Image, data: bytes) -> bool:
    if image.mode.startswith("I"):
        return True
    if data.startswith(_PNG):
        return data[24] == 16
    return 16 in getattr(image, "tag_v2", {}).get(TiffImagePlugin.BITSPERSAMPLE, ())


def _from_low_bits(image: Image.Image, data: bytes, name: str, bits: int) -> Array:
    if image.mode.startswith("I"):
        levels = np.dstack([np.asarray(image)] * 3)
    else:  # Pillow keeps only the high byte of 16-bit colour.
        stored = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        levels = np.asarray(stored)[..., 2::-1]
    if (top := int(levels.max())) >> bits:
        fact = f"holds the level {top:,}, which needs more than {bits} bits; raise --image-bits"
        raise BadSample("too_many_bits", f"{name} {fact}")
    return np.ascontiguousarray(levels.clip(0) >> (bits - 8), np.uint8)


def _to_rgb(image: Image.Image) -> Array:
    if image.mode.startswith("I"):
        # Pillow would clip. The high byte is what it takes of 16-bit colour.
        levels = np.asarray(image).clip(0, 65535)
        grey = np.where(levels == image.info.get("transparency"), 255, levels >> 8)
        image = Image.fromarray(grey.astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB"))
