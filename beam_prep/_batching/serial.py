"""The planning functions in a plain loop, for previews and tests. Jobs always run on Beam."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from .._job.job import Job, query_of
from .._model.batch import Batch, Plan
from .._model.reference import Reference
from .._model.settings import Settings
from .._recipes.recipe import Recipe
from .._sources.listing import open_listing
from .admission import load_part
from .batches import cut_batches
from .ordering import Bucketer, place
from .plan import make_plan


def list_references(job: Job) -> Iterator[Reference]:
    dataset, parts = open_listing(query_of(job))
    for start, part in parts:
        yield from load_part(job.recipe, dataset, start, part)


def plan_shards(
    recipe: Recipe, settings: Settings, input: str, references: Iterable[Reference]
) -> tuple[Plan, dict[int, list[bytes]]]:
    """The plan, and what `cut_batches` takes for each shard."""
    bucketer, tallies = Bucketer(recipe, settings), []
    buckets, shards = defaultdict(list), defaultdict(list)

    def flush() -> None:
        tally, blobs = bucketer.flush()
        tallies.append(tally)
        for bucket, blob in blobs:
            buckets[bucket].append(blob)

    for reference in references:
        if bucketer.add(reference):
            flush()
    flush()
    plan, starts = make_plan(recipe, settings, input, tallies)
    for bucket, blobs in buckets.items():
        for shard, blob in place(recipe, settings.seed, plan.layout, bucket, starts[bucket], blobs):
            shards[shard].append(blob)
    return plan, dict(sorted(shards.items()))


def plan_batches(job: Job, references: Iterable[Reference]) -> Iterator[Batch]:
    """Shard by shard."""
    plan, shards = plan_shards(job.recipe, job.settings, job.input, references)
    for blobs in shards.values():
        yield from cut_batches(job.recipe, job.seed, plan, blobs)
