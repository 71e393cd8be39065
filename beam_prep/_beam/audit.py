"""The graph of `check`. Pixels stay where they are decoded; only fingerprints are shuffled."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from .._check.per_sample import examine
from .._check.records import Records
from .._codecs.blobs import from_blob
from .._job.job import Job, only_merges, output_of
from .base import JobFn
from .editing import Edit
from .find_copies import LinkFingerprints
from .read_listing import GroupNeighbours, ReadListing


def audit(pipeline: beam.Pipeline, job: Job) -> None:
    """The job's output is a scratch folder, which gets the `Records`."""
    references = pipeline | ReadListing(job)
    if not only_merges(job):
        references |= Edit(job)
    _ = (
        references
        | GroupNeighbours(job)
        | "Examine" >> beam.ParDo(_ExamineFn(job)).with_output_types(bytes)
        | LinkFingerprints()
        | "Record" >> beam.ParDo(_RecordLinksFn(job))
    )


class _RecordingFn(JobFn):
    def start_bundle(self) -> None:
        self.records = Records(output_of(self.job))
        self.records.check_shared()


class _ExamineFn(_RecordingFn):
    def process(self, group: Any) -> Iterator[bytes]:
        references = [reference for blob in group[1] for reference in from_blob(blob)]
        yield examine(self.job.recipe, references, self.records).tobytes()


class _RecordLinksFn(_RecordingFn):
    def process(self, links: bytes) -> None:
        self.records.add_links(links)
