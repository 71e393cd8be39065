"""PlanBatches: from references in any order to numbered batches, shard by shard."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from .._batching import batches, ordering
from .._batching.plan import make_plan
from .._codecs.blobs import from_blob, to_blob
from .._job.job import Job
from .._model.batch import Batch
from .._model.reference import Reference
from .._output import shards
from .base import JobFn, JobTransform, KeyedBlob, at_bundle_end, counter
from .editing import ready_to_plan


class PlanBatches(JobTransform):
    """Turn any PCollection of `Reference` into `Batch`es, the same ones on every runner.

    A shard's batches leave one worker in order, so the steps that follow need no shuffle and can
    use as many workers as there are shards. If the job has an output, this step claims it.

    With `resume`, shards that are already written are passed over. Use it only if no step of
    your own follows, as a change in that step could not be noticed.
    """

    def __init__(self, job: Job, *, resume: bool = False) -> None:
        super().__init__(job)
        self._resume = resume

    def expand(self, references: beam.PCollection) -> beam.PCollection:
        job = self._job
        references = ready_to_plan(references, job)
        bucket = beam.ParDo(_BucketFn(job)).with_output_types(KeyedBlob)
        counted = references | "Bucket" >> bucket.with_outputs("tallies", main="blobs")
        add_up = beam.ParDo(_PlanFn(job), beam.pvalue.AsIter(counted.tallies))
        once = references.pipeline | beam.Impulse()
        plan = beam.pvalue.AsSingleton(once | "AddUp" >> add_up.with_output_types(bytes))
        return (
            counted.blobs
            | "ByBucket" >> beam.GroupByKey()
            | "Place" >> beam.ParDo(_PlaceFn(job), plan).with_output_types(KeyedBlob)
            | "ByShard" >> beam.GroupByKey()
            | "Cut" >> beam.ParDo(_CutFn(job, self._resume), plan).with_output_types(Batch)
        )


class _BucketFn(JobFn):
    def start_bundle(self) -> None:
        self._bucketer = ordering.Bucketer(self.job.recipe, self.job.settings)

    def process(self, reference: Reference) -> Any:
        if not self._bucketer.add(reference):
            return ()
        tally, blobs = self._bucketer.flush()
        return [beam.pvalue.TaggedOutput("tallies", to_blob(tally)), *blobs]

    def finish_bundle(self) -> Iterator[Any]:
        tally, blobs = self._bucketer.flush()
        yield at_bundle_end(to_blob(tally), "tallies")
        yield from map(at_bundle_end, blobs)


class _PlanFn(JobFn):
    def process(self, _: Any, tallies: Any) -> Iterator[bytes]:
        job = self.job
        plan, starts = make_plan(job.recipe, job.settings, job.input, map(from_blob, tallies))
        if self.job.output:
            shards.claim_output(self.job, plan)
        yield to_blob((plan, starts))


class _PlannedFn(JobFn):
    def start_bundle(self) -> None:
        self._plan = None

    def planned(self, blob: bytes) -> Any:
        self._plan = self._plan or from_blob(blob)
        return self._plan


class _PlaceFn(_PlannedFn):
    def process(self, group: Any, plan_blob: Any) -> Iterator[KeyedBlob]:
        bucket, blobs = group
        plan, starts = self.planned(plan_blob)
        yield from ordering.place(
            self.job.recipe, self.job.seed, plan.layout, bucket, starts[bucket], blobs
        )


class _CutFn(_PlannedFn):
    def __init__(self, job: Job, resume: bool) -> None:
        super().__init__(job)
        self._resume = resume

    def process(self, group: Any, plan_blob: Any) -> Iterator[Batch]:
        shard, blobs = group
        plan, _ = self.planned(plan_blob)
        counter("shards_planned").inc()
        if self._resume:
            yield from batches.cut_unfinished_batches(self.job, plan, shard, blobs)
        else:
            yield from batches.cut_batches(self.job.recipe, self.job.seed, plan, blobs)
