"""Which sample stands at each position of an epoch, where that depends on all the samples.

Each sample has a rate: how often it occurs in an epoch, on average. It occurs that often rounded
down or up, and the roundings are drawn so that every epoch has the same length.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._dataset.merging import COMPARED_ONLY
from .._errors import DataError, UsageError
from .._model.layout import Layout
from .._model.randomness import generator, key_digests
from .._model.reference import Dataset
from .._model.settings import Settings
from ..transforms._sample import Array
from .traits import Traits, joined

_KEPT_EPOCHS = 8


class Sampler:
    """Samples are numbered in the order of their keys' digests, so the listing's plays no part."""

    def __init__(self, settings: Settings, dataset: Dataset, parts: Sequence[Traits]) -> None:
        traits = joined(parts)
        by_key = np.argsort(traits.rows["key"], kind="stable")
        self._settings, self._rows = settings, traits.rows[by_key]
        if (self._rows["key"][1:] == self._rows["key"][:-1]).any():
            raise DataError("a key is used twice; give each sample its own")
        rates = _rates(settings, traits)[by_key]
        self.changes_nothing = bool((rates == 1).all())
        self.length = round(_total(rates))
        """The samples in each epoch."""
        if settings.input_weights:
            rates = _by_input(rates, settings.input_weights, dataset, self._rows["origin"])
        self._draws = math.ceil(self.length / settings.repeats)
        self._rates = rates * (self._draws / _total(rates))
        self._inverses: dict[int, tuple[Array, Array]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_inverses": {}}

    def order(self, layout: Layout, epoch: int) -> Array:
        """The number of the sample at each position."""
        settings, rng = self._settings, generator("sampling", self._settings.seed, epoch)
        drawn = np.repeat(np.arange(len(self._rates)), self._occurrences(rng))
        if settings.shuffle:
            drawn = rng.permutation(drawn)
        else:
            drawn = drawn[np.argsort(self._rows["index"][drawn], kind="stable")]
        order = np.repeat(drawn, settings.repeats)[: self.length]
        if settings.aspect_window:
            # The remainder is set aside first, so that it is not always the widest.
            self._sort_by_aspect(order[: layout.placed], layout.batch_size * layout.replicas, rng)
        return order

    def positions_of(self, keys: Sequence[str], layout: Layout, epoch: int) -> list[list[int]]:
        if epoch not in self._inverses:
            if len(self._inverses) == _KEPT_EPOCHS:
                self._inverses.popitem()
            order = self.order(layout, epoch)
            positions = np.argsort(order, kind="stable")
            starts = np.searchsorted(order[positions], np.arange(len(self._rates) + 1))
            self._inverses[epoch] = positions, starts
        positions, starts = self._inverses[epoch]
        numbers = np.searchsorted(self._rows["key"], key_digests(keys))
        spans = zip(starts[numbers].tolist(), starts[numbers + 1].tolist(), strict=True)
        return [positions[start:stop].tolist() for start, stop in spans]

    def _occurrences(self, rng: np.random.Generator) -> Array:
        """Systematic sampling: evenly spaced points fall on the fractions, laid end to end."""
        counts: Array = np.floor(self._rates + 1e-9).astype(np.int64)
        if (missing := self._draws - int(counts.sum())) > 0:
            # Equal rates lie side by side, so that each class or input gets its exact share.
            line = rng.permutation(len(counts))
            line = line[np.argsort(self._rates[line], kind="stable")]
            ends = (self._rates - counts)[line].clip(0).cumsum()
            points = (np.arange(missing) + rng.random()) * (ends[-1] / missing)
            np.add.at(
                counts, line[np.searchsorted(ends, points, "right").clip(max=len(line) - 1)], 1
            )
        return counts

    def _sort_by_aspect(self, order: Array, step: int, rng: np.random.Generator) -> None:
        """In place. The last window also takes the steps that are too few for one of their own."""
        size = self._settings.aspect_window * step
        for window in np.split(order, range(size, len(order) - size + 1, size)):
            window[:] = window[np.argsort(self._rows["aspect"][window], kind="stable")]
            if self._settings.shuffle:
                rng.shuffle(window[: len(window) // step * step].reshape(-1, step))


def _total(rates: Array) -> float:
    """Added up in order, which gives the same last bit on every processor."""
    return float(rates.cumsum()[-1])


def _rates(settings: Settings, traits: Traits) -> Array:
    count, weights = len(traits.rows), traits.rows["weight"]
    if settings.weights not in ("class-balanced", "repeat-factor"):
        if not weights.any():
            raise DataError(f"--weights {settings.weights} is 0 for every sample")
        return np.asarray(weights * (count / math.fsum(weights)))
    if not len(traits.classes):
        raise DataError(f"--weights {settings.weights} needs classes, but no sample has one")
    # A sample goes by its rarest class. One that has none occurs once.
    rarest = np.full(count, math.inf)
    owners = np.repeat(np.arange(count), traits.class_counts)
    np.minimum.at(rarest, owners, np.bincount(traits.classes)[traits.classes])
    if settings.weights == "repeat-factor":
        return np.asarray(np.sqrt(settings.repeat_threshold * count / rarest).clip(1))
    has_class = traits.class_counts > 0
    return np.where(has_class, has_class.sum() / math.fsum(1 / rarest) / rarest, 1)


def _by_input(rates: Array, shares: Sequence[float], dataset: Dataset, origins: Array) -> Array:
    names = [one.name for one in dataset.origins if one.split != COMPARED_ONLY]
    inputs = list(dict.fromkeys(names))
    if len(shares) != len(inputs):
        raise UsageError(
            f"--input-weights has {len(shares)} numbers, but the inputs are {', '.join(inputs)}; "
            "give one for each"
        )
    numbers = [inputs.index(one.name) if one.name in inputs else 0 for one in dataset.origins]
    sources = np.array(numbers)[origins]
    totals = np.bincount(sources, rates, len(inputs))
    if not totals.all():
        raise DataError(
            f"--input-weights gives {inputs[totals.argmin()]} a share, but it has no sample to "
            f"draw in the split {dataset.split}"
        )
    return np.asarray(rates * (shares / totals)[sources])
