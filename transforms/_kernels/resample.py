"""Pixel kernels that change an image's size.

Filters of one name give different pixels in different libraries, so a recipe that must match
another program names the library. The plain names are Pillow's kernels in a SIMD version, within
a third of a grey level of Pillow on average. They are put off, and computed only for the part that
is kept: see canvas.py. `fast` is bilinear, and is also joined with an earlier resampling.
"""

import math
import threading
from typing import Literal

import cv2
import cykooz_resizer as simd
import numpy as np
from cykooz_resizer.rust_lib import PilImageWrapper, RustResizer
from PIL import Image

from .._affine import Box
from .._deferred import Picture, part_of, read_window, reduced_size, size_of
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
_NUDGES: dict[Kernel, float] = {"bilinear": 0, "bicubic": 1e-10, "lanczos": 1e-10}
"""Added to where a span starts. It decides how the few weights round that lie on a half."""
SLACK = 1e-6
"""Of a pixel: what rounding may add to a position."""


class _PerThread(threading.local):
    """The resizer's own classes, whose wrappers would take as long as a small image does."""

    def __init__(self) -> None:
        self.resizer = RustResizer()
        self.options = {
            kernel: simd.ResizeOptions(simd.ResizeAlg.convolution(filter)).rust_options
            for kernel, filter in _SIMD.items()
        }


_per_thread = _PerThread()


def resample_image(image: Array, size: Size, filter: Filter) -> Array:
    height, width = size
    if size == image.shape[:2]:
        return image
    if filter in _PILLOW:
        # For a word crop, `fromarray` and `asarray` would add a tenth.
        source = Image.frombytes("RGB", image.shape[1::-1], image.tobytes())
        resized = source.resize((width, height), _PILLOW[filter]).tobytes()
        return np.frombuffer(resized, np.uint8).reshape(height, width, 3)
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
    picked = part[rows - top]
    if picked.dtype not in (np.uint8, np.uint16):
        return np.asarray(picked.take(columns - left, axis=1))
    # Whole rows are copied many times faster than single pixels.
    return np.asarray(cv2.transpose(cv2.transpose(picked)[columns - left]))


def _nearest(old_length: int, new_length: int) -> Array:
    # Pillow adds up its step in floating point, so a product would sometimes pick a neighbour.
    steps = np.full(new_length, old_length / new_length)
    steps[0] /= 2
    return steps.cumsum().astype(np.intp)


def resample_box(
    source: Picture,
    box: Box,
    size: Size,
    kernel: Kernel,
    reduction: int = 1,
    mirrors: tuple[bool, bool] = (False, False),
) -> Array:
    """`box` of `source`, whose edges need not be whole pixels, resized to `size`.

    The box is in the pixels of that `reduction`. `mirrors` says whether to turn x and y round.
    The resizer is five times as fast down columns as along rows, so it only goes down columns,
    and the image is transposed after each pass.
    """
    x1, y1, x2, y2 = box
    height, width = reduced_size(source, reduction)
    left, right = _drawn_on(x1, x2, size[1], kernel, width)
    top, bottom = _drawn_on(y1, y2, size[0], kernel, height)
    rows = read_window(source, (top, left, bottom, right), reduction)[top:bottom]
    half = _resample_columns(rows, (left, right), (y1 - top, y2 - top), size[0], kernel, mirrors[1])
    rows, span = cv2.transpose(half), (x1 - left, x2 - left)
    return cv2.transpose(_resample_columns(rows, (0, size[0]), span, size[1], kernel, mirrors[0]))


def _drawn_on(
    start: float, stop: float, count: int, kernel: Kernel, length: int
) -> tuple[int, int]:
    """Which of `length` pixels it takes to make `count` of the span from `start` to `stop`."""
    reach = SUPPORT[kernel] * max(1, (stop - start) / count)
    return max(0, math.floor(start - reach)), min(length, math.ceil(stop + reach))


def _resample_columns(
    image: Array,
    columns: tuple[int, int],
    span: tuple[float, float],
    height: int,
    kernel: Kernel,
    is_mirrored: bool,
) -> Array:
    """Those `columns` of `image`, with the `span` of their rows resized to `height`."""
    (left, right), (top, bottom) = columns, span
    width = right - left
    if top < -SLACK or bottom > len(image) + SLACK:
        # A patch ends on whole pixels of its canvas, so up to half of one past its source.
        above, below = (max(0, math.ceil(one - SLACK)) for one in (-top, bottom - len(image)))
        image = cv2.copyMakeBorder(image[:, left:right], above, below, 0, 0, cv2.BORDER_REPLICATE)
        left, top, bottom = 0, top + above, bottom + above
    # Rounding must not carry the span past the last pixel.
    top, bottom = max(0, top) + _NUDGES[kernel], min(bottom, len(image) - 1e-9)
    options = _per_thread.options[kernel].set_crop_box(3 * left, top, 3 * width, bottom - top)
    result = np.empty((height, width, 3), np.uint8)
    source, target = _as_plane(np.ascontiguousarray(image)), _as_plane(result, is_mirrored)
    _per_thread.resizer.resize_pil(source, target, options)
    return result


def _as_plane(image: Array, is_upside_down: bool = False) -> PilImageWrapper:
    """The same memory, as a grey image of three times the width.

    The resizer works in place only on Pillow's images; anything else it copies three times.
    """
    size, step = (3 * image.shape[1], len(image)), -1 if is_upside_down else 1
    return PilImageWrapper(Image.frombuffer("L", size, image, "raw", "L", 0, step))
