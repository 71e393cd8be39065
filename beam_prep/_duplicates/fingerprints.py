"""An image's fingerprint: about 300 bytes that stand for it when copies are looked for."""

import cv2
import numpy as np

from .._storage.staged import crc32c
from ..transforms._kernels.resample import resample_box
from ..transforms._sample import Array
from .names import hash_of

SIDE = 16
FINGERPRINT = np.dtype(
    [
        ("number", "<i8"),  # The caller's name for the image.
        ("digest", "<u8"),  # Of its pixels, whatever file held them.
        ("size", "<u4", 2),  # Height and width.
        ("grey", "u1", (SIDE, SIDE)),
        ("colour", "u1", (4, 4, 2)),  # Cr and Cb.
    ]
)


def fingerprint(pixels: Array, number: int) -> Array:
    """One FINGERPRINT record, for upright RGB pixels."""
    pixels = np.ascontiguousarray(pixels)
    # Averaging a finer thumbnail keeps neighbouring cells from blurring into one another.
    fine = cv2.cvtColor(_thumbnail(pixels, 2 * SIDE), cv2.COLOR_RGB2YCrCb)
    grey = cv2.resize(fine, (SIDE, SIDE), interpolation=cv2.INTER_AREA)[..., 0]
    colour = cv2.resize(fine, (4, 4), interpolation=cv2.INTER_AREA)[..., 1:]
    checksum = crc32c(pixels.reshape(-1))
    digest = hash_of(f"{pixels.shape} {checksum}".encode() + fine.tobytes())
    return np.array([(number, digest, pixels.shape[:2], grey, colour)], FINGERPRINT)


def _thumbnail(pixels: Array, side: int) -> Array:
    height, width = pixels.shape[:2]
    # Exact halving is the quickest way down, and spares the resizer two copies of a large image.
    while height % 2 == width % 2 == 0 and min(height, width) >= 6 * side:
        height, width = height // 2, width // 2
        pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
    return resample_box(pixels, (0, 0, width, height), (side, side), "bilinear")
