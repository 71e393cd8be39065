"""Blending two samples into one."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .._checks import check_positive
from .._kernels.colours import blend
from .._kernels.geometry import Placement, reframe
from .._sample import Sample


@dataclass(frozen=True)
class Mixup:
    """Blend in another sample with a Beta(`alpha`, `alpha`) weight, in the first `epochs` epochs.

    Both sets of objects are kept, their scores scaled by their picture's weight. The planner picks
    the partner, and earlier operations act on both samples.
    """

    alpha: float = 1.5
    epochs: int = 250

    partner_count: ClassVar[int] = 1

    def __post_init__(self) -> None:
        check_positive(alpha=self.alpha)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        if sample.partner is None:
            return sample
        weight = rng.beta(self.alpha, self.alpha)
        pair = sample.replace(partner=None), sample.partner
        canvas = max(one.size[0] for one in pair), max(one.size[1] for one in pair)
        first, second = (reframe(one, Placement(one.size, canvas)) for one in pair)
        image = blend(first.image, second.image, weight)
        objects = first.objects.replace(scores=first.objects.scores * weight)
        objects += second.objects.replace(scores=second.objects.scores * (1 - weight))
        return first.replace(image=image, objects=objects, to_original=first.to_original)
