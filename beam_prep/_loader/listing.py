"""From a job to its inventory: the dataset stage, with a pack's references left for later."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec.structs import replace

from .._cache.cache import Cache
from .._dataset import stage
from .._dataset.in_process import InProcess, flattened, references_of
from .._dataset.inputs import NumberedPart, output_names
from .._errors import UsageError, unknown_name
from .._job.job import Job, has_splits
from .._model.reference import Dataset, Reference
from .._model.split_names import find
from .._sources.shards.pack_rows import Rows
from .inventory import Inventory, chained, take_inventory
from .packs import pack_inventory


def inventory_of(job: Job, split: str | None, workers: int, cache: Cache | None) -> Inventory:
    """`split` chooses among the job's outputs, if it has several."""
    if job.settings.edits:
        return take_inventory(job, _of_splits(job, split, workers))
    run = InProcess(job, workers)
    parts, mergers = stage.scan(run)
    inventories = []
    for (_, is_pack), own in groupby(parts, _kind_of):
        if is_pack:  # Its samples were decoded when it was made, and their checksums are checked.
            inventories.append(pack_inventory(job, mergers[0], list(own), cache))
        else:
            chunks = stage.refine(run, job, stage.load(run, job, own, mergers))
            inventories.append(take_inventory(job, flattened(chunks)))
    return chained(inventories)


def _of_splits(job: Job, split: str | None, workers: int) -> Iterator[Reference]:
    """Those of the outputs that `split` names, as one dataset."""
    references = references_of(job, workers)
    if not has_splits(job):
        yield from references
        return
    # A column's splits are known only once it is read. Others are checked before that.
    chosen = None if job.settings.split_column else _chosen(job, split, output_names(job))
    dataset = None
    for reference in references:
        own = reference.dataset or Dataset()
        chosen = chosen or _chosen(job, split, own.outputs)
        if own.split in chosen:
            dataset = dataset or replace(own, split="_".join(chosen), outputs=())
            # The inputs' own splits may use the same keys.
            prefix = f"{own.split}/" if len(chosen) > 1 and job.settings.all_splits else ""
            yield replace(reference, key=prefix + reference.key, dataset=dataset)


def _chosen(job: Job, split: str | None, names: Sequence[str]) -> list[str]:
    if (wanted := split or job.recipe.implied_split) is None:
        raise UsageError(f"a loader gives one split; choose split= from {', '.join(names)}")
    chosen = []
    for name in str(wanted).split(","):
        if not (found := find(name.strip(), names)):
            raise UsageError(unknown_name("split", name.strip(), names))
        chosen += found
    return [name for name in names if name in chosen]


def _kind_of(numbered: NumberedPart) -> tuple[int, bool]:
    return numbered.origin, isinstance(numbered.part.items, Rows)
