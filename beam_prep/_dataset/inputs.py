"""Which splits of which inputs a job reads, and which output each of them joins."""

import copy
import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec.structs import replace

from .._errors import BeamPrepError, DataError, UsageError
from .._job.job import Job, has_splits, queries_of
from .._model.reference import Dataset, Origin, Reference
from .._model.split_names import find, is_split, same_split, standard_name
from .._recipes.recipe import load_recipe
from .._sources.common.base import Part
from .._sources.listing import Query, input_splits, open_listing, safe_split
from .._storage import paths
from .._storage.folder_files import Folders
from .admission import missing_file, needs_mask_files
from .basis import basis_query, can_stand_for_basis
from .chunks import Chunk
from .merging import BASIS, COMPARED_ONLY, Merger, short_names
from .pack_folders import packs_in
from .sampling import drawn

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
    is_basis: bool = False

    @property
    def number(self) -> int:
        return (self.is_basis << 60) + (self.origin << 40) + self.start

    @property
    def is_of_strays(self) -> bool:
        return _holds_strays(self.part)

    def cut(self, run: slice) -> "NumberedPart":
        part = Part(self.part.items[run], self.part.load)
        return self._replace(start=self.start + run.start, part=part)


def evaluation_rank(split: str) -> int:
    """Of two copies of an image, the one in the split of higher rank stays."""
    return _EVALUATION_RANKS.get(standard_name(split), 1)


def output_names(job: Job) -> list[str]:
    """The splits that the job writes side by side. There are none if it has a single output."""
    if not has_splits(job):
        return []
    if job.settings.split_column:
        raise UsageError("a column's splits are known only once it is read; use WriteDataset")
    return list(job.settings.shares or Inputs(job).outputs())


def every_reference(job: Job) -> Iterator[Chunk]:
    """Of all the splits that the inputs have and the recipe can read, in this process."""
    inputs = Inputs(job)
    for query in inputs.queries:
        for split in input_splits(_of_split(query, None)) or [_UNSPLIT]:
            with suppress(BeamPrepError):
                listed, parts = open_listing(_of_split(query, split))
                origin = Origin(inputs.names[query.input], listed)
                for _, (items, load) in parts:
                    is_listed = isinstance(items, list) and isinstance(items[0], Reference)
                    yield Chunk(
                        Dataset(origins=(origin,)), list(items if is_listed else load(items))
                    )


