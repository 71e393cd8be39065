"""From the counts to a plan: is the job sound, and how many batches and shards will it have?"""

from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from .._errors import REJECT_REMEDY, DataError
from .._formats.columns import flatten
from .._job.job import Job
from .._model.batch import Batch, Plan
from .._model.layout import Layout, default_shards
from .._model.randomness import digest
from .._model.reference import Reference
from .._preparing.augmenting import augment
from .._preparing.decoding import decode
from .._preparing.encoding import encode
from .listing import own_dataset
from .ordering import Tally, bucket_starts


def make_plan(job: Job, tallies: Iterable[Tally]) -> tuple[Plan, dict[int, int]]:
    """The plan, and each bucket's first position."""
    total, settings = Tally(), job._settings
    for tally in tallies:
        total.merge(tally)
    samples = total.listed - total.skipped.total()
    layout = Layout(
        samples, settings.batch_size, settings.remainder, settings.replicas, settings.epochs
    )
    _refuse_bad_samples(job, total)
    _refuse_empty(job, total, layout)
    dataset = total.dataset or own_dataset(job)
    label_total = settings.label_total
    if label_total == "mean":
        label_total = round(total.characters / samples * settings.batch_size)
    input_digest = digest(total.digest, msgspec.json.encode(dataset)).hex()
    plan = Plan(dataset, layout, total.listed, input_digest, label_total)
    shards = (
        min(settings.shards, layout.batches)
        if settings.shards
        else _default_shards(job, plan, total)
    )
    return replace(plan, layout=replace(layout, shards=shards)), bucket_starts(total.usable)


def _refuse_bad_samples(job: Job, total: Tally) -> None:
    allowed = job._settings.rejections_allowed(total.listed)
    if total.bad <= allowed:
        return
    lines = [f"{key}: {detail}" for _, key, detail in total.first_bad]
    if total.bad == 1 and not allowed:
        raise DataError(f"{lines[0]}. {REJECT_REMEDY}")
    more = [f"and {total.bad - len(lines):,} more"] * (total.bad > len(lines))
    heading = (
        f"{total.bad:,} of {total.listed:,} samples are bad, and --max-rejected allows {allowed:,}:"
    )
    raise DataError("\n  ".join([heading, *lines, *more]) + f"\n{REJECT_REMEDY}")


def _refuse_empty(job: Job, total: Tally, layout: Layout) -> None:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in sorted(total.skipped.items()))
    skipped = f" (skipped: {reasons})" if reasons else ""
    if not layout.samples:
        raise DataError(
            f"nothing to write: {job.input} has no usable sample{skipped}; "
            "`beam-prep check` names each one"
        )
    if not layout.batches:
        ranks = f" on each of {layout.replicas} ranks" if layout.replicas > 1 else ""
        raise DataError(
            f"nothing to write: {layout.samples:,} usable samples{skipped} do not fill a batch of "
            f"{layout.batch_size}{ranks}; lower --batch-size, or use --remainder keep"
        )
    if job._recipe.is_per_sample and not layout.positions(layout.batches - 1):
        raise DataError(
            f"{layout.samples:,} samples do not give {layout.replicas} ranks equal steps, and "
            "these records cannot be padded; use --remainder drop"
        )


def _default_shards(job: Job, plan: Plan, total: Tally) -> int:
    layout = plan.layout
    fewest = default_shards(layout, 0)
    if fewest == default_shards(layout, 2**70) or total.probe is None:
        return fewest
    probe = msgspec.msgpack.decode(total.probe[1], type=Reference)
    return default_shards(layout, _stored_bytes(job, plan, probe) * layout.placed * layout.epochs)


def _stored_bytes(job: Job, plan: Plan, probe: Reference) -> int:
    """Measured on one sample, because a user's own operations can make it any size."""
    try:
        batch = encode(augment(decode(Batch(0, [probe], _plan=plan), job._needs), job), job)
    except DataError:
        return 0  # It is reported when its turn comes, if it is not dropped.
    flats = (flatten(batch.fields[name], field) for name, field in job._fields.items())
    return int(sum(value.nbytes for flat in flats for value in flat.values) // len(batch._keys))
