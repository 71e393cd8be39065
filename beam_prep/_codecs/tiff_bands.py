"""The bands of a TIFF. Pillow would take some for alpha, drop others, or call the file unknown."""

import io
import struct
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import Image, TiffImagePlugin
from PIL.TiffImagePlugin import (
    BITSPERSAMPLE,
    EXTRASAMPLES,
    PHOTOMETRIC_INTERPRETATION,
    PLANAR_CONFIGURATION,
    SAMPLEFORMAT,
    SAMPLESPERPIXEL,
    SOFTWARE,
)

from .._errors import BadSample

_GREY, _RGB, _CMYK = (0, 1), 2, 5
_ALPHA = ((1,), (2,))
_SEPARATE_PLANES = 2
_UNSIGNED, _SIGNED_OR_FLOAT = 1, (2, 3)


def unsupported(name: str, fact: str) -> BadSample:
    return BadSample(
        "unsupported_image",
        f"{name} {fact}; only grey and RGB images of 8 or 16 bits are supported, not depth maps "
        "or more than three bands, so convert it to one of those",
    )


def refuse_unsupported(data: bytes, name: str) -> None:
    """By the tags of its first page. Any other file passes."""
    tags = _tags(data)
    bands, colours = tags.get(SAMPLESPERPIXEL, 1), tags.get(PHOTOMETRIC_INTERPRETATION)
    is_deep = max(tags.get(BITSPERSAMPLE, (1,))) > 8
    if bands == 1:
        return
    if max(tags.get(SAMPLEFORMAT, (_UNSIGNED,))) in _SIGNED_OR_FLOAT:
        raise unsupported(name, f"has {bands} bands of signed or floating-point numbers")
    bands -= tags.get(EXTRASAMPLES) in _ALPHA
    if colours in _GREY and bands > 1:
        raise unsupported(name, f"has {tags[SAMPLESPERPIXEL]} bands that are not tagged as RGB")
    if bands > (4 if colours == _CMYK or not is_deep else 3):
        raise unsupported(name, f"has {bands} bands")
    if is_deep and tags.get(PLANAR_CONFIGURATION) == _SEPARATE_PLANES:
        raise unsupported(name, "has 16-bit bands in separate planes")


def _tags(data: bytes) -> Mapping[int, Any]:
    # A file that is cut off here is reported as corrupt when it is opened.
    with suppress(SyntaxError, OSError, ValueError, OverflowError, struct.error):
        is_big = data[2:3] == b"+"
        tags = TiffImagePlugin.ImageFileDirectory_v2(data[: 16 if is_big else 8])
        file = io.BytesIO(data)
        file.seek(tags.next)
        tags.load(file)
        return tags
    return {}


def refuse_band_pages(image: TiffImagePlugin.TiffImageFile, name: str) -> None:
    """Grey pages of one size are bands or slices. Smaller ones are previews of the first."""
    if image.mode != "1" and len(image.getbands()) == 1 and image.is_animated:
        size, pages = image.size, image.n_frames
        image.seek(1)
        if image.size == size:
            raise unsupported(name, f"has {pages} bands, one to a page")
        image.seek(0)


def has_extra_band(image: Image.Image, name: str) -> bool:
    """Whether it has a fourth band that is not alpha. In aerial images that is near infrared."""
    tags = getattr(image, "tag_v2", {})
    if tags.get(SAMPLESPERPIXEL) != 4 or tags.get(PHOTOMETRIC_INTERPRETATION) != _RGB:
        return False
    if tags.get(EXTRASAMPLES) not in _ALPHA:
        return True
    # Scientific libraries tag any fourth band as alpha.
    if max(tags[BITSPERSAMPLE]) > 8 or "tifffile" in str(tags.get(SOFTWARE)):
        alpha = np.asarray(image.getchannel(3))
        if alpha.max() < 255 or np.isin(alpha, (0, 255)).mean() <= 0.5:
            raise unsupported(name, "has 4 bands, and the fourth is no transparency")
    return False
