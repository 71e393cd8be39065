"""Cutting one shard's placed references into batches."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from .._codecs.blobs import from_blob
from .._job.job import Job, identity_of
from .._model.batch import Batch, Plan
from .._model.reference import Finding, Reference, Skip
from .._output.receipts import reusable_receipt
from .._recipes.recipe import Recipe
from .label_total import level_labels
from .ordering import Placed, Role

_decode = msgspec.msgpack.Decoder(Reference).decode
_REMAINDER = Skip("remainder", "it is in the last, short batch, which --remainder drop leaves out")


def cut_batches(recipe: Recipe, seed: int, plan: Plan, blobs: Iterable[bytes]) -> Iterator[Batch]:
    """They bear no fingerprint: a pipeline may hold steps unknown to us, so none may be reused."""
    return _cut(recipe, seed, plan, _sorted_entries(blobs), "")


def cut_unfinished_batches(
    job: Job, plan: Plan, shard: int, blobs: Iterable[bytes]
) -> Iterator[Batch]:
    """As `cut_batches`, but a shard that is already written yields one empty batch that says so."""
    entries = _sorted_entries(blobs)
    facts = [identity_of(job), plan.dataset, plan.layout, plan.label_total, shard, entries]
    fingerprint = hashlib.sha256(msgspec.msgpack.encode(facts)).hexdigest()
    kept = reusable_receipt(job.output, shard, fingerprint) if job.output else None
    if kept is not None:
        return iter([Batch(entries[0].batch, [], _plan=plan, _kept_receipt=kept)])
    return _cut(job.recipe, job.seed, plan, entries, fingerprint)


def _sorted_entries(blobs: Iterable[bytes]) -> list[Placed]:
    return sorted(Placed._make(row) for blob in blobs for row in from_blob(blob))


def _cut(
    recipe: Recipe, seed: int, plan: Plan, entries: list[Placed], fingerprint: str
) -> Iterator[Batch]:
    by_batch = groupby(entries, attrgetter("batch"))
    batches = (_batch(plan, number, own, fingerprint) for number, own in by_batch)
    if plan.label_total is None:
        return batches
    return level_labels(list(batches), plan.label_total, recipe.arrangement.label_length, seed)


def _batch(plan: Plan, number: int, entries: Iterable[Placed], fingerprint: str) -> Batch:
    roles = {
        role: [_decode(entry.reference) for entry in own]
        for role, own in groupby(entries, attrgetter("role"))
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
