"""Cutting one shard's placed references into batches."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

import msgspec
from msgspec.structs import replace

from .._codecs.blobs import from_blob
from .._job.job import Job
from .._model.batch import Batch, Plan
from .._model.reference import Finding, Reference, Skip
from .._output.receipts import reusable_receipt
from .label_total import level_labels
from .ordering import Placed, Role

_decode = msgspec.msgpack.Decoder(Reference).decode
_REMAINDER = Skip("remainder", "it is in the last, short batch, which --remainder drop leaves out")


def cut_batches(
    job: Job, plan: Plan, shard: int, blobs: Iterable[bytes], *, resume: bool = False
) -> Iterator[Batch]:
    """With `resume`, a shard that is already written yields one empty batch that says so."""
    entries: list[Placed] = sorted(entry for blob in blobs for entry in from_blob(blob))
    # Without `resume` a pipeline may hold steps unknown to us, so its shards must never be reused.
    fingerprint = _fingerprint(job, plan, shard, entries) if resume else ""
    kept = reusable_receipt(job.output, shard, fingerprint) if resume and job.output else None
    if kept is not None:
        return iter([Batch(entries[0][0], [], _plan=plan, _kept_receipt=kept)])
    batches = (
        _batch(plan, number, own, fingerprint) for number, own in groupby(entries, itemgetter(0))
    )
    return (
        batches if plan.label_total is None else level_labels(job, list(batches), plan.label_total)
    )


def _fingerprint(job: Job, plan: Plan, shard: int, entries: list[Placed]) -> str:
    facts = [job._identity, plan.dataset, plan.layout, plan.label_total, shard, entries]
    return hashlib.sha256(msgspec.msgpack.encode(facts)).hexdigest()


def _batch(plan: Plan, number: int, entries: Iterable[Placed], fingerprint: str) -> Batch:
    roles = {
        role: [_decode(entry[-1]) for entry in own] for role, own in groupby(entries, itemgetter(1))
    }
    epoch, findings = number // plan.layout.batches_per_epoch, []
    for left_out in (*roles.get(Role.SKIPPED, ()), *roles.get(Role.REMAINDER, ())):
        skip = left_out.skip or _REMAINDER
        findings.append(
            Finding(left_out.key, "skipped", skip.reason, skip.detail, epoch, skip.characters)
        )
    return Batch(
        number,
        roles.get(Role.SAMPLE) or [replace(one, key="") for one in roles[Role.STAND_IN]],
        _plan=plan,
        _partners=roles.get(Role.PARTNER, []),
        _findings=findings,
        _fingerprint=fingerprint,
    )
