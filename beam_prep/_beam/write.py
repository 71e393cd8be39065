"""WriteShards and WriteManifest. Both are safe to run twice, even at the same time."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from .._codecs.blobs import from_blob, to_blob
from .._job.job import Job, output_of
from .._model.batch import Batch
from .._output.finishing import write_manifests
from .._output.shards import ShardSequence
from .base import JobFn, JobTransform, counter


class WriteShards(JobTransform):
    """Write encoded batches to their shards, and yield an opaque receipt for each shard.

    Batches must come in their planned order, which they do unless the pipeline shuffles after
    PlanBatches. If it does, pass `regroup`: the bytes are the same, but pixels cross a shuffle.
    """

    def __init__(self, job: Job, *, regroup: bool = False) -> None:
        super().__init__(job)
        output_of(job)
        self._regroup = regroup

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        if self._regroup:
            batches = batches | beam.Map(_with_shard) | beam.GroupByKey() | beam.FlatMap(_in_order)
        return batches | "Write" >> beam.ParDo(_WriteFn(self._job))


def _with_shard(batch: Batch) -> tuple[tuple[str, int], Batch]:
    return (batch._plan.dataset.split, batch.shard), batch


def _in_order(group: Any) -> Iterator[Batch]:
    yield from sorted(group[1], key=lambda batch: batch.number)


class _WriteFn(JobFn):
    _shards: ShardSequence | None = None

    def start_bundle(self) -> None:
        self.teardown()
        self._shards = ShardSequence(self.job)
        self._batches = counter("batches_written")

    def process(self, batch: Batch) -> Iterator[bytes]:
        done = self._shards and self._shards.add(batch)
        is_kept = batch._kept_receipt is not None
        if not is_kept:
            self._batches.inc()
        if done:
            counter("shards_kept" if is_kept else "shards_written").inc()
            yield to_blob(done)

    def finish_bundle(self) -> None:
        if self._shards:
            self._shards.finish()

    def teardown(self) -> None:
        if self._shards:
            self._shards.discard()


class WriteManifest(JobTransform):
    """Check from the receipts that listed = written + skipped, then write the manifest last.

    Yields the manifest's path: one for each split, if there are several.
    """

    def expand(self, receipts: beam.PCollection) -> beam.PCollection:
        finish = beam.ParDo(_ManifestFn(self._job), beam.pvalue.AsIter(receipts))
        return receipts.pipeline | beam.Impulse() | "Finish" >> finish


class _ManifestFn(JobFn):
    def process(self, _: Any, receipts: Any) -> Iterator[str]:
        yield from write_manifests(self.job, map(from_blob, receipts))
