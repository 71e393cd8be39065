"""Keypoints, and the corners of oriented boxes."""

from collections.abc import Sequence

import numpy as np

from .._affine import Matrix, determinant, map_points
from .._sample import Array, Size
from .boxes import clip_polygon


def move_keypoints(keypoints: Array, matrix: Matrix, flip_order: Sequence[int]) -> Array:
    """A mirror also swaps left and right, as `flip_order` pairs them."""
    moved = np.concatenate([map_points(matrix, keypoints[..., :2]), keypoints[..., 2:]], axis=-1)
    if flip_order and determinant(matrix) < 0:
        moved = moved[:, list(flip_order)]
    return np.where(moved[..., 2:] > 0, moved, 0)


def keypoints_within(keypoints: Array, size: Size) -> Array:
    """Points outside an image of `size` become unlabelled, which COCO writes as 0, 0, 0."""
    places = keypoints[..., :2]
    inside = ((places >= 0) & (places <= size[::-1])).all(axis=-1, keepdims=True)
    return np.where(inside & (keypoints[..., 2:] > 0), keypoints, 0)


def as_rectangles(corners: Array) -> Array:
    """The rectangle around each of (N, 4, 2) quadrilaterals, along its longer sides."""
    return rectangles_around(corners, corners)


def cut_rectangles(corners: Array, size: Size) -> tuple[Array, Array]:
    """Shorten oriented boxes to their parts in an image of `size`, keeping their directions.

    Returns them, and the upright box around each part: an empty one where nothing is left.
    """
    corners, boxes = corners.copy(), bounds(corners)
    overhangs = ((boxes[:, :2] < 0) | (boxes[:, 2:] > size[::-1])).any(axis=1)
    for row in np.flatnonzero(overhangs):
        if len(part := clip_polygon(corners[row], size)):
            corners[row] = rectangles_around(part[None], corners[row, None])[0]
        boxes[row] = bounds(part) if len(part) else 0
    return corners, np.clip(boxes, 0, size[::-1] * 2)


def bounds(points: Array) -> Array:
    """The upright box around (..., count, 2) points."""
    return np.concatenate([points.min(axis=-2), points.max(axis=-2)], axis=-1)


def rectangles_around(points: Array, corners: Array) -> Array:
    """Rectangles around `points`, with the direction and the order of `corners`."""
    a, b, c, d = corners.transpose(1, 0, 2)
    first, second = (b - a) + (c - d), (d - a) + (c - b)
    is_first_longer = (_dot(first, first) >= _dot(second, second))[:, None]
    longer = np.where(is_first_longer, first, second)
    length = np.sqrt(_dot(longer, longer))[:, None]
    along = np.where(length > 0, longer / np.maximum(length, 1e-300), (1, 0))
    across = along[:, ::-1] * (-1, 1)
    across *= np.where(_dot(across, np.where(is_first_longer, second, first)) < 0, -1, 1)[:, None]
    rectangles = np.zeros_like(corners)
    for axis, is_far in (
        (np.where(is_first_longer, along, across), (False, True, True, False)),
        (np.where(is_first_longer, across, along), (False, False, True, True)),
    ):
        reach = _dot(points, axis[:, None])
        ends = np.where(is_far, reach.max(axis=1)[:, None], reach.min(axis=1)[:, None])
        rectangles += ends[..., None] * axis[:, None]
    return rectangles


def _dot(first: Array, second: Array) -> Array:
    products: Array = (first * second).sum(axis=-1)
    return products
