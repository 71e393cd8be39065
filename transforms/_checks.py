"""Validation that the operations share. Every comparison is written so that NaN fails it."""

import math

from ._sample import Size

# All far above any real use. They stop a slip of the finger from exhausting the memory.
MOST_PIXELS_A_SIDE = 16_384
MOST_OF_A_KIND = 100_000
"""Boxes of one sample, trials of one crop, or steps of one sequence."""
_LARGEST_FACTOR = 100

Epochs = int | tuple[int, int | None] | None
"""The first so many; or from `first` until before `stop`, which may be None; or all."""


def check_probability(p: float) -> None:
    check_between(0, 1, p=p)


def check_between(low: float, high: float, /, **values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not low <= value <= high:
            raise ValueError(f"{name} must be between {low:,} and {high:,}, got {value}")


def check_positive(most: float = math.inf, /, **values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not 0 < value < math.inf:
            raise ValueError(f"{name} must be above 0, got {value}")
        if value is not None and value > most:
            raise ValueError(f"{name} must be at most {most:,}, got {value}")


def check_side(**sides: int | None) -> None:
    check_positive(MOST_PIXELS_A_SIDE, **sides)


def check_range(**ranges: tuple[float, float]) -> None:
    for name, (low, high) in ranges.items():
        if not 0 < low <= high:
            raise ValueError(f"{name} must be [low, high] with 0 < low <= high, got {[low, high]}")
        check_positive(_LARGEST_FACTOR, **{name: high})


def check_epochs(epochs: Epochs) -> None:
    first, stop = epochs if isinstance(epochs, tuple) else (0, epochs)
    if first < 0 or (stop is not None and stop < first):
        given = list(epochs) if isinstance(epochs, tuple) else epochs
        raise ValueError(f"epochs must be a count, or [first, stop] from 0 upwards, got {given}")


def check_colour(fill: tuple[int, int, int]) -> None:
    if not all(0 <= level <= 255 for level in fill):
        raise ValueError(f"fill must be three levels from 0 to 255, got {list(fill)}")


def as_size(size: int | Size, name: str = "size") -> Size:
    """Height and width, from one side of a square or from the pair."""
    height, width = (size, size) if isinstance(size, int) else size
    for side in height, width:
        check_side(**{name: side})
    return height, width
