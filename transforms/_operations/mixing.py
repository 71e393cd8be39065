"""Operations that make one sample of several.

The planner picks the partners, and they have been through the earlier operations. `to_original`
leads to the sample's own image.
"""

import math
from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from .._checks import Epochs, as_size, check_between, check_colour
from .._kernels.boxes import box_areas, box_overlaps
from .._kernels.colours import blend, in_256ths
from .._kernels.geometry import Colour, Placement, collage, letterbox, reframe
from .._kernels.shares import faded, shares_in, spread_evenly, with_shares
from .._kernels.visibility import hidden_by, pixels_of_object
from .._sample import IGNORE, Array, Objects, Sample, Size
from .chain import Scheduled


class Mixing(Scheduled):
    def partners_in(self, epoch: int | None) -> int:
        return 1

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        if not (sample.partners and self._happens(sample.epoch, rng)):
            return self._alone(sample)
        keys = (key for one in sample.partners for key in (one.key, *one._mixed_with))
        own = sample.replace(partners=(), _mixed_with=(*sample._mixed_with, *keys))
        return self._mix(with_shares([own, *sample.partners]), rng)

    def _alone(self, sample: Sample) -> Sample:
        return sample

    def _mix(self, samples: list[Sample], rng: np.random.Generator) -> Sample:
        raise NotImplementedError


class _ByBeta(Mixing):
    """As in timm, an `alpha` of 0 turns it off."""

    alpha: float

    def __post_init__(self) -> None:
        super().__post_init__()
        check_between(0, 10_000, alpha=self.alpha)

    def is_on(self, epoch: int | None) -> bool:
        return self.alpha > 0 and super().is_on(epoch)


@dataclass(frozen=True)
class Mixup(_ByBeta):
    """Blend in another sample, with a weight drawn from Beta(`alpha`, `alpha`).

    Classes are weighted as the pixels are. Both sets of objects are kept, their scores scaled by
    their image's weight, and the mask is that of the stronger image. The defaults are
    PaddleDetection's, so it ends after 250 epochs unless `epochs` is null.
    """

    alpha: float = 1.5
    epochs: Epochs = 250
    p: float = 1

    def _mix(self, samples: list[Sample], rng: np.random.Generator) -> Sample:
        weight = rng.beta(self.alpha, self.alpha)
        canvas = max(one.size[0] for one in samples), max(one.size[1] for one in samples)
        own, other = (reframe(one, Placement(one.size, canvas)) for one in samples)
        objects, opacity = own.objects, float(in_256ths(weight))
        if len(objects) or len(other.objects):
            objects = objects.replace(scores=objects.scores * weight)
            objects += other.objects.replace(scores=other.objects.scores * (1 - weight))
        return own.replace(
            image=blend(own.image, other.image, opacity),
            mask=own.mask if weight >= 0.5 or other.mask is None else other.mask,
            objects=objects,
            to_original=own._way_back,
            _shares=faded(own._shares, opacity) + faded(other._shares, 1 - opacity),
            _is_cut=own._is_cut or other._is_cut,
        )


@dataclass(frozen=True)
class CutMix(_ByBeta):
    """Replace a window by another sample's, its area drawn from Beta(`alpha`, `alpha`) as in timm.

    Classes are weighted as the pixels are. Masks and objects are those that show.
    """

    alpha: float = 1.0
    epochs: Epochs = None
    p: float = 1

    def _mix(self, samples: list[Sample], rng: np.random.Generator) -> Sample:
        own, other = samples[0], _stretched(samples[1], samples[0].size)
        ratio = math.sqrt(1 - rng.beta(self.alpha, self.alpha))
        rows, columns = (_span(side, int(side * ratio), rng) for side in own.size)
        image, objects, mask = own.image.copy(), own.objects, own.mask
        image[rows, columns] = other.image[rows, columns]
        if len(objects) or len(other.objects) or mask is not None:
            cover = np.zeros(own.size, np.uint8)
            cover[rows, columns] = 1
            objects = hidden_by(objects, cover) + hidden_by(other.objects, 1 - cover)
            mask = _pasted_mask(own, other, cover)
        window = columns.start, rows.start, columns.stop, rows.stop
        return own.replace(
            image=image,
            mask=mask,
            objects=objects,
            to_original=own._way_back,
            _shares=own._shares + faded(shares_in(own, window), -1) + shares_in(other, window),
            _is_cut=True,
        )


