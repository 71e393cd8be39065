"""From a job to its inventory, by the quickest way that gives what a run would plan."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby

from .._dataset.inputs import Inputs, NumberedPart, split_jobs
from .._dataset.serial import Screening, edited_references
from .._errors import UsageError
from .._job.job import Job, has_splits, is_edited, only_merges, query_of
from .._model.reference import Reference
from .._sources.listing import open_listing
from .._sources.shards.pack_rows import Rows
from .inventory import Inventory, chained, take_inventory
from .packs import Listed, pack_inventory
from .screening import screened


def inventory_of(job: Job, split: str | None, workers: int) -> Inventory:
    """`split` chooses among the job's outputs, if it has several."""
    screen: Screening = iter
    if job.settings.tolerates_bad_samples:
        screen = partial(screened, job.recipe, workers)
    if not only_merges(job):
        return take_inventory(
            job, edited_references(job, split=_output_split(job, split), screen=screen)
        )
    listings, parts = _listings(job)
    inventories = []
    for (origin, is_pack), own in groupby(parts, _kind_of):
        if is_pack:  # Its samples were decoded when it was made, so they need no screening.
            inventories.append(pack_inventory(job, listings[origin], [one.part for one in own]))
        else:
            inventories.append(take_inventory(job, screen(_references(listings[origin], own))))
    return chained(inventories)


def _output_split(job: Job, split: str | None) -> str | None:
    if not has_splits(job):
        return None
    if (wanted := split or job.recipe.implied_split) is None:
        raise UsageError(
            f"a loader gives one split; choose split= from {', '.join(split_jobs(job))}"
        )
    return wanted


def _listings(job: Job) -> tuple[list[Listed], Iterable[NumberedPart]]:
    if not is_edited(job):
        dataset, own = open_listing(query_of(job))
        return [Listed(job.recipe, dataset)], (NumberedPart(0, *numbered) for numbered in own)
    inputs = Inputs(job)
    parts, merger = list(inputs.parts()), inputs.merger()
    listings = enumerate(merger.listings)
    return [Listed(job.recipe, one.dataset, merger, number) for number, one in listings], parts


def _kind_of(numbered: NumberedPart) -> tuple[int, bool]:
    return numbered.origin, isinstance(numbered.part.items, Rows)


def _references(listed: Listed, parts: Iterable[NumberedPart]) -> Iterator[Reference]:
    for _, start, part in parts:
        yield from listed.references(range(start, start + len(part.items)), part)
