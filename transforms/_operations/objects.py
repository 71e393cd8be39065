"""The operations that touch only the objects."""

from dataclasses import dataclass

import numpy as np

from .._kernels.boxes import take_out
from .._sample import Sample


@dataclass(frozen=True)
class DropCrowds:
    """Take out crowd regions, which hold many objects in one box."""

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        return take_out(sample, sample.objects.crowd, "crowd_left_out", "is a crowd; taken out")


@dataclass(frozen=True)
class ShuffleBoxes:
    """Put the objects in random order, so that a box limit cuts different ones each epoch."""

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        return sample.replace(objects=sample.objects[rng.permutation(len(sample.objects))])


@dataclass(frozen=True)
class PaddleBoxes:
    """Give boxes PaddleDetection's numbers: float32, with x2 and y2 on the last pixel covered."""

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        last_pixel = np.subtract(sample.size[::-1], 1)
        outside = np.asarray((sample.objects.boxes[:, :2] > last_pixel).any(axis=1))
        sample = take_out(sample, outside, "empty_box", "starts past the last pixel; taken out")
        low, high = sample.objects.boxes[:, :2], sample.objects.boxes[:, 2:]
        if not sample.corner_boxes:
            high = np.maximum(low, high - 1)
        boxes = np.hstack([low, np.minimum(high, last_pixel)]).astype(np.float32)
        return sample.replace(objects=sample.objects.replace(boxes=boxes.astype(np.float64)))
