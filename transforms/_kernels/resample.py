"""Pixel kernels that change an image's size.

Filters of one name give different pixels in different libraries, so a recipe that must match
another program names the library. The plain names are Pillow's kernels in a SIMD version: within
a third of a grey level of Pillow on average, and able to compute only the part that is kept.
`fast` is bilinear too, but is put off and joined with the moves around it: see canvas.py.
"""

import threading
from functools import lru_cache
from typing import Literal

import cv2
import cykooz_resizer as simd
import numpy as np
from PIL import Image

from .._sample import Array, Size
from .affine import Box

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

_SIMD = {
    "fast": simd.FilterType.bilinear,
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
"""In pixels: far too little to change a level."""


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.resizer = simd.Resizer()  # It keeps its scratch memory from one picture to the next.


_per_thread = _PerThread()


def resample_image(image: Array, size: Size, kept: Region, filter: Filter) -> Array:
    """The region `kept` of `image` resized to `size`."""
    height, width = size
    if size == image.shape[:2]:
        return image[kept]
    if filter in _SIMD:
        return _resample_region(image, size, kept, _SIMD[filter])
    if filter in _PILLOW:
        return np.asarray(Image.fromarray(image).resize((width, height), _PILLOW[filter]))[kept]
    # PaddleDetection passes factors; passing the size rounds differently.
    fy, fx = height / image.shape[0], width / image.shape[1]
    resized: Array = cv2.resize(image, None, fx=fx, fy=fy, interpolation=_OPENCV[filter])
    return resized[kept]


def resample_mask(mask: Array, size: Size, kept: Region) -> Array:
    """As `resample_image`, with the pixel that Pillow's NEAREST picks: ids never blend."""
    if size == mask.shape:
        return mask[kept]
    rows, columns = (_nearest(mask.shape[axis], size[axis])[kept[axis]] for axis in (0, 1))
    picked: Array = mask.take(rows, axis=0).take(columns, axis=1)
    return picked


@lru_cache(maxsize=64)
def _nearest(old_length: int, new_length: int) -> Array:
    # Pillow adds up its step in floating point; resizing a ramp reproduces its every choice.
    ramp = Image.fromarray(np.arange(old_length, dtype=np.int32)[None])
    return np.asarray(ramp.resize((new_length, 1), Image.Resampling.NEAREST), np.intp).ravel()


def _resample_region(image: Array, size: Size, kept: Region, kernel: simd.FilterType) -> Array:
    (rows, top, span_y), (columns, left, span_x) = (
        _source_span(image.shape[axis], size[axis], kept[axis]) for axis in (0, 1)
    )
    height, width = (side.stop - side.start for side in kept)
    crop = simd.CropBox(left, top, span_x, span_y)
    return _convolve(image[rows, columns], crop, (height, width), kernel)


def resample_box(image: Array, box: Box, size: Size) -> Array:
    """`box` of `image`, whose edges need not be whole pixels, resized bilinearly to `size`."""
    left, top = max(0, box[0]), max(0, box[1])
    # Rounding must not carry the box past the last pixel.
    right, bottom = min(box[2], image.shape[1] - 1e-9), min(box[3], image.shape[0] - 1e-9)
    crop = simd.CropBox(left, top, right - left, bottom - top)
    return _convolve(image, crop, size, simd.FilterType.bilinear)


def _convolve(part: Array, crop: simd.CropBox, size: Size, kernel: simd.FilterType) -> Array:
    height, width = size
    source = simd.ImageData(part.shape[1], part.shape[0], simd.PixelType.U8x3, part.tobytes())
    target = simd.ImageData(width, height, simd.PixelType.U8x3)
    options = simd.ResizeOptions(simd.ResizeAlg.convolution(kernel), crop_box=crop)
    _per_thread.resizer.resize(source, target, options)
    return np.frombuffer(target.get_buffer(), np.uint8).reshape(height, width, 3)


def _source_span(old_length: int, new_length: int, kept: slice) -> tuple[slice, float, float]:
    """The source pixels that `kept` draws on, and its start and length within them."""
    start, stop = (edge * old_length / new_length for edge in (kept.start, kept.stop))
    reach = 3 * max(1, old_length / new_length) + 1
    first, last = max(0, int(start - reach)), min(old_length, int(stop + reach))
    if new_length > old_length and _has_end_on_a_centre(old_length, new_length, kept):
        start += _NUDGE
    # Rounding must not carry the span past the last pixel.
    return slice(first, last), start - first, min(stop - start, last - start - 1e-9)


def _has_end_on_a_centre(old_length: int, new_length: int, kept: slice) -> bool:
    """Whether the first or last pixel of `kept` has its centre exactly on a source pixel's.

    Such a pixel gives its neighbours a weight of zero. The resizer cuts its scratch picture to the
    pixels that the two ends draw on, and would then read outside it for the pixels in between.
    """
    ends = kept.start, kept.stop - 1
    return any((2 * end + 1) * old_length % (2 * new_length) == new_length for end in ends)
