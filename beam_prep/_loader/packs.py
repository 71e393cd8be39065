"""The inventory of a pack, from the columns of its index. No reference is built in advance."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._batching.admission import load_part
from .._batching.tally import encode_reference
from .._dataset.merging import Merger
from .._job.job import Job
from .._model.reference import Annotation, Dataset, File, Reference
from .._recipes.recipe import Recipe
from .._sources.common.base import Part
from .._sources.shards.pack_rows import Rows
from ..transforms._arrangements.base import Arrangement
from ..transforms._sample import Array
from .inventory import Inventory, take_inventory

_SOME_FILE = File("", 0)
_SOME_OBJECTS = (Annotation((0, 0, 1, 1), 0),)


@dataclass(frozen=True)
class Listed:
    """One input's listing, and its place among those that are merged."""

    recipe: Recipe
    dataset: Dataset
    merger: Merger | None = None
    number: int = 0

    def references(self, indexes: Iterable[int], part: Part) -> Iterable[Reference]:
        """As a run has them, for items from any places in the listing."""
        listed = load_part(self.recipe, self.dataset, 0, part)
        for index, reference in zip(indexes, listed, strict=True):
            reference.index = index
            yield self.merger.join(self.number, reference) if self.merger else reference

    def keys(self, own: list[str]) -> list[str]:
        return [self.merger.key(self.number, key) for key in own] if self.merger else own


@dataclass(frozen=True)
class _PackedReferences:
    listed: Listed
    whole: Rows
    load: Callable[[Any], Iterable[Reference]]
    usable: Array
    """Each row's index in the listing."""

    def __call__(self, rows: list[int]) -> list[Reference]:
        indexes = self.usable[rows]
        items: Any = self.whole[indexes]
        return list(self.listed.references(indexes.tolist(), Part(items, self.load)))


def pack_inventory(job: Job, listed: Listed, parts: Sequence[Any]) -> Inventory:
    whole = Rows.join([part.items for part in parts])
    keys = whole.keys
    left_out = _left_out(listed, whole, keys)
    usable = np.delete(np.arange(len(whole)), list(left_out))
    if left_out:
        keys = [keys[index] for index in usable.tolist()]
    lookup = _PackedReferences(listed, whole, parts[0].load, usable)
    inventory = take_inventory(job, left_out.values())
    tally, lengths = inventory.tally, inventory.label_lengths
    tally.dataset = listed.merger.dataset if listed.merger else listed.dataset
    tally.listed += len(usable)
    tally.objects += int(whole.objects.sum())
    if job.settings.label_total and keys:
        texts = whole[usable].texts
        lengths = np.fromiter(map(job.recipe.arrangement.label_length, texts), np.int32)
        [probe] = lookup([0])
        tally.characters, tally.probe = int(lengths.sum()), (probe.index, encode_reference(probe))
    return Inventory(listed.keys(keys), lookup, lengths, tally, inventory.skipped)


def _left_out(listed: Listed, whole: Rows, keys: list[str]) -> dict[int, Reference]:
    """By index. The listing's own rules are asked, of sketches that have what they look at."""
    if type(listed.recipe.arrangement).objection is not Arrangement.objection:
        doubtful = np.arange(len(whole))
    else:
        doubtful = np.flatnonzero((whole.objects == 0) & listed.recipe.skips_empty)
    rows, indexes = whole[doubtful], doubtful.tolist()
    columns = indexes, rows.texts, rows.labels.tolist(), rows.objects.tolist()
    sketches = [
        Reference(
            keys[index],
            _SOME_FILE,
            text=text,
            label=label,
            mask=_SOME_FILE,
            objects=_SOME_OBJECTS if objects else (),
        )
        for index, text, label, objects in zip(*columns, strict=True)
    ]
    judged = zip(indexes, listed.references(indexes, Part(sketches, list)), strict=True)
    return {index: reference for index, reference in judged if reference.skip}