def load_part(
    job: Job, merger: Merger, numbered: NumberedPart, indexes: Sequence[int] = ()
) -> list[Reference]:
    """One reference of the merged dataset for each item. `indexes` are theirs, if not in a row."""
    origin, start, part, is_basis = numbered
    merger = merger.basis if is_basis and merger.basis else merger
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
        self._job, self._walked, self._parsed = job, dict(walked or {}), parsed
        self.queries: list[Query] = []
        self._in_folders: set[str] = set()
        """The packs that were given by way of their folder."""
        for query in queries_of(job):
            packs = packs_in(query, self._walked)
            self.queries += packs or [query]
            self._in_folders.update(one.input for one in packs)
        inputs = [query.input for query in self.queries]
        if len(set(inputs)) < len(inputs):
            raise UsageError("--input names a folder of packs and also one of those packs")
        self.names = dict(zip(inputs, short_names(inputs), strict=True))
        self._origins: list[Origin] = []
        self._basis: Merger | None = None
        self._warnings: list[str] = []
        self._strays: defaultdict[str, set[str]] = defaultdict(set)

    def outputs(self) -> list[str]:
        """The inputs' own splits."""
        return list(dict.fromkeys(one.joins for one in self._every_split()))

    def parts(self) -> Iterator[NumberedPart]:
        settings, readings = self._job.settings, self._readings()
        for reading in readings:
            yield from self._take(reading, *self._open(reading))
        if settings.drop_duplicates and not settings.resplit and not settings.all_splits:
            for reading, origin in zip(readings, list(self._origins), strict=True):
                yield from self._evaluation_parts(reading.query, origin.dataset)

    def basis_parts(self) -> list[NumberedPart]:
        """After `parts`: the inputs as `pack` lists them, unless the recipe's listing will do."""
        if not self._job.settings.shares:
            return []
        try:
            if all(map(self._stands_for_basis, self.queries)):
                return []
            whole = copy.copy(self)
            whole.queries, whole._origins = list(map(basis_query, self.queries)), []
            whole._warnings, whole._strays = [], defaultdict(set)
            parts = [part._replace(is_basis=True) for part in whole.parts()]
            listings = [replace(origin, split=BASIS) for origin in whole._origins]
            first = sum(origin.samples for origin in self._origins)
            self._basis = Merger(load_recipe("pack", {"labels": []}), listings, first_index=first)
        except (DataError, UsageError):
            self._warnings.append(
                "`pack` cannot read the input, so the split goes by the labels of this recipe, and "
                "one that reads other labels may split it differently"
            )
            return []
        return parts

    def merger(self) -> Merger:
        return Merger(self._job.recipe, self._origins, self._warnings, basis=self._basis)

    def _stands_for_basis(self, query: Query) -> bool:
        listings = [origin.dataset for origin in self._origins if origin.input == query.input]
        return can_stand_for_basis(self._job.recipe, query, listings, self._walked)

    def _open(self, reading: Reading) -> tuple[Dataset, Iterable[Part]]:
        settings = reading.query.settings
        is_first_few = not settings.limits_last and not settings.shuffle
        limit = settings.limit if is_first_few else None
        query = _of_split(reading.query, reading.split, limit)
        dataset, numbered = open_listing(query, self._walked, self._parsed)
        parts = (part for _, part in numbered)
        if settings.limit and settings.shuffle and not settings.limits_last:
            return dataset, drawn(parts, settings.limit, settings.seed)
        return dataset, parts

    def _readings(self) -> list[Reading]:
        settings, wanted = self._job.settings, self._job.settings.split
        if settings.all_splits:
            return self._every_split()
        if settings.resplit and not wanted:
            return [reading._replace(joins="") for reading in self._every_split()]
        if self._in_folders:
            wanted = wanted or self._job.recipe.implied_split
        found = self._those_with(wanted) if wanted and len(self.queries) > 1 else []
        # If none has it, the first one's source says what it has instead.
        return found or [Reading(query, settings.split) for query in self.queries]

    def _those_with(self, wanted: str) -> list[Reading]:
        readings, warnings = [], []
        names = [name.strip() for name in wanted.split(",")]
        for query in self.queries:
            name, splits = self.names[query.input], input_splits(_of_split(query, None))
            # With two candidates `find` gives none; the source then asks which is meant.
            own = [n for n in names if find(n, splits) or any(same_split(n, one) for one in splits)]
            if not splits and "train" in map(standard_name, names):
                own = [next(one for one in names if standard_name(one) == "train")]
            elif not splits and query.input not in self._in_folders:
                own = names[:1]
                warnings.append(
                    f"{name} has no splits, so all of it is in {wanted}, as it would be in any "
                    "other; --all-splits and --resplit put each sample in one"
                )
            if own:
                readings.append(Reading(query, ",".join(own)))
            else:
                warnings.append(f"{name} has no split {wanted}, so none of it is here")
        self._warnings += warnings if readings else []
        return readings

    def _every_split(self) -> list[Reading]:
        readings = [
            Reading(query, split)
            for query in self.queries
            for split in input_splits(_of_split(query, None)) or [_split_named_by(query.input)]
        ]
        names = [str(reading.split) for reading in readings]
        if set(names) != {_UNSPLIT}:
            # Images that no one has set aside for evaluation are for training.
            names = ["train" if name == _UNSPLIT else name for name in names]
        if len(self.queries) > 1:
            names = [_shared_spelling(name, names) for name in names]
        pairs = zip(readings, names, strict=True)
        return [reading._replace(joins=safe_split(name)) for reading, name in pairs]

    def _evaluation_parts(self, query: Query, listed: Dataset) -> Iterator[NumberedPart]:
        """The splits whose copy of an image stays, although this job does not write them."""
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
                    f"split {split} of {self.names[query.input]} cannot be read with this recipe, "
                    "so duplicates of its images were not looked for"
                )
            else:
                yield from self._take(reading, dataset, whole)

    def _take(
        self, reading: Reading, dataset: Dataset, parts: Iterable[Part]
    ) -> Iterator[NumberedPart]:
        samples, input = 0, reading.query.input
        for listed in parts:
            if (part := self._without_repeated_strays(listed, reading.joins)).items:
                yield NumberedPart(len(self._origins), samples, part)
                samples += len(part.items)
        origin = Origin(
            self.names[input],
            dataset,
            split=reading.joins,
            # A pack's keys are to stay the same when a second one joins it.
            prefix=f"{self.names[input]}/" if input in self._in_folders else "",
            samples=samples,
            input=input,
            pending_edits=tuple(self._job.settings.edits),
        )
        self._origins.append(origin)

    def _without_repeated_strays(self, part: Part, output: str) -> Part:
        """Each split of an input names the files that none of them uses; an output does so once."""
        if not _holds_strays(part):
            return part
        named = self._strays[output]
        items = [one for one in part.items if one.image.path not in named]
        named.update(one.image.path for one in items)
        return Part(items, part.load)


def _holds_strays(part: Part) -> bool:
    """The files that no sample uses come in parts of their own."""
    first = part.items[0] if isinstance(part.items, list) else None
    return isinstance(first, Reference) and bool(first.skip and first.skip.reason == "unused_file")


def _of_split(query: Query, split: str | None, limit: int | None = None) -> Query:
    settings = dataclasses.replace(query.settings, split=split, limit=limit)
    return dataclasses.replace(query, settings=settings)


def _split_named_by(input: str) -> str:
    name = paths.stem(input)
    return name if is_split(name) else _UNSPLIT


def _shared_spelling(name: str, names: Sequence[str]) -> str:
    """`valid` stays `valid`, unless another input spells it another way."""
    if all(other == name for other in names if same_split(name, other)):
        return name
    return standard_name(name) if same_split(name, standard_name(name)) else name.casefold()
