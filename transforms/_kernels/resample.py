"""Pixel kernels that change an image's size.

Filters of one name give different pixels in different libraries, so a recipe that must match
another program names the library. The plain names are Pillow's kernels in a SIMD version, within
a third of a grey level of Pillow on average. They are put off, and computed only for the part that
is kept: see canvas.py. `fast` is bilinear, and is also joined with an earlier resampling.
"""

import threading
from functools import lru_cache
from typing import Literal

import cv2
import cykooz_resizer as simd
import numpy as np
from PIL import Image

from .._affine import Box
from .._deferred import Picture, part_of, size_of
from .._sample import Array, Size

Kernel = Literal["bilinear", "bicubic", "lanczos"]
Filter = Literal[
    "fast",
    "bilinear",
    "bicubic",
    "lanczos",
    "pillow-bilinear",
    "pillow-bicubic",
    "pillow-lanczos",
    "opencv-nearest",
    "opencv-linear",
    "opencv-area",
    "opencv-cubic",
    "opencv-lanczos",
]
Region = tuple[slice, slice]

KERNELS: dict[Filter, Kernel] = {
    "fast": "bilinear",
    "bilinear": "bilinear",
    "bicubic": "bicubic",
    "lanczos": "lanczos",
}
SUPPORT: dict[Kernel, int] = {"bilinear": 1, "bicubic": 2, "lanczos": 3}
"""How many pixels to each side a kernel draws on."""

_SIMD = {
    "bilinear": simd.FilterType.bilinear,
    "bicubic": simd.FilterType.catmull_rom,
    "lanczos": simd.FilterType.lanczos3,
}
_PILLOW = {
    "pillow-bilinear": Image.Resampling.BILINEAR,
    "pillow-bicubic": Image.Resampling.BICUBIC,
    "pillow-lanczos": Image.Resampling.LANCZOS,
}
_OPENCV = {
    "opencv-nearest": cv2.INTER_NEAREST,
    "opencv-linear": cv2.INTER_LINEAR,
    "opencv-area": cv2.INTER_AREA,
    "opencv-cubic": cv2.INTER_CUBIC,
    "opencv-lanczos": cv2.INTER_LANCZOS4,
}
_NUDGE = 1e-10
"""Keeps a box's first and last pixels off the centres of source pixels, and changes no level.

There a wide kernel gives the neighbours a weight of zero. The resizer cuts its scratch picture to
the pixels that the two ends draw on, and would then read outside it for the pixels in between.
"""


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.resizer = simd.Resizer()  # It keeps its scratch memory from one picture to the next.


_per_thread = _PerThread()


def resample_image(image: Array, size: Size, filter: Filter) -> Array:
    height, width = size
    if size == image.shape[:2]:
        return image
    if filter in _PILLOW:
        return np.asarray(Image.fromarray(image).resize((width, height), _PILLOW[filter]))
    if filter in KERNELS:
        return resample_box(image, (0, 0, image.shape[1], image.shape[0]), size, KERNELS[filter])
    # PaddleDetection passes factors; passing the size rounds differently.
    fy, fx = height / image.shape[0], width / image.shape[1]
    return cv2.resize(image, None, fx=fx, fy=fy, interpolation=_OPENCV[filter])


def resample_mask(mask: Picture, size: Size, kept: Region) -> Array:
    """The region `kept` at `size`, by the pixel that Pillow's NEAREST picks: ids never blend."""
    (rows, columns), (height, width) = kept, size_of(mask)
    if size == (height, width):
        return part_of(mask, (rows.start, columns.start, rows.stop, columns.stop))
    return pick(mask, _nearest(height, size[0])[rows], _nearest(width, size[1])[columns])


def pick(mask: Picture, rows: Array, columns: Array) -> Array:
    """The ids where `rows` and `columns` cross. Each of the two is in order, either way round."""
    if not (len(rows) and len(columns)):
        return np.empty((len(rows), len(columns)), part_of(mask, (0, 0, 1, 1)).dtype)
    (top, bottom), (left, right) = (sorted(one[[0, -1]].tolist()) for one in (rows, columns))
    part = part_of(mask, (top, left, bottom + 1, right + 1))
    picked: Array = part[rows - top].take(columns - left, axis=1)
    return picked


@lru_cache(maxsize=64)
def _nearest(old_length: int, new_length: int) -> Array:
    # Pillow adds up its step in floating point; resizing a ramp reproduces its every choice.
    ramp = Image.fromarray(np.arange(old_length, dtype=np.int32)[None])
    return np.asarray(ramp.resize((new_length, 1), Image.Resampling.NEAREST), np.intp).ravel()


def resample_box(image: Array, box: Box, size: Size, kernel: Kernel) -> Array:
    """`box` of `image`, whose edges need not be whole pixels, resized to `size`."""
    nudge = 0 if kernel == "bilinear" else _NUDGE
    left, top = max(0, box[0]) + nudge, max(0, box[1]) + nudge
    # Rounding must not carry the box past the last pixel.
    right, bottom = min(box[2], image.shape[1] - 1e-9), min(box[3], image.shape[0] - 1e-9)
    crop = simd.CropBox(left, top, right - left, bottom - top)
    options = simd.ResizeOptions(simd.ResizeAlg.convolution(_SIMD[kernel]), crop_box=crop)
    height, width = size
    source = simd.ImageData(image.shape[1], image.shape[0], simd.PixelType.U8x3, image.tobytes())
    target = simd.ImageData(width, height, simd.PixelType.U8x3)
    _per_thread.resizer.resize(source, target, options)
    return np.frombuffer(target.get_buffer(), np.uint8).reshape(height, width, 3)
