"""Operations that are made of others."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._checks import Epochs
from .._sample import Sample
from .chain import Operation, Scheduled, StepDraws, apply, is_on, partner_count, partners_of_chain


@dataclass(frozen=True)
class Composite(Scheduled):
    """If it holds an operation that a batch must share, such as a size, it draws once a batch."""

    operations: Sequence[Any]
    p: float = 1
    epochs: Epochs = None

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        return self._run(None, sample, rng)

    def for_step(self, draws: StepDraws) -> Operation:
        if not any(hasattr(operation, "for_step") for operation in leaves([self])):
            return self
        fixed = [
            for_step(operation, partial(_apart, draws, number))
            for number, operation in enumerate(self.operations, 1)
        ]
        return _ForStep(replace(self, operations=fixed), draws)

    def _run(self, draws: StepDraws | None, sample: Sample, rng: np.random.Generator) -> Sample:
        choices = draws(1) if draws else rng
        happens = self._happens(sample.epoch, choices)
        return apply(self._choose(sample.epoch, choices) if happens else (), sample, rng)

    def _choose(self, epoch: int, rng: np.random.Generator) -> Sequence[Operation]:
        raise NotImplementedError


class _ForStep(Scheduled):
    def __init__(self, composite: Composite, draws: StepDraws) -> None:
        self._composite, self._draws = composite, draws
        self.p, self.epochs = composite.p, composite.epochs

    def partners_in(self, epoch: int | None) -> int:
        return self._composite.partners_in(epoch)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        return self._composite._run(self._draws, sample, rng)


@dataclass(frozen=True)
class AllOf(Composite):
    """Apply `operations` in turn: with probability `p`, and only in `epochs`."""

    def partners_in(self, epoch: int | None) -> int:
        return partners_of_chain(self.operations, epoch)

    def _choose(self, epoch: int, rng: np.random.Generator) -> Sequence[Operation]:
        return self.operations


@dataclass(frozen=True)
class OneOf(Composite):
    """Apply one of `operations`, drawn by `weights` or else evenly. A list counts as one.

    Those that are outside their `epochs`, or otherwise turned off, are not drawn.
    """

    weights: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        weights, count = self.weights, len(self.operations)
        if not count:
            raise ValueError("it needs at least one operation")
        if weights is not None and not (len(weights) == count and all(w >= 0 for w in weights)):
            raise ValueError(f"weights must be {count} numbers from 0, got {list(weights)}")
        if weights and not any(weights):
            raise ValueError("weights are all 0; to turn it off, give it p: 0")

    def partners_in(self, epoch: int | None) -> int:
        return max((partner_count(one, epoch) for one, _ in self._choices(epoch)), default=0)

    def _choices(self, epoch: int | None) -> list[tuple[Operation, float]]:
        pairs = zip(self.operations, self.weights or [1] * len(self.operations), strict=True)
        return [(one, weight) for one, weight in pairs if weight and is_on(one, epoch)]

    def _choose(self, epoch: int, rng: np.random.Generator) -> Sequence[Operation]:
        choices = self._choices(epoch)
        drawn = rng.random() * sum(weight for _, weight in choices)
        for operation, weight in choices:
            if (drawn := drawn - weight) < 0:
                return [operation]
        return []


def for_step(operation: Any, draws: StepDraws) -> Operation:
    """With the choices made that a whole batch shares."""
    fixed: Operation = operation.for_step(draws) if hasattr(operation, "for_step") else operation
    return fixed


def leaves(operations: Iterable[Any]) -> Iterator[Any]:
    """The plain operations, however they are nested, that are applied in any epoch."""
    for operation in operations:
        if is_on(operation, None):
            is_composite = isinstance(operation, Composite)
            yield from leaves(operation.operations) if is_composite else [operation]


def _apart(draws: StepDraws, number: int, every: int) -> np.random.Generator:
    return np.random.default_rng([number, int(draws(every).integers(2**63))])
