"""Resampling an image or a mask under any affine map, from only the pixels that show.

Images are resampled with antialiasing, and bilinearly where they are turned. The results are the
same on every processor.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from .._affine import Box, Matrix, compose, invert, keeps_axes, map_box, scaling, swaps_axes
from .._deferred import Picture, part_of, pixels_of, reduced_size, size_of
from .._sample import Array, Size
from .resample import SLACK, Kernel, pick, resample_box

_STEPS = 32
"""Of a pixel. With positions this coarse, OpenCV's float32 sums are exact."""
_REMAP_LIMIT = 2**15 - 1
_ALIASING = 0.8
"""Below this zoom, an image is shrunk with antialiasing before it is turned."""


class Patch(NamedTuple):
    """Pixels, and where on a canvas they belong."""

    pixels: Array
    top: int
    left: int
    shown: Array | None = None
    """Which of them to paste, if not all."""

    def covers(self, size: Size) -> bool:
        return self.pixels.shape[:2] == size and (self.shown is None or bool(self.shown.all()))

    def paste_on(self, image: Array) -> None:
        height, width = self.pixels.shape[:2]
        target = image[self.top : self.top + height, self.left : self.left + width]
        if self.shown is None:
            target[:] = self.pixels
        else:
            cv2.copyTo(self.pixels, self.shown, target)


def warp_image(
    source: Picture, matrix: Matrix, window: Box, size: Size, reduction: int, kernel: Kernel
) -> Patch | None:
    """What shows of `window` of `source` on a canvas of `size`; None if nothing does."""
    x1, y1, x2, y2 = map_box(matrix, window)
    left, top = max(0, _nearest(x1)), max(0, _nearest(y1))
    height, width = min(size[0], _nearest(y2)) - top, min(size[1], _nearest(x2)) - left
    if height <= 0 or width <= 0:
        return None
    # From here on, the source is in its reduced pixels and the canvas starts at the patch.
    (a, b, c), (d, e, f) = matrix
    matrix = (a * reduction, b * reduction, c - left), (d * reduction, e * reduction, f - top)
    if keeps_axes(matrix):
        return Patch(_upright(source, reduction, matrix, (height, width), kernel), top, left)
    if swaps_axes(matrix):
        pixels = _upright(source, reduction, matrix[::-1], (width, height), kernel)
        return Patch(cv2.transpose(pixels), top, left)
    x1, y1, x2, y2 = (edge / reduction for edge in window)
    pixels, shown = _aslant(source, reduction, matrix, (x1, y1, x2, y2), (height, width))
    return Patch(pixels, top, left, shown)


def warp_mask(ids: Picture, matrix: Matrix, size: Size, background: int) -> Array:
    """Each pixel takes the id under its centre."""
    height, width = size_of(ids)
    if keeps_axes(matrix):
        (a, _, c), (_, e, f) = invert(matrix)
        rows = np.floor((np.arange(size[0]) + 0.5) * e + f).astype(np.intp)
        columns = np.floor((np.arange(size[1]) + 0.5) * a + c).astype(np.intp)
        warped = pick(ids, rows.clip(0, height - 1), columns.clip(0, width - 1))
        warped[(rows < 0) | (rows >= height)] = background
        warped[:, (columns < 0) | (columns >= width)] = background
        return warped
    x, y = (np.floor(places).astype(np.intp) for places in _places(invert(matrix), size))
    outside = (x < 0) | (x >= width) | (y < 0) | (y >= height)
    picked: Array = pixels_of(ids).take(y * width + x, mode="clip")
    picked[outside] = background
    return picked


def _nearest(edge: float) -> int:
    """The first pixel whose centre is not before `edge`."""
    return math.ceil(edge - 0.5 - SLACK)


def _upright(source: Picture, reduction: int, matrix: Matrix, size: Size, kernel: Kernel) -> Array:
    box = map_box(invert(matrix), (0, 0, size[1], size[0]))
    return _resized(source, reduction, box, size, kernel, (matrix[0][0] < 0, matrix[1][1] < 0))


def _resized(
    source: Picture,
    reduction: int,
    box: Box,
    size: Size,
    kernel: Kernel,
    mirrors: tuple[bool, bool] = (False, False),
) -> Array:
    x1, y1, x2, y2 = box
    left, top = round(x1), round(y1)
    right, bottom = left + size[1], top + size[0]
    if max(abs(x1 - left), abs(y1 - top), abs(x2 - right), abs(y2 - bottom)) >= SLACK:
        return resample_box(source, box, size, kernel, reduction, mirrors)
    pixels = part_of(source, (top, left, bottom, right), reduction)
    return cv2.flip(pixels, -1 if all(mirrors) else int(mirrors[0])) if any(mirrors) else pixels


def _aslant(
    source: Picture, reduction: int, matrix: Matrix, window: Box, size: Size
) -> tuple[Array, Array]:
    """The pixels, and which of them lie in the window."""
    (a, b, _), (d, e, _) = matrix
    zooms = math.sqrt(a * a + d * d), math.sqrt(b * b + e * e)
    zoom_x, zoom_y = (zoom if zoom < _ALIASING else 1 for zoom in zooms)
    x1, y1, x2, y2 = map_box(invert(matrix), (-1, -1, size[1] + 1, size[0] + 1))
    height, width = reduced_size(source, reduction)
    left, top = (min(max(0, math.floor(a)), n - 1) for a, n in ((x1, width), (y1, height)))
    right = max(left + 1, min(width, math.ceil(x2)))
    bottom = max(top + 1, min(height, math.ceil(y2)))
    rows, columns = math.ceil((bottom - top) * zoom_y), math.ceil((right - left) * zoom_x)
    part = _resized(source, reduction, (left, top, right, bottom), (rows, columns), "bilinear")
    to_part = invert(scaling((right - left) / columns, (bottom - top) / rows, left, top))
    # OpenCV counts from the centre of the first pixel.
    to_part = compose(scaling(1, 1, -0.5, -0.5), to_part)
    x, y = _places(compose(to_part, invert(matrix)), size)
    pixels = _remapped(part, x, y)
    x1, y1, x2, y2 = map_box(to_part, window)
    return pixels, ((x >= x1) & (x <= x2) & (y >= y1) & (y <= y2)).view(np.uint8)


def _remapped(image: Array, x: Array, y: Array) -> Array:
    """OpenCV counts in 16 bits, so a larger job is halved until each part fits."""
    if max(*image.shape, *x.shape) < _REMAP_LIMIT:
        return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    axis, parts = int(x.shape[1] > x.shape[0]), []
    for xs, ys in zip(np.array_split(x, 2, axis), np.array_split(y, 2, axis), strict=True):
        if xs.size:
            columns, rows = _reach(xs, image.shape[1]), _reach(ys, image.shape[0])
            parts.append(_remapped(image[rows, columns], xs - columns.start, ys - rows.start))
    return np.concatenate(parts, axis)


def _reach(places: Array, length: int) -> slice:
    """The pixels that bilinear sampling at `places` draws on."""
    first, last = (min(max(0, math.floor(at)), length - 1) for at in (places.min(), places.max()))
    return slice(first, last + 2)


def coarse(positions: Array) -> Array:
    """For `cv2.remap`."""
    return np.asarray(np.rint(positions * _STEPS) / _STEPS, np.float32)


def _places(back: Matrix, size: Size) -> list[Array]:
    """Where `back` takes each pixel's centre, as an array of x and one of y."""
    rows, columns = np.arange(size[0])[:, None] + 0.5, np.arange(size[1]) + 0.5
    return [coarse(columns * a) + coarse(rows * b + c) for a, b, c in back]
