"""Which other samples are mixed into a sample, as a function of its position in an epoch.

A pipeline sends each reference to its `hosts`; a loader looks up a batch's `cast`.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from .._model.batch import Cast
from .._model.layout import Layout
from .._model.randomness import generator
from .._recipes.recipe import Recipe
from ..transforms import Mixup
from ..transforms._operations.chain import partner_count

_POOL_SAMPLES = 16
"""A worker holds one pool's images decoded, and a loader sends a pool's batches together."""


class Pairing:
    """A sample has a partner in each role. `counts` has the roles of each operation that mixes."""

    def __init__(self, layout: Layout, counts: Sequence[int] = ()) -> None:
        self._layout, self._counts = layout, counts
        self._roles = [range(*ends) for ends in pairwise([0, *accumulate(counts)])]

    def cast(self, own: Sequence[int]) -> Cast:
        """A partner has been through the earlier operations, so it brings its partners in those."""
        if not self._roles:
            return Cast(own)
        partners: dict[int, list[int]] = {position: [] for position in own}
        for roles in reversed(self._roles):
            for position in list(partners):
                partners[position][:0] = (self._partner(position, role, 1) for role in roles)
                for other in partners[position]:
                    partners.setdefault(other, [])
        numbers = {position: number for number, position in enumerate(partners)}
        return Cast(list(partners), [[numbers[one] for one in own] for own in partners.values()])

    def hosts(self, position: int) -> set[int]:
        """The batches of the first epoch that have this sample in their cast, but not as theirs."""
        if not self._roles:
            return set()
        layout, takers = self._layout, {position}
        for roles in self._roles:
            takers |= {self._partner(one, role, -1) for one in takers for role in roles}
        batches = {layout.batch_at(0, one) for one in takers if one < layout.placed}
        return batches - {layout.batch_at(0, position)} if position < layout.placed else batches

    def pool_steps(self, step: int) -> range:
        """The steps whose batches, on any one rank, share images with that of `step`."""
        return range(step, step + 1)

    def pool(self, batch: int) -> int:
        """The first batch that shares images with `batch`."""
        step = self._layout.step_of(batch)
        return batch - (step - self.pool_steps(step).start) * self._layout.replicas

    def _partner(self, position: int, role: int, direction: int) -> int:
        """Its partner; or, with a direction of -1, the position whose partner it is."""
        raise NotImplementedError


class _Anywhere(Pairing):
    """The order is random, so one offset for the epoch still gives each sample a random partner."""

    def __init__(self, layout: Layout, seed: int, epoch: int) -> None:
        super().__init__(layout, [1])
        self._offset = int(generator("mixup", seed, epoch).integers(1, layout.samples))

    def _partner(self, position: int, role: int, direction: int) -> int:
        return (position - direction * self._offset) % self._layout.samples


class _Ring(NamedTuple):
    positions: list[int]
    places: dict[int, int]
    """Of each position."""
    distances: list[int]
    """For each role."""


class _Pools(Pairing):
    """Partners come from a pool: a few batches in a row on one rank, so each is decoded once.

    A pool's samples stand in a ring, in random order, and each takes those at the same distances
    from it. Every image is then in four mosaics.
    """

    def __init__(self, layout: Layout, counts: Sequence[int], seed: int, epoch: int) -> None:
        super().__init__(layout, counts)
        self._seed, self._epoch = seed, epoch
        self._ring = lru_cache(layout.replicas)(self._draw_ring)
        self._last = _Ring([], {}, [])

    def pool_steps(self, step: int) -> range:
        layout = self._layout
        length = -(-_POOL_SAMPLES // layout.batch_size)
        # The last pool also takes the steps that are too few for one of their own.
        last_start = max(0, layout.full_steps // length - 1) * length
        if step >= last_start:
            return range(last_start, layout.steps_per_epoch)
        start = step // length * length
        return range(start, start + length)

    def _partner(self, position: int, role: int, direction: int) -> int:
        if position not in (ring := self._last).places:
            if position >= self._layout.placed:
                return position  # The remainder is in no pool.
            ring = self._last = self._ring(self.pool(self._layout.batch_at(0, position)))
        place = ring.places[position] + direction * ring.distances[role]
        return ring.positions[place % len(ring.positions)]

    def _draw_ring(self, pool: int) -> _Ring:
        layout, rng = self._layout, generator("mosaic", self._seed, self._epoch, pool)
        steps = self.pool_steps(layout.step_of(pool))
        batches = range(pool, steps.stop * layout.replicas, layout.replicas)
        positions = [position for batch in batches for position in layout.positions(batch)]
        ring = rng.permutation(positions).tolist()
        # In a ring of fewer than four, the distances wrap around and images repeat.
        drawn = (rng.choice(max(len(ring) - 1, n), n, replace=False) for n in self._counts)
        places = {position: place for place, position in enumerate(ring)}
        return _Ring(ring, places, [1 + int(one) for own in drawn for one in own])


def pairing_of(recipe: Recipe, seed: int, layout: Layout, epoch: int) -> Pairing:
    mixing = [(one, count) for one in recipe.operations if (count := partner_count(one, epoch))]
    if not mixing:
        return Pairing(layout)
    if len(mixing) == 1 and isinstance(mixing[0][0], Mixup):  # As PaddleDetection draws them.
        return _Anywhere(layout, seed, epoch) if layout.samples > 1 else Pairing(layout)
    return _Pools(layout, [count for _, count in mixing], seed, epoch)
