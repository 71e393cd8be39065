"""DecodeSamples: pixels for a user's own steps, before the dataset is planned."""

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import apache_beam as beam
import cv2

from .. import _storage
from .._dataset.normalising import normalised
from .._errors import BadSample, DataError
from .._model.reference import Reference, Skip
from .._samples.decoding import Fetched
from .._samples.listed import decode_listed, fetch_listed
from ..transforms._sample import Sample
from .base import counter


class Rejected(NamedTuple):
    """A dead letter: a bad sample, as a row."""

    key: str
    reason: str
    detail: str


beam.coders.registry.register_coder(Rejected, beam.coders.RowCoder)


class DecodeSamples(beam.PTransform):
    """Decode each `Reference` into a `Sample`. The first bad one fails the job.

    Any step may filter, multiply or `replace` the samples on their way to `WriteDataset`. An image
    that is left alone is written from its file's own bytes, and no pixel of it crosses a shuffle.
    References that a source or an edit has left out give no sample.
    """

    def __init__(self) -> None:
        super().__init__()
        self._has_dead_letters = False

    def with_exception_handling(self) -> Self:
        """Give a pair: the samples, and a row of `key`, `reason` and `detail` for each bad one."""
        handling = copy.copy(self)
        handling._has_dead_letters = True
        return handling

    def expand(self, references: beam.PCollection[Reference]) -> Any:
        size = _storage.READ_AHEAD
        batches = references | "Batch" >> beam.BatchElements(size, size, record_metrics=False)
        decode = beam.ParDo(_DecodeFn(self._has_dead_letters)).with_output_types(Sample)
        if not self._has_dead_letters:
            return batches | "Decode" >> decode
        results = batches | "Decode" >> decode.with_outputs("rejected", main="samples")
        results.rejected.element_type = Rejected
        return results.samples, results.rejected

    def display_data(self) -> dict[str, Any]:
        return {"dead_letters": self._has_dead_letters}


class _DecodeFn(beam.DoFn):
    def __init__(self, has_dead_letters: bool) -> None:
        self._has_dead_letters = has_dead_letters

    def setup(self) -> None:
        cv2.setNumThreads(1)  # The runner already has a worker on each core.

    def process(self, batch: list[Any]) -> Iterator[Any]:
        references = list(normalised(batch))
        started = [one.skip or fetch_listed(one) for one in references]
        for reference, fetched in zip(references, started, strict=True):
            result = fetched if isinstance(fetched, Skip) else _decoded(fetched)
            if isinstance(result, Sample):
                counter("decoded").inc()
                yield result
            elif not result.bad:
                counter("skipped").inc()
            elif self._has_dead_letters:
                counter("rejected").inc()
                rejected = Rejected(reference.key, result.reason, result.detail)
                yield beam.pvalue.TaggedOutput("rejected", rejected)
            else:
                raise DataError(
                    f"{reference.key}: {result.detail}. Fix or remove what is named, or use "
                    "DecodeSamples().with_exception_handling()"
                )


def _decoded(fetched: Fetched) -> Sample | Skip:
    try:
        return decode_listed(fetched)
    except BadSample as problem:
        return Skip(problem.reason, problem.detail)
