"""Pixel kernels that change values. They give the same result on every processor."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np

from .._affine import rotation
from .._sample import Array

_LEVELS = np.arange(256)
_OWN_SIXTHS = np.array([[0], [2], [4]])
"""Where red, green and blue lie on the circle of hues."""
_PROBES = 100
"""How many pixels along the short side stand for an image's mean."""


def blend(first: Array, second: Array, weight: float) -> Array:
    """`weight` times `first`, and the rest of `second`. The weight may lie outside 0 to 1."""
    weight = in_256ths(weight)
    # The offset makes OpenCV round down, as Pillow and a cast do.
    return cv2.addWeighted(first, weight, second, 1 - weight, -255 / 512)


def from_level(level: int, factor: float, image: Array) -> Array:
    """Scale each value's distance from `level`: brightness from 0, contrast from the mean."""
    return _look_up(image, np.floor(level + factor * (_LEVELS - level)))


def saturate(factor: float, image: Array) -> Array:
    return blend(image, grey(image), factor)


def add_hue(amount: float, image: Array) -> Array:
    """As through Pillow's HSV, whose circle has 255 steps and which rounds the hue down twice."""
    return shift_hsv(image, (math.floor(amount) - 0.5) / 255, 1, 1)


def mean_grey(image: Array, changes: Sequence[Callable[[Array], Array]]) -> int:
    """The mean grey level that `image` would have after `changes`, from a grid of its pixels."""
    step = max(1, min(image.shape[:2]) // _PROBES)
    grid = slice(step // 2, None, step)
    # Whole rows are copied faster than single pixels, and their order does not count.
    probes = np.ascontiguousarray(cv2.transpose(image[grid])[grid])
    for change in changes:
        probes = change(probes)
    return _mean_level(probes)


def _mean_level(image: Array) -> int:
    return round(cv2.mean(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))[0])


def blur(image: Array, radius: float) -> Array:
    """Pillow's Gaussian blur, which is three box filters, as one kernel."""
    variance = radius**2 / 3
    whole = int((math.sqrt(12 * variance + 1) - 1) / 2)
    edge = (
        (2 * whole + 1) * (whole * (whole + 1) / 3 - variance) / (variance - (whole + 1) ** 2) / 2
    )
    box = np.array([edge, *[1] * (2 * whole + 1), edge])
    running = np.convolve(np.convolve(box, box), box).cumsum()
    kernel = np.diff(in_256ths(running / running[-1]), prepend=0)
    blurred = cv2.sepFilter2D(image, cv2.CV_32F, kernel, kernel, borderType=cv2.BORDER_REPLICATE)
    return cv2.convertScaleAbs(blurred)


def in_256ths(weights: Any) -> Any:
    """With such weights float32 sums of pixels are exact, and so the same on every processor."""
    return np.round(weights * 256) / 256


def grey(image: Array) -> Array:
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def flat_grey(image: Array) -> Array:
    return np.full_like(image, _mean_level(image))


def smoothed(image: Array) -> Array:
    return cv2.filter2D(image, -1, np.array([[1, 1, 1], [1, 5, 1], [1, 1, 1]]) / 13)


def sharpen(factor: float, image: Array) -> Array:
    """As Pillow's sharpness, which leaves the outermost pixels alone."""
    result = image.copy()
    result[1:-1, 1:-1] = blend(image, smoothed(image), factor)[1:-1, 1:-1]
    return result


def contrast(factor: float, image: Array) -> Array:
    return from_level(_mean_level(image), factor, image)


def posterise(bits: int, image: Array) -> Array:
    return _look_up(image, _LEVELS >> (8 - bits) << (8 - bits))


def solarise(threshold: float, image: Array) -> Array:
    """Invert the levels from `threshold` up."""
    return _look_up(image, np.where(threshold > _LEVELS, _LEVELS, 255 - _LEVELS))


def lift_shadows(amount: int, image: Array) -> Array:
    return _look_up(image, np.where(_LEVELS < 128, _LEVELS + amount, _LEVELS))


def autocontrast(image: Array) -> Array:
    """Stretch each channel from its darkest level to its lightest."""

    def table(counts: Array) -> Array:
        low, high = np.flatnonzero(counts)[[0, -1]]
        scale = 255 / max(1, high - low)
        return np.floor(_LEVELS * scale - low * scale) if high > low else _LEVELS

    return _by_histograms(image, table)


def equalise(image: Array) -> Array:
    """Flatten each channel's histogram, with Pillow's rounding."""

    def table(counts: Array) -> Array:
        step = (counts.sum() - counts[counts > 0][-1]) // 255
        return np.asarray((step // 2 + counts.cumsum() - counts) // step) if step else _LEVELS

    return _by_histograms(image, table)


def _by_histograms(image: Array, table: Callable[[Array], Array]) -> Array:
    counts = (cv2.calcHist([image], [channel], None, [256], [0, 256]) for channel in range(3))
    return _look_up(image, np.stack([table(one.ravel().astype(int)) for one in counts], -1)[None])


def reorder_channels(order: Sequence[int], image: Array) -> Array:
    planes = cv2.split(image)
    return cv2.merge([planes[channel] for channel in order])


def hsv_matrix(turn: float, saturation: float, value: float) -> Array:
    (cos, sin, _), _ = rotation(360 * turn)
    cos, sin, grey = cos * saturation, sin * saturation / math.sqrt(3), 1 / 3
    other = grey - cos * grey
    own, before, after = (
        round(value * weight * 256) / 256
        for weight in (grey + cos * (1 - grey), other + sin, other - sin)
    )
    offset = 1 / 512  # It keeps every sum off the halves, which processors round in different ways.
    return np.array(
        [[own, after, before, offset], [before, own, after, offset], [after, before, own, offset]]
    )


def mix(weights: Array, image: Array) -> Array:
    return cv2.transform(image, weights)


def shift_hsv(image: Array, turn: float, saturation: float, value: float) -> Array:
    """Add `turn` (1 is the full circle) to the hue, and scale saturation and value."""
    # Through tables, because OpenCV's way back from HSV rounds differently on each processor.
    hues, saturations, values = cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2HSV_FULL))
    values = _scaled(values, value)
    chromas = cv2.multiply(values, _scaled(saturations, saturation), scale=1 / 255)
    distances = abs(((_LEVELS / 256 + turn) * 6 - _OWN_SIXTHS + 3) % 6 - 3)

    def channel(table: Array) -> Array:
        shares = cv2.LUT(hues, table)
        return cv2.subtract(values, cv2.multiply(chromas, shares, shares, 1 / 255), shares)

    return cv2.merge([channel(table) for table in _as_levels(255 * (distances - 1))])


def _scaled(plane: Array, gain: float) -> Array:
    return plane if gain == 1 else _look_up(plane, _LEVELS * gain)


def _look_up(plane: Array, table: Array) -> Array:
    return cv2.LUT(plane, _as_levels(table))


def _as_levels(values: Array) -> Array:
    levels: Array = np.minimum(np.maximum(np.rint(values), 0), 255).astype(np.uint8)
    return levels
