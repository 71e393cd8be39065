"""Merging references that a user's pipeline has listed and flattened itself."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from .._batching.admission import own_dataset
from .._job.job import Job
from .._model.reference import Dataset, Origin, Reference
from .._recipes.recipe import Recipe
from .inputs import evaluation_rank
from .merging import Merger, short_names


class Count(NamedTuple):
    dataset: Dataset
    samples: int
    """At least this many: one more than the highest index that was seen."""


def counted_runs(
    job: Job, references: Iterable[Reference]
) -> Iterator[tuple[Count, list[Reference]]]:
    """The references, in runs of one dataset each."""
    for dataset, same in groupby(references, attrgetter("dataset")):
        run = list(same)
        if dataset is None:  # The pipeline made them itself, with the labels that the recipe needs.
            labels = tuple(sorted(job.recipe.needs))
            dataset = replace(own_dataset(job.input, job.settings), labels=labels)
        yield Count(dataset, 1 + max(reference.index for reference in run)), run


class Flattened:
    """`inputs` gives the order of the datasets, so that it is that of repeated `--input`s."""

    def __init__(self, recipe: Recipe, inputs: Sequence[str], counts: Iterable[Count]) -> None:
        samples: dict[Dataset, int] = {}
        for dataset, count in counts:
            listed = sum(origin.samples for origin in dataset.origins)
            samples[dataset] = max(count, listed, samples.get(dataset, 0))
        datasets = sorted(samples, key=lambda dataset: _order(dataset, inputs))
        roots = list(dict.fromkeys(map(_root, datasets)))
        names = dict(zip(roots, short_names(roots), strict=True))
        listings = [Origin(names[_root(one)], one, samples=samples[one]) for one in datasets]
        self._merger = Merger(recipe, listings)
        self._numbers = {dataset: number for number, dataset in enumerate(datasets)}

    def join(self, dataset: Dataset, run: Iterable[Reference]) -> Iterator[Reference]:
        number = self._numbers[dataset]
        return (self._merger.join(number, reference) for reference in run)


def _root(dataset: Dataset) -> str:
    return dataset.origins[0].dataset.root if dataset.origins else dataset.root


def _order(dataset: Dataset, inputs: Sequence[str]) -> tuple[int, int, bytes]:
    # The root may be a folder within the input, or the folder of an input that is a file.
    root, folders = f"{_root(dataset)}/", [f"{input}/" for input in inputs]
    places = (n for n, one in enumerate(folders) if root.startswith(one) or one.startswith(root))
    return next(places, len(inputs)), evaluation_rank(dataset.split), msgspec.json.encode(dataset)
