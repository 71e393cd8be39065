"""Operations that resize or mirror the whole image."""

import math
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from .._affine import scaling
from .._checks import (
    as_size,
    check_between,
    check_colour,
    check_positive,
    check_probability,
    check_range,
    check_side,
)
from .._kernels.geometry import (
    Colour,
    Placement,
    can_mirror,
    flip,
    letterbox,
    not_mirrored,
    reframe,
    way_back,
)
from .._kernels.resample import Filter, resample_image
from .._sample import Sample, Size
from .chain import Operation, StepDraws


@dataclass(frozen=True)
class RandomFlip:
    """Mirror left to right with probability `p`.

    With `pixel_indices`, x becomes width - 1 - x, as in PaddleDetection's R-CNN reader.
    """

    p: float = 0.5
    pixel_indices: bool = False

    def __post_init__(self) -> None:
        check_probability(self.p)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        if rng.random() >= self.p:
            return sample
        if not can_mirror(sample):
            return not_mirrored(sample)
        return flip(sample, pixel_indices=self.pixel_indices)


@dataclass(frozen=True)
class Resize:
    """Resize to `size`, one side or [height, width]; null changes nothing.

    `fit` is `stretch`, `letterbox` (keep the aspect and pad with `fill`) or `inside` (keep the
    aspect, no padding). With `whole_pixels`, a letterbox cuts boxes to integers like keras-yolo3.
    """

    size: int | Size | None
    fit: Literal["stretch", "letterbox", "inside"] = "stretch"
    filter: Filter = "bicubic"
    fill: Colour = (128, 128, 128)
    whole_pixels: bool = False

    def __post_init__(self) -> None:
        check_colour(self.fill)
        if self.size is not None:
            as_size(self.size)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        if self.size is None:
            return sample
        size = as_size(self.size)
        if self.fit == "stretch":
            return reframe(sample, Placement(size, size), filter=self.filter)
        placement, factor = letterbox(sample.size, size, rounds_down=self.whole_pixels)
        if self.fit == "inside":
            scaled = placement.scaled
            return reframe(sample, Placement(scaled, scaled), filter=self.filter)
        offset = (placement.left, placement.top)
        move = (lambda points: np.trunc(points * factor + offset)) if self.whole_pixels else None
        return reframe(sample, placement, filter=self.filter, fill=self.fill, move=move)


@dataclass(frozen=True)
class ResizeShortSide:
    """Resize the short side to `size`, times a random factor in `scale`, keeping the aspect.

    The long side stays within `size` times `max_ratio`. Sides are rounded as DETR rounds them.
    A null `size` changes nothing.
    """

    size: int | None
    scale: tuple[float, float] = (1, 1)
    max_ratio: float = 1333 / 800
    filter: Filter = "fast"

    def __post_init__(self) -> None:
        check_side(size=self.size)
        check_range(scale=self.scale)
        check_between(1, 100, max_ratio=self.max_ratio)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        if self.size is None:
            return sample
        low, high = (max(1, round(factor * self.size)) for factor in self.scale)
        side: float = low if low == high else int(rng.integers(low, high + 1))
        (short, long), most = sorted(sample.size), round(self.size * self.max_ratio)
        if long / short * side > most:
            side = most * short / long
        if round(side) == short and long <= most:
            return sample
        short, long = max(1, round(side)), int(side * long / short)
        scaled = (short, long) if sample.size[0] <= sample.size[1] else (long, short)
        return reframe(sample, Placement(scaled, scaled), filter=self.filter)


@dataclass(frozen=True)
class RandomFilterResize:
    """Stretch to `size` with one of `filters`, drawn for each sample."""

    size: int | Size
    filters: tuple[Filter, ...] = (
        "opencv-nearest",
        "opencv-linear",
        "opencv-area",
        "opencv-cubic",
        "opencv-lanczos",
    )

    def __post_init__(self) -> None:
        as_size(self.size)
        if not self.filters:
            raise ValueError("filters must name at least one filter")

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        return Resize(self.size, filter=self.filters[rng.integers(len(self.filters))])(sample, rng)


@dataclass(frozen=True)
class RandomBatchSize:
    """Stretch to one of `sizes`, drawn anew every `every` steps and shared by all ranks.

    Null changes nothing.
    """

    sizes: tuple[int | Size, ...] | None
    every: int = 1
    filter: Filter = "opencv-nearest"

    def __post_init__(self) -> None:
        check_positive(every=self.every)
        if self.sizes is not None and not [as_size(size, "sizes") for size in self.sizes]:
            raise ValueError("sizes must hold at least one size")

    def for_step(self, draws: StepDraws) -> Operation:
        sizes = self.sizes or [None]
        return Resize(sizes[draws(self.every).integers(len(sizes))], filter=self.filter)


@dataclass(frozen=True)
class FitText:
    """Resize a word crop to the height of `size`, keeping its aspect as far as the width allows.

    With `pad`, the remaining columns repeat the last one.
    """

    size: Size = (32, 100)
    filter: Filter = "pillow-bicubic"
    pad: bool = True

    def __post_init__(self) -> None:
        as_size(self.size)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        (height, width), (old_height, old_width) = self.size, sample.size
        used = min(width, math.ceil(height * (old_width / old_height)))
        width = width if self.pad else used
        if sample.mask is not None or len(sample.objects):
            sample = reframe(sample, Placement((height, used), (height, width)), filter=self.filter)
            image, to_original = sample.image[:, :used], sample._way_back
        else:
            # Crops are tiny and come by the million, so the general kernel's overhead would show.
            image = resample_image(sample.image, (height, used), self.filter)
            to_original = way_back(sample, scaling(used / old_width, height / old_height))
        if used < width:
            image = cv2.copyMakeBorder(image, 0, 0, 0, width - used, cv2.BORDER_REPLICATE)
        return sample.replace(image=image, to_original=to_original)
