"""The planning functions in a plain loop, for previews and tests. Jobs always run on Beam."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

from .._dataset.in_process import split_of
from .._job.job import Job
from .._model.batch import Batch
from .._model.reference import Reference
from .._model.settings import Settings
from .batches import cut_batches
from .ordering import Bucketer, place
from .plan import Planned, make_plans


def plan_shards(
    job: Job, references: Iterable[Reference], settings: Settings | None = None
) -> tuple[Planned, dict[tuple[str, int], list[bytes]]]:
    """The plans, and what `cut_batches` takes for each split's shards."""
    settings = settings or job.settings
    bucketers: defaultdict[str, Bucketer] = defaultdict(
        partial(Bucketer, job.recipe, settings, job.output)
    )
    tallies, buckets, shards = [], defaultdict(list), defaultdict(list)

    def flush(split: str) -> None:
        tally, blobs = bucketers[split].flush()
        tallies.append(tally)
        for bucket, blob in blobs:
            buckets[split, bucket].append(blob)

    for reference in references:
        if bucketers[split := split_of(reference)].add(reference):
            flush(split)
    for split in bucketers:
        flush(split)
    planned = make_plans(job.recipe, settings, tallies, only=job._output_split)
    for (split, bucket), blobs in buckets.items():
        for shard, blob in place(job.recipe, settings.seed, planned.orders[split], bucket, blobs):
            shards[split, shard].append(blob)
    return planned, dict(sorted(shards.items()))


def plan_batches(job: Job, references: Iterable[Reference]) -> Iterator[Batch]:
    """Shard by shard."""
    planned, shards = plan_shards(job, references)
    for (split, _), blobs in shards.items():
        yield from cut_batches(job.recipe, job.seed, planned.plans[split], blobs)
