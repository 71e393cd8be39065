"""`load`, and the `Loader` that it returns."""

import dataclasses
import warnings
import weakref
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from numbers import Integral
from typing import Any, NamedTuple, Self, Unpack

import numpy as np

from .._batching.plan import make_plan, sampler_of
from .._cache.cache import Cache, CacheInfo
from .._errors import UsageError
from .._job.job import Job
from .._model.batch import Plan
from .._model.randomness import key_digests
from .._model.reference import Finding
from .._model.settings import Options, PathLike
from .._pool.cores import cores_per_rank
from .._pool.workers import InProcess, Workers, start_workers
from ..transforms._sample import Array
from .caching import open_cache
from .findings import Findings, LabelLoss
from .inventory import Inventory
from .listing import inventory_of
from .preparing import Prepared, prepare_share
from .samples import Samples
from .schedule import Epoch, Shared, epoch_order, steps_by_shard

_MOST_DEFAULT_WORKERS = 8
_MOST_STORED_EPOCHS = 10_000

Batches = Generator[dict[str, Any], None, None]


class Rank(NamedTuple):
    """One training process among all."""

    index: int = 0  # type: ignore[assignment]
    world_size: int = 1

    def overridden(self, index: object, world_size: object) -> "Rank":
        """With a user's arguments, where they are not None."""
        index = self.index if index is None else whole_number("rank", index)
        size = self.world_size if world_size is None else whole_number("world_size", world_size)
        if index >= size:
            raise UsageError(f"rank must be below world_size, got {index} and {size}")
        return Rank(index, size)


def load(
    recipe: PathLike,
    *,
    input: PathLike | Sequence[PathLike],
    rank: int = 0,
    world_size: int = 1,
    workers: int | None = None,
    cache: PathLike | bool = "auto",
    set: Mapping[str, Any] | None = None,
    **options: Unpack[Options],
) -> "Loader":
    """Run a recipe live: each epoch gives the batches that `run` would store for it.

        loader = beam_prep.load("mosaic-train", input="packed/train", batch_size=16)
        for epoch in range(100):
            for batch in loader.epoch(epoch):
                ...

    `input`, `set` and `options` are those of `run`, and `world_size` is its `replicas`. `workers`
    defaults to this rank's share of the cores, up to 8; with 0, batches are made in this process.
    `cache` keeps decoded images for later epochs: "auto" in a share of the free memory, a folder
    on disk and for later runs too, and False nowhere. The batches are the same either way.
    The input is listed at once, and mistakes raise a `BeamPrepError`.
    """
    workers = None if workers is None else whole_number("workers", workers)
    if (replicas := options.pop("replicas", None)) not in (None, world_size):
        raise UsageError(f"load takes the number of ranks as world_size={replicas}")
    if "num_workers" in options:
        raise UsageError("load takes the number of processes as workers, not num_workers")
    if "output" in options:
        raise UsageError("load writes nothing, so it takes no output")
    own_rank = Rank().overridden(rank, world_size)
    options["replicas"] = own_rank.world_size
    has_splits = options.get("resplit") or options.get("all_splits")
    split = options.pop("split", None) if has_splits else None
    job = _live_job(recipe, input, set, options)
    opened = open_cache(cache, job)
    inventory = inventory_of(job, split, _worker_count(workers, own_rank), opened)
    return Loader(job, inventory, own_rank, workers, opened)


