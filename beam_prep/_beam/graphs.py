"""The pipelines behind the commands. Every runner gets these very graphs."""

import pkgutil
from collections.abc import Callable

import apache_beam as beam

from .._check.per_sample import examine_dataset
from .._diff.steps import compare_versions
from .._job.job import Job
from .datasets import ReadDataset, WriteDataset
from .executor import OnBeam


def named(name: str) -> Callable[[beam.Pipeline, Job], None]:
    """A graph of this module, or any other as `module:function`."""
    path = name if ":" in name else f"{__name__}:{name}"
    graph: Callable[[beam.Pipeline, Job], None] = pkgutil.resolve_name(path)
    return graph


def prepare(pipeline: beam.Pipeline, job: Job) -> None:
    _ = pipeline | ReadDataset._of(job) | WriteDataset._after_reading(job)


def diff(pipeline: beam.Pipeline, job: Job) -> None:
    compare_versions(OnBeam(job, pipeline))


def check(pipeline: beam.Pipeline, job: Job) -> None:
    examine_dataset(OnBeam(job, pipeline), job)
