"""Decoding masks: as the ids that they store, or as colours."""

import re
from typing import NamedTuple

import numpy as np
from PIL import Image, TiffImagePlugin

from .._errors import BadSample
from .images import Decoded, decode_png, decoding, open_checked, orientation_of, png_kind

_PGM_HEADER = re.compile(rb"P[25](?:(?:\s|#[^\r\n]*+)+(\d+)){3}")


def decode_mask(data: bytes, name: str, max_pixels: int | None = None) -> Decoded:
    """Class ids, as stored: a palette's indices, and grey levels that are never scaled."""
    with decoding(name, max_pixels) as limit:
        if png_kind(data) == (8, 0):
            return Decoded(decode_png(data, name, "mono", limit)[..., 0], 1, "png", True)
        image = open_checked(data, name, limit)
        if kind := _lossy_kind(image, data):
            remedy = "save masks as PNG, or pass --mask-values binary if there are two classes"
            raise BadSample("bad_mask", f"{name} is a {kind}, which blurs ids; {remedy}")
        ids = np.asarray(image.convert("L") if image.mode == "1" else image)
        if image.mode == "1":
            ids = ids // 255
        elif image.mode in ("L", "I") and (top := _top_level(image, data)) not in (255, 65535):
            # Pillow spreads fewer levels over the whole range.
            ids = np.rint(ids * (top / (255 if top < 255 else 65535)))
        elif ids.ndim == 3:
            is_deep = image.format == "PNG" and data[24] == 16
            if is_deep or (ids[..., : 3 if ids.shape[2] > 2 else 1] != ids[..., :1]).any():
                fact = "holds colours, not class ids; pass --mask-values with a table of them"
                raise BadSample("bad_mask", f"{name} {fact}")
            ids = ids[..., 0]
        if ids.dtype.kind != "u" and (ids != ids.astype(np.uint16)).any():
            raise BadSample("bad_mask", f"{name} holds values that are not ids from 0 to 65535")
        ids = np.ascontiguousarray(ids, np.uint8 if ids.max() < 256 else np.uint16)
        return Decoded(ids, orientation_of(image), str(image.format).lower(), False)


class MaskColours(NamedTuple):
    colours: Decoded
    """As RGB. Transparency is passed over: in a mask it only lets the image show through."""
    is_lossy: bool
    has_palette: bool


def decode_mask_colours(data: bytes, name: str, max_pixels: int | None = None) -> MaskColours:
    with decoding(name, max_pixels) as limit:
        image = open_checked(data, name, limit)
        image.info.pop("transparency", None)
        pixels, format = np.asarray(image.convert("RGB")), str(image.format).lower()
        colours = Decoded(pixels, orientation_of(image), format, False)
        return MaskColours(colours, bool(_lossy_kind(image, data)), image.mode == "P")


def _lossy_kind(image: Image.Image, data: bytes) -> str | None:
    if image.format in ("JPEG", "MPO") or image.info.get("compression") == "jpeg":
        return "JPEG"
    if image.format in ("AVIF", "JPEG2000"):
        return f"file in {image.format}"
    return "lossy WebP" if image.format == "WEBP" and b"VP8L" not in data else None


def _top_level(image: Image.Image, data: bytes) -> int:
    """The highest grey level that the file can hold, where that is under 8 or 16 bits' worth."""
    if image.format == "PPM" and (header := _PGM_HEADER.match(data)):
        return int(header[1])
    bits = data[24] if image.format == "PNG" else 8
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        bits = image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, (8,))[0]
    return (1 << min(bits, 8)) - 1
