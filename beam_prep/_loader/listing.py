"""From a job to its inventory: the dataset stage, with a pack's references left for later."""

from itertools import groupby

from .._dataset import stage
from .._dataset.in_process import InProcess, flattened, references_of
from .._dataset.inputs import NumberedPart, for_output, output_names
from .._errors import UsageError
from .._job.job import Job, has_splits
from .._sources.shards.pack_rows import Rows
from .inventory import Inventory, chained, take_inventory
from .packs import pack_inventory


def inventory_of(job: Job, split: str | None, workers: int) -> Inventory:
    """`split` chooses among the job's outputs, if it has several."""
    if job.settings.edits:
        return take_inventory(job, references_of(_of_one_output(job, split), workers))
    run = InProcess(job, workers)
    parts, mergers = stage.scan(run)
    inventories = []
    for (_, is_pack), own in groupby(parts, _kind_of):
        if is_pack:  # Its samples were decoded when it was made, and their checksums are checked.
            inventories.append(pack_inventory(job, mergers[0], list(own)))
        else:
            chunks = stage.refine(run, job, stage.load(run, job, own, mergers))
            inventories.append(take_inventory(job, flattened(chunks)))
    return chained(inventories)


def _of_one_output(job: Job, split: str | None) -> Job:
    if not has_splits(job):
        return job
    if (wanted := split or job.recipe.implied_split) is None:
        raise UsageError(
            f"a loader gives one split; choose split= from {', '.join(output_names(job))}"
        )
    return for_output(job, wanted)


def _kind_of(numbered: NumberedPart) -> tuple[int, bool]:
    return numbered.origin, isinstance(numbered.part.items, Rows)
