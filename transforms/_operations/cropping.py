"""Operations that cut a window from the image or set it on a larger canvas."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from .._affine import invert, scaling
from .._checks import (
    MOST_OF_A_KIND,
    as_size,
    check_between,
    check_colour,
    check_positive,
    check_probability,
    check_range,
    check_side,
)
from .._kernels.boxes import box_iou, drop_small
from .._kernels.geometry import Colour, Placement, crop, reframe, warp
from .._kernels.resample import Filter
from .._sample import Array, Sample, Size
from .chain import Operation, StepDraws

_ROUNDS = 50
"""Of thresholds, after which an image that no window suits is left whole."""


def _with_short_side(size: Size, side: int) -> Size:
    height, width = size
    if height > width:
        return int(height / width * side), side
    return side, int(width / height * side)


@dataclass(frozen=True)
class CentreCrop:
    """Resize the short side to `short_side`, then cut the central `size`."""

    short_side: int
    size: int | Size
    filter: Filter = "bilinear"

    def __post_init__(self) -> None:
        check_side(short_side=self.short_side)
        as_size(self.size)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        scaled = _with_short_side(sample.size, self.short_side)
        return _centre_of(sample, scaled, as_size(self.size), self.filter)


def _centre_of(sample: Sample, scaled: Size, target: Size, filter: Filter) -> Sample:
    top, left = (-round((scaled[axis] - target[axis]) / 2) for axis in (0, 1))
    return crop(sample, Placement(scaled, target, top, left), filter=filter)


@dataclass(frozen=True)
class ResizedCentreCrop:
    """Resize until `size` is at most `share` of either side, then cut it from the centre.

    The defaults are ImageNet's 256 and 224, with torchvision's rounding. With `squash`, as timm
    calls it, the resize does not keep the aspect.
    """

    size: int | Size = 224
    share: float = 0.875
    filter: Filter = "fast"
    squash: bool = False

    def __post_init__(self) -> None:
        as_size(self.size)
        check_between(0.1, 1, share=self.share)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        (height, width), target = sample.size, as_size(self.size)
        rows, columns = (int(side / self.share) for side in target)
        scaled = max(rows, columns * height // width), max(columns, rows * width // height)
        return _centre_of(sample, (rows, columns) if self.squash else scaled, target, self.filter)


@dataclass(frozen=True)
class RandomResizedCrop:
    """Cut a window with a share of the area in `scale` and a shape in `aspect`; stretch to `size`.

    If ten windows in a row do not fit, the largest central one of such a shape is taken.
    """

    size: int | Size = 224
    scale: tuple[float, float] = (0.08, 1.0)
    aspect: tuple[float, float] = (3 / 4, 4 / 3)
    filter: Filter = "fast"

    def __post_init__(self) -> None:
        as_size(self.size)
        check_range(scale=self.scale, aspect=self.aspect)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        size = as_size(self.size)
        top, left, height, width = self._draw_window(*sample.size, rng)
        if self.filter == "fast":
            return warp(sample, invert(scaling(width / size[1], height / size[0], left, top)), size)
        window = crop(sample, Placement(sample.size, (height, width), -top, -left))
        return reframe(window, Placement(size, size), filter=self.filter)

    def _draw_window(
        self, height: int, width: int, rng: np.random.Generator
    ) -> tuple[int, int, int, int]:
        low, high = self.aspect
        for _ in range(10):
            area = height * width * rng.uniform(*self.scale)
            aspect = low * (high / low) ** rng.random()
            rows, columns = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
            if 0 < rows <= height and 0 < columns <= width:
                top, left = rng.integers(height - rows + 1), rng.integers(width - columns + 1)
                return int(top), int(left), rows, columns
        rows, columns = min(height, round(width / low) or 1), min(width, round(height * high) or 1)
        return (height - rows) // 2, (width - columns) // 2, rows, columns


@dataclass(frozen=True)
class RandomScaleCrop:
    """Resize the short side to `short_side` times a factor in `scale`, then cut `size` anywhere.

    An image smaller than the crop is centred on black. A null `short_side` is the crop's.
    """

    short_side: int | None
    size: int | Size
    scale: tuple[float, float] = (0.75, 2.0)
    filter: Filter = "bilinear"

    def __post_init__(self) -> None:
        check_side(short_side=self.short_side)
        check_range(scale=self.scale)
        as_size(self.size)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        target = as_size(self.size)
        short_side = self.short_side or min(target)
        low, high = (max(1, int(factor * short_side)) for factor in self.scale)
        scaled = _with_short_side(sample.size, int(rng.integers(low, high + 1)))

        def offset(axis: int) -> int:
            spare = scaled[axis] - target[axis]
            return max(0, -spare) // 2 - int(rng.integers(0, max(0, spare) + 1))

        left, top = offset(1), offset(0)
        return crop(sample, Placement(scaled, target, top, left), filter=self.filter)


@dataclass(frozen=True)
class LargeScaleJitter:
    """Fit the image inside `size` times a factor in `scale`, then cut or pad it to `size`.

    As in torchvision and Detectron2, one draw places the cut along both axes, and the padding is
    below and on the right.
    """

    size: int | Size = 1024
    scale: tuple[float, float] = (0.1, 2.0)
    filter: Filter = "fast"
    fill: Colour = (123, 117, 104)

    def __post_init__(self) -> None:
        as_size(self.size)
        check_range(scale=self.scale)
        check_colour(self.fill)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        canvas, (height, width) = as_size(self.size), sample.size
        factor = min(canvas[0] / height, canvas[1] / width) * rng.uniform(*self.scale)
        scaled, place = (max(1, int(height * factor)), max(1, int(width * factor))), rng.random()
        top, left = (-int(max(0, scaled[axis] - canvas[axis]) * place) for axis in (0, 1))
        placement = Placement(scaled, canvas, top, left)
        return crop(sample, placement, filter=self.filter, fill=self.fill).replace(_is_cut=True)


@dataclass(frozen=True)
class RandomPlace:
    """keras-yolo3's placement: a random aspect, scale and position on a canvas of `size`.

    Every `every` steps one of `size_offsets` is drawn and added to both sides of the canvas, the
    same on all ranks. Boxes are cut to integers, and go if a side is one pixel or less.
    """

    size: int | Size
    jitter: float = 0.3
    scale: tuple[float, float] = (0.25, 2.0)
    size_offsets: tuple[int, ...] = (0,)
    every: int = 25
    filter: Filter = "bicubic"
    fill: Colour = (128, 128, 128)

    whole_pixels: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_positive(every=self.every)
        check_range(scale=self.scale)
        check_colour(self.fill)
        if not 0 <= self.jitter < 1:
            raise ValueError(f"jitter must be at least 0 and below 1, got {self.jitter}")
        if not self._sizes():
            raise ValueError(f"no offset in {list(self.size_offsets)} leaves a size above 0")
        as_size(max(self._sizes()), "the size with size_offsets")

    def _sizes(self) -> list[Size]:
        height, width = as_size(self.size)
        return [(height + d, width + d) for d in self.size_offsets if min(height, width) + d > 0]

    def for_step(self, draws: StepDraws) -> Operation:
        sizes = self._sizes()
        return replace(self, size=sizes[draws(self.every).integers(len(sizes))], size_offsets=(0,))

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        def between(low: float, high: float) -> float:
            # Unlike `uniform`, this allows high < low: an image may overhang the canvas.
            return rng.random() * (high - low) + low

        canvas = height, width = as_size(self.size)
        jitter = 1 - self.jitter, 1 + self.jitter
        aspect = width / height * between(*jitter) / between(*jitter)
        scale = between(*self.scale)
        if aspect < 1:
            new_height = max(1, int(scale * height))
            new_width = max(1, int(new_height * aspect))
        else:
            new_width = max(1, int(scale * width))
            new_height = max(1, int(new_width / aspect))
        left, top = int(between(0, width - new_width)), int(between(0, height - new_height))
        placement = Placement((new_height, new_width), canvas, top, left)
        placed = crop(
            sample,
            placement,
            filter=self.filter,
            fill=self.fill,
            move=lambda points: np.trunc(placement.move(points, sample.size)),
        )
        return drop_small(placed, 1)


@dataclass(frozen=True)
class RandomExpand:
    """With probability `p`, set the image on a canvas up to `max_ratio` times as wide."""

    p: float = 0.5
    max_ratio: float = 4.0
    fill: Colour = (127, 127, 127)

    def __post_init__(self) -> None:
        check_probability(self.p)
        check_colour(self.fill)
        check_between(1, 100, max_ratio=self.max_ratio)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        if rng.random() >= self.p:
            return sample
        ratio = rng.uniform(1, self.max_ratio)
        height, width = sample.size
        canvas = int(height * ratio), int(width * ratio)
        top = math.floor(rng.uniform(0, canvas[0] - height))
        left = math.floor(rng.uniform(0, canvas[1] - width))
        expanded = reframe(sample, Placement(sample.size, canvas, top, left), fill=self.fill)
        return drop_small(expanded).replace(_is_cut=True)


@dataclass(frozen=True)
class RandomIouCrop:
    """SSD's crop: choose among the whole image and one window for each of `min_ious`.

    A threshold's window is the first of `trials` that overlaps some box by that much. Objects stay
    if their centre is in the window. With `avoid_empty`, windows that keep none are passed over.
    """

    min_ious: tuple[float, ...] = (0.1, 0.3, 0.5, 0.7, 0.9, 0.0)
    scale: tuple[float, float] = (0.3, 1.0)
    aspect: tuple[float, float] = (0.5, 2.0)
    trials: int = 50
    avoid_empty: bool = False

    def __post_init__(self) -> None:
        check_positive(MOST_OF_A_KIND, trials=self.trials)
        check_range(scale=self.scale, aspect=self.aspect)
        for min_iou in self.min_ious:
            check_between(-1, 1, min_ious=min_iou)
        if self.scale[1] > 1:
            raise ValueError(f"scale cannot pass 1, got {list(self.scale)}")

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        windows = self._draw_windows(sample.objects.boxes / (sample.size[::-1] * 2), rng)
        while windows:
            cropped = crop_to_window(sample, windows.pop(rng.integers(len(windows))))
            if len(cropped.objects) or not self.avoid_empty:
                return cropped
        return sample

    def _draw_windows(self, boxes: Array, rng: np.random.Generator) -> list[Array]:
        shape = len(self.min_ious), self.trials
        scale = rng.uniform(*self.scale, shape)
        stretch = np.sqrt(np.clip(rng.uniform(*self.aspect, shape), scale**2, 1 / scale**2))
        sides = np.stack([scale * stretch, scale / stretch], axis=-1)
        corners = rng.random((*shape, 2)) * (1 - sides)
        trials = np.concatenate([corners, corners + sides], axis=-1)
        best = box_iou(trials.reshape(-1, 4), boxes).max(axis=1, initial=-1).reshape(shape)
        accepted = best >= np.array(self.min_ious)[:, None]
        found = [
            row[hits.argmax()] for row, hits in zip(trials, accepted, strict=True) if hits.any()
        ]
        return [np.array([0.0, 0.0, 1.0, 1.0]), *found]


@dataclass(frozen=True)
class RandomMinIouCrop:
    """torchvision's `RandomIoUCrop`: draw one of `min_ious`, then a window that meets it.

    The window is the first of `trials` that overlaps by that much a box whose centre it holds, and
    the objects stay whose centre it holds. Each side is a share in `scale` of the image's. A
    threshold of 1 keeps the whole image.
    """

    min_ious: tuple[float, ...] = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0)
    scale: tuple[float, float] = (0.3, 1.0)
    aspect: tuple[float, float] = (0.5, 2.0)
    trials: int = 40

    def __post_init__(self) -> None:
        check_positive(MOST_OF_A_KIND, trials=self.trials)
        check_range(scale=self.scale, aspect=self.aspect)
        check_between(0, 1, scale=self.scale[1])
        if not self.min_ious or not all(0 <= min_iou <= 1 for min_iou in self.min_ious):
            raise ValueError(f"min_ious must be numbers from 0 to 1, got {list(self.min_ious)}")

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        for _ in range(_ROUNDS if len(sample.objects) else 0):
            if (min_iou := self.min_ious[rng.integers(len(self.min_ious))]) == 1:
                break
            if (cropped := self._try(sample, min_iou, rng)) is not None:
                return cropped
        return sample

    def _try(self, sample: Sample, min_iou: float, rng: np.random.Generator) -> Sample | None:
        extent, boxes = np.array(sample.size[::-1]), sample.objects.boxes
        sides = (rng.uniform(*self.scale, (self.trials, 2)) * extent).astype(int).clip(1)
        low = (rng.random((self.trials, 2)) * (extent - sides)).astype(int)
        centres, aspects = (boxes[:, :2] + boxes[:, 2:]) / 2, sides[:, 0] / sides[:, 1]
        holds = ((low[:, None] < centres) & (centres < (low + sides)[:, None])).all(axis=2)
        is_met = (holds & (box_iou(np.hstack([low, low + sides]), boxes) >= min_iou)).any(axis=1)
        is_met &= (self.aspect[0] <= aspects) & (aspects <= self.aspect[1])
        if not is_met[trial := is_met.argmax()]:
            return None
        (left, top), (width, height) = low[trial].tolist(), sides[trial].tolist()
        kept = sample.replace(objects=sample.objects[holds[trial]])
        return crop(kept, Placement(sample.size, (height, width), -top, -left))


def crop_to_window(sample: Sample, window: Array) -> Sample:
    """Cut `window`, corners as fractions of the image, keeping objects whose centre is in it."""
    low, high = np.clip(window, 0, 1).reshape(2, 2)
    extent = np.array(sample.size[::-1])
    start = np.minimum((low * extent).astype(int), extent - 1)
    span = np.maximum((high * extent).astype(int) - start, 1)
    boxes = sample.objects.boxes
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2 / extent
    inside = ((low <= centres) & (centres <= high)).all(axis=1)
    placement = Placement(sample.size, (int(span[1]), int(span[0])), -int(start[1]), -int(start[0]))
    cropped = crop(
        sample.replace(objects=sample.objects[inside]),
        placement,
        # As in PaddleDetection, boxes follow the window itself and pixels its rounded edges.
        move=lambda points: (points / extent - low) / (high - low) * span,
    )
    return drop_small(cropped)
