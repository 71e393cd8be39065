"""The batches of one rank in one epoch, looked up rather than sorted into place.

They are those of `_batching`, whose order, layout, pairing and levelling this calls.
"""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from .._batching.label_total import level_labels
from .._batching.ordering import mixes, mixing_key
from .._batching.partners import pairing_of
from .._cache.cache import Cache
from .._job.job import Job
from .._model.batch import Batch, Cast, Plan
from .._model.layout import Layout
from .._model.randomness import shuffle_order
from .._model.reference import Dataset, File, Reference
from .._storage import READ_AHEAD
from ..transforms._sample import Array
from .inventory import Lookup


class Shared(NamedTuple):
    """What every worker needs in every epoch."""

    job: Job
    plan: Plan
    lookup: Lookup
    label_lengths: Array
    cache: Cache | None


@dataclass(frozen=True)
class Epoch:
    """One rank's pass over the data."""

    number: int
    rank: int
    steps: range
    """Those that are to be made."""
    order: Array
    """The row at each position."""
    levelled_together: Sequence[range] = ()
    """Under `label_total`, the runs of steps that trade samples."""


def epoch_order(keys: list[str], job: Job, dataset: Dataset, epoch: int) -> Array:
    seed = job.seed
    if mixes(job.recipe, job.settings, dataset):
        places = [(shuffle_order(seed, epoch, mixing_key(key)), key) for key in keys]
        return np.array(sorted(range(len(keys)), key=places.__getitem__))
    if not job.settings.shuffle:
        return np.arange(len(keys))
    orders = np.fromiter((shuffle_order(seed, epoch, key) for key in keys), np.uint64, len(keys))
    return np.argsort(orders, kind="stable")


def steps_by_shard(layout: Layout, rank: int, epoch: int) -> list[range]:
    """The steps of `epoch` that each of the rank's shards holds."""
    first, steps = epoch * layout.steps_per_epoch, layout.steps_per_epoch
    shards = (layout.shard(number) for number in range(layout.shards))
    spans = ((one.first_step - first, one.steps) for one in shards if one.rank == rank)
    runs = (range(max(start, 0), min(start + length, steps)) for start, length in spans)
    return [run for run in runs if run]


class _Rows(NamedTuple):
    step: int
    own: list[int]
    partners: list[int]
    cast: Cast


class Schedule:
    def __init__(self, shared: Shared, epoch: Epoch) -> None:
        self._shared, self._epoch, self._layout = shared, epoch, shared.plan.layout
        self._pairing = pairing_of(shared.job.recipe, shared.job.seed, self._layout, epoch.number)
        self._levelled: dict[int, list[int]] = {}

    def runs(self) -> Iterator[range]:
        """The steps that are left, in runs that share images and so belong on one worker."""
        steps = self._epoch.steps
        while steps:
            stop = min(steps.stop, self._pairing.pool_steps(steps.start).stop)
            run = range(steps.start, stop, steps.step)
            yield run
            steps = steps[len(run) :]

    def batches(self, steps: Iterable[int]) -> Iterator[Batch]:
        """References may have to be read from a bucket, so a thread stays one group ahead."""
        with ThreadPoolExecutor(1) as thread:
            ready: Future[list[Batch]] | None = None
            for group in self._groups(steps):
                coming = thread.submit(self._look_up, group)
                if ready:
                    yield from ready.result()
                ready = coming
            if ready:
                yield from ready.result()

    def _groups(self, steps: Iterable[int]) -> Iterator[list[_Rows]]:
        group = []
        for step in steps:
            group.append(self._rows(step))
            if len(group) * self._layout.batch_size >= READ_AHEAD:
                yield group
                group = []
        if group:
            yield group

    def _number(self, step: int) -> int:
        layout, epoch = self._layout, self._epoch
        return epoch.number * layout.batches_per_epoch + step * layout.replicas + epoch.rank

    def _rows(self, step: int) -> _Rows:
        order, positions = self._epoch.order, self._layout.positions(self._number(step))
        cast = self._pairing.cast(positions)
        if self._shared.plan.label_total is not None:
            own = self._levelled_rows(step)
        else:
            # A rank that the last step leaves empty takes its padding's size from the last sample.
            own = order[positions or [self._layout.placed - 1]].tolist()
        return _Rows(step, own, order[list(cast.positions[len(positions) :])].tolist(), cast)

    def _levelled_rows(self, step: int) -> list[int]:
        if step not in self._levelled:
            job, plan, _, lengths, _ = self._shared
            steps = next(run for run in self._epoch.levelled_together if step in run)
            batches = level_labels(
                [self._bare_batch(one) for one in steps],
                plan.label_total or 0,
                lambda reference: lengths.item(reference.index),
                job.seed,
            )
            rows = ([reference.index for reference in batch.references] for batch in batches)
            self._levelled = dict(zip(steps, rows, strict=True))
        return self._levelled[step]

    def _bare_batch(self, step: int) -> Batch:
        """Its references hold nothing but their row, which is enough to level them."""
        number, nowhere = self._number(step), File("")
        rows = self._epoch.order[self._layout.positions(number)].tolist()
        return Batch(number, [Reference("", nowhere, row) for row in rows], _plan=self._shared.plan)

    def _look_up(self, group: list[_Rows]) -> list[Batch]:
        wanted = list(dict.fromkeys(row for one in group for row in (*one.own, *one.partners)))
        found = dict(zip(wanted, self._shared.lookup(wanted), strict=True))
        return [self._batch(rows, found) for rows in group]

    def _batch(self, rows: _Rows, found: dict[int, Reference]) -> Batch:
        number, references = self._number(rows.step), [found[row] for row in rows.own]
        if not self._layout.positions(number):
            references = [replace(one, key="") for one in references]
        return Batch(
            number,
            references,
            _plan=self._shared.plan,
            _cast=rows.cast,
            _partners=[found[row] for row in rows.partners],
            _pool=self._pairing.pool(number),
        )
