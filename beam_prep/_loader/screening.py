"""Finding the bad samples before the first epoch, as a run under `--max-rejected` does."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby

from tqdm import tqdm

from .._codecs.blobs import from_blob, to_blob
from .._dataset.inspection import group_of, inspect
from .._model.reference import Reference, Skip
from .._pool.workers import start_workers
from .._recipes.recipe import Recipe


def screened(recipe: Recipe, workers: int, references: Iterable[Reference]) -> Iterator[Reference]:
    """`references`, with `skip` set on those that cannot be decoded."""
    neighbours = groupby(references, lambda one: (group_of(one), one.dataset))
    groups = [to_blob(list(group)) for _, group in neighbours]
    pool = start_workers(min(workers, len(groups)), groups)
    try:
        verdicts = pool.results(partial(_inspect_share, recipe))
        shown = tqdm(verdicts, "screening", len(groups), leave=False, disable=None, delay=2)
        for group, skips in zip(groups, shown, strict=True):
            for reference, skip in zip(from_blob(group), skips, strict=True):
                reference.skip = skip
                yield reference
    finally:
        pool.stop()


def _inspect_share(
    recipe: Recipe, groups: list[bytes], worker: int, workers: int
) -> Iterator[list[Skip | None]]:
    for group in groups[worker::workers]:
        references = from_blob(group)
        yield [skip for skip, _ in inspect(references, references[0].dataset, recipe)]
