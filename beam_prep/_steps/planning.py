"""PlanBatches: from references in any order to numbered batches, shard by shard."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from .._batch import Batch
from .._job import Job
from .._reference import Reference
from .._stages import batching, ordering, planning, writing
from .._stages.packing import pack, unpack
from .base import JobFn, JobTransform, Packed, at_bundle_end, counter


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
        bucket = beam.ParDo(_BucketFn(job)).with_output_types(Packed)
        counted = references | "Bucket" >> bucket.with_outputs("tallies", main="packs")
        add_up = beam.ParDo(_PlanFn(job), beam.pvalue.AsIter(counted.tallies))
        once = references.pipeline | beam.Impulse()
        plan = beam.pvalue.AsSingleton(once | "AddUp" >> add_up.with_output_types(bytes))
        return (
            counted.packs
            | "ByBucket" >> beam.GroupByKey()
            | "Place" >> beam.ParDo(_PlaceFn(job), plan).with_output_types(Packed)
            | "ByShard" >> beam.GroupByKey()
            | "Cut" >> beam.ParDo(_CutFn(job, self._resume), plan).with_output_types(Batch)
        )


class _BucketFn(JobFn):
    def start_bundle(self) -> None:
        self._bucketer = ordering.Bucketer(self.job)

    def process(self, reference: Reference) -> Any:
        if not self._bucketer.add(reference):
            return ()
        tally, packs = self._bucketer.flush()
        return [beam.pvalue.TaggedOutput("tallies", pack(tally)), *packs]

    def finish_bundle(self) -> Iterator[Any]:
        tally, packs = self._bucketer.flush()
        yield at_bundle_end(pack(tally), "tallies")
        yield from map(at_bundle_end, packs)


class _PlanFn(JobFn):
    def process(self, _: Any, tallies: Any) -> Iterator[bytes]:
        plan, starts = planning.make_plan(self.job, map(unpack, tallies))
        if self.job.output:
            writing.claim_output(self.job, plan)
        yield pack((plan, starts))


class _PlannedFn(JobFn):
    def start_bundle(self) -> None:
        self._unpacked = None

    def planned(self, packed: bytes) -> Any:
        self._unpacked = self._unpacked or unpack(packed)
        return self._unpacked


class _PlaceFn(_PlannedFn):
    def process(self, group: Any, packed_plan: Any) -> Iterator[Packed]:
        (bucket, packs), (plan, starts) = group, self.planned(packed_plan)
        yield from ordering.place(self.job, plan.layout, bucket, starts[bucket], packs)


class _CutFn(_PlannedFn):
    def __init__(self, job: Job, resume: bool) -> None:
        super().__init__(job)
        self._resume = resume

    def process(self, group: Any, packed_plan: Any) -> Iterator[Batch]:
        (shard, packs), (plan, _) = group, self.planned(packed_plan)
        counter("shards_planned").inc()
        yield from batching.cut_batches(self.job, plan, shard, packs, resume=self._resume)
