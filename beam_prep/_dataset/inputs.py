"""Which splits of which inputs a job reads, and which output each of them joins."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._errors import BeamPrepError, DataError, UsageError, unknown_name
from .._job.job import Job, has_splits, queries_of
from .._model.reference import Dataset, Origin, Reference
from .._model.split_names import find, is_split, same_split, standard_name
from .._sources.common.base import Part
from .._sources.listing import Query, input_splits, open_listing, safe_split
from .._storage import paths
from .._storage.folder_files import Folders
from .admission import missing_file, needs_mask_files
from .merging import COMPARED_ONLY, Merger, short_names

Prefetched = tuple[Mapping[str, Folders], Mapping[str, Any]]
"""The folders and label files that workers have already read."""

_UNSPLIT = "data"
_EVALUATION_RANKS = {"train": 0, "val": 2, "test": 3}


class Reading(NamedTuple):
    """One split of one input."""

    query: Query
    split: str | None
    """As the source is asked for it."""
    joins: str = ""
    """Its output, where the job keeps the inputs' splits apart."""


class NumberedPart(NamedTuple):
    origin: int
    start: int
    """The index of its first sample within the origin."""
    part: Part

    @property
    def number(self) -> int:
        return (self.origin << 40) + self.start

    def cut(self, run: slice) -> "NumberedPart":
        return NumberedPart(
            self.origin, self.start + run.start, Part(self.part.items[run], self.part.load)
        )


def evaluation_rank(split: str) -> int:
    """Of two copies of a picture, the one in the split of higher rank stays."""
    return _EVALUATION_RANKS.get(standard_name(split), 1)


def output_names(job: Job) -> list[str]:
    """The splits that the job writes side by side. There are none if it has a single output."""
    return Inputs(job).outputs() if has_splits(job) else []


def for_output(job: Job, split: str) -> Job:
    """As `job.for_split`, but `val` also finds `valid`."""
    names = output_names(job)
    if len(found := find(split, names)) != 1:
        raise UsageError(unknown_name("split", split, names))
    return job.for_split(found[0])


def load_part(
    job: Job, merger: Merger, numbered: NumberedPart, indexes: Sequence[int] = ()
) -> list[Reference]:
    """One reference of the merged dataset for each item. `indexes` are theirs, if not in a row."""
    origin, start, part = numbered
    listed = merger.listings[origin].dataset
    needs_mask = needs_mask_files(job.recipe, listed)
    references = list(part.load(part.items))
    if len(references) != len(part.items):
        raise DataError(
            f"the source gave {len(references)} references for {len(part.items)} samples"
        )
    for index, reference in zip(
        indexes or range(start, start + len(references)), references, strict=True
    ):
        reference.index = index
        if reference.skip is None:
            reference.skip = missing_file(reference, listed, needs_mask=needs_mask)
    return [merger.join(origin, reference) for reference in references]


