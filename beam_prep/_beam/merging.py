"""The steps that make one dataset of several: from a job's inputs, or from flattened listings."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from .._codecs.blobs import from_blob, to_blob
from .._editing.flattened import Flattened, counted_runs
from .._editing.inputs import Inputs
from .._editing.serial import load_merged
from .._errors import UsageError
from .._job.job import Job, has_splits
from .._model.reference import Reference
from .base import JobFn, KeyedBlob, at_bundle_end, counter
from .lineage import MakesDataset, makers_of

_BUFFERED_REFERENCES = 4096


class ReadInputs(MakesDataset):
    """What ReadListing does for a job that has several inputs, several splits or edits."""

    def expand(self, begin: Any) -> beam.PCollection:
        scan = beam.ParDo(_ScanFn(self._job)).with_output_types(KeyedBlob)
        found = begin | beam.Impulse() | "Scan" >> scan.with_outputs("merger", main="parts")
        load = beam.ParDo(_LoadFn(self._job), beam.pvalue.AsSingleton(found.merger))
        return (
            found.parts
            | "Spread" >> beam.GroupByKey()
            | "Load" >> load.with_output_types(Reference)
        )


class _ScanFn(JobFn):
    def process(self, _: Any) -> Iterator[Any]:
        inputs = Inputs(self.job)
        for number, part in enumerate(inputs.parts()):
            yield number, to_blob(part)
        yield beam.pvalue.TaggedOutput("merger", to_blob(inputs.merger()))


class _LoadFn(JobFn):
    def start_bundle(self) -> None:
        self._merger = None

    def process(self, group: Any, merger: Any) -> Iterator[Reference]:
        _, [blob] = group
        numbered = from_blob(blob)
        self._merger = merger = self._merger or from_blob(merger)
        counter("listed").inc(len(numbered.part.items))
        yield from load_merged(self.job, merger, numbered)


class Merge(MakesDataset):
    """Make one dataset of references from several, such as flattened `ReadListing`s.

    Classes join by name, and labels and masks are renumbered. Keys and image ids are made to
    tell their origin. Screen, Edit and PlanBatches add this step themselves where it is missing.
    """

    @property
    def has_origins(self) -> bool:
        return True

    def expand(self, references: beam.PCollection) -> beam.PCollection:
        job, inputs = self._job, [maker.job.input for maker in makers_of(references)]
        count = beam.ParDo(_CountFn(job)).with_output_types(bytes)
        counted = references | "Count" >> count.with_outputs("counts", main="runs")
        join = beam.ParDo(_JoinFn(job, inputs), beam.pvalue.AsIter(counted.counts))
        return counted.runs | "Join" >> join.with_output_types(Reference)


class _CountFn(JobFn):
    def start_bundle(self) -> None:
        self._buffer: list[Reference] = []

    def process(self, reference: Reference) -> Iterator[Any]:
        self._buffer.append(reference)
        if len(self._buffer) >= _BUFFERED_REFERENCES:
            for count, run in self._flush():
                yield beam.pvalue.TaggedOutput("counts", count)
                yield run

    def finish_bundle(self) -> Iterator[Any]:
        for count, run in self._flush():
            yield at_bundle_end(count, "counts")
            yield at_bundle_end(run)

    def _flush(self) -> list[tuple[bytes, bytes]]:
        runs, self._buffer = counted_runs(self.job, self._buffer), []
        return [(to_blob(count), to_blob((count.dataset, run))) for count, run in runs]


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
    if has_splits(job) and any(maker.applies_edits for maker in makers_of(references)):
        raise UsageError("Screen takes one split at a time; put it before Edit")
    return merged_if_mixed(references, job)


def merged_if_mixed(references: beam.PCollection, job: Job) -> beam.PCollection:
    """Adds no step to references that come from one listing."""
    return references | Merge(job) if len(makers_of(references)) > 1 else references
