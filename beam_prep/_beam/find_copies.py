"""FindCopies: the links between equal and near-equal pictures. Only fingerprints are shuffled."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import numpy as np

from .._codecs.blobs import from_blob
from .._duplicates.fingerprints import FINGERPRINT
from .._duplicates.links import cells_of, link_cell
from .._duplicates.reading import NumberOf, by_index, fingerprint_references
from .._job.job import Job
from .base import JobFn, JobTransform, KeyedBlob, at_bundle_end
from .read_listing import GroupNeighbours

_BUFFERED_BYTES = 16 << 20


class FindCopies(JobTransform):
    """Decode each `Reference`, and give blobs for `links_from`.

    Links name a picture by `number_of(reference)`, which must be unique.
    """

    def __init__(self, job: Job, number_of: NumberOf = by_index) -> None:
        super().__init__(job)
        self._number_of = number_of

    def expand(self, references: beam.PCollection) -> beam.PCollection:
        take = beam.ParDo(_FingerprintFn(self._job, self._number_of)).with_output_types(bytes)
        return references | GroupNeighbours(self._job) | "Fingerprint" >> take | LinkFingerprints()


class _FingerprintFn(JobFn):
    def __init__(self, job: Job, number_of: NumberOf) -> None:
        super().__init__(job)
        self._number_of = number_of

    def process(self, group: Any) -> Iterator[bytes]:
        references = (reference for blob in group[1] for reference in from_blob(blob))
        yield fingerprint_references(references, self._number_of).tobytes()


class LinkFingerprints(beam.PTransform):
    """From the bytes of FINGERPRINT records to blobs for `links_from`."""

    def expand(self, fingerprints: beam.PCollection) -> beam.PCollection:
        return (
            fingerprints
            | "Spread" >> beam.ParDo(_SpreadFn()).with_output_types(KeyedBlob)
            | "ByCell" >> beam.GroupByKey()
            | "Link" >> beam.ParDo(_LinkFn()).with_output_types(bytes)
        )


class _SpreadFn(beam.DoFn):
    def start_bundle(self) -> None:
        self._buffer = bytearray()

    def process(self, fingerprints: bytes) -> Iterator[Any]:
        self._buffer += fingerprints
        if len(self._buffer) >= _BUFFERED_BYTES:
            yield from self._flush()

    def finish_bundle(self) -> Iterator[Any]:
        yield from map(at_bundle_end, self._flush())

    def _flush(self) -> Iterator[KeyedBlob]:
        fingerprints, self._buffer = np.frombuffer(self._buffer, FINGERPRINT), bytearray()
        return ((cell, fingerprints[rows].tobytes()) for cell, rows in cells_of(fingerprints))


class _LinkFn(beam.DoFn):
    def process(self, group: Any) -> Iterator[bytes]:
        cell, blobs = group
        yield link_cell(cell, np.frombuffer(b"".join(blobs), FINGERPRINT)).tobytes()
