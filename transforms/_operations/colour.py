"""Operations that change pixel values and leave the geometry alone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Literal

import numpy as np

from .._checks import check_between, check_positive, check_probability, check_range
from .._deferred import Picture
from .._kernels.canvas import Recolouring, recoloured
from .._kernels.colours import (
    add_hue,
    blend,
    blur,
    flat_grey,
    from_level,
    grey,
    hsv_matrix,
    mean_grey,
    mix,
    saturate,
    shift_hsv,
    smoothed,
)
from .._sample import Array, Sample

_DISTORTIONS: dict[str, Callable[[float, Array], Array]] = {
    "brightness": partial(from_level, 0),
    "saturation": saturate,
    "hue": add_hue,
}


def _recolour(sample: Sample, change: Recolouring) -> Sample:
    """It waits for the pixels that later operations keep."""
    return _with_image(sample, recoloured(sample._picture, change))


def _with_image(sample: Sample, picture: Picture) -> Sample:
    return sample.replace(image=picture, to_original=sample.to_original)


@dataclass(frozen=True)
class RandomGrey:
    """Remove all colour with probability `p`."""

    p: float = 0.25

    def __post_init__(self) -> None:
        check_probability(self.p)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        return _recolour(sample, grey) if rng.random() < self.p else sample


@dataclass(frozen=True)
class RandomBlur:
    """With probability `p`, a Gaussian blur of a radius up to `max_radius`."""

    p: float = 0.3
    max_radius: float = 1.0

    def __post_init__(self) -> None:
        check_probability(self.p)
        check_positive(1000, max_radius=self.max_radius)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        if rng.random() >= self.p:
            return sample
        return _with_image(sample, blur(sample.image, rng.uniform(0, self.max_radius)))


@dataclass(frozen=True)
class RandomEnhance:
    """With probability `p`, scale brightness, colour, contrast and sharpness within `factor`."""

    p: float = 0.3
    factor: tuple[float, float] = (0.75, 1.25)

    def __post_init__(self) -> None:
        check_probability(self.p)
        check_range(factor=self.factor)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        if rng.random() >= self.p:
            return sample
        image = sample.image
        for without_quality in (np.zeros_like, grey, flat_grey, smoothed):
            image = blend(image, without_quality(image), rng.uniform(*self.factor))
        return _with_image(sample, image)


@dataclass(frozen=True)
class RandomHsv:
    """Turn the hue by up to `hue` of the circle; multiply or divide saturation and value.

    The `method` is `exact`, or `matrix`: one linear map of red, green and blue, at a fifth of the
    cost. It gives the same hues, but keeps a colour's mean level where `exact` keeps its highest.
    """

    hue: float = 0.1
    saturation: float = 1.5
    value: float = 1.5
    method: Literal["exact", "matrix"] = "exact"

    def __post_init__(self) -> None:
        check_between(0, 360, hue=self.hue)
        check_between(1, 255, saturation=self.saturation, value=self.value)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        def gain(most: float) -> float:
            return rng.uniform(1, most) if rng.random() < 0.5 else 1 / rng.uniform(1, most)

        turn = rng.uniform(-self.hue, self.hue)
        saturation, value = gain(self.saturation), gain(self.value)
        if self.method == "matrix":
            return _recolour(sample, partial(mix, hsv_matrix(turn, saturation, value)))
        return _recolour(sample, partial(shift_hsv, turn=turn, saturation=saturation, value=value))


@dataclass(frozen=True)
class RandomDistort:
    """SSD's distortion: brightness, contrast, saturation and hue, each with probability `p`.

    `order` is `shuffled`, or `ordered`: as listed, with contrast moved last half of the time.
    `hue` is the largest shift, on a circle of 256.
    """

    order: Literal["shuffled", "ordered"] = "shuffled"
    brightness: tuple[float, float] = (0.5, 1.5)
    contrast: tuple[float, float] = (0.5, 1.5)
    saturation: tuple[float, float] = (0.5, 1.5)
    hue: float = 18
    p: float = 0.5

    def __post_init__(self) -> None:
        check_probability(self.p)
        check_range(brightness=self.brightness, contrast=self.contrast, saturation=self.saturation)
        check_between(0, 360, hue=self.hue)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        ranges = {
            "brightness": self.brightness,
            "contrast": self.contrast,
            "saturation": self.saturation,
            "hue": (-self.hue, self.hue),
        }
        if self.order == "shuffled":
            order = rng.permutation(4).tolist()
        else:
            order = [0, 2, 3, 1] if rng.random() < 0.5 else [0, 1, 2, 3]
        picture = sample._picture
        changes: list[Recolouring] = []
        for quality in (list(ranges)[position] for position in order):
            amount = rng.uniform(*ranges[quality])
            if rng.random() >= self.p:
                continue
            if quality == "contrast":
                picture = sample.image  # The mean needs it, so it is not decoded again.
                changes.append(partial(from_level, mean_grey(sample.image, changes), amount))
            else:
                changes.append(partial(_DISTORTIONS[quality], amount))
        return _with_image(sample, reduce(recoloured, changes, picture))
