"""A dataset's usable samples as numbered rows, in a form that all workers can share."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, Protocol

import numpy as np

from .._batching.tally import Tally, decode_reference, encode_reference
from .._batching.traits import TraitCollector
from .._errors import SampleError
from .._job.job import Job
from .._model.reference import Finding, Reference
from ..transforms._sample import Array


class Lookup(Protocol):
    def __call__(self, rows: list[int], /) -> list[Reference]: ...


class Inventory(NamedTuple):
    """Rows are in the order of an unshuffled epoch."""

    keys: list[str]
    lookup: Lookup
    label_lengths: Array
    """Of each row's text. Empty without `label_total`."""
    tally: Tally
    skipped: list[Finding]


class EncodedReferences:
    """References in one block of bytes. As objects, each worker would need a copy of them all."""

    def __init__(self, data: Array, spans: Array) -> None:
        self._data, self._spans = data, spans

    def __call__(self, rows: list[int]) -> list[Reference]:
        data = self._data.data
        return [decode_reference(data[start:end]) for start, end in self._spans[rows].tolist()]


def take_inventory(job: Job, references: Iterable[Reference]) -> Inventory:
    recipe, settings = job.recipe, job.settings
    tally, skipped, data, rows = Tally(), [], bytearray(), []
    traits = TraitCollector(recipe, settings)
    for reference in references:
        encoded = encode_reference(reference)
        tally.add(reference, encoded, recipe, settings)
        traits.add(reference, reference.dataset)
        if skip := reference.skip:
            skipped.append(Finding(reference.key, "skipped", skip.reason, skip.detail, 0))
            continue
        length = recipe.arrangement.label_length(reference.text) if settings.label_total else 0
        rows.append((reference.index, reference.key, len(data), len(data) + len(encoded), length))
        data += encoded
    rows.sort()
    tally.traits = traits.take()
    spans = np.array([(start, end) for _, _, start, end, _ in rows], np.int64)
    lengths = [length for *_, length in rows] if settings.label_total else []
    return Inventory(
        [key for _, key, *_ in rows],
        EncodedReferences(np.frombuffer(data, np.uint8), spans),
        np.array(lengths, np.int32),
        tally,
        skipped,
    )


class _ChainedLookups:
    def __init__(self, inventories: Sequence[Inventory]) -> None:
        self._lookups = [one.lookup for one in inventories]
        self._starts = [0, *accumulate(len(one.keys) for one in inventories)]

    def __call__(self, rows: list[int]) -> list[Reference]:
        found: dict[int, Reference] = {}
        for lookup, (start, stop) in zip(self._lookups, pairwise(self._starts), strict=True):
            if own := [row for row in rows if start <= row < stop]:
                found.update(zip(own, lookup([row - start for row in own]), strict=True))
        return [found[row] for row in rows]


def chained(inventories: Sequence[Inventory]) -> Inventory:
    """One after another."""
    if len(inventories) == 1:
        return inventories[0]
    tally = Tally()
    for one in inventories:
        tally.merge(one.tally)
    return Inventory(
        [key for one in inventories for key in one.keys],
        _ChainedLookups(inventories),
        np.concatenate([one.label_lengths for one in inventories]),
        tally,
        [finding for one in inventories for finding in one.skipped],
    )


def refuse_damaged(references: Iterable[Reference]) -> None:
    """A pack's labels are read only when they are looked up, and may then turn out to be bad."""
    for reference in references:
        if reference.skip:
            raise SampleError(reference.skip.reason, reference.skip.detail, reference.key)
