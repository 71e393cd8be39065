"""Making one dataset of references from anywhere: flattened listings, rows, or a user's own.

What the dataset is, its classes and kinds of label, comes from the references. They are then
numbered from 0, by ranges of their sort keys, so that no worker sorts or holds them all.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from .._errors import DataError, UsageError
from .._job.job import Job
from .._model.classes import ids_from_one
from .._model.metadata import Schema
from .._model.reference import Dataset, Origin, Reference
from .._sources.listing import given_classes, safe_split
from .._storage.tree import Tree
from ..transforms._labels import EVERY_KIND, kinds_in
from .admission import missing_file, needs_mask_files
from .chunks import Chunk, small_runs
from .executor import Aside
from .inputs import evaluation_rank
from .merging import Merger, short_names, with_background
from .normalising import class_list, labels_of, normalised, with_positions

_SAMPLED_KEYS = 32
"""Of each list of references, to choose the ranges by."""
_FEWEST_RANGES, _MOST_IN_RANGE = 128, 16384

_SortKey = tuple[int, int, str]
"""The listing's number, the reference's own index, and its key."""


@dataclass
class Facts:
    """What some references of one listing show."""

    dataset: Dataset
    count: int = 0
    kinds: set[str] = field(default_factory=set)
    labels: set[int | str] = field(default_factory=set)
    """Only if the dataset has no classes."""
    is_multi_label: bool = False
    most_keypoints: int = 0
    has_order: bool = False
    """Whether their indexes say anything, which the default of 0 does not."""
    sampled: list[tuple[int, str, float]] = field(default_factory=list)
    """An index and a key, with the number of references that they stand for."""

    def merge(self, other: "Facts") -> None:
        self.count += other.count
        self.kinds |= other.kinds
        self.labels |= other.labels
        self.is_multi_label |= other.is_multi_label
        self.most_keypoints = max(self.most_keypoints, other.most_keypoints)
        self.has_order |= other.has_order
        self.sampled += other.sampled


class Joined(NamedTuple):
    merger: Merger
    numbers: dict[Dataset, int]
    """Of each listing, by the dataset that its references came with."""
    bounds: list[_SortKey]
    """Where each range but the first starts."""
    gained_background: list[bool]
    has_order: list[bool]


def describe(job: Job, references: Sequence[Reference]) -> Iterator[Chunk | Aside]:
    own = Dataset(split=safe_split(job.settings.split), root=job.input or "")
    for dataset, same in groupby(normalised(references), attrgetter("dataset")):
        run = [replace(one, dataset=None) for one in same]
        yield Chunk(dataset or own, run)
        yield Aside(_facts_of(_as_listed(dataset or own), run))


def dataset_of(job: Job, references: list[Reference]) -> tuple[Dataset, list[Reference]]:
    """For a few normalised references, which keep their order."""
    dataset = _completed(job, _facts_of(references[0].dataset or Dataset(), references))
    schema, references = Schema(), list(with_positions(references, dataset.classes))
    for reference in references:
        schema.add(reference)
    return schema.of(Merger(job.recipe, [Origin("", dataset)]).dataset), references


def _as_listed(dataset: Dataset) -> Dataset:
    """The splits of one job are one dataset."""
    return replace(dataset, split=dataset.outputs[0]) if dataset.outputs else dataset


def _facts_of(dataset: Dataset, references: list[Reference]) -> Facts:
    facts, unseen = Facts(dataset, len(references)), EVERY_KIND.difference(dataset.labels)
    for one in references:
        if found := kinds_in(one, unseen):
            facts.kinds |= found
            unseen -= found
        if not dataset.classes:
            facts.labels |= labels_of(one)
        facts.is_multi_label |= bool(one.labels)
        if "keypoints" in facts.kinds:
            counts = (len(other.keypoints) // 3 for other in one.objects)
            facts.most_keypoints = max([facts.most_keypoints, *counts])
    facts.has_order = any(one.index for one in references)
    sampled = references[:: max(1, len(references) // _SAMPLED_KEYS)]
    facts.sampled = [(one.index, one.key, len(references) / len(sampled)) for one in sampled]
    return facts


def join(job: Job, found: Iterable[Facts]) -> list[Joined | None]:
    """None if there is no reference at all."""
    by_dataset: dict[Dataset, Facts] = {}
    for facts in found:
        by_dataset.setdefault(facts.dataset, Facts(facts.dataset)).merge(facts)
    if not by_dataset:
        return [None]
    listed = sorted(by_dataset.values(), key=lambda facts: _order(facts.dataset, job.inputs))
    if len(listed) > 1 and any(facts.dataset.outputs for facts in listed):
        raise UsageError(
            "references that are already split cannot be merged with others; merge them first, "
            "and give resplit or all_splits to the step that follows"
        )
    roots = list(dict.fromkeys(_root(facts.dataset) for facts in listed))
    names = dict(zip(roots, short_names([root or "rows" for root in roots]), strict=True))
    completed = [_completed(job, facts) for facts in listed]
    datasets = [with_background(job.recipe, dataset) for dataset in completed]
    listings = [
        Origin(names[_root(facts.dataset)], dataset, samples=facts.count)
        for facts, dataset in zip(listed, datasets, strict=True)
    ]
    joined = Joined(
        Merger(job.recipe, listings),
        {facts.dataset: number for number, facts in enumerate(listed)},
        _bounds(listed),
        [new.classes != old.classes for new, old in zip(datasets, completed, strict=True)],
        [facts.has_order for facts in listed],
    )
    return [joined]


def _completed(job: Job, facts: Facts) -> Dataset:
    """With the kinds of label that its references have, and classes if it had none."""
    dataset = facts.dataset
    classes = dataset.classes or given_classes(job.settings, Tree()) or class_list(facts.labels)
    points = tuple(f"point_{number}" for number in range(facts.most_keypoints))
    changes: dict[str, Any] = {"labels": tuple(sorted({*dataset.labels, *facts.kinds}))}
    if classes != dataset.classes:
        changes |= {"classes": classes, "class_ids": ids_from_one(classes)}
    if facts.is_multi_label:
        changes["is_multi_label"] = True
    if points and not dataset.keypoint_names:
        changes["keypoint_names"] = points
    return replace(dataset, **changes)


def _root(dataset: Dataset) -> str:
    return dataset.origins[0].dataset.root if dataset.origins else dataset.root


def _order(dataset: Dataset, inputs: Sequence[str]) -> tuple[int, int, bytes]:
    """That of the job's inputs, so that flattened listings give what repeated `--input`s do."""
    # The root may be a folder within the input, or the folder of an input that is a file.
    root, folders = f"{_root(dataset)}/", [f"{input}/" for input in inputs]
    places = (n for n, one in enumerate(folders) if root.startswith(one) or one.startswith(root))
    return next(places, len(inputs)), evaluation_rank(dataset.split), msgspec.json.encode(dataset)


