"""Which splits of which inputs a job reads, and which output each of them joins."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._errors import BeamPrepError
from .._job.job import Job, for_input, has_splits, query_of
from .._model.reference import Dataset, Origin, Reference
from .._model.split_names import find, is_split, same_split, standard_name
from .._sources.common.base import Part
from .._sources.listing import input_splits, open_listing, safe_split
from .._storage import paths
from .._storage.folder_files import Folders
from .merging import COMPARED_ONLY, Merger, short_names

_UNSPLIT = "data"
_EVALUATION_RANKS = {"train": 0, "val": 2, "test": 3}


class Reading(NamedTuple):
    """One split of one input."""

    input: str
    split: str | None
    """As the source is asked for it."""
    joins: str = ""
    """Its output, where the job keeps the inputs' splits apart."""


class NumberedPart(NamedTuple):
    origin: int
    start: int
    """The index of its first sample within the origin."""
    part: Part


def evaluation_rank(split: str) -> int:
    """Of two copies of a picture, the one in the split of higher rank stays."""
    return _EVALUATION_RANKS.get(standard_name(split), 1)


def split_jobs(job: Job) -> dict[str, Job]:
    """The job of each split's output. There are none if the job has a single output."""
    if not has_splits(job):
        return {}
    names = job.settings.resplit or dict.fromkeys(one.joins for one in _every_split(job))
    return {name: job.for_split(name) for name in names}


class Inputs:
    """Lists a job's inputs one after another. `merger` is known once `parts` has ended.

    `walked` and `parsed` are the folders and label files that workers have already read.
    """

    def __init__(
        self,
        job: Job,
        walked: Mapping[str, Folders] | None = None,
        parsed: Mapping[str, Any] | None = None,
    ) -> None:
        self._job, self._walked, self._parsed = job, walked, parsed
        self._names = dict(zip(job.inputs, short_names(job.inputs), strict=True))
        self._origins: list[Origin] = []
        self._warnings: list[str] = []
        self._strays: defaultdict[str, set[str]] = defaultdict(set)

    def parts(self) -> Iterator[NumberedPart]:
        settings, readings = self._job.settings, self._readings()
        for reading in readings:
            dataset, parts = self._open(reading.input, reading.split)
            yield from self._take(reading, dataset, parts)
        if settings.drop_duplicates and not settings.resplit and not settings.all_splits:
            for reading, origin in zip(readings, list(self._origins), strict=True):
                yield from self._evaluation_parts(reading.input, origin.dataset)

    def merger(self) -> Merger:
        return Merger(self._job.recipe, self._origins, self._warnings)

    def _open(self, input: str, split: str | None) -> tuple[Dataset, Iterator[tuple[int, Part]]]:
        return open_listing(
            query_of(for_input(self._job, input, split)), self._walked, self._parsed
        )

    def _readings(self) -> list[Reading]:
        job, wanted = self._job, self._job.settings.split
        if job.settings.all_splits:
            return _every_split(job)
        if job.settings.resplit and not wanted:
            return [reading._replace(joins="") for reading in _every_split(job)]
        inputs = self._inputs_with(wanted) if wanted and len(job.inputs) > 1 else job.inputs
        return [Reading(input, wanted) for input in inputs]

    def _inputs_with(self, wanted: str) -> Sequence[str]:
        inputs = []
        for input, splits in zip(self._job.inputs, _splits_by_input(self._job), strict=True):
            name = self._names[input]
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
            inputs.append(input)
        # If none has it, the first one's source says what it has instead.
        return inputs or self._job.inputs

    def _evaluation_parts(self, input: str, listed: Dataset) -> Iterator[NumberedPart]:
        """The splits whose copy of a picture stays, although this job does not write them."""
        own_rank = max(map(evaluation_rank, [listed.split, *listed.split.split("_")]))
        for split in listed.splits:
            if evaluation_rank(split) <= max(own_rank, 1):
                continue
            try:
                dataset, parts = self._open(input, split)
                whole = list(parts)
            except BeamPrepError:
                self._warnings.append(
                    f"split {split} of {self._names[input]} cannot be read with this recipe, "
                    "so copies of its pictures were not looked for"
                )
            else:
                yield from self._take(Reading(input, split, COMPARED_ONLY), dataset, iter(whole))

    def _take(
        self, reading: Reading, dataset: Dataset, parts: Iterator[tuple[int, Part]]
    ) -> Iterator[NumberedPart]:
        samples = 0
        for _, listed in parts:
            if (part := self._without_repeated_strays(listed, reading.joins)).items:
                yield NumberedPart(len(self._origins), samples, part)
                samples += len(part.items)
        name = self._names[reading.input]
        self._origins.append(Origin(name, dataset, split=reading.joins, samples=samples))

    def _without_repeated_strays(self, part: Part, output: str) -> Part:
        """Each split of an input names the files that none of them uses; an output does so once."""
        first = part.items[0] if isinstance(part.items, list) else None
        if not (isinstance(first, Reference) and first.skip and first.skip.reason == "unused_file"):
            return part
        named = self._strays[output]
        items = [one for one in part.items if one.image.path not in named]
        named.update(one.image.path for one in items)
        return Part(items, part.load)


def _splits_by_input(job: Job) -> list[tuple[str, ...]]:
    """Looked up once, and then carried with the job, so that its workers agree with its driver."""
    if job._input_splits is None:
        job._input_splits = [
            input_splits(query_of(for_input(job, input, None))) for input in job.inputs
        ]
    return job._input_splits


def _every_split(job: Job) -> list[Reading]:
    readings = [
        Reading(input, split)
        for input, splits in zip(job.inputs, _splits_by_input(job), strict=True)
        for split in splits or [_split_named_by(input)]
    ]
    names = [str(reading.split) for reading in readings]
    if set(names) != {_UNSPLIT}:
        # Pictures that no one has set aside for evaluation are for training.
        names = ["train" if name == _UNSPLIT else name for name in names]
    if len(job.inputs) > 1:
        names = [_shared_spelling(name, names) for name in names]
    pairs = zip(readings, names, strict=True)
    return [reading._replace(joins=safe_split(name)) for reading, name in pairs]


def _split_named_by(input: str) -> str:
    name = paths.stem(input)
    return name if is_split(name) else _UNSPLIT


def _shared_spelling(name: str, names: Sequence[str]) -> str:
    """`valid` stays `valid`, unless another input spells it another way."""
    if all(other == name for other in names if same_split(name, other)):
        return name
    return standard_name(name) if same_split(name, standard_name(name)) else name.casefold()
