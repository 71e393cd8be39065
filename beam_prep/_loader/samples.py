"""Random access to decoded samples, for a user's own augmentation or sampler."""

import operator
from collections.abc import Iterator
from functools import cached_property
from typing import SupportsIndex

from .._cache.cache import Cache
from .._errors import BadSample, SampleError
from .._model.reference import Dataset
from .._recipes.recipe import Recipe
from .._samples.decoding import decode_sample, fetch
from ..transforms._sample import Sample
from .inventory import Inventory, refuse_damaged


class Samples:
    """The usable samples, in the order of the listing, by position or by key.

    Each is read and decoded when it is asked for, with the labels that the recipe reads and with
    none of its operations. It can serve as a map-style PyTorch dataset.
    """

    def __init__(
        self, recipe: Recipe, dataset: Dataset, inventory: Inventory, cache: Cache | None
    ) -> None:
        self._dataset, self._needs, self._cache = dataset, recipe.labels_from(dataset), cache
        self._keys, self._lookup = inventory.keys, inventory.lookup

    @property
    def keys(self) -> list[str]:
        return list(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[Sample]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, which: SupportsIndex | str) -> Sample:
        if isinstance(which, str):
            row = self._rows[which]
        elif -len(self) <= operator.index(which) < len(self):
            row = operator.index(which) % len(self)
        else:
            raise IndexError(f"there is no sample {which} among {len(self):,}")
        [reference] = self._lookup([row])
        refuse_damaged([reference])
        try:
            fetched = fetch(reference, self._needs, self._cache)
            sample = _detached(decode_sample(fetched, self._dataset, self._needs))
        except BadSample as problem:
            raise SampleError(problem.reason, problem.detail, reference.key) from None
        if self._cache:
            self._cache.share_counts()
        return sample

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {key: row for row, key in enumerate(self._keys)}


def _detached(sample: Sample) -> Sample:
    """With arrays of its own, which can be written to, and with no tie to a file or the cache."""
    original, mask = sample.original, sample.mask
    if original:
        is_plain = original.data is not None
        original = original._replace(
            picture=original.pixels, contents=original.file, is_plain=is_plain
        )
    return sample.replace(
        image=sample.image.copy(),
        mask=None if mask is None else mask.copy(),
        original=original,
        to_original=sample.to_original,
    )
