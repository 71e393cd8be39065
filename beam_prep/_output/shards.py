"""Writing one shard after another."""

from typing import NamedTuple

from msgspec.structs import replace

from .._errors import DataError, RunError, UsageError
from .._model.batch import Batch, Plan
from .._model.reference import Finding
from .destination import Writes
from .formats.base import ShardWriter
from .formats.columns import check_types
from .portable import portable
from .receipts import Receipt, leave_receipt, merge_shapes


class FinishedShard(NamedTuple):
    """A finished shard. The first also carries the plan, for the manifest."""

    split: str
    shard: int
    receipt_checksum: int
    plan: Plan | None


class ShardSequence:
    """Takes batches in their planned order, and commits each shard with its last batch."""

    def __init__(self, job: Writes) -> None:
        self._job = job
        self._writer: ShardWriter | None = None
        self._due = range(0)

    def add(self, batch: Batch) -> FinishedShard | None:
        try:
            return self._add(batch)
        except BaseException:
            self.discard()
            raise

    def finish(self) -> None:
        if self._writer:
            self.discard()
            raise _out_of_turn(f"batch {self._due[0]} never came")

    def discard(self) -> None:
        if self._writer:
            self._writer.discard()
        self._writer = None

    def _add(self, batch: Batch) -> FinishedShard | None:
        shard, plan = batch.shard, batch._plan
        if batch._kept_receipt is not None:
            return FinishedShard(
                plan.dataset.split, shard, batch._kept_receipt, None if shard else plan
            )
        if self._writer is None:
            self._destination = destination = self._job._destination(plan)
            self._writer = destination.format.writer(destination.target, shard)
            self._due = plan.layout.batches_in(shard)
            self._receipt = Receipt(batch._fingerprint, [], 0, 0, {}, [])
        if batch.number != self._due[0]:
            raise _out_of_turn(f"batch {batch.number} came when {self._due[0]} was due")
        if batch.fields.keys() != self._writer.target.fields.keys():
            raise UsageError(
                f"batch {batch.number} lacks the recipe's fields; put Encode before WriteShards"
            )
        try:
            check_types(batch.fields, self._writer.target.fields)
        except ValueError as error:
            raise DataError(f"the batch that starts with {batch._keys[0]}: {error}") from None
        self._writer.add(batch)
        self._record(batch, self._writer)
        self._due = self._due[1:]
        if self._due:
            return None
        self._receipt.files = self._writer.commit()
        self._writer = None
        checksum = leave_receipt(self._destination.folder, shard, self._receipt)
        return FinishedShard(plan.dataset.split, shard, checksum, None if shard else plan)

    def _record(self, batch: Batch, writer: ShardWriter) -> None:
        receipt = self._receipt
        padded = batch._keys.count("") + batch._repeats
        receipt.written += len(batch._keys) - padded
        receipt.padded += padded
        changes = [Finding(key, "repaired", *note, batch.epoch) for key, note in writer.notes]
        writer.notes.clear()
        for finding in (*batch._findings, *changes):
            detail = portable(finding.detail, batch._plan.dataset, self._destination.settings)
            receipt.findings.append(replace(finding, detail=detail))
        dense = (name for name, field in writer.target.fields.items() if not field.nesting)
        shapes = {name: list(batch.fields[name].shape) for name in dense}
        receipt.shapes = merge_shapes(receipt.shapes, shapes)


def _out_of_turn(fact: str) -> RunError:
    return RunError(
        f"{fact}; if your pipeline shuffles after PlanBatches, use WriteShards(job, regroup=True), "
        "and never filter whole batches"
    )
