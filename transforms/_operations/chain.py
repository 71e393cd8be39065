"""Running a list of operations on a sample."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Protocol, runtime_checkable

import numpy as np

from .._checks import Epochs, check_epochs, check_probability
from .._deferred import Deferred, is_same
from .._kernels.geometry import letterbox, reframe
from .._kernels.shares import spread_evenly
from .._sample import Array, Sample, _Trail

_DRAWS = 10

StepDraws = Callable[[int], np.random.Generator]
"""Given n, a generator that is the same for n steps in a row, on every rank."""


class Operation(Protocol):
    """Any callable of this form. It takes all its randomness from `rng`."""

    def __call__(self, sample: Sample, rng: np.random.Generator, /) -> Sample: ...


@runtime_checkable
class StepOperation(Protocol):
    """An operation with a choice that a whole batch must share, such as its size."""

    def for_step(self, draws: StepDraws, /) -> Operation: ...


class Scheduled:
    """An operation that is applied with probability `p`, and only in some `epochs`."""

    p: float
    epochs: Epochs

    def __post_init__(self) -> None:
        check_probability(self.p)
        check_epochs(self.epochs)

    def is_on(self, epoch: int | None) -> bool:
        """Whether it may be applied in `epoch`; for None, in any."""
        first, stop = self.epochs if isinstance(self.epochs, tuple) else (0, self.epochs)
        epoch = first if epoch is None else epoch
        return self.p > 0 and first <= epoch and (stop is None or epoch < stop)

    def partners_in(self, epoch: int | None) -> int:
        """How many other samples it takes while it is on."""
        return 0

    def _happens(self, epoch: int, rng: np.random.Generator) -> bool:
        return self.is_on(epoch) and (self.p == 1 or rng.random() < self.p)


def is_on(operation: object, epoch: int | None) -> bool:
    return not isinstance(operation, Scheduled) or operation.is_on(epoch)


def partner_count(operation: object, epoch: int | None) -> int:
    if isinstance(operation, Scheduled) and operation.is_on(epoch):
        return operation.partners_in(epoch)
    return 0


def partners_of_chain(operations: Iterable[object], epoch: int | None) -> int:
    """How many `apply` takes: a mixup after a mosaic blends in another whole mosaic."""
    return math.prod(1 + partner_count(operation, epoch) for operation in operations) - 1


def apply(operations: Iterable[Operation], sample: Sample, rng: np.random.Generator) -> Sample:
    """Run `operations` in turn. A random one that leaves no box is drawn again, then left out.

    Operations that mix take the sample's `partners`, which first go through the earlier ones.
    """
    if not sample.partners:
        for operation in operations:
            sample = _keeping_a_box(operation, sample, rng)
        return sample
    operations, epoch = list(operations), sample.epoch
    if len(sample.partners) < (needed := partners_of_chain(operations, epoch)):
        raise ValueError(f"these operations take {needed} partners, got {len(sample.partners)}")
    group = [one.replace(partners=()) for one in (sample, *sample.partners[:needed])]
    for operation in operations:
        if count := partner_count(operation, epoch):
            starts = range(0, len(group), 1 + count)
            group = [
                _mixed(operation, group[at], group[at + 1 : at + 1 + count], rng) for at in starts
            ]
        else:
            group = [_keeping_a_box(operation, one, rng) for one in group]
    return group[0]


def _mixed(
    operation: Operation, sample: Sample, partners: Sequence[Sample], rng: np.random.Generator
) -> Sample:
    result = _keeping_a_box(operation, sample.replace(partners=tuple(partners)), rng)
    return result.replace(partners=()) if result.partners else result


class Ensemble:
    """Samples that are each other's partners. Each goes through each operation only once.

    `partners` lists, for each sample, the numbers of those that it takes, operation by operation.
    """

    def __init__(
        self,
        operations: Sequence[Operation],
        samples: Sequence[Sample],
        partners: Sequence[Sequence[int]],
        generators: Sequence[np.random.Generator],
    ) -> None:
        self._operations, self._partners, self._generators = operations, partners, generators
        counts = [partner_count(operation, samples[0].epoch) for operation in operations]
        self._roles = [0, *accumulate(counts)]
        self._stops = [0, *(at for at, count in enumerate(counts) if count), len(operations)]
        self._stages = [[sample] for sample in samples]
        """Each sample as it was at each of `_stops` so far."""

    def finished(self, number: int) -> Sample:
        return self._at_stop(number, len(self._stops) - 1)

    def _at_stop(self, number: int, stop: int) -> Sample:
        stages = self._stages[number]
        while (last := len(stages) - 1) < stop:
            start, end = self._stops[last : last + 2]
            others = self._partners[number][self._roles[start] : self._roles[end]]
            sample, rng = stages[last], self._generators[number]
            if others:
                partners = [self._at_stop(other, last) for other in others]
                sample, start = _mixed(self._operations[start], sample, partners, rng), start + 1
            stages.append(apply(self._operations[start:end], sample, rng))
        return stages[stop]


def _keeping_a_box(operation: Operation, sample: Sample, rng: np.random.Generator) -> Sample:
    result = _checked(operation, sample, rng)
    if len(result.objects.boxes) or not len(sample.objects.boxes):
        return result
    sizes = {result.size}
    for _ in range(_DRAWS - 1):
        state = rng.bit_generator.state
        result = _checked(operation, sample, rng)
        if len(result.objects) or rng.bit_generator.state == state:
            return result
        sizes.add(result.size)
    if len(sizes) == 1:
        # The operation fixes the size, and the rest of the batch will have it.
        rounds_down = getattr(operation, "whole_pixels", False)
        placement, _ = letterbox(sample.size, sizes.pop(), rounds_down=rounds_down)
        sample = reframe(sample, placement, fill=(128, 128, 128))
    detail = f"{name_of(operation)} left no box in {_DRAWS} draws, so it was not applied"
    return sample.note("augmentation_left_out", detail)


def _checked(operation: Operation, sample: Sample, rng: np.random.Generator) -> Sample:
    result = operation(sample, rng)
    if result is sample:
        return result
    if not isinstance(result, Sample):
        raise TypeError(f"{name_of(operation)} returned {type(result).__name__}, not a Sample")
    image = result._picture
    if not isinstance(image, Deferred) and not _is_rgb(image):
        raise ValueError(
            f"{name_of(operation)} returned a {image.dtype} image of shape {image.shape}; return "
            "(height, width, 3) uint8, and normalise in the recipe's `image` section"
        )
    mask = result._mask
    if (
        mask is not None
        and (mask.size if isinstance(mask, Deferred) else mask.shape) != result.size
    ):
        raise ValueError(f"{name_of(operation)} left the mask at another size than the image")
    if result._has_trail:
        return result
    return _with_way_back(operation, sample, result)


def _is_rgb(image: Array) -> bool:
    return image.dtype == np.uint8 and image.shape[2:] == (3,) and image.size > 0


def _with_way_back(operation: Operation, before: Sample, after: Sample) -> Sample:
    """After an operation that did not say where the pixels went, the labels are the evidence."""
    if after.original is None:  # The operation may have built a sample of its own.
        after = after.replace(_trail=_Trail(after._picture, None, before.original_size))
    after = after.replace(epoch=before.epoch, _is_cut=before._is_cut or after._is_cut)
    if is_same(before._picture, after._picture):
        return after.replace(to_original=before._way_back)
    has_stayed = after.size == before.size and _have_stayed(before, after)
    for name in ("keypoints", "corners"):
        column = getattr(after.objects, name)
        is_left = column is not None and column is getattr(before.objects, name)
        if is_left and not np.array_equal(before.objects.boxes, after.objects.boxes):
            raise ValueError(f"{name_of(operation)} moved the boxes but not `objects.{name}`")
    shares = before._shares if has_stayed else spread_evenly(before._shares, after.size)
    return after.replace(to_original=before._way_back if has_stayed else None, _shares=shares)


def _have_stayed(before: Sample, after: Sample) -> bool:
    """Whether the boxes are where they were, one of them being where any mirror would move it."""
    boxes = before.objects.boxes
    if not np.array_equal(boxes, after.objects.boxes):
        return False
    x, y = abs(boxes[:, :2] + boxes[:, 2:] - before.size[::-1]).T
    return bool(((x > 0) & (y > 0) & (x != y)).any())


def name_of(operation: object) -> str:
    return getattr(operation, "__name__", type(operation).__name__)
