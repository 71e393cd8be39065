"""Operations that rotate the image, turn it upside down, or move it by any affine map."""

import math
from dataclasses import dataclass

import numpy as np

from .._affine import Matrix, compose, map_box, rotation, scaling
from .._checks import as_size, check_between, check_colour, check_probability, check_range
from .._kernels.boxes import drop_small
from .._kernels.geometry import Colour, can_mirror, not_mirrored, warp
from .._sample import Sample, Size


@dataclass(frozen=True)
class RandomVerticalFlip:
    """Mirror top to bottom with probability `p`. Like any mirror, it swaps paired keypoints."""

    p: float = 0.5

    def __post_init__(self) -> None:
        check_probability(self.p)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        if rng.random() >= self.p:
            return sample
        mirror = scaling(1, -1, 0, sample.size[0])
        return warp(sample, mirror, sample.size) if can_mirror(sample) else not_mirrored(sample)


@dataclass(frozen=True)
class RandomQuarterTurn:
    """Rotate by 0, 90, 180 or 270 degrees, losing no pixel. The sides may change places."""

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        return rotate(sample, 90 * int(rng.integers(4)), expand=True)


@dataclass(frozen=True)
class RandomRotation:
    """With probability `p`, rotate about the centre by up to `degrees` either way.

    `degrees` can also be [low, high], anticlockwise. With `expand`, the image grows to keep its
    corners. A box is drawn anew around the object's polygon or oriented box, or else around itself.
    """

    degrees: float | tuple[float, float] = 15
    p: float = 1
    expand: bool = False
    fill: Colour = (114, 114, 114)

    def __post_init__(self) -> None:
        check_probability(self.p)
        check_colour(self.fill)
        low, high = self._limits()
        if not -360 <= low <= high <= 360:
            raise ValueError(f"degrees must be up to 360, or [low, high], got {self.degrees}")

    def _limits(self) -> tuple[float, float]:
        if isinstance(self.degrees, int | float):
            return -self.degrees, self.degrees
        return self.degrees

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        if rng.random() >= self.p:
            return sample
        return rotate(sample, rng.uniform(*self._limits()), self.expand, self.fill)


def rotate(
    sample: Sample, degrees: float, expand: bool = False, fill: Colour = (0, 0, 0)
) -> Sample:
    turn, size = rotation(degrees), sample.size
    if expand:
        x1, y1, x2, y2 = map_box(turn, (0, 0, size[1], size[0]))
        size = math.ceil(y2 - y1), math.ceil(x2 - x1)
    return warp(sample, _centred(turn, sample.size, size), size, fill=fill)


def _centred(matrix: Matrix, old: Size, new: Size) -> Matrix:
    """`matrix` about the centre of the old frame, which lands on that of the new."""
    about_centre = compose(matrix, scaling(1, 1, -old[1] / 2, -old[0] / 2))
    return compose(scaling(1, 1, new[1] / 2, new[0] / 2), about_centre)


@dataclass(frozen=True)
class RandomAffine:
    """Scale, rotate and shear about the centre, then shift, onto a canvas of `size`.

    `degrees` and `shear` are the largest angles either way, and `translate` the largest shift as a
    share of the canvas. Null keeps the size. An object goes if no more than `min_visible` of its
    box is left, or if a side is `min_side` pixels or less.
    """

    size: int | Size | None = None
    scale: tuple[float, float] = (0.5, 1.5)
    degrees: float = 0
    shear: float = 0
    translate: float = 0.1
    fill: Colour = (114, 114, 114)
    min_visible: float = 0.1
    min_side: float = 2

    def __post_init__(self) -> None:
        check_range(scale=self.scale)
        check_colour(self.fill)
        check_between(0, 180, degrees=self.degrees)
        check_between(0, 40, shear=self.shear)
        check_between(0, 1, translate=self.translate, min_visible=self.min_visible)
        check_between(0, 1000, min_side=self.min_side)
        if self.size is not None:
            as_size(self.size)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        size = sample.size if self.size is None else as_size(self.size)
        scale = rng.uniform(*self.scale)
        angle, shear_x, shear_y, shift_x, shift_y = rng.uniform(-1, 1, 5).tolist()
        x, y = (round(math.tan(math.radians(s * self.shear)), 12) for s in (shear_x, shear_y))
        shift = shift_x * self.translate * size[1], shift_y * self.translate * size[0]
        matrix = compose(rotation(angle * self.degrees), scaling(scale, scale))
        matrix = compose(((1.0, x, shift[0]), (y, 1.0, shift[1])), matrix)
        matrix = _centred(matrix, sample.size, size)
        warped = warp(sample, matrix, size, fill=self.fill, min_visible=self.min_visible)
        return drop_small(warped, self.min_side).replace(_is_cut=True)