class Inputs:
    """Lists a job's inputs one after another. `merger` is known once `parts` has ended."""

    def __init__(
        self,
        job: Job,
        walked: Mapping[str, Folders] | None = None,
        parsed: Mapping[str, Any] | None = None,
    ) -> None:
        if not job.inputs:
            raise UsageError("this step lists a dataset, so the Job needs an input")
        self._job, self._walked, self._parsed = job, walked, parsed
        self._queries = queries_of(job)
        inputs = [query.input for query in self._queries]
        self._names = dict(zip(inputs, short_names(inputs), strict=True))
        self._origins: list[Origin] = []
        self._warnings: list[str] = []
        self._strays: defaultdict[str, set[str]] = defaultdict(set)

    def outputs(self) -> list[str]:
        shares = self._job.settings.resplit
        return list(shares or dict.fromkeys(one.joins for one in self._every_split()))

    def parts(self) -> Iterator[NumberedPart]:
        settings, readings = self._job.settings, self._readings()
        for reading in readings:
            yield from self._take(reading, *self._open(reading))
        if settings.drop_duplicates and not settings.resplit and not settings.all_splits:
            for reading, origin in zip(readings, list(self._origins), strict=True):
                yield from self._evaluation_parts(reading.query, origin.dataset)

    def merger(self) -> Merger:
        return Merger(self._job.recipe, self._origins, self._warnings)

    def _open(self, reading: Reading) -> tuple[Dataset, Iterator[tuple[int, Part]]]:
        return open_listing(_of_split(reading.query, reading.split), self._walked, self._parsed)

    def _readings(self) -> list[Reading]:
        settings, wanted = self._job.settings, self._job.settings.split
        if settings.all_splits:
            return self._every_split()
        if settings.resplit and not wanted:
            return [reading._replace(joins="") for reading in self._every_split()]
        queries = self._those_with(wanted) if wanted and len(self._queries) > 1 else self._queries
        return [Reading(query, wanted) for query in queries]

    def _those_with(self, wanted: str) -> Sequence[Query]:
        queries = []
        for query in self._queries:
            name, splits = self._names[query.input], input_splits(_of_split(query, None))
            # With two candidates `find` gives none; the source then asks which is meant.
            is_there = find(wanted, splits) or any(same_split(wanted, one) for one in splits)
            if splits and not is_there:
                self._warnings.append(f"{name} has no split {wanted}, so none of it is here")
                continue
            if not splits and standard_name(wanted) != "train":
                self._warnings.append(
                    f"{name} has no splits, so all of it is in {wanted}, as it would be in any "
                    "other; --all-splits and --resplit put each sample in one"
                )
            queries.append(query)
        # If none has it, the first one's source says what it has instead.
        return queries or self._queries

    def _every_split(self) -> list[Reading]:
        readings = [
            Reading(query, split)
            for query in self._queries
            for split in input_splits(_of_split(query, None)) or [_split_named_by(query.input)]
        ]
        names = [str(reading.split) for reading in readings]
        if set(names) != {_UNSPLIT}:
            # Pictures that no one has set aside for evaluation are for training.
            names = ["train" if name == _UNSPLIT else name for name in names]
        if len(self._queries) > 1:
            names = [_shared_spelling(name, names) for name in names]
        pairs = zip(readings, names, strict=True)
        return [reading._replace(joins=safe_split(name)) for reading, name in pairs]

    def _evaluation_parts(self, query: Query, listed: Dataset) -> Iterator[NumberedPart]:
        """The splits whose copy of a picture stays, although this job does not write them."""
        own_rank = max(map(evaluation_rank, [listed.split, *listed.split.split("_")]))
        for split in listed.splits:
            if evaluation_rank(split) <= max(own_rank, 1):
                continue
            reading = Reading(query, split, COMPARED_ONLY)
            try:
                dataset, parts = self._open(reading)
                whole = list(parts)
            except BeamPrepError:
                self._warnings.append(
                    f"split {split} of {self._names[query.input]} cannot be read with this recipe, "
                    "so copies of its pictures were not looked for"
                )
            else:
                yield from self._take(reading, dataset, iter(whole))

    def _take(
        self, reading: Reading, dataset: Dataset, parts: Iterator[tuple[int, Part]]
    ) -> Iterator[NumberedPart]:
        samples, input = 0, reading.query.input
        for _, listed in parts:
            if (part := self._without_repeated_strays(listed, reading.joins)).items:
                yield NumberedPart(len(self._origins), samples, part)
                samples += len(part.items)
        origin = Origin(
            self._names[input],
            dataset,
            split=reading.joins,
            samples=samples,
            input=input,
            pending_edits=tuple(self._job.settings.edits),
        )
        self._origins.append(origin)

    def _without_repeated_strays(self, part: Part, output: str) -> Part:
        """Each split of an input names the files that none of them uses; an output does so once."""
        first = part.items[0] if isinstance(part.items, list) else None
        if not (isinstance(first, Reference) and first.skip and first.skip.reason == "unused_file"):
            return part
        named = self._strays[output]
        items = [one for one in part.items if one.image.path not in named]
        named.update(one.image.path for one in items)
        return Part(items, part.load)


def _of_split(query: Query, split: str | None) -> Query:
    return dataclasses.replace(query, settings=dataclasses.replace(query.settings, split=split))


def _split_named_by(input: str) -> str:
    name = paths.stem(input)
    return name if is_split(name) else _UNSPLIT


def _shared_spelling(name: str, names: Sequence[str]) -> str:
    """`valid` stays `valid`, unless another input spells it another way."""
    if all(other == name for other in names if same_split(name, other)):
        return name
    return standard_name(name) if same_split(name, standard_name(name)) else name.casefold()
