"""ReadListing and Screen: the steps that make and vet references."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
from msgspec.structs import replace

from .._codecs.blobs import from_blob, to_blob
from .._job.job import Job
from .._model.reference import Dataset, Reference
from .._planning import listing, screening
from .base import JobFn, JobTransform, KeyedBlob, at_bundle_end, counter

_BUFFERED_REFERENCES = 16384


class ReadListing(JobTransform):
    """List the job's input, on the workers, as a PCollection of `Reference`.

    Samples that will not be written stay in it with their `skip` set, so that they are counted
    and named.
    """

    def expand(self, begin: Any) -> beam.PCollection:
        scan = beam.ParDo(_ScanFn(self._job)).with_output_types(KeyedBlob)
        found = begin | beam.Impulse() | "Scan" >> scan.with_outputs("dataset", main="parts")
        load = beam.ParDo(_LoadFn(self._job), beam.pvalue.AsSingleton(found.dataset))
        return (
            found.parts
            | "Spread" >> beam.GroupByKey()
            | "Load" >> load.with_output_types(Reference)
        )


class _ScanFn(JobFn):
    def process(self, _: Any) -> Iterator[Any]:
        dataset, parts = listing.open_listing(self.job)
        yield beam.pvalue.TaggedOutput("dataset", to_blob(dataset))
        for start, part in parts:
            yield start, to_blob(part)


class _LoadFn(JobFn):
    def process(self, group: Any, dataset: Any) -> Iterator[Reference]:
        start, [blob] = group
        part = from_blob(blob)
        counter("listed").inc(len(part.items))
        yield from listing.load_part(self.job.recipe, from_blob(dataset), start, part)


class Screen(JobTransform):
    """Decode every referenced sample once, and set `skip` on the bad ones.

    Planned batches are then always full. Without this step, a bad sample ends the run.
    """

    def expand(self, references: beam.PCollection) -> beam.PCollection:
        groups = references | GroupNeighbours(self._job)
        return groups | "Inspect" >> beam.ParDo(_ScreenFn(self._job)).with_output_types(Reference)


class _ScreenFn(JobFn):
    def process(self, group: Any) -> Iterator[Reference]:
        screened = screening.screen(self.job, *open_group(self.job, group))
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
            groups[screening.group_of(reference)].append(reference)
        self._buffer = []
        return ((number, to_blob(group)) for number, group in groups.items())


def open_group(job: Job, group: tuple[int, Iterable[bytes]]) -> tuple[Dataset, list[Reference]]:
    references = [reference for blob in group[1] for reference in from_blob(blob)]
    references.sort(key=lambda reference: (reference.index, reference.key))
    dataset = references[0].dataset or listing.own_dataset(job.input, job.settings)
    return dataset, [replace(reference, dataset=None) for reference in references]
