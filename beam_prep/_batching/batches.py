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
from .._model.reference import Finding, Skip
from .._output.receipts import reusable_receipt
from .._recipes.recipe import Recipe
from .label_total import level_labels
from .ordering import Placed, Role
from .partners import Pairing, pairing_of
from .tally import decode_reference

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
    kept = (
        reusable_receipt(job._destination(plan).folder, shard, fingerprint) if job.output else None
    )
    if kept is not None:
        return iter([Batch(entries[0].batch, [], _plan=plan, _kept_receipt=kept)])
    return _cut(job.recipe, job.seed, plan, entries, fingerprint)


def _sorted_entries(blobs: Iterable[bytes]) -> list[Placed]:
    return sorted(Placed._make(row) for blob in blobs for row in from_blob(blob))


def _cut(
    recipe: Recipe, seed: int, plan: Plan, entries: list[Placed], fingerprint: str
) -> Iterator[Batch]:
    batches = _batches(recipe, seed, plan, entries, fingerprint)
    if plan.label_total is None:
        return batches
    label_length = recipe.arrangement.label_length
    return level_labels(list(batches), plan.label_total, lambda one: label_length(one.text), seed)


def _batches(
    recipe: Recipe, seed: int, plan: Plan, entries: list[Placed], fingerprint: str
) -> Iterator[Batch]:
    per_epoch = plan.layout.batches_per_epoch
    for epoch, same_epoch in groupby(entries, lambda entry: entry.batch // per_epoch):
        pairing = pairing_of(recipe, seed, plan.layout, epoch)
        for number, own in groupby(same_epoch, attrgetter("batch")):
            yield _batch(plan, number, list(own), pairing, fingerprint)


def _batch(
    plan: Plan, number: int, entries: list[Placed], pairing: Pairing, fingerprint: str
) -> Batch:
    roles = {
        role: [decode_reference(entry.reference) for entry in own]
        for role, own in groupby(entries, attrgetter("role"))
    }
    epoch, findings = number // plan.layout.batches_per_epoch, []
    for left_out in (*roles.get(Role.SKIPPED, ()), *roles.get(Role.REMAINDER, ())):
        skip = left_out.skip or _REMAINDER
        findings.append(
            Finding(left_out.key, "skipped", skip.reason, skip.detail, epoch, skip.characters)
        )
    findings += (
        Finding(one.key, "repaired", change.reason, change.detail, epoch)
        for role in (Role.SAMPLE, Role.SKIPPED, Role.REMAINDER)
        for one in roles.get(role, ())
        for change in one.changes
    )
    cast = pairing.cast(plan.layout.positions(number))
    positions = (entry.position for entry in entries if entry.role == Role.PARTNER)
    partners = dict(zip(positions, roles.get(Role.PARTNER, ()), strict=True))
    return Batch(
        number,
        roles.get(Role.SAMPLE) or [replace(one, key="") for one in roles[Role.STAND_IN]],
        _plan=plan,
        _cast=cast,
        _partners=[partners[position] for position in cast.positions if position in partners],
        _pool=pairing.pool(number),
        _findings=findings,
        _fingerprint=fingerprint,
    )
