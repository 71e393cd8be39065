"""Images and masks that show nothing."""

from collections.abc import Iterator

import cv2
import numpy as np

from ..transforms._sample import IGNORE, Array
from .problems import Suspicion

BLANK_RANGE = 8
DARK, BRIGHT = 32, 224
_STRAY = 0.001
"""The share of pixels that may be anything, as a time stamp or a dead pixel is."""


def suspect_picture(pixels: Array, thumbnail: Array) -> Iterator[Suspicion]:
    """The grey `thumbnail` clears nearly every image, which spares a pass over its pixels."""
    darkest, brightest = int(thumbnail.min()), int(thumbnail.max())
    if brightest - darkest > BLANK_RANGE and darkest < BRIGHT - 32 and brightest > DARK + 32:
        return
    totals = np.array([_histogram(pixels, channel).cumsum() for channel in range(3)])
    shares = totals / totals[:, -1:]
    if np.count_nonzero((shares > 0) & (shares < 1), axis=1).max() <= BLANK_RANGE:
        red, green, blue = (shares >= 0.5).argmax(axis=1)
        yield Suspicion(
            "blank_picture", f"it is all of one colour, #{red:02x}{green:02x}{blue:02x}"
        )
    elif (high := (shares >= 1 - _STRAY).argmax(axis=1).max()) <= DARK:
        yield Suspicion("dark_picture", f"its levels reach only {high} of 255")
    elif (low := (shares > _STRAY).argmax(axis=1).min()) >= BRIGHT:
        yield Suspicion("bright_picture", f"its levels start at {low} of 255")


def suspect_mask(present: list[int]) -> Iterator[Suspicion]:
    if present == [IGNORE]:
        yield Suspicion("ignored_mask", "every pixel of its mask is ignored")
    elif set(present) <= {0, IGNORE}:
        yield Suspicion("empty_mask", "its mask has no class but 0")


def _histogram(pixels: Array, channel: int) -> Array:
    return cv2.calcHist([pixels], [channel], None, [256], [0, 256]).ravel().astype(np.float64)
