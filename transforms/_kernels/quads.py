"""Straightening a quadrilateral, such as a word in a photo. Corners are (4, 2), from the top left.

The arithmetic is written out, so that the pixels are the same on every processor.
"""

import math

import cv2
import numpy as np

from .._affine import Matrix, as_matrix
from .._sample import Array, Size
from .warping import coarse


def clockwise(corners: Array) -> Array | None:
    """From the same first corner, so that straightening does not mirror. None unless convex."""
    sides = np.roll(corners, -1, axis=0) - corners
    following = np.roll(sides, -1, axis=0)
    turns = sides[:, 0] * following[:, 1] - sides[:, 1] * following[:, 0]
    if (turns > 0).all():
        return corners
    return corners[[0, 3, 2, 1]] if (turns < 0).all() else None


def widened(corners: Array, margin: float) -> Array:
    """By that share of its width and height, on each side."""
    across = corners + margin * (corners - corners[[1, 0, 3, 2]])
    return np.asarray(across + margin * (across - across[::-1]))


def straight_size(corners: Array) -> Size:
    """By the longer of each two opposite sides, so that no part is shrunk."""
    sides = (np.roll(corners, -1, axis=0) - corners).tolist()
    top, right, bottom, left = (math.sqrt(x * x + y * y) for x, y in sides)
    return max(1, round(max(left, right))), max(1, round(max(top, bottom)))


def nearest_affine(corners: Array, size: Size) -> Matrix:
    """From the straightened image back to its source. It is exact for a parallelogram."""
    first, second, third, fourth = corners
    across, down = (second - first + third - fourth) / 2, (fourth - first + third - second) / 2
    start = (first + second + third + fourth) / 4 - (across + down) / 2
    return as_matrix(np.column_stack([across / size[1], down / size[0], start]))


def straightened(image: Array, corners: Array, size: Size) -> Array:
    """In perspective, and bilinearly. Past the image's edge, its last pixels are repeated."""
    last = np.array(image.shape[1::-1]) - 1
    left, top = np.clip(np.floor(corners.min(axis=0)) - 1, 0, last).astype(int)
    right, bottom = np.clip(np.ceil(corners.max(axis=0)), 0, last).astype(int) + 1
    # OpenCV counts from the centre of the first pixel.
    x, y = _places(corners - (left + 0.5, top + 0.5), size)
    part = image[top:bottom, left:right]
    return cv2.remap(part, coarse(x), coarse(y), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _places(corners: Array, size: Size) -> tuple[Array, Array]:
    """Where the projective map of the unit square to `corners` takes each pixel's centre."""
    (x0, y0), (x1, y1), (x2, y2), (x3, y3) = corners.tolist()
    skew_x, skew_y = x0 - x1 + x2 - x3, y0 - y1 + y2 - y3
    area = (x1 - x2) * (y3 - y2) - (x3 - x2) * (y1 - y2)
    g = (skew_x * (y3 - y2) - skew_y * (x3 - x2)) / area
    h = (skew_y * (x1 - x2) - skew_x * (y1 - y2)) / area
    u, v = (np.arange(size[1]) + 0.5) / size[1], (np.arange(size[0])[:, None] + 0.5) / size[0]
    depth = g * u + h * v + 1
    x = (x1 - x0 + g * x1) * u + (x3 - x0 + h * x3) * v + x0
    y = (y1 - y0 + g * y1) * u + (y3 - y0 + h * y3) * v + y0
    return x / depth, y / depth
