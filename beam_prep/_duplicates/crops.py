"""Whether one thumbnail is the other with a little cut from its edges.

A crop of a few percent moves the content by under one cell, so the difference between the two is
nearly linear in the four edges' movements, and least squares finds them.
"""

from typing import NamedTuple

import numpy as np

from ..transforms._sample import Array
from .fingerprints import SIDE

LARGEST_CROP = 0.065
"""At one edge, as a share of the side."""
_SMALLEST_CROP = 0.004
_CUT_OFF = 11
"""Higher frequencies are mostly aliases, which do not move with the content."""
_PLACES = (np.arange(1, SIDE - 1) + 0.5) / SIDE
"""The cells' centres, without those at the edges, which show what the crop has lost."""


def _filters() -> tuple[Array, Array]:
    """From a row of cells to its smoothed values at `_PLACES`, and to its slopes there."""
    frequencies = np.arange(SIDE)
    waves = np.cos(np.pi * np.outer(frequencies, frequencies + 0.5) / SIDE)
    weights = np.exp(-((frequencies / _CUT_OFF) ** 4)) / (waves**2).sum(axis=1)
    spectrum, phases = waves * weights[:, None], np.pi * np.outer(_PLACES, frequencies)
    return np.cos(phases) @ spectrum, (-np.pi * frequencies * np.sin(phases)) @ spectrum


_SMOOTH, _SLOPE = _filters()


class Fit(NamedTuple):
    edges: Array
    """(N, 4): the shares that the second lacks at its left, top, right and bottom. They are
    negative if the first is the crop."""
    is_crop: Array


def fit_crops(ones: Array, others: Array) -> Fit:
    """For FINGERPRINT records that lie the same way up."""
    first, second = (side["grey"].astype(np.float64) for side in (ones, others))
    mean = (first + second) / 2
    across, down = _SMOOTH @ mean @ _SLOPE.T, _SLOPE @ mean @ _SMOOTH.T
    levels = _SMOOTH @ mean @ _SMOOTH.T
    levels -= levels.mean(axis=(1, 2), keepdims=True)
    x, y = _PLACES, _PLACES[:, None]
    movements = across * (1 - x), down * (1 - y), -across * x, -down * y
    causes = np.stack([*movements, levels, np.ones_like(levels)], axis=1)
    causes = causes.reshape(len(ones), 6, x.size**2)
    change = (_SMOOTH @ (second - first) @ _SMOOTH.T).reshape(len(ones), x.size**2)
    amounts, rest = _least_squares(causes, change)
    _, rest_without_crop = _least_squares(causes[:, 4:], change)

    edges, gain, shift = amounts[:, :4], np.abs(amounts[:, 4]), np.abs(amounts[:, 5])
    most = np.abs(edges).max(axis=1)
    # In a pan, as between the frames of a video, each image has what the other lacks.
    is_within = np.minimum(edges.max(axis=1), -edges.min(axis=1)) <= 0.005 + 0.1 * most
    is_explained = rest.std(axis=1) <= 0.8 * rest_without_crop.std(axis=1)

    # Two plain shapes of nearly one size are crops of each other, so those get little leeway.
    is_busy = _is_busy(mean)
    slope = np.sqrt((across**2 + down**2).mean(axis=(1, 2))) / SIDE
    leeway = np.where(is_busy, 1, 0.4)
    is_small = (most >= _SMALLEST_CROP) & (most <= LARGEST_CROP * np.where(is_busy, 1, 0.4))
    has_same_shapes = np.abs(rest).max(axis=1) <= 1 + leeway * slope * (0.25 + 10 * most)
    is_lit_alike = np.where(is_busy, (gain <= 0.25) & (shift <= 40), gain <= 0.02)
    has_same_colours = _tint(ones, others, leeway * most) <= leeway * (4 + shift / 4)

    agree = has_same_shapes & is_lit_alike & has_same_colours
    return Fit(edges, is_within & is_small & is_explained & agree)


def _is_busy(greys: Array) -> Array:
    """Whether there is more to each than a flat background with a flat shape or two."""
    steps = np.abs(np.diff(greys, axis=1))[..., 1:], np.abs(np.diff(greys, axis=2))[:, 1:]
    is_flat = np.maximum(*steps) < 1
    shades = np.where(is_flat, 1 << (greys[:, 1:, 1:].astype(np.int64) // 8), 0)
    count = np.bitwise_count(np.bitwise_or.reduce(shades, axis=(1, 2)))
    is_busy: Array = (is_flat.mean(axis=(1, 2)) < 0.3) | (count > 3)
    return is_busy


def _least_squares(causes: Array, change: Array) -> tuple[Array, Array]:
    """How much of each cause there is, and what they leave unexplained."""
    normal = causes @ causes.transpose(0, 2, 1) + 1e-3 * np.eye(causes.shape[1])
    amounts = np.linalg.solve(normal, causes @ change[..., None])[..., 0]
    return amounts, change - (amounts[:, None] @ causes)[:, 0]


def _tint(ones: Array, others: Array, crop: Array) -> Array:
    """The largest difference of a colour cell, beyond what the crop can have moved into it."""
    first, second = (side["colour"].astype(np.float64) for side in (ones, others))
    moved = 12 * crop[:, None] * np.ptp((first + second) / 2, axis=(1, 2))
    tint: Array = (np.abs(first - second).max(axis=(1, 2)) - moved).max(axis=1)
    return tint
