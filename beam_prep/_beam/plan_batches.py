"""PlanBatches: from references in any order to numbered batches, shard by shard."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import apache_beam as beam

from .._batching import batches, ordering
from .._batching.claiming import claim_output
from .._batching.plan import Planned, make_plans
from .._codecs.blobs import from_blob, to_blob
from .._dataset.in_process import split_of
from .._job.job import Job
from .._model.batch import Batch
from .._model.reference import Reference
from .base import JobFn, JobTransform, at_bundle_end, counter
from .references import Edit

_SplitBlob = tuple[tuple[str, int], bytes]
"""By a split, and the number of a bucket or a shard there."""


class PlanBatches(JobTransform):
    """Edit references or samples, and turn them into `Batch`es, the same ones on every runner.

    A shard's batches leave one worker in order, so the steps that follow need no shuffle and can
    use as many workers as there are shards. If the job has an output, this step claims it.

    With `resume`, shards that are already written are passed over. Use it only if no step of
    your own follows, as a change in that step could not be noticed.
    """

    def __init__(self, job: Job, *, resume: bool = False) -> None:
        super().__init__(job)
        self._resume = resume

    def expand(self, references: beam.PCollection[Any]) -> beam.PCollection[Batch]:
        return references | Edit(self._job) | "Plan" >> PlanEdited(self._job, resume=self._resume)


class PlanEdited(PlanBatches):
    """The same, for references that have been through the dataset stage."""

    def expand(self, references: beam.PCollection[Reference]) -> beam.PCollection[Batch]:
        job = self._job
        bucket = beam.ParDo(_BucketFn(job)).with_output_types(_SplitBlob)
        counted = references | "Bucket" >> bucket.with_outputs("tallies", main="blobs")
        add_up = beam.ParDo(_PlanFn(job), beam.pvalue.AsIter(counted.tallies))
        once = references.pipeline | beam.Impulse()
        plan = beam.pvalue.AsSingleton(once | "AddUp" >> add_up.with_output_types(bytes))
        return (
            counted.blobs
            | "ByBucket" >> beam.GroupByKey()
            | "Place" >> beam.ParDo(_PlaceFn(job), plan).with_output_types(_SplitBlob)
            | "ByShard" >> beam.GroupByKey()
            | "Cut" >> beam.ParDo(_CutFn(job, self._resume), plan).with_output_types(Batch)
        )


class _BucketFn(JobFn):
    def start_bundle(self) -> None:
        job = self.job
        new = partial(ordering.Bucketer, job.recipe, job.settings, job.output)
        self._bucketers: defaultdict[str, ordering.Bucketer] = defaultdict(new)

    def process(self, reference: Reference) -> Any:
        if not self._bucketers[split := split_of(reference)].add(reference):
            return ()
        tally, blobs = self._flush(split)
        return [beam.pvalue.TaggedOutput("tallies", tally), *blobs]

    def finish_bundle(self) -> Iterator[Any]:
        for tally, blobs in map(self._flush, self._bucketers):
            yield at_bundle_end(tally, "tallies")
            yield from map(at_bundle_end, blobs)

    def _flush(self, split: str) -> tuple[bytes, Iterator[_SplitBlob]]:
        tally, blobs = self._bucketers[split].flush()
        return to_blob(tally), (((split, bucket), blob) for bucket, blob in blobs)


class _PlanFn(JobFn):
    def process(self, _: Any, tallies: Any) -> Iterator[bytes]:
        job = self.job
        planned = make_plans(
            job.recipe, job.settings, map(from_blob, tallies), only=job._output_split
        )
        if job.output:
            claim_output(job, planned.plans.values(), planned.reads)
        yield to_blob(planned)


class _PlannedFn(JobFn):
    _planned: Planned | None = None
    """Kept from bundle to bundle, with the epochs that its samplers have worked out."""

    def planned(self, blob: bytes) -> Planned:
        planned = self._planned = self._planned or from_blob(blob)
        return planned


class _PlaceFn(_PlannedFn):
    def process(self, group: Any, plan_blob: Any) -> Iterator[_SplitBlob]:
        (split, bucket), blobs = group
        order = self.planned(plan_blob).orders[split]
        for shard, blob in ordering.place(self.job.recipe, self.job.seed, order, bucket, blobs):
            yield (split, shard), blob


class _CutFn(_PlannedFn):
    def __init__(self, job: Job, resume: bool) -> None:
        super().__init__(job)
        self._resume = resume

    def process(self, group: Any, plan_blob: Any) -> Iterator[Batch]:
        (split, shard), blobs = group
        plan = self.planned(plan_blob).plans[split]
        counter("shards_planned").inc()
        if self._resume:
            yield from batches.cut_unfinished_batches(self.job, plan, shard, blobs)
        else:
            yield from batches.cut_batches(self.job.recipe, self.job.seed, plan, blobs)
