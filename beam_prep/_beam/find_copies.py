"""LinkFingerprints: finding the copies among pictures, by shuffling only their fingerprints."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import numpy as np

from .._duplicates.fingerprints import FINGERPRINT
from .._duplicates.links import cells_of, link_cell
from .base import KeyedBlob, at_bundle_end

_BUFFERED_BYTES = 16 << 20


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
