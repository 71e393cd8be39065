"""What the four numbers of a box are: in which order, and whether pixels or fractions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..._errors import DataError
from .base import Request

Box = tuple[float, float, float, float]

LARGEST_FRACTION = 2
"""Past this, numbers are pixels rather than a box that overhangs."""
_OVERHANG = 1.05
_BY_CHANCE = 0.05
"""The share of boxes that may be slivers in the first pixel, or may overhang."""


def corners(numbers: Sequence[float], format: str) -> Box:
    """`format` is one that `--input-boxes` takes."""
    x, y, third, fourth = numbers
    if format == "cxcywh":
        return x - third / 2, y - fourth / 2, x + third / 2, y + fourth / 2
    return (x, y, x + third, y + fourth) if format == "xywh" else (x, y, third, fourth)


@dataclass
class Units:
    """The evidence of a dataset's boxes."""

    pixels: int = 0
    fractions: int = 0
    overhanging: int = 0

    def add(self, box: Box) -> None:
        x1, y1, x2, y2 = box
        if x2 > LARGEST_FRACTION or y2 > LARGEST_FRACTION:
            self.pixels += 1
        elif x1 < x2 and y1 < y2 and any(value % 1 for value in box):
            self.fractions += 1
            self.overhanging += max(x2, y2) > _OVERHANG

    def are_fractions(self, request: Request) -> bool:
        if self.fractions <= _BY_CHANCE * self.pixels:
            return False
        if self.pixels:
            raise DataError(
                f"{request.input} has {self.fractions:,} boxes in fractions of the image and "
                f"{self.pixels:,} in pixels; write them all in pixels"
            )
        if self.overhanging > _BY_CHANCE * self.fractions:
            raise DataError(
                f"the boxes in {request.input} are fractions, but as such {self.overhanging:,} "
                "leave the image; say what their four numbers are with --input-boxes"
            )
        request.warn("the boxes all lie within the first pixel, so they are read as fractions")
        return True


def are_fractions(request: Request, boxes: Iterable[Box]) -> bool:
    units = Units()
    for box in boxes:
        units.add(box)
    return units.are_fractions(request)
