"""ReadListing and Screen: the steps that make and vet references."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
from msgspec.structs import replace

from .._batching.admission import own_dataset
from .._codecs.blobs import from_blob, to_blob
from .._dataset import inspection
from .._dataset.inputs import Inputs
from .._dataset.serial import load_merged
from .._job.job import Job
from .._model.reference import Dataset, Reference
from .base import JobFn, JobTransform, KeyedBlob, at_bundle_end, counter
from .lineage import MakesDataset
from .merging import ready_to_screen
from .read_ahead import ReadAhead, open_results

_BUFFERED_REFERENCES = 16384


class ReadListing(MakesDataset):
    """List the job's input, on the workers, as a PCollection of `Reference`.

    Samples that will not be written stay in it with their `skip` set, so that they are counted
    and named. Several inputs come merged.
    """

    def expand(self, begin: Any) -> beam.PCollection:
        scan = beam.ParDo(_ScanFn(self._job)).with_output_types(KeyedBlob)
        results = begin | ReadAhead(self._job)
        found = results | "Scan" >> scan.with_outputs("merger", main="parts")
        load = beam.ParDo(_LoadFn(self._job), beam.pvalue.AsSingleton(found.merger))
        return (
            found.parts
            | "Spread" >> beam.GroupByKey()
            | "Load" >> load.with_output_types(Reference)
        )


class _ScanFn(JobFn):
    def process(self, results: Any) -> Iterator[Any]:
        inputs = Inputs(self.job, *open_results(results))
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


class Screen(JobTransform):
    """Decode every referenced sample once, and set `skip` on the bad ones.

    Planned batches are then always full. Without this step, a bad sample ends the run.
    """

    def expand(self, references: beam.PCollection) -> beam.PCollection:
        groups = ready_to_screen(references, self._job) | GroupNeighbours(self._job)
        return groups | "Inspect" >> beam.ParDo(_ScreenFn(self._job)).with_output_types(Reference)


class _ScreenFn(JobFn):
    def process(self, group: Any) -> Iterator[Reference]:
        screened = inspection.screen(self.job, *open_group(self.job, group))
        counter("rejected").inc(sum(bool(one.skip and one.skip.bad) for one in screened))
        yield from screened


class GroupNeighbours(JobTransform):
    """Spread references over the workers in small groups, for `open_group`."""

    def expand(self, references: beam.PCollection) -> beam.PCollection:
        blobs = references | "Group" >> beam.ParDo(_GroupFn(self._job)).with_output_types(KeyedBlob)
        return blobs | beam.GroupByKey()


class _GroupFn(JobFn):
    def start_bundle(self) -> None:
        self._buffer: list[Reference] = []

    def process(self, reference: Reference) -> Iterator[Any]:
        self._buffer.append(reference)
        if len(self._buffer) >= _BUFFERED_REFERENCES:
            yield from self._flush()

    def finish_bundle(self) -> Iterator[Any]:
        yield from map(at_bundle_end, self._flush())

    def _flush(self) -> Iterator[KeyedBlob]:
        groups = defaultdict(list)
        for reference in self._buffer:
            groups[inspection.group_of(reference)].append(reference)
        self._buffer = []
        return ((number, to_blob(group)) for number, group in groups.items())


def open_group(job: Job, group: tuple[int, Iterable[bytes]]) -> tuple[Dataset, list[Reference]]:
    references = [reference for blob in group[1] for reference in from_blob(blob)]
    references.sort(key=lambda reference: (reference.index, reference.key))
    dataset = references[0].dataset or own_dataset(job.input, job.settings)
    return dataset, [replace(reference, dataset=None) for reference in references]
