"""`load`, and the `Loader` that it returns."""

import copy
import dataclasses
import os
import warnings
import weakref
from collections.abc import Generator, Iterator, Mapping, Sequence
from functools import cached_property, partial
from numbers import Integral
from typing import Any, Self, Unpack

from .._batching.plan import make_plan
from .._errors import REJECT_REMEDY, DataError, UsageError
from .._job.job import Job
from .._model.batch import Plan
from .._model.reference import Finding
from .._model.settings import Options, PathLike
from .._pool.workers import InProcess, Workers, start_workers
from .._samples.preparer import Preparer
from ..transforms._arrangements.base import Field
from .inventory import Inventory
from .listing import inventory_of
from .preparing import Prepared, prepare_share
from .samples import Samples
from .schedule import Epoch, Shared, epoch_order, steps_by_shard

_MOST_DEFAULT_WORKERS = 8
_MOST_STORED_EPOCHS = 10_000

Batches = Generator[dict[str, Any], None, None]


def load(
    recipe: PathLike,
    *,
    input: PathLike | Sequence[PathLike],
    rank: int = 0,
    world_size: int = 1,
    workers: int | None = None,
    set: Mapping[str, Any] | None = None,
    **options: Unpack[Options],
) -> "Loader":
    """Run a recipe live: each epoch gives the batches that `run` would store for it.

        loader = beam_prep.load("mosaic-train", input="packed/train", batch_size=16)
        for epoch in range(100):
            for batch in loader.epoch(epoch):
                ...

    `input`, `set` and `options` are those of `run`, and `world_size` is its `replicas`. `workers`
    defaults to the number of cores, up to 8; with 0, batches are made in the calling process.
    The input is listed at once, and mistakes raise a `BeamPrepError`.
    """
    workers = _default_workers() if workers is None else _count("workers", workers)
    if (replicas := options.pop("replicas", None)) not in (None, world_size):
        raise UsageError(f"load takes the number of ranks as world_size={replicas}")
    if "num_workers" in options:
        raise UsageError("load takes the number of processes as workers, not num_workers")
    if "output" in options:
        raise UsageError("load writes nothing, so it takes no output")
    rank, world_size = _rank_among(rank, world_size)
    options["replicas"] = world_size
    has_splits = options.get("resplit") or options.get("all_splits")
    split = options.pop("split", None) if has_splits else None
    job = _live_job(recipe, input, set, options)
    return Loader(job, inventory_of(job, split, workers), rank, workers)