def _bounds(listed: Sequence[Facts]) -> list[_SortKey]:
    sampled = sorted(
        ((number, index, key), weight)
        for number, facts in enumerate(listed)
        for index, key, weight in facts.sampled
    )
    size = min(sum(facts.count for facts in listed) / _FEWEST_RANGES, _MOST_IN_RANGE)
    bounds, held = [], 0.0
    for key, weight in sampled:
        if held >= size:
            bounds.append(key)
            held = 0
        held += weight
    return bounds


_Row = tuple[_SortKey, str, Reference]
"""With its split."""


def sort_into_ranges(_: Job, chunk: Chunk, joined: Joined) -> Iterator[object]:
    number = joined.numbers[_as_listed(chunk.dataset)]
    ranges: defaultdict[int, list[_Row]] = defaultdict(list)
    for reference in chunk.references:
        key = number, reference.index, reference.key
        ranges[bisect_right(joined.bounds, key)].append((key, chunk.dataset.split, reference))
    yield Aside({place: len(rows) for place, rows in ranges.items()})
    yield from ranges.items()


def range_starts(_: Job, counts: Iterable[dict[int, int]]) -> list[dict[int, int]]:
    totals = Counter[int]()
    for some in counts:
        totals.update(some)
    places = sorted(totals)
    return [dict(zip(places, accumulate(map(totals.__getitem__, places), initial=0), strict=False))]


def number(
    job: Job, group: tuple[int, Iterable[list[_Row]]], joined: Joined, starts: dict[int, int]
) -> Iterator[Chunk]:
    place, parts = group
    rows = sorted((row for part in parts for row in part), key=lambda row: row[0])
    for before, (key, _, reference) in pairwise(rows):
        if before[0] == key and not (before[2].skip or reference.skip):
            raise DataError(f"the key {key[2]!r} is used twice; give each sample its own")
    merged, index = joined.merger.dataset, starts[place]
    for listing, same in groupby(rows, lambda row: row[0][0]):
        _, splits, given = zip(*same, strict=True)
        references = list(_as_a_source_gives(job, joined, listing, given, index))
        for run in small_runs(index, len(references)):
            by_split = defaultdict(list)
            for split, reference in zip(splits[run], references[run], strict=True):
                by_split[split if merged.outputs else merged.split].append(reference)
            yield from (Chunk(replace(merged, split=name), own) for name, own in by_split.items())
        index += len(references)


def _as_a_source_gives(
    job: Job, joined: Joined, listing: int, references: Iterable[Reference], first_index: int
) -> Iterator[Reference]:
    merger = joined.merger
    dataset = merger.listings[listing].dataset
    needs_mask = not dataset.origins and needs_mask_files(job.recipe, dataset)
    numbered = with_positions(references, dataset.classes, int(joined.gained_background[listing]))
    for index, reference in enumerate(numbered, first_index - merger.starts[listing]):
        if (
            reference.image_id is None
            and joined.has_order[listing]
            and 0 <= reference.index < 2**53
        ):
            reference.image_id = reference.index
        reference.index = index
        reference.skip = reference.skip or missing_file(reference, dataset, needs_mask=needs_mask)
        yield merger.join(listing, reference)
