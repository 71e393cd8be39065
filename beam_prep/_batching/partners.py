"""Which other samples are mixed into a sample, as a function of its position in an epoch.

A pipeline sends each reference to its `hosts`; a loader looks up a batch's `partners`.
"""

from functools import lru_cache

from .._model.layout import Layout
from .._model.randomness import generator
from .._recipes.recipe import Recipe
from ..transforms import Mosaic

_POOL_SAMPLES = 16
"""A worker holds one pool's pictures decoded, and a loader sends a pool's batches together."""


class Pairing:
    """No sample has a partner."""

    count = 0

    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def partners(self, position: int) -> list[int]:
        """The positions of the `count` samples that are mixed into the one at `position`."""
        return []

    def hosts(self, position: int) -> list[int]:
        """For each of the `count` roles, the position that has this sample in that role."""
        return []

    def pool_steps(self, step: int) -> range:
        """The steps whose batches, on any one rank, share pictures with that of `step`."""
        return range(step, step + 1)

    def pool(self, batch: int) -> int:
        """The first batch that shares pictures with `batch`."""
        step = self._layout.step_of(batch)
        return batch - (step - self.pool_steps(step).start) * self._layout.replicas


class _Mixups(Pairing):
    """The order is random, so one offset for the epoch still gives each sample a random partner."""

    count = 1

    def __init__(self, layout: Layout, seed: int, epoch: int) -> None:
        super().__init__(layout)
        self._offset = int(generator("mixup", seed, epoch).integers(1, layout.samples))

    def partners(self, position: int) -> list[int]:
        return [(position - self._offset) % self._layout.samples]

    def hosts(self, position: int) -> list[int]:
        return [(position + self._offset) % self._layout.samples]


class _Mosaics(Pairing):
    """Partners come from a pool: a few batches in a row on one rank, so each is decoded once.

    A pool's samples stand in a ring, in random order, and each takes those at the same three
    distances from it. Every picture is then in four mosaics.
    """

    count = Mosaic.partner_count

    def __init__(self, layout: Layout, seed: int, epoch: int) -> None:
        super().__init__(layout)
        self._seed, self._epoch = seed, epoch
        self._ring = lru_cache(layout.replicas)(self._draw_ring)

    def partners(self, position: int) -> list[int]:
        return self._around(position, 1)

    def hosts(self, position: int) -> list[int]:
        return self._around(position, -1) if position < self._layout.placed else []

    def pool_steps(self, step: int) -> range:
        layout = self._layout
        length = -(-_POOL_SAMPLES // layout.batch_size)
        # The last pool also takes the steps that are too few for one of their own.
        last_start = max(0, layout.full_steps // length - 1) * length
        if step >= last_start:
            return range(last_start, layout.steps_per_epoch)
        start = step // length * length
        return range(start, start + length)

    def _around(self, position: int, direction: int) -> list[int]:
        ring, distances = self._ring(self.pool(self._layout.batch_at(0, position)))
        place = ring.index(position)
        return [ring[(place + direction * distance) % len(ring)] for distance in distances]

    def _draw_ring(self, pool: int) -> tuple[list[int], list[int]]:
        layout, rng = self._layout, generator("mosaic", self._seed, self._epoch, pool)
        steps = self.pool_steps(layout.step_of(pool))
        batches = range(pool, steps.stop * layout.replicas, layout.replicas)
        ring = rng.permutation([place for batch in batches for place in layout.positions(batch)])
        # In a ring of fewer than four, the distances wrap around and pictures repeat.
        distances = 1 + rng.choice(max(len(ring) - 1, self.count), self.count, replace=False)
        return ring.tolist(), distances.tolist()


def pairing_of(recipe: Recipe, seed: int, layout: Layout, epoch: int) -> Pairing:
    if any(isinstance(one, Mosaic) and epoch < one.epochs for one in recipe.operations):
        return _Mosaics(layout, seed, epoch)
    if epoch < recipe.mixup_epochs and layout.samples > 1:
        return _Mixups(layout, seed, epoch)
    return Pairing(layout)