def _span(side: int, length: int, rng: np.random.Generator) -> slice:
    centre = int(rng.integers(side))
    return slice(max(0, centre - length // 2), min(side, centre + (length + 1) // 2))


@dataclass(frozen=True)
class CopyPaste(Mixing):
    """Paste a random subset of another sample's objects where they lie, as Simple Copy-Paste does.

    What they cover is cut from the masks and boxes below. With `max_overlap`, as in Ultralytics,
    an object is a candidate only if its box covers less than that share of every other.
    One that has no polygon is pasted with all of its box.
    """

    p: float = 1
    epochs: Epochs = None
    max_overlap: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_between(0, 1, max_overlap=self.max_overlap)

    def _mix(self, samples: list[Sample], rng: np.random.Generator) -> Sample:
        own, other = samples[0], _stretched(samples[1], samples[0].size)
        if not len(rows := self._candidates(own.objects, other.objects)):
            return own
        pasted = other.objects[np.unique(rows[rng.integers(len(rows), size=len(rows))])]
        cover = reduce(cv2.max, (pixels_of_object(pasted, n, own.size) for n in range(len(pasted))))
        share = cv2.countNonZero(cover) / cover.size
        shares = faded(own._shares, 1 - share) + faded(other._shares, share)
        return own.replace(
            image=cv2.copyTo(other.image, cover, own.image.copy()),
            mask=_pasted_mask(own, other, cover),
            objects=hidden_by(own.objects, cover) + pasted,
            to_original=own._way_back,
            _shares=spread_evenly(shares, own.size),
            _is_cut=True,
        )

    def _candidates(self, own: Objects, others: Objects) -> Array:
        is_fit = ~others.crowd
        if self.max_overlap is not None:
            overlaps = box_overlaps(others.boxes, own.boxes)
            is_fit &= (overlaps < self.max_overlap * box_areas(own.boxes)).all(axis=1)
        return np.flatnonzero(is_fit)


def _stretched(sample: Sample, size: Size) -> Sample:
    return reframe(sample, Placement(size, size), filter="fast")


def _pasted_mask(own: Sample, other: Sample, cover: Array) -> Array | None:
    if own.mask is None:
        return None
    return np.where(cover > 0, np.uint8(IGNORE) if other.mask is None else other.mask, own.mask)


@dataclass(frozen=True)
class Mosaic(Mixing):
    """Set four images, each fitted inside `size`, around a random point of a canvas twice that.

    Follow it with a `RandomAffine` of the same size. Where `p` or `epochs` leave the mosaic out,
    the image is only letterboxed. Classes are weighted by the pixels that show in the end.
    """

    size: int | Size
    epochs: Epochs = None
    fill: Colour = (114, 114, 114)
    p: float = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        as_size(self.size)
        check_colour(self.fill)

    def partners_in(self, epoch: int | None) -> int:
        return 3

    def _alone(self, sample: Sample) -> Sample:
        placement, _ = letterbox(sample.size, as_size(self.size))
        return reframe(sample, placement, filter="fast", fill=self.fill)

    def _mix(self, samples: list[Sample], rng: np.random.Generator) -> Sample:
        size = height, width = as_size(self.size)
        canvas = 2 * height, 2 * width
        y, x = (int(rng.uniform(0.5, 1.5) * side) for side in size)
        placements = []
        for one, quadrant in zip(samples, rng.permutation(4).tolist(), strict=True):
            scaled = letterbox(one.size, size)[0].scaled
            is_below, is_right = divmod(quadrant, 2)
            top, left = y if is_below else y - scaled[0], x if is_right else x - scaled[1]
            placements.append(Placement(scaled, canvas, top, left))
        return collage(samples, placements, self.fill)
