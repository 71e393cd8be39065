"""The stage's executor for `load`, previews and dry runs: the caller's process, and a pool."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, TextIO

from tqdm import tqdm

from .._codecs.blobs import from_blob, to_blob
from .._job.job import Job
from .._model.reference import Dataset, Reference
from .._pool.cores import usable_cores
from .._pool.workers import start_workers
from . import stage
from .chunks import references_in
from .executor import All, Aside, Counted, One, Step, Values

_WORTH_A_POOL_BYTES = 16 << 20
"""Of images. Less is decoded in the time that workers take to start."""


def references_of(job: Job, workers: int | None = None) -> Iterator[Reference]:
    """What a run would plan, skipped samples included. `dataset.split` names the output of each."""
    return flattened(stage.dataset(InProcess(job, workers), job))


def flattened(chunks: Values) -> Iterator[Reference]:
    return chain.from_iterable(map(references_in, chunks))


def split_of(reference: Reference) -> str:
    return (reference.dataset or Dataset()).split


def terminal() -> TextIO | None:
    """For a progress bar, whose control codes `sys.stderr` would show as text in a command."""
    return sys.__stderr__ if sys.__stderr__ and sys.__stderr__.isatty() else None


class InProcess:
    """What `map` gives is made as it is asked for, and only once."""

    writes = False

    def __init__(self, job: Job, workers: int | None = None) -> None:
        self._job, self._workers = job, usable_cores() if workers is None else workers
        self.results: dict[str, list[Any]] = {}
        """Of the steps that run once, by name."""

    def start(self) -> Values:
        return [({}, {})]

    def once(self, name: str, step: Step, *sides: One | All) -> Values:
        self.results[name] = list(step(self._job, *map(_side, sides)))
        return self.results[name]

    def map(
        self, name: str, step: Step, values: Values, *sides: One | All, is_slow: bool = False
    ) -> Values:
        given = list(map(_side, sides))
        if is_slow:
            results = self._on_every_core(name, step, list(values), given)
        else:
            results = (step(self._job, value, *given) for value in values)
        return (one for one in chain.from_iterable(results) if not isinstance(one, Counted))

    def fork(
        self, name: str, step: Step, values: Values, *sides: One | All, is_slow: bool = False
    ) -> tuple[Values, Values]:
        results = list(self.map(name, step, values, *sides, is_slow=is_slow))
        aside = [one.value for one in results if isinstance(one, Aside)]
        return [one for one in results if not isinstance(one, Aside)], aside

    def group(self, name: str, step: Step, values: Values, *sides: One | All) -> Values:
        groups = defaultdict(list)
        for number, value in self.map(name, step, values, *sides):
            groups[number].append(value)
        return ((number, groups.pop(number)) for number in sorted(groups))

    def batch(self, name: str, values: Values, size: int) -> Values:
        remaining = iter(values)
        while batch := list(islice(remaining, size)):
            yield batch

    def _on_every_core(
        self, name: str, step: Step, chunks: Sequence[Any], sides: Sequence[Any]
    ) -> Iterator[Iterable[Any]]:
        images = sum(one.image.size for chunk in chunks for one in chunk.references)
        count = min(self._workers, len(chunks)) if images > _WORTH_A_POOL_BYTES else 0
        pool = start_workers(count if count > 1 else 0, list(map(to_blob, chunks)))
        total = sum(len(chunk.references) for chunk in chunks)
        try:
            results = pool.results(partial(_run_share, step, self._job, sides))
            with tqdm(
                desc=name.lower(),
                total=total,
                unit=" samples",
                file=terminal(),
                leave=False,
                disable=None,
                delay=1,
            ) as bar:
                for chunk, result in zip(chunks, results, strict=True):
                    bar.update(len(chunk.references))
                    yield from_blob(result)
        finally:
            pool.stop()


def _side(side: One | All) -> Any:
    values = list(side.values)
    return values[0] if isinstance(side, One) else values


def _run_share(
    step: Step, job: Job, sides: Sequence[Any], blobs: Sequence[bytes], worker: int, workers: int
) -> Iterator[bytes]:
    for blob in blobs[worker::workers]:
        yield to_blob(list(step(job, from_blob(blob), *sides)))
