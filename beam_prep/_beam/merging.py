"""Merge: one dataset from the references of several, as a user's pipeline flattens them."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from .._codecs.blobs import from_blob, to_blob
from .._dataset.flattened import Flattened, counted_runs
from .._errors import UsageError
from .._job.job import Job, has_splits
from .._model.reference import Reference
from .base import JobFn
from .lineage import MakesDataset, makers_of

_BUFFERED_REFERENCES = 4096


class Merge(MakesDataset):
    """Make one dataset of references from several, such as flattened `ReadListing`s.

    Classes join by name, and labels and masks are renumbered. Keys and image ids are made to
    tell their origin. Screen, Edit and PlanBatches add this step themselves where it is missing.
    """

    @property
    def _has_origins(self) -> bool:
        return True

    def expand(self, references: beam.PCollection) -> beam.PCollection:
        job, inputs = self._job, [maker._job.input for maker in makers_of(references)]
        count = beam.ParDo(_CountFn(job)).with_output_types(bytes)
        bulk = references | beam.BatchElements(_BUFFERED_REFERENCES, _BUFFERED_REFERENCES)
        counted = bulk | "Count" >> count.with_outputs("counts", main="runs")
        join = beam.ParDo(_JoinFn(job, inputs), beam.pvalue.AsIter(counted.counts))
        return counted.runs | "Join" >> join.with_output_types(Reference)


class _CountFn(JobFn):
    def process(self, references: list[Reference]) -> Iterator[Any]:
        for count, run in counted_runs(self.job, references):
            yield beam.pvalue.TaggedOutput("counts", to_blob(count))
            yield to_blob((count.dataset, run))


class _JoinFn(JobFn):
    def __init__(self, job: Job, inputs: list[str]) -> None:
        super().__init__(job)
        self._inputs = inputs
        self._flattened: Flattened | None = None

    def process(self, run: bytes, counts: Any) -> Iterator[Reference]:
        if self._flattened is None:
            self._flattened = Flattened(self.job.recipe, self._inputs, map(from_blob, counts))
        yield from self._flattened.join(*from_blob(run))


def ready_to_screen(references: beam.PCollection, job: Job) -> beam.PCollection:
    if has_splits(job) and any(maker._applies_edits for maker in makers_of(references)):
        raise UsageError("Screen takes one split at a time; put it before Edit")
    return merged_if_mixed(references, job)


def merged_if_mixed(references: beam.PCollection, job: Job) -> beam.PCollection:
    """Adds no step to references that come from one listing."""
    return references | Merge(job) if len(makers_of(references)) > 1 else references
