"""Validation that the operations share."""

from ._sample import Size


def check_probability(p: float) -> None:
    if not 0 <= p <= 1:
        raise ValueError(f"p must be between 0 and 1, got {p}")


def check_positive(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not value > 0:
            raise ValueError(f"{name} must be above 0, got {value}")


def check_range(**ranges: tuple[float, float]) -> None:
    for name, (low, high) in ranges.items():
        if not 0 < low <= high:
            raise ValueError(f"{name} must be [low, high] with 0 < low <= high, got {[low, high]}")


def check_colour(fill: tuple[int, int, int]) -> None:
    if not all(0 <= level <= 255 for level in fill):
        raise ValueError(f"fill must be three levels from 0 to 255, got {list(fill)}")


def as_size(size: int | Size) -> Size:
    """Height and width, from one side of a square or from the pair."""
    height, width = (size, size) if isinstance(size, int) else size
    check_positive(height=height, width=width)
    return height, width
