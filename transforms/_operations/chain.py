"""Running a list of operations on a sample."""

from collections.abc import Callable, Iterable
from typing import Protocol, runtime_checkable

import numpy as np

from .._deferred import Deferred, is_same
from .._kernels.geometry import letterbox, reframe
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


def apply(operations: Iterable[Operation], sample: Sample, rng: np.random.Generator) -> Sample:
    """Run `operations` in turn. A random one that leaves no box is drawn again, then left out."""
    for operation in operations:
        if hasattr(operation, "partner_count") or not (sample.partner or sample.partners):
            sample = _keeping_a_box(operation, sample, rng)
            continue
        partner = sample.partner and _keeping_a_box(operation, sample.partner, rng)
        partners = tuple(_keeping_a_box(operation, one, rng) for one in sample.partners)
        sample = _keeping_a_box(operation, sample, rng).replace(partner=partner, partners=partners)
    return sample


def _keeping_a_box(operation: Operation, sample: Sample, rng: np.random.Generator) -> Sample:
    if not len(sample.objects):
        return _checked(operation, sample, rng)
    sizes = set()
    for _ in range(_DRAWS):
        state = rng.bit_generator.state
        result = _checked(operation, sample, rng)
        if len(result.objects) or rng.bit_generator.state == state:
            return result
        sizes.add(result.size)
    if len(sizes) == 1:
        # The operation fixes the size, and the rest of the batch will have it.
        sample = reframe(sample, letterbox(sample.size, sizes.pop())[0], fill=(128, 128, 128))
    if hasattr(operation, "partner_count"):
        sample = sample.replace(partner=None, partners=())
    detail = f"{name_of(operation)} left no box in {_DRAWS} draws, so it was not applied"
    return sample.note("augmentation_left_out", detail)


def _checked(operation: Operation, sample: Sample, rng: np.random.Generator) -> Sample:
    result = operation(sample, rng)
    if not isinstance(result, Sample):
        raise TypeError(f"{name_of(operation)} returned {type(result).__name__}, not a Sample")
    image = result._picture
    if not isinstance(image, Deferred) and not _is_rgb(image):
        raise ValueError(
            f"{name_of(operation)} returned a {image.dtype} image of shape {image.shape}; return "
            "(height, width, 3) uint8, and normalise in the recipe's `image` section"
        )
    if result.mask is not None and result.mask.shape != result.size:
        raise ValueError(f"{name_of(operation)} left the mask at another size than the image")
    if result is sample or result._has_trail:
        return result
    return _with_way_back(operation, sample, result)


def _is_rgb(image: Array) -> bool:
    return image.dtype == np.uint8 and image.shape[2:] == (3,) and image.size > 0


def _with_way_back(operation: Operation, before: Sample, after: Sample) -> Sample:
    """After an operation that did not say where the pixels went, the labels are the evidence."""
    if after.original is None:  # The operation may have built a sample of its own.
        after = after.replace(_trail=_Trail(after._picture, None, before.original_size))
    if is_same(before._picture, after._picture):
        return after.replace(to_original=before.to_original)
    has_stayed = after.size == before.size and _have_stayed(before, after)
    for name in ("keypoints", "corners"):
        column = getattr(after.objects, name)
        is_left = column is not None and column is getattr(before.objects, name)
        if is_left and not np.array_equal(before.objects.boxes, after.objects.boxes):
            raise ValueError(f"{name_of(operation)} moved the boxes but not `objects.{name}`")
    return after.replace(to_original=before.to_original if has_stayed else None)


def _have_stayed(before: Sample, after: Sample) -> bool:
    """Whether the boxes are where they were, one of them being where any mirror would move it."""
    boxes = before.objects.boxes
    if not np.array_equal(boxes, after.objects.boxes):
        return False
    x, y = abs(boxes[:, :2] + boxes[:, 2:] - before.size[::-1]).T
    return bool(((x > 0) & (y > 0) & (x != y)).any())


def name_of(operation: object) -> str:
    return getattr(operation, "__name__", type(operation).__name__)
