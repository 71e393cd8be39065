"""Operations that change pixel values and leave the geometry alone."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import cv2
import numpy as np
from PIL import Image, ImageEnhance

from .._checks import check_between, check_positive, check_probability, check_range
from .._deferred import Picture
from .._kernels.affine import rotation
from .._kernels.canvas import Recolouring, recoloured
from .._sample import Array, Sample

_LEVELS = np.arange(256)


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
        return _recolour(sample, _grey) if rng.random() < self.p else sample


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


def blur(image: Array, radius: float) -> Array:
    """Pillow's Gaussian blur, which is three box filters, as one kernel."""
    variance = radius**2 / 3
    whole = int((math.sqrt(12 * variance + 1) - 1) / 2)
    edge = (
        (2 * whole + 1) * (whole * (whole + 1) / 3 - variance) / (variance - (whole + 1) ** 2) / 2
    )
    box = np.array([edge, *[1] * (2 * whole + 1), edge])
    running = np.convolve(np.convolve(box, box), box).cumsum()
    kernel = np.diff(_in_256ths(running / running[-1]), prepend=0)
    blurred = cv2.sepFilter2D(image, cv2.CV_32F, kernel, kernel, borderType=cv2.BORDER_REPLICATE)
    return cv2.convertScaleAbs(blurred)


def _in_256ths(weights: Any) -> Any:
    """With such weights float32 sums of pixels are exact, and so the same on every processor."""
    return np.round(weights * 256) / 256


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
        for without_quality in (np.zeros_like, _grey, _mean_grey, _smoothed):
            factor = _in_256ths(rng.uniform(*self.factor))
            # The offset makes OpenCV round down, as Pillow's ImageEnhance does.
            image = cv2.addWeighted(image, factor, without_quality(image), 1 - factor, -255 / 512)
        return _with_image(sample, image)


def _grey(image: Array) -> Array:
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def _mean_grey(image: Array) -> Array:
    return np.full_like(image, round(cv2.mean(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))[0]))


def _smoothed(image: Array) -> Array:
    return cv2.filter2D(image, -1, np.array([[1, 1, 1], [1, 5, 1], [1, 1, 1]]) / 13)


@dataclass(frozen=True)
class RandomHsv:
    """Turn the hue by up to `hue` of the circle; multiply or divide saturation and value.

    The `method` is `exact`, or `matrix`: one linear map of red, green and blue that comes close, at
    a fifth of the cost. It turns colours about the grey axis, and scales their distance from it.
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
            return _recolour(sample, partial(_mix, _hsv_matrix(turn, saturation, value)))
        return _recolour(sample, partial(shift_hsv, turn=turn, saturation=saturation, value=value))


def _hsv_matrix(turn: float, saturation: float, value: float) -> Array:
    cos, sin = rotation(360 * turn)[0, :2] * saturation
    grey, onward = np.full((3, 3), 1 / 3), np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])
    weights = value * (grey + cos * (np.eye(3) - grey) + sin / math.sqrt(3) * onward)
    # The offset keeps every sum off the halves, which processors round in different ways.
    return np.column_stack([_in_256ths(weights), np.full(3, 1 / 512)])


def _mix(weights: Array, image: Array) -> Array:
    return cv2.transform(image, weights)


def shift_hsv(image: Array, turn: float, saturation: float, value: float) -> Array:
    """Add `turn` (1 is the full circle) to the hue, and scale saturation and value."""
    # Through tables, because OpenCV's way back from HSV rounds differently on each processor.
    hues, saturations, values = cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2HSV_FULL))
    values = _look_up(values, _LEVELS * value)
    chromas = cv2.multiply(values, _look_up(saturations, _LEVELS * saturation), scale=1 / 255)
    sixths = (_LEVELS / 256 + turn) * 6

    def channel(own_sixth: int) -> Array:
        distance = abs((sixths - own_sixth + 3) % 6 - 3)
        shares = _look_up(hues, 255 * (distance - 1))
        return cv2.subtract(values, cv2.multiply(chromas, shares, scale=1 / 255))

    return cv2.merge([channel(0), channel(2), channel(4)])


def _look_up(plane: Array, table: Array) -> Array:
    return cv2.LUT(plane, np.rint(table).clip(0, 255).astype(np.uint8))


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
        return _with_image(sample, np.asarray(image))


def _add_hue(image: Image.Image, amount: float) -> Image.Image:
    table = [int(hue + amount) % 256 for hue in range(256)] + [*range(256)] * 2
    return image.convert("HSV").point(table).convert("RGB")
