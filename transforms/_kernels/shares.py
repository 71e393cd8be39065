"""Following whose pixels a mixed image shows, so that its label is weighted as they are."""

from collections.abc import Iterable, Sequence

import numpy as np

from .._affine import Box, Matrix, map_points
from .._sample import Array, Sample, Share, Size
from .boxes import clip_polygon

Shares = tuple[Share, ...]


def with_shares(samples: Sequence[Sample]) -> list[Sample]:
    """Samples that are about to be mixed. Where none has a class, there is nothing to follow."""
    if not any(one._shares or one._own_labels for one in samples):
        return list(samples)
    return [
        one if one._shares else one.replace(_shares=(Share(one._own_labels, 1, _frame(one.size)),))
        for one in samples
    ]


def moved_shares(shares: Shares, matrix: Matrix, size: Size) -> Shares:
    return tuple(
        share._replace(region=clip_polygon(map_points(matrix, share.region), size))
        for share in shares
    )


def faded(shares: Iterable[Share], opacity: float) -> Shares:
    return tuple(share._replace(opacity=share.opacity * opacity) for share in shares)


def shares_in(sample: Sample, window: Box) -> Shares:
    x1, y1, x2, y2 = window
    size, frame = (round(y2 - y1), round(x2 - x1)), _frame(sample.size).tolist()

    def part_of(region: Array) -> Array:
        # Most regions are the whole image, and clipping costs as much as pasting does.
        part = _frame(size) if region.tolist() == frame else clip_polygon(region - (x1, y1), size)
        return np.asarray(part + np.array([x1, y1]))

    return tuple(share._replace(region=part_of(share.region)) for share in sample._shares)


def spread_evenly(shares: Shares, size: Size) -> Shares:
    """For when nothing says where the pixels went."""
    return tuple(
        Share(one.labels, one.weight / (size[0] * size[1]), _frame(size)) for one in shares
    )


def _frame(size: Size) -> Array:
    height, width = size
    return np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float64)
