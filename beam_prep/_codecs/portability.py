"""Whether other programs would see in an image's file what we see."""

import io

from PIL import ExifTags, Image

from .images import decoding, is_16_bit, orientation_of

_MODES = {
    "jpeg": ("RGB", "L"),
    "png": ("RGB", "RGBA", "L", "P", "1"),
    "webp": ("RGB", "RGBA"),
    "bmp": ("RGB", "L", "P"),
    "tiff": ("RGB",),
}
_ORIENTATIONS_FOLLOWED = (1, 2, 3, 4, 6, 8)
"""By Ultralytics. It turns the other two as well, but takes their sizes as stored."""


def hindrance(data: bytes, format: str, pixels: int, *, follows_exif: bool) -> str | None:
    """Why Pillow or OpenCV would give other pixels than ours for a sound file, if they would."""
    if format not in _MODES:
        return f"is a {format.upper()}"
    with decoding("the image", pixels):
        image = Image.open(io.BytesIO(data))
    # `orientation_of` passes over a TIFF's, which Pillow applies and OpenCV may not.
    is_turned_tiff = format == "tiff" and image.getexif().get(ExifTags.Base.Orientation, 1) != 1
    followed = _ORIENTATIONS_FOLLOWED if follows_exif and format == "jpeg" else (1,)
    if is_turned_tiff or orientation_of(image) not in followed:
        return "is turned by its EXIF orientation"
    if is_16_bit(image, data):
        return "has 16 bits"
    is_opaque = image.mode == "RGBA" and image.getchannel("A").getextrema() == (255, 255)
    if image.has_transparency_data and not is_opaque:
        return "has transparency"
    if format != "jpeg" and getattr(image, "is_animated", False):
        return "has several frames"
    return None if image.mode in _MODES[format] else f"has the colour mode {image.mode}"
