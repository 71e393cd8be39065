"""The pipeline behind `run`. Every runner gets this very graph."""

import pkgutil
from collections.abc import Callable

import apache_beam as beam

from .._job.job import Job, has_splits, only_merges
from . import Augment, Decode, Encode, PlanBatches, ReadListing, Screen, WriteManifest, WriteShards
from .editing import Edit, PartitionSplits


def named(name: str) -> Callable[[beam.Pipeline, Job], None]:
    """A graph of this module, or any other as `module:function`."""
    path = name if ":" in name else f"{__name__}:{name}"
    graph: Callable[[beam.Pipeline, Job], None] = pkgutil.resolve_name(path)
    return graph


def prepare(pipeline: beam.Pipeline, job: Job) -> None:
    references = pipeline | ReadListing(job)
    if job.settings.tolerates_bad_samples:
        references |= Screen(job)
    if not only_merges(job):
        references |= Edit(job)
    if not has_splits(job):
        _write(references, job)
        return
    for name, part in (references | PartitionSplits(job)).items():
        _ = part | f"Split {name}" >> beam.ptransform_fn(_write)(job.for_split(name))


def _write(references: beam.PCollection, job: Job) -> beam.PCollection:
    return (
        references
        | PlanBatches(job, resume=True)
        | Decode(job)
        | Augment(job)
        | Encode(job)
        | WriteShards(job)
        | WriteManifest(job)
    )
