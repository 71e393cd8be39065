"""Operations that change pixel values and leave the geometry alone."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from statistics import NormalDist
from typing import Literal

import cv2
import numpy as np

from .._checks import check_between, check_positive, check_probability, check_range
from .._deferred import Picture
from .._kernels.canvas import Colour, Recolouring, recoloured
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
    reorder_channels,
    saturate,
    shift_hsv,
    smoothed,
)
from .._sample import Array, Sample

Levels = float | tuple[float, float, float]
"""One value for all channels, or red, green and blue."""

_DISTORTIONS: dict[str, Callable[[float, Array], Array]] = {
    "brightness": partial(from_level, 0),
    "saturation": saturate,
    "hue": add_hue,
}


def _recolour(sample: Sample, change: Recolouring) -> Sample:
    """It waits for the pixels that later operations keep."""
    return with_image(sample, recoloured(sample._picture, change))


def with_image(sample: Sample, picture: Picture) -> Sample:
    return sample.replace(image=picture, to_original=sample._way_back)


@lru_cache
def mean_colour(mean: Levels) -> Colour:
    red, green, blue = np.rint(np.full(3, mean) * 255).clip(0, 255).astype(int).tolist()
    return red, green, blue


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
        return with_image(sample, blur(sample.image, rng.uniform(0, self.max_radius)))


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
        return with_image(sample, image)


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
    `hue` is the largest shift, on a circle of 256. With `swap_channels`, as in torchvision's
    `RandomPhotometricDistort`, red, green and blue are also shuffled with probability `p`.
    """

    order: Literal["shuffled", "ordered"] = "shuffled"
    brightness: tuple[float, float] = (0.5, 1.5)
    contrast: tuple[float, float] = (0.5, 1.5)
    saturation: tuple[float, float] = (0.5, 1.5)
    hue: float = 18
    p: float = 0.5
    swap_channels: bool = False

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
        if self.swap_channels and rng.random() < self.p:
            changes.append(partial(reorder_channels, rng.permutation(3).tolist()))
        return with_image(sample, reduce(recoloured, changes, picture))


@dataclass(frozen=True)
class RandomErasing:
    """With probability `p`, fill a window with noise, as timm does. No label changes.

    The window has a share of the area in `scale` and a shape in `aspect`. The noise is Gaussian,
    with the `mean` and `std` that the image is normalised by, as far as levels from 0 to 255
    reach. With a `std` of 0 the window has the mean colour, as in torchvision.
    """

    p: float = 0.25
    scale: tuple[float, float] = (0.02, 1 / 3)
    aspect: tuple[float, float] = (0.3, 1 / 0.3)
    mean: Levels = (0.485, 0.456, 0.406)
    std: Levels = (0.229, 0.224, 0.225)

    def __post_init__(self) -> None:
        check_probability(self.p)
        check_range(scale=self.scale, aspect=self.aspect)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        if rng.random() >= self.p:
            return sample
        (height, width), (low, high) = sample.size, self.aspect
        for _ in range(10):
            area = height * width * rng.uniform(*self.scale)
            aspect = low * (high / low) ** rng.random()
            rows, columns = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
            if 0 < rows < height and 0 < columns < width:
                top, left = rng.integers(height - rows + 1), rng.integers(width - columns + 1)
                even = np.frombuffer(rng.bytes(rows * columns * 3), np.uint8)
                noise = cv2.LUT(even.reshape(rows, columns, 3), _quantiles(self.mean, self.std))
                image = sample.image.copy()
                image[top : top + rows, left : left + columns] = noise
                return with_image(sample, image)
        return sample


@lru_cache
def _quantiles(mean: Levels, std: Levels) -> Array:
    """A table that makes Gaussian levels of even ones, ten times as fast as they can be drawn."""
    spread = np.array([NormalDist().inv_cdf((level + 0.5) / 256) for level in range(256)])
    levels = 255 * (np.full(3, mean) + spread[None, :, None] * np.full(3, std))
    return np.asarray(np.rint(levels).clip(0, 255), np.uint8)
