"""Joining four samples into one."""

import operator
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar

import numpy as np

from .._affine import IDENTITY
from .._checks import as_size, check_colour
from .._kernels.boxes import drop_small
from .._kernels.canvas import at_present_detail, joined
from .._kernels.geometry import Colour, Placement, letterbox, reframe
from .._sample import IGNORE, Sample, Size


@dataclass(frozen=True)
class Mosaic:
    """Set four pictures, each fitted inside `size`, around a random point of a canvas twice that.

    Follow it with a `RandomAffine` of the same size. The planner picks the three partners, and
    earlier operations act on all four. After `epochs` epochs the picture is only letterboxed.
    `to_original` leads to the sample's own picture; the partners' lie beyond its edges.
    """

    size: int | Size
    epochs: int = 1_000_000
    fill: Colour = (114, 114, 114)

    partner_count: ClassVar[int] = 3

    def __post_init__(self) -> None:
        as_size(self.size)
        check_colour(self.fill)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        size = height, width = as_size(self.size)
        if not sample.partners:
            return reframe(sample, letterbox(sample.size, size)[0], filter="fast", fill=self.fill)
        canvas = 2 * height, 2 * width
        y, x = (int(rng.uniform(0.5, 1.5) * side) for side in size)
        tiles, mask = [], None if sample.mask is None else np.full(canvas, IGNORE, np.uint16)
        samples = sample.replace(partners=()), *sample.partners
        for one, quadrant in zip(samples, rng.permutation(4).tolist(), strict=True):
            scaled = letterbox(one.size, size)[0].scaled
            is_below, is_right = divmod(quadrant, 2)
            top, left = y if is_below else y - scaled[0], x if is_right else x - scaled[1]
            placement = Placement(scaled, canvas, top, left)
            tiles.append(tile := drop_small(reframe(one, placement, filter="fast", fill=self.fill)))
            if mask is not None and tile.mask is not None:
                _, region = placement.regions()
                mask[region] = tile.mask[region]
        parts = [(at_present_detail(tile._picture), IDENTITY) for tile in tiles]
        return tiles[0].replace(
            image=joined(parts, canvas, self.fill),
            mask=mask if mask is None or mask.max() > IGNORE else mask.astype(np.uint8),
            objects=reduce(operator.add, (tile.objects for tile in tiles)),
            to_original=tiles[0].to_original,
        )