class Loader:
    """A recipe and a dataset, ready to give any epoch. `load` makes one.

    Its workers start with the first epoch and wait between epochs. They end when an epoch is left
    early, on an error, on `close`, and with the loader or its process.
    """

    def __init__(
        self, job: Job, inventory: Inventory, rank: Rank, workers: int | None, cache: Cache | None
    ) -> None:
        self._job, self._inventory, self._rank, self._workers = job, inventory, rank, workers
        self._cache = cache
        if cache:
            cache.file_bytes = inventory.tally.input_bytes
        self._sampler = sampler_of(job.recipe, job.settings, inventory.tally)
        self._plans: dict[int, Plan] = {}
        """By world size, which an adapter may learn only when training starts."""
        self._plan = self._plan_for(rank.world_size)
        allowed = job.settings.rejections_allowed(self._plan.listed_samples)
        self._findings = Findings(inventory.tally.bad, allowed)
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

    @property
    def class_ids(self) -> list[int]:
        """The dataset's own id for each of `classes`, such as COCO's `category_id`."""
        return list(self._plan.dataset.class_ids)

    @cached_property
    def samples(self) -> Samples:
        """One decoded sample at a time: `loader.samples[3]` or `loader.samples[key]`."""
        return Samples(self._job.recipe, self._plan.dataset, self._inventory, self._cache)

    @property
    def skipped(self) -> list[dict[str, str]]:
        """The `key`, `reason` and `detail` of each sample that is left out, or was replaced."""
        return _described([*self._inventory.skipped, *self._findings.replaced.values()])

    @property
    def repaired(self) -> list[dict[str, str]]:
        """The `key`, `reason` and `detail` of each repair to the samples that were given so far."""
        return _described(self._findings.repaired)

    def cache_info(self) -> CacheInfo:
        """The cache's `hits` and `misses` so far, and its `size` and `capacity` in bytes."""
        return self._cache.info() if self._cache else CacheInfo()

    def epoch(self, epoch: int, start_step: int = 0) -> Batches:
        """This rank's batches, as `beam_prep.read` gives them. They stay valid if they are kept.

        `start_step` passes over that many steps without reading them.
        """
        epoch, start_step = whole_number("epoch", epoch), whole_number("start_step", start_step)
        self._next_epoch = epoch + 1
        return self._batches(epoch, self._rank, range(start_step, len(self)))

    def __iter__(self) -> Batches:
        """The epoch after the last one that was asked for, starting with 0."""
        return self.epoch(self._next_epoch)

    def close(self) -> None:
        """End the workers and give back the cache's memory. Another epoch would start afresh."""
        for workers in list(self._started):
            workers.stop()
        if self._cache:
            self._cache.close()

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
        self._idle: dict[int, Workers | InProcess] = {}
        self._started: weakref.WeakSet[Workers | InProcess] = weakref.WeakSet()

    def _batches(
        self, epoch: int, rank: Rank, steps: range, *, in_process: bool = False
    ) -> Batches:
        if not steps:
            return
        if in_process and epoch:  # A framework's workers start afresh, and would warn each time.
            self._findings.warns_of_repairs = False
        # They start up while the order is worked out.
        workers = InProcess(self._shared(rank)) if in_process else self._take_workers(rank)
        try:
            results = workers.results(partial(prepare_share, self._epoch(epoch, rank, steps)))
            batches = self._unpacked(results, steps)
            yield from (next(batches) for _ in steps[1:])
            # A caller that knows the length stops at the last batch, so finish before it.
            last = list(batches)
        except BaseException:
            workers.stop()
            raise
        if not in_process:
            self._idle = {rank.world_size: workers}
        yield last.pop()

    def _take_workers(self, rank: Rank) -> Workers | InProcess:
        """A pass has its workers to itself, so that two may be under way at once."""
        if (idle := self._idle.pop(rank.world_size, None)) and idle.are_usable:
            return idle
        shared = self._shared(rank)
        count = min(_worker_count(self._workers, rank), shared.plan.layout.steps_per_epoch)
        workers = start_workers(count, shared)
        self._started.add(workers)
        return workers

    def _unpacked(self, results: Iterator[Prepared], steps: range) -> Batches:
        loss, left = LabelLoss(is_shuffled=bool(self._job.settings.shuffle)), len(steps)
        is_from_start = steps.start < steps.step
        for prepared in results:
            left -= len(prepared.batches)
            loss.add(prepared, completes_epoch=is_from_start and not left)
            self._findings.add(prepared)
            while prepared.batches:
                yield prepared.batches.pop(0)

    def _shared(self, rank: Rank) -> Shared:
        plan, inventory = self._plan_for(rank.world_size), self._inventory
        if self._cache:
            self._cache.open()
        return Shared(self._job, plan, inventory.lookup, inventory.label_lengths, self._cache)

    def _epoch(self, number: int, rank: Rank, steps: range) -> Epoch:
        settings = self._job.settings
        if self._sampler:
            layout = self._plan_for(rank.world_size).layout
            order = self._rows_by_number[self._sampler.order(layout, number)]
        else:
            order = epoch_order(self._inventory.keys, self._job, self._plan.dataset, number)
        if not settings.label_total:
            return Epoch(number, rank.index, steps, order)
        # A run levels each shard by itself, and where shards end depends on how much it stores.
        stored = number % _MOST_STORED_EPOCHS
        layout = self._new_plan(rank.world_size, max(settings.epochs, stored + 1)).layout
        return Epoch(number, rank.index, steps, order, steps_by_shard(layout, rank.index, stored))

    @cached_property
    def _rows_by_number(self) -> Array:
        """The row of each sample, as the sampler numbers them."""
        return np.argsort(key_digests(self._inventory.keys))

    def _plan_for(self, world_size: int) -> Plan:
        if world_size not in self._plans:
            self._plans[world_size] = self._new_plan(world_size, self._job.settings.epochs)
        return self._plans[world_size]

    def _new_plan(self, world_size: int, epochs: int) -> Plan:
        job, tally = self._job, self._inventory.tally
        if not job.settings.label_total:
            tally = dataclasses.replace(tally, probe=None)  # It would be prepared, to size shards.
        settings = dataclasses.replace(job.settings, epochs=epochs, replicas=world_size)
        return make_plan(job.recipe, settings, tally, self._sampler)


def _described(findings: Iterable[Finding]) -> list[dict[str, str]]:
    return [{"key": one.key, "reason": one.reason, "detail": one.detail} for one in findings]


def _live_job(recipe: PathLike, input: Any, set: Mapping[str, Any] | None, options: Options) -> Job:
    job = Job(recipe, input=input, set=set, **options)
    store = job.settings.store_images
    if store == "default" or job.recipe.is_per_sample:
        return job
    if store == "jpeg":
        raise UsageError("load stores no image, so leave out store_images='jpeg'")
    # The other ways to store a tensor lose nothing, so they read back as the default does.
    return Job(recipe, input=input, set=set, **(options | {"store_images": "default"}))


def _worker_count(given: int | None, rank: Rank) -> int:
    return min(cores_per_rank(rank.world_size), _MOST_DEFAULT_WORKERS) if given is None else given


def whole_number(name: str, value: object) -> int:
    if not isinstance(value, Integral) or int(value) < 0:
        raise UsageError(f"{name} must be a whole number from 0, got {value!r}")
    return int(value)
