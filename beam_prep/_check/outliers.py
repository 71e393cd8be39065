"""Images whose size or shape is far from the rest."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..transforms._sample import Array, Size
from .problems import Suspicion

LEAST_FACTOR = 3
"""However alike the rest are, an outlier is this many times beyond their quartiles."""
_FEWEST = 8


class _Fences(NamedTuple):
    low: float
    high: float
    median: float


def odd_sizes(sizes: Counter[Size]) -> dict[Size, list[Suspicion]]:
    """By Tukey's outer fences, on logarithms."""
    if sizes.total() < _FEWEST:
        return {}
    heights, widths = np.log(list(sizes)).T
    counts = np.array(list(sizes.values()))
    side, aspect = _fences((widths + heights) / 2, counts), _fences(widths - heights, counts)
    return {size: found for size in sizes if (found := list(_suspicions(size, side, aspect)))}


def _fences(logs: Array, counts: Array) -> _Fences:
    low, median, high = np.quantile(logs, [0.25, 0.5, 0.75], weights=counts, method="inverted_cdf")
    margin = max(3 * (high - low), math.log(LEAST_FACTOR))
    return _Fences(math.exp(low - margin), math.exp(high + margin), math.exp(median))


def _suspicions(size: Size, side: _Fences, aspect: _Fences) -> Iterator[Suspicion]:
    height, width = size
    if not side.low <= math.sqrt(width * height) <= side.high:
        usual = math.sqrt(aspect.median)
        typical = f"{side.median * usual:.0f}x{side.median / usual:.0f}"
        yield Suspicion("odd_size", f"it is {width}x{height}; a typical image is {typical}")
    if not aspect.low <= width / height <= aspect.high:
        ratios = f"{_ratio(width / height)}; a typical image is {_ratio(aspect.median)}"
        yield Suspicion("odd_aspect", f"it is {width}x{height}, or {ratios}")


def _ratio(aspect: float) -> str:
    return f"{aspect:.1f}:1" if aspect >= 1 else f"1:{1 / aspect:.1f}"
