"""Claiming the output, and writing one shard after another."""

from typing import NamedTuple

from msgspec.structs import replace

from .._batching.estimate import growth_warning
from .._dataset.inspection import VERDICTS
from .._errors import RunError, UsageError
from .._job.job import Job, identity_of, locations_of, output_of
from .._model.batch import Batch, Plan
from .._model.reference import Finding
from .._samples.preparer import Preparer
from .._storage import paths
from ..transforms._arrangements.pack import Pack
from .claim import Claim, Folder, remove
from .formats import formats_for
from .formats.base import Format, ShardWriter, Target
from .manifest import FINDINGS, MANIFEST, describe_target
from .portable import portable
from .receipts import Receipt, leave_receipt, merge_shapes


class FinishedShard(NamedTuple):
    """A finished shard. The first also carries the plan, for the manifest."""

    shard: int
    receipt_checksum: int
    plan: Plan | None


def format_for(job: Job) -> Format:
    return formats_for(isinstance(job.recipe.arrangement, Pack))[job.settings.format]


def target_of(job: Job, plan: Plan) -> Target:
    identity = identity_of(job)
    held = format_for(job).held(job.recipe.labels_from(plan.dataset))
    return describe_target(
        output_of(job),
        replace(plan.dataset, labels=tuple(sorted(held))),
        plan.layout,
        Preparer(job.recipe, job.settings, plan.dataset).fields(),
        job.recipe.is_per_sample,
        identity["recipe"],
        identity["settings"],
    )


def side_files(job: Job, plan: Plan) -> dict[str, bytes]:
    context = Preparer(job.recipe, job.settings, plan.dataset).context()
    return job.recipe.arrangement.side_files(context)


def refuse_taken_output(job: Job) -> None:
    """As much as can be told before the input is listed, which may take long."""
    if not job.settings.overwrite:
        Folder(output_of(job)).refuse_other(Claim(dict(identity_of(job)), locations_of(job)))


def claim_output(job: Job, plan: Plan) -> None:
    target, layout, settings = target_of(job, plan), plan.layout, job.settings
    format = format_for(job)
    files = {name for shard in range(layout.shards) for name in format.shard_files(target, shard)}
    files |= {*side_files(job, plan), *format.final_names, FINDINGS, MANIFEST}
    wanted = Claim(
        dict(identity_of(job)),
        locations_of(job),
        str(settings.max_rejected),
        plan.input_digest,
        layout.shards,
        layout.placed * layout.epochs,
    )
    folder = Folder(target.folder)
    if not settings.overwrite:
        folder.refuse_other(wanted)
    if folder.claim and replace(folder.claim, warning="") == wanted:
        wanted = folder.claim  # Measuring the growth again would run the recipe on a sample.
    else:
        wanted.warning = growth_warning(job.recipe, settings, plan)
    folder.take(wanted, lambda name: name in files or format.is_sample_file(name))
    screened = plan.listed if settings.tolerates_bad_samples else 0
    verdicts = {name: paths.stem(name) for name in folder.present if name.startswith(VERDICTS)}
    remove(
        target.folder,
        (n for n, first in verdicts.items() if first.isdecimal() and int(first) >= screened),
    )


class ShardSequence:
    """Takes batches in their planned order, and commits each shard with its last batch."""

    def __init__(self, job: Job) -> None:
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
            return FinishedShard(shard, batch._kept_receipt, None if shard else plan)
        if self._writer is None:
            self._writer = format_for(self._job).writer(target_of(self._job, plan), shard)
            self._due = plan.layout.batches_in(shard)
            self._receipt = Receipt(batch._fingerprint, [], 0, 0, {}, [])
        if batch.number != self._due[0]:
            raise _out_of_turn(f"batch {batch.number} came when {self._due[0]} was due")
        if batch.fields.keys() != self._writer.target.fields.keys():
            raise UsageError(
                f"batch {batch.number} lacks the recipe's fields; put Encode before WriteShards"
            )
        self._writer.add(batch.number, batch._keys, batch.fields)
        self._record(batch, self._writer)
        self._due = self._due[1:]
        if self._due:
            return None
        self._receipt.files = self._writer.commit()
        self._writer = None
        checksum = leave_receipt(output_of(self._job), shard, self._receipt)
        return FinishedShard(shard, checksum, None if shard else plan)

    def _record(self, batch: Batch, writer: ShardWriter) -> None:
        receipt = self._receipt
        padded = batch._keys.count("") + batch._repeats
        receipt.written += len(batch._keys) - padded
        receipt.padded += padded
        changes = [Finding(key, "repaired", *note, batch.epoch) for key, note in writer.notes]
        writer.notes.clear()
        for finding in (*batch._findings, *changes):
            detail = portable(finding.detail, batch._plan.dataset, self._job.settings)
            receipt.findings.append(replace(finding, detail=detail))
        dense = (name for name, field in writer.target.fields.items() if not field.nesting)
        shapes = {name: list(batch.fields[name].shape) for name in dense}
        receipt.shapes = merge_shapes(receipt.shapes, shapes)


def _out_of_turn(fact: str) -> RunError:
    return RunError(
        f"{fact}; if your pipeline shuffles after PlanBatches, use WriteShards(job, regroup=True), "
        "and never filter whole batches"
    )
