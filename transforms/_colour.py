"""Operations that change pixel values and leave the geometry alone."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from ._checks import check_positive, check_probability, check_range
from ._sample import Array, Sample

# Rows of floats converted at a time, few enough to stay in the processor's cache.
_STRIP_PIXELS = 16384


@dataclass(frozen=True)
class RandomGrey:
    """Remove all colour with probability `p`."""

    p: float = 0.25

    def __post_init__(self) -> None:
        check_probability(self.p)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        if rng.random() >= self.p:
            return sample
        grey = cv2.cvtColor(sample.image, cv2.COLOR_RGB2GRAY)
        return sample.replace(image=cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB))


@dataclass(frozen=True)
class RandomBlur:
    """With probability `p`, a Gaussian blur of a radius up to `max_radius`."""

    p: float = 0.3
    max_radius: float = 1.0

    def __post_init__(self) -> None:
        check_probability(self.p)
        check_positive(max_radius=self.max_radius)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        if rng.random() >= self.p:
            return sample
        blur = ImageFilter.GaussianBlur(rng.uniform(0, self.max_radius))
        return sample.replace(image=np.asarray(Image.fromarray(sample.image).filter(blur)))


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
        image = Image.fromarray(sample.image)
        for enhancer in (
            ImageEnhance.Brightness,
            ImageEnhance.Color,
            ImageEnhance.Contrast,
            ImageEnhance.Sharpness,
        ):
            image = enhancer(image).enhance(rng.uniform(*self.factor))
        return sample.replace(image=np.asarray(image))


@dataclass(frozen=True)
class RandomHsv:
    """Turn the hue by up to `hue` of the circle; multiply or divide saturation and value."""

    hue: float = 0.1
    saturation: float = 1.5
    value: float = 1.5

    def __post_init__(self) -> None:
        if self.hue < 0 or min(self.saturation, self.value) < 1:
            raise ValueError("hue must be at least 0, and saturation and value at least 1")

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        def gain(most: float) -> float:
            return rng.uniform(1, most) if rng.random() < 0.5 else 1 / rng.uniform(1, most)

        turn = rng.uniform(-self.hue, self.hue)
        shifted = shift_hsv(sample.image, turn, gain(self.saturation), gain(self.value))
        return sample.replace(image=shifted)


def shift_hsv(image: Array, turn: float, saturation: float, value: float) -> Array:
    """Add `turn` (1 is the full circle) to the hue, and scale saturation and value."""
    height, width = image.shape[:2]
    rows = min(height, max(1, _STRIP_PIXELS // width))

    def strip_of(*pixel: float) -> Array:
        return np.tile(np.array(pixel, np.float32), (rows * width, 1)).reshape(rows, width, 3)

    gains, offsets = strip_of(1, saturation, value), strip_of(turn % 1 * 360, 0, 0)
    limits = strip_of(720, 1, 255)
    result = np.empty((height, width, 3), np.uint8)
    for top in range(0, height, rows):
        hsv = cv2.cvtColor(image[top : top + rows].astype(np.float32), cv2.COLOR_RGB2HSV)
        count = len(hsv)
        hsv *= gains[:count]
        hsv += offsets[:count]
        np.minimum(hsv, limits[:count], out=hsv)
        cv2.convertScaleAbs(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB), result[top : top + rows])
    return result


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
        if self.hue < 0:
            raise ValueError(f"hue must be at least 0, got {self.hue}")

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        steps = (
            (ImageEnhance.Brightness, self.brightness),
            (ImageEnhance.Contrast, self.contrast),
            (ImageEnhance.Color, self.saturation),
            (None, (-self.hue, self.hue)),
        )
        if self.order == "shuffled":
            order = rng.permutation(4).tolist()
        else:
            order = [0, 2, 3, 1] if rng.random() < 0.5 else [0, 1, 2, 3]
        image = Image.fromarray(sample.image)
        for enhancer, limits in (steps[position] for position in order):
            amount = rng.uniform(*limits)
            if rng.random() < self.p:
                image = enhancer(image).enhance(amount) if enhancer else _add_hue(image, amount)
        return sample.replace(image=np.asarray(image))


def _add_hue(image: Image.Image, amount: float) -> Image.Image:
    table = [int(hue + amount) % 256 for hue in range(256)] + [*range(256)] * 2
    return image.convert("HSV").point(table).convert("RGB")
