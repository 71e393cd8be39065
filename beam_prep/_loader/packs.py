"""The inventory of a pack, from the columns of its index. No reference is built in advance."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from .. import _storage
from .._batching.tally import encode_reference
from .._batching.traits import TraitCollector
from .._cache.cache import Cache
from .._cache.files import CachedFile
from .._dataset.admission import has_objections, refusal
from .._dataset.inputs import NumberedPart, load_part
from .._dataset.merging import Merger
from .._job.job import Job
from .._model.reference import File, Reference
from .._sources.common.base import Part
from .._sources.shards.pack_rows import Rows
from .._storage import paths
from ..transforms._sample import Array
from .inventory import Inventory, Lookup, take_inventory

_RUN = 256


@dataclass(frozen=True)
class _PackedReferences:
    job: Job
    merger: Merger
    whole: NumberedPart
    usable: Array
    """Each row's index in the listing."""
    cache: Cache | None

    def __call__(self, rows: list[int]) -> list[Reference]:
        indexes, (origin, _, part, _) = self.usable[rows], self.whole
        items: Any = part.items
        own = replace(items[indexes], read_later=self._read_later)
        chosen = NumberedPart(origin, 0, Part(own, part.load))
        return load_part(self.job, self.merger, chosen, indexes.tolist())

    def _read_later(self, record: File) -> Callable[[], bytes]:
        if self.cache is None or paths.is_local(record.path):
            return _storage.read_later(record)
        return CachedFile(self.cache, _storage.read_later, record)


@dataclass
class _Indexed:
    """A reference as far as the index has it. Its record is read if anything else is asked."""

    key: str
    text: str
    _row: int
    _lookup: _PackedReferences

    @cached_property
    def _reference(self) -> Reference:
        return self._lookup([self._row])[0]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._reference, name)


def pack_inventory(
    job: Job, merger: Merger, parts: Sequence[Any], cache: Cache | None
) -> Inventory:
    origin, rows = parts[0].origin, Rows.join([one.part.items for one in parts])
    whole: Any = NumberedPart(origin, 0, parts[0].part._replace(items=rows))
    lookup = _PackedReferences(job, merger, whole, np.arange(len(rows)), cache)
    prefix = merger.listings[origin].prefix
    keys = [prefix + key for key in rows.keys] if prefix else rows.keys
    left_out = dict(_left_out(job, lookup, rows, keys))
    traits = TraitCollector(job.recipe, job.settings)
    if job.settings.needs_sampler:
        admitted = np.delete(lookup.usable, list(left_out))
        find = lookup if traits.needs_labels(merger.dataset) else partial(_bare, lookup)
        for row, reference in _in_runs(find, admitted):
            traits.add(reference, merger.dataset)
            if reference.skip:
                left_out[row] = reference
    usable = np.delete(lookup.usable, list(left_out))
    if left_out:
        keys = [keys[index] for index in usable.tolist()]
    lookup = replace(lookup, usable=usable)
    inventory = take_inventory(job, left_out.values())
    tally, lengths = inventory.tally, inventory.label_lengths
    tally.dataset, tally.schema = merger.dataset, rows.schema()
    tally.listed += len(usable)
    tally.objects += int(rows.objects.sum())
    tally.input_bytes += rows.image_bytes
    tally.traits = traits.take()
    if learner := job.recipe.alphabet_learner:
        tally.alphabet.update("".join(map(learner.fold, rows[usable].texts)))
    if "segments" in job.recipe.needs:  # The first outline settles it.
        for _, reference in _in_runs(lookup, np.flatnonzero(rows.objects[usable])):
            if reference.objects:
                tally.add_outlines(reference)
            if tally.outlined:
                break
    if job.settings.label_total and keys:
        texts = rows[usable].texts
        lengths = np.fromiter(map(job.recipe.arrangement.label_length, texts), np.int32)
        [probe] = lookup([0])
        tally.characters, tally.probe = int(lengths.sum()), (probe.index, encode_reference(probe))
    return Inventory(keys, lookup, lengths, tally, inventory.skipped)


def _in_runs(lookup: Lookup, rows: Array) -> Iterator[tuple[int, Reference]]:
    for start in range(0, len(rows), _RUN):
        run = rows[start : start + _RUN].tolist()
        yield from zip(run, lookup(run), strict=True)


def _bare(lookup: _PackedReferences, run: list[int]) -> list[Reference]:
    """With no more than the index has, so that no record is read."""
    origin, _, part, _ = lookup.whole
    items: Any = part.items
    rows = items[run]
    return [
        lookup.merger.join(origin, Reference(key, File(""), index, label=label))
        for key, index, label in zip(rows.keys, run, rows.labels.tolist(), strict=True)
    ]


def _left_out(
    job: Job, lookup: _PackedReferences, rows: Rows, keys: list[str]
) -> Iterator[tuple[int, Reference]]:
    """By index: those that the recipe will not take."""
    is_empty = rows.objects == 0
    asked = np.flatnonzero(has_objections(job.recipe) | (is_empty & job.recipe.skips_empty))
    for row, text in zip(asked.tolist(), rows[asked].texts, strict=True):
        listed = _Indexed(keys[row], text, row, lookup)
        if skip := refusal(job.recipe, listed, is_empty=is_empty.item(row)):
            yield row, Reference(keys[row], File(""), row, skip=skip)