class Loader:
    """A recipe and a dataset, ready to give any epoch. `load` makes one.

    Its workers start with the first epoch and wait between epochs. They end when an epoch is left
    early, on an error, on `close`, and with the loader or its process.
    """

    def __init__(self, job: Job, inventory: Inventory, rank: int, workers: int) -> None:
        self._job, self._rank, self._world_size = job, rank, job.settings.replicas
        self._worker_count = workers
        self._inventory = inventory
        self._plan = self._plan_for(job.settings.epochs)
        self._replaced: dict[str, Finding] = {}
        self._next_epoch = 0
        self._forget_workers()
        for warning in self._plan.dataset.warnings:
            warnings.warn(warning, stacklevel=3)
        if bad := self._inventory.tally.bad:
            named = [f"{key}: {detail}" for _, key, detail in self._inventory.tally.first_bad]
            heading = f"bad samples are left out ({bad:,}); `loader.skipped` names them all:"
            warnings.warn("\n  ".join([heading, *named]), stacklevel=3)

    def __len__(self) -> int:
        """The steps in an epoch, which are the same on every rank."""
        return self._plan.layout.steps_per_epoch

    @property
    def classes(self) -> list[str]:
        """The names that labels are positions in."""
        return list(self._plan.dataset.classes)

    @cached_property
    def samples(self) -> Samples:
        """One decoded sample at a time: `loader.samples[3]` or `loader.samples[key]`."""
        return Samples(self._job.recipe, self._plan.dataset, self._inventory)

    @property
    def skipped(self) -> list[dict[str, str]]:
        """The `key`, `reason` and `detail` of each sample that is left out, or was replaced."""
        findings = (*self._inventory.skipped, *self._replaced.values())
        return [{"key": one.key, "reason": one.reason, "detail": one.detail} for one in findings]

    def epoch(self, epoch: int, start_step: int = 0) -> Batches:
        """This rank's batches, as `beam_prep.read` gives them. They stay valid if they are kept.

        `start_step` passes over that many steps without reading them.
        """
        epoch, start_step = _count("epoch", epoch), _count("start_step", start_step)
        self._next_epoch = epoch + 1
        return self._batches(epoch, start_step)

    def __iter__(self) -> Batches:
        """The epoch after the last one that was asked for, starting with 0."""
        return self.epoch(self._next_epoch)

    def close(self) -> None:
        """End the workers. Another epoch would start new ones."""
        for workers in list(self._started):
            workers.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        name, layout = self._job.recipe.name, self._plan.layout
        return f"<Loader of {name}: {layout.samples:,} samples, {len(self):,} steps an epoch>"

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("_idle", "_started")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget_workers()

    def _forget_workers(self) -> None:
        self._idle: list[Workers | InProcess] = []
        self._started: weakref.WeakSet[Workers | InProcess] = weakref.WeakSet()

    def _batches(self, epoch: int, start_step: int) -> Batches:
        if start_step >= len(self):
            return
        workers = self._take_workers()  # They start up while the order is worked out.
        try:
            task = partial(prepare_share, self._epoch(epoch, start_step))
            yield from self._unpacked(workers.results(task))
        except BaseException:
            workers.stop()
            raise
        self._idle = [workers]

    def _take_workers(self) -> Workers | InProcess:
        """A pass has its workers to itself, so that two may be under way at once."""
        if self._idle and (idle := self._idle.pop()).are_usable:
            return idle
        workers = start_workers(min(self._worker_count, len(self)), self._shared())
        self._started.add(workers)
        return workers

    def _unpacked(self, results: Iterator[Prepared]) -> Batches:
        for batches, replaced in results:
            for finding in replaced:
                self._reject(finding)
            while batches:
                yield batches.pop(0)

    def _reject(self, finding: Finding) -> None:
        is_new = finding.key not in self._replaced
        self._replaced.setdefault(finding.key, finding)
        bad = self._inventory.tally.bad + len(self._replaced)
        allowed = self._job.settings.rejections_allowed(self._plan.listed_samples)
        fact = f"{finding.key}: {finding.detail}"
        if bad > allowed:
            excess = f"That makes {bad:,} bad samples, and max_rejected allows {allowed:,}"
            raise DataError(f"{fact}. {excess}. {REJECT_REMEDY}")
        if is_new:
            warnings.warn(f"{fact}; another sample takes its place", stacklevel=4)

    def _shared(self) -> Shared:
        return Shared(self._job, self._plan, self._inventory.lookup, self._inventory.label_lengths)

    def _epoch(self, number: int, start_step: int) -> Epoch:
        settings = self._job.settings
        order = epoch_order(self._inventory.keys, settings, number)
        if not settings.label_total:
            return Epoch(number, self._rank, start_step, order)
        # A run levels each shard by itself, and where shards end depends on how much it stores.
        stored = number % _MOST_STORED_EPOCHS
        layout = self._plan_for(max(settings.epochs, stored + 1)).layout
        runs = steps_by_shard(layout, self._rank, stored)
        return Epoch(number, self._rank, start_step, order, runs)

    def _plan_for(self, epochs: int) -> Plan:
        job, tally = self._job, self._inventory.tally
        if not job.settings.label_total:
            tally = dataclasses.replace(tally, probe=None)  # It would be prepared, to size shards.
        settings = dataclasses.replace(job.settings, epochs=epochs, replicas=self._world_size)
        return make_plan(job.recipe, settings, tally)


def adapted(
    loader: Loader, rank: int | None, world_size: int | None, *, shuffle: bool, seed: int
) -> Loader:
    """The loader for an adapter's arguments. None keeps the loader's own rank or world size."""
    settings = loader._job.settings
    if (shuffle and not settings.shuffle) or seed not in (0, settings.seed):
        raise UsageError("a loader has its own order; give shuffle and seed to beam_prep.load")
    rank, world_size = _rank_among(
        loader._rank if rank is None else rank,
        loader._world_size if world_size is None else world_size,
    )
    if (rank, world_size) == (loader._rank, loader._world_size):
        return loader
    other = copy.copy(loader)
    other._rank, other._world_size = rank, world_size
    other._plan = other._plan_for(settings.epochs)
    return other


def is_one_of_several(loader: Loader) -> bool:
    return loader._world_size > 1


def fields_of(loader: Loader) -> dict[str, Field]:
    return Preparer(loader._job.recipe, loader._job.settings, loader._plan.dataset).fields()


def share_of(loader: Loader, epoch: int, start_step: int, worker: int, workers: int) -> Batches:
    """Every `workers`th batch, made in this process, for a framework that has its own workers."""
    own = dataclasses.replace(loader._epoch(epoch, start_step + worker), stride=workers)
    return loader._unpacked(prepare_share(own, loader._shared(), 0, 1))


def _live_job(recipe: PathLike, input: Any, set: Mapping[str, Any] | None, options: Options) -> Job:
    job = Job(recipe, input=input, set=set, **options)
    store = job.settings.store_images
    if store == "default" or job.recipe.is_per_sample:
        return job
    if store == "jpeg":
        raise UsageError("load stores no picture, so leave out store_images='jpeg'")
    # The other ways to store a tensor lose nothing, so they read back as the default does.
    return Job(recipe, input=input, set=set, **(options | {"store_images": "default"}))


def _default_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_DEFAULT_WORKERS)


def _count(name: str, value: object) -> int:
    if not isinstance(value, Integral) or int(value) < 0:
        raise UsageError(f"{name} must be a whole number from 0, got {value!r}")
    return int(value)


def _rank_among(rank: object, world_size: object) -> tuple[int, int]:
    rank, world_size = _count("rank", rank), _count("world_size", world_size)
    if rank >= world_size:
        raise UsageError(f"rank must be below world_size, got {rank} and {world_size}")
    return rank, world_size
