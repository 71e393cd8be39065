"""Decode, Augment and Encode: one batch at a time, fused, so that pixels are never shuffled."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam
from msgspec.structs import replace

from .._dataset.normalising import normalised
from .._dataset.own_references import dataset_of
from .._job.job import Job
from .._model.batch import Batch
from .._samples.batch_decoder import BatchDecoder
from .._samples.batches import augment, encode
from .base import JobFn, JobTransform, at_bundle_end, counter


class Decode(JobTransform):
    """Read and decode each batch's `references` into `samples`. A bad sample fails the job."""

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        return batches | beam.ParDo(_DecodeFn(self._job))


class _DecodeFn(JobFn):
    def start_bundle(self) -> None:
        self._decoder = BatchDecoder(self.job.recipe)
        self._decoded = counter("decoded")

    def process(self, batch: Batch) -> Iterator[Batch]:
        self._decoded.inc(len(batch.references))
        yield from self._decoder.add(_planned(batch, self.job))

    def finish_bundle(self) -> Iterator[Any]:
        yield from map(at_bundle_end, self._decoder.finish())


class Augment(JobTransform):
    """Apply the recipe's operations to each batch's `samples`, with draws fixed by the seed."""

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        return batches | beam.ParDo(_AugmentFn(self._job))


class _AugmentFn(JobFn):
    def start_bundle(self) -> None:
        self._augmented = counter("augmented")

    def process(self, batch: Batch) -> Iterator[Batch]:
        self._augmented.inc(len(batch.samples))
        yield augment(batch, self.job.recipe, self.job.settings)


class Encode(JobTransform):
    """Arrange each batch's `samples` as the recipe's `fields`, padding it if asked."""

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        return batches | beam.ParDo(_EncodeFn(self._job))


class _EncodeFn(JobFn):
    def start_bundle(self) -> None:
        self._encoded = counter("encoded")

    def process(self, batch: Batch) -> Iterator[Batch]:
        self._encoded.inc(len(batch.samples))
        yield encode(_planned(batch, self.job), self.job.recipe, self.job.settings)


def _planned(batch: Batch, job: Job) -> Batch:
    """A batch that was made by hand is a dataset of its own."""
    if batch._plan.listed:
        return batch
    references = list(normalised(batch.references or batch.samples))
    dataset, references = dataset_of(job, references)
    return batch.replace(
        references=references, _plan=replace(batch._plan, dataset=dataset, listed=len(references))
    )
