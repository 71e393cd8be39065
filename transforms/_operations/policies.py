"""RandAugment and TrivialAugment: random choices among a list of simple changes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from .._affine import Matrix, scaling
from .._checks import check_between, check_colour
from .._kernels import colours
from .._kernels.geometry import Colour, warp
from .._sample import Array, Sample
from .colour import Levels, mean_colour, with_image
from .turning import rotate

_Change = Callable[[Sample, float, Colour], Sample]
"""It takes an amount, and the colour for what a move uncovers."""


def _recolouring(change: Callable[[float, Array], Array]) -> _Change:
    return lambda sample, amount, _: with_image(sample, change(amount, sample.image))


def _moving(matrix: Callable[[float], Matrix]) -> _Change:
    return lambda sample, amount, fill: warp(sample, matrix(amount), sample.size, fill=fill)


CHANGES: dict[str, _Change] = {
    "identity": lambda sample, *_: sample,
    "autocontrast": _recolouring(lambda _, image: colours.autocontrast(image)),
    "equalise": _recolouring(lambda _, image: colours.equalise(image)),
    "invert": _recolouring(lambda _, image: cv2.bitwise_not(image)),
    "posterise": _recolouring(lambda bits, image: colours.posterise(int(bits), image)),
    "solarise": _recolouring(colours.solarise),
    "solarise_add": _recolouring(lambda levels, image: colours.lift_shadows(int(levels), image)),
    "saturation": _recolouring(colours.saturate),
    "contrast": _recolouring(colours.contrast),
    "brightness": _recolouring(partial(colours.from_level, 0)),
    "sharpness": _recolouring(colours.sharpen),
    "rotate": lambda sample, degrees, fill: rotate(sample, degrees, fill=fill),
    "shear_x": _moving(lambda slope: ((1.0, -slope, 0.0), (0.0, 1.0, 0.0))),
    "shear_y": _moving(lambda slope: ((1.0, 0.0, 0.0), (-slope, 1.0, 0.0))),
    "translate_x": _moving(lambda pixels: scaling(1, 1, pixels, 0)),
    "translate_y": _moving(lambda pixels: scaling(1, 1, 0, pixels)),
}
_ENHANCEMENTS = "saturation", "contrast", "brightness", "sharpness"
_TIMMS = tuple(name for name in CHANGES if name != "identity")
_TORCHVISIONS = tuple(name for name in CHANGES if name not in ("invert", "solarise_add"))


@dataclass(frozen=True)
class RandAugment:
    """timm's `rand-m9-mstd0.5-inc1`: draw `count` of 15 changes, and make each with `chance`.

    Their strength is `magnitude` out of 10, with Gaussian noise of `magnitude_std`. What a move
    uncovers has the colour `mean`, from 0 to 1. Masks and objects move with the image.
    """

    magnitude: float = 9
    count: int = 2
    magnitude_std: float = 0.5
    chance: float = 0.5
    mean: Levels = (0.485, 0.456, 0.406)

    def __post_init__(self) -> None:
        check_between(0, 10, magnitude=self.magnitude, magnitude_std=self.magnitude_std)
        check_between(0, 100, count=self.count)
        check_between(0, 1, chance=self.chance)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        for _ in range(self.count):
            if rng.random() < self.chance:
                name, amount = self.draw(sample.size, rng)
                sample = CHANGES[name](_finished(sample), amount, mean_colour(self.mean))
        return sample

    def draw(self, size: tuple[int, int], rng: np.random.Generator) -> tuple[str, float]:
        """A change, and its amount for an image of `size`."""
        name = _TIMMS[rng.integers(len(_TIMMS))]
        level = min(max(rng.normal(self.magnitude, self.magnitude_std), 0), 10) / 10
        signed = -level if rng.random() < 0.5 else level
        return name, {
            **dict.fromkeys(_ENHANCEMENTS, 1 + 0.9 * signed),
            "posterise": 4 - int(4 * level),
            "solarise": 256 - int(256 * level),
            "solarise_add": int(110 * level),
            "rotate": 30 * signed,
            "shear_x": 0.3 * signed,
            "shear_y": 0.3 * signed,
            "translate_x": 0.45 * size[1] * signed,
            "translate_y": 0.45 * size[0] * signed,
        }.get(name, 0)


@dataclass(frozen=True)
class TrivialAugment:
    """torchvision's `TrivialAugmentWide`: one of 14 changes, at one of 31 strengths.

    What a move uncovers has the colour `fill`. Masks and objects move with the image.
    """

    fill: Colour = (0, 0, 0)

    def __post_init__(self) -> None:
        check_colour(self.fill)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        name, amount = self.draw(rng)
        return CHANGES[name](_finished(sample), amount, self.fill)

    def draw(self, rng: np.random.Generator) -> tuple[str, float]:
        """A change, and its amount."""
        name, level = _TORCHVISIONS[rng.integers(len(_TORCHVISIONS))], int(rng.integers(31)) / 30
        signed = -level if rng.random() < 0.5 else level
        return name, {
            **dict.fromkeys(_ENHANCEMENTS, 1 + 0.99 * signed),
            "posterise": round(8 - 6 * level),
            "solarise": 255 * (1 - level),
            "rotate": 135 * signed,
            "shear_x": 0.99 * signed,
            "shear_y": 0.99 * signed,
            "translate_x": int(32 * signed),
            "translate_y": int(32 * signed),
        }.get(name, 0)


def _finished(sample: Sample) -> Sample:
    """A move that was joined with the crop before it would lose that crop's filter."""
    return with_image(sample, sample.image)
