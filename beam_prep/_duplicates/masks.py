"""Where each class of a mask lies, in numbers that resizing leaves nearly as they are."""

from typing import NamedTuple

import numpy as np

from ..transforms._sample import Array


class Regions(NamedTuple):
    classes: Array
    """Those that occur, with IGNORE if it does."""
    pixels: Array
    boxes: Array
    """For each class, the rectangle that has its centre and its spread."""


def regions_of(mask: Array) -> Regions:
    """From its runs, of which a mask has far fewer than pixels."""
    flat, width = mask.ravel(), mask.shape[1]
    is_start = np.empty(flat.size, bool)
    np.not_equal(flat[1:], flat[:-1], out=is_start[1:])
    is_start[::width] = True
    starts = np.flatnonzero(is_start)
    lengths, labels = np.diff(starts, append=flat.size), flat[starts]
    x, y = starts % width + lengths / 2, starts // width + 0.5
    pixels = np.bincount(labels, lengths)
    classes = np.flatnonzero(pixels)

    def means(*columns: Array) -> Array:
        sums = [np.bincount(labels, lengths * column)[classes] for column in columns]
        return np.transpose(sums / pixels[classes])

    centres, squares = means(x, y), means(x**2 + lengths**2 / 12, y**2 + 1 / 12)
    halves = np.sqrt(3 * (squares - centres**2).clip(0))
    boxes = np.hstack([centres - halves, centres + halves])
    return Regions(classes, pixels[classes].astype(np.int64), boxes)
