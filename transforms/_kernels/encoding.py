"""Compressing images and masks."""

import cv2
import numpy as np
import simplejpeg

from .._sample import Array


def encode_image(image: Array, format: str, quality: int = 95) -> bytes:
    """An RGB image as `jpeg` or `png`."""
    if format == "png":
        return encode_png(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
    pixels = np.ascontiguousarray(image)
    data: bytes = simplejpeg.encode_jpeg(pixels, quality, colorsubsampling="420", fastdct=False)
    return data


def encode_png(pixels: Array) -> bytes:
    """A mask, or a BGR image, as PNG."""
    return cv2.imencode(".png", pixels)[1].tobytes()


def decode_png_mask(data: bytes) -> Array:
    """The inverse of `encode_png`, for masks that we wrote."""
    return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED))
