"""Numbers laid out for the report's charts. The template turns them into HTML and SVG."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..transforms._sample import Array
from .drawing import class_colour

_MOST_COLUMNS = 24
_MOST_DOTS = 1200


class Bar(NamedTuple):
    name: str
    value: float
    text: str
    colour: str = ""


class Scatter(NamedTuple):
    """Places are percentages of the square plot, from its bottom left."""

    dots: list[tuple[float, float, str]]
    anchors: list[tuple[float, float]]
    ticks: list[tuple[float, int]]


def css_colour(number: int) -> str:
    return "#{:02x}{:02x}{:02x}".format(*class_colour(number))


def byte_size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"


def histogram(values: Sequence[int]) -> list[Bar]:
    """Whole numbers, in columns of equal width."""
    low, high = min(values), max(values)
    step = -(-(high - low + 1) // _MOST_COLUMNS)
    counts = np.bincount((np.array(values) - low) // step).tolist()
    starts = range(low, high + 1, step)
    return [
        Bar(str(start), count, f"{_span(start, step)}: {count:,}")
        for start, count in zip(starts, counts, strict=True)
    ]


def scatter(box_sides: Sequence[Sequence[float]], anchors: Iterable[float]) -> Scatter:
    """Widths against heights, on logarithmic axes."""
    boxes = np.array(box_sides[:: -(-len(box_sides) // _MOST_DOTS)])
    sides, marks = boxes[:, :2].clip(1), np.reshape(list(anchors), (-1, 2)).clip(1)
    every = np.log2(np.vstack([sides, marks]))
    low, high = math.ceil(every.min()) - 1, math.floor(every.max()) + 1

    powers = range(max(low, 0), high + 1, 1 + (high - low) // 9)

    def place(values: Array) -> Array:
        return np.asarray((100 * (np.log2(values) - low) / (high - low)).round(1))

    dots = zip(place(sides).tolist(), boxes[:, 2].astype(int).tolist(), strict=True)
    return Scatter(
        [(x, y, css_colour(number)) for (x, y), number in dots],
        [(x, y) for x, y in place(marks).tolist()],
        [(100 * (n - low) / (high - low), 2**n) for n in powers],
    )


def curves(levels: Array) -> list[str]:
    """Each channel's histogram as SVG points in a 256 by 100 box."""
    coarse = levels.reshape(3, 64, 4).sum(axis=2)
    # The flat fill of a letterbox would otherwise flatten everything else.
    ceiling = min(coarse.max(), 1.5 * np.percentile(coarse, 97)) or coarse.max()
    heights = 100 - 98 * (coarse / ceiling).clip(0, 1)
    return [" ".join(f"{4 * x + 2},{y:.1f}" for x, y in enumerate(row)) for row in heights]


def _span(start: int, step: int) -> str:
    return f"{start} to {start + step - 1}" if step > 1 else str(start)
