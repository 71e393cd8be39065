"""What a worker does in an epoch: take its share of the batches through the pipeline's steps."""

from collections import deque
from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np

from .._errors import SampleError
from .._model.batch import Batch
from .._model.randomness import generator
from .._model.reference import Finding, Reference
from .._output.formats.columns import TEXT_TYPES, stored_dtype
from .._samples.batch_decoder import BatchDecoder, decode
from .._samples.batches import augment, encode
from .._samples.preparer import Preparer
from ..transforms._arrangements.base import Field
from .inventory import refuse_damaged
from .schedule import Epoch, Schedule, Shared


class Prepared(NamedTuple):
    """The batches of one run of steps, as `read` would give them."""

    batches: list[dict[str, Any]]
    replaced: list[Finding]
    """The samples that turned out to be bad."""
    edits: list[Finding]
    repairs: list[Finding]
    objects: int
    """How many were listed on the samples."""


def prepare_share(epoch: Epoch, shared: Shared, worker: int, workers: int) -> Iterator[Prepared]:
    schedule = Schedule(shared, epoch)
    runs = list(islice(schedule.runs(), worker, None, workers))
    fields = Preparer(shared.job.recipe, shared.job.settings, shared.plan.dataset).fields()
    replaced: list[Finding] = []
    batches = _encoded(shared, schedule, deque(step for run in runs for step in run), replaced)
    for run in runs:
        prepared = _prepared(list(islice(batches, len(run))), fields, replaced)
        if shared.cache:
            shared.cache.share_counts()
        yield prepared
        del prepared  # Its slot in shared memory is lent again.
        replaced.clear()


def _prepared(batches: list[Batch], fields: dict[str, Field], replaced: list[Finding]) -> Prepared:
    references = [one for batch in batches for one in batch.references if one.key]
    edits = [
        Finding(one.key, "repaired", change.reason, change.detail, batches[0].epoch)
        for one in references
        for change in one.changes
    ]
    return Prepared(
        [_as_read(batch, fields) for batch in batches],
        replaced.copy(),
        edits,
        [finding for batch in batches for finding in batch._findings if finding.key],
        sum(len(one.objects) for one in references),
    )


def _encoded(
    shared: Shared, schedule: Schedule, steps: deque[int], replaced: list[Finding]
) -> Iterator[Batch]:
    recipe, settings = shared.job.recipe, shared.job.settings
    while steps:
        try:
            for batch in _decoded(shared, schedule.batches(steps.copy())):
                batch = encode(augment(batch, recipe, settings), recipe, settings)
                steps.popleft()
                yield batch
        except SampleError:
            if not settings.tolerates_bad_samples:
                raise
            [batch] = schedule.batches([steps.popleft()])
            yield _with_substitutes(shared, batch, replaced)


def _decoded(shared: Shared, batches: Iterator[Batch]) -> Iterator[Batch]:
    for is_vouched_for, alike in groupby(batches, _is_vouched_for):
        decoder = BatchDecoder(shared.job.recipe, shared.cache, may_stop_early=is_vouched_for)
        for batch in alike:
            references = (*batch.references, *batch._partners)
            if any(one.skip for one in references):
                yield from decoder.finish()  # The batches before it come first.
                refuse_damaged(references)
            yield from decoder.add(batch)
        yield from decoder.finish()


def _is_vouched_for(batch: Batch) -> bool:
    """Whether its images were decoded to their ends when packed, and are known to be unchanged.

    A zip's checksum is not enough: it holds for a file that was damaged before it was zipped.
    """
    return all(
        batch._plan.dataset.listed_as(one).source == "pack"
        and (extent := one.image.extent) is not None
        and extent.encoding == "stored"
        and extent.checksum is not None
        for one in (*batch.references, *batch._partners)
    )


def _with_substitutes(shared: Shared, batch: Batch, replaced: list[Finding]) -> Batch:
    """Encode a batch with another sample in the place of each bad one."""
    job, bad = shared.job, []
    allowed = job.settings.rejections_allowed(shared.plan.listed_samples)
    rng = generator("substitute", job.seed, batch.number)
    while True:
        own, partners = batch.references, batch._partners
        try:
            refuse_damaged([*own, *partners])
            augmented = augment(decode(batch, job.recipe, shared.cache), job.recipe, job.settings)
            return encode(augmented, job.recipe, job.settings)
        except SampleError as error:
            bad.append(error.key)
            lost = next(one for one in (*own, *partners) if one.key == error.key)
            others = (one for one in _candidates(shared, lost, rng) if one.key not in bad)
            substitute = next(others, None)
            if substitute is None or len(bad) > allowed:
                raise
            if lost.key:
                finding = Finding(lost.key, "skipped", error.reason, error.detail, batch.epoch)
                replaced.append(finding)
            else:
                substitute.key = ""  # It only lends its size to a batch of padding.
            batch = batch.replace(
                references=[substitute if one.key == lost.key else one for one in own],
                _partners=[substitute if one.key == lost.key else one for one in partners],
            )


def _candidates(shared: Shared, lost: Reference, rng: np.random.Generator) -> Iterator[Reference]:
    rows = np.arange(shared.plan.layout.samples - shared.plan.repeats)
    if shared.plan.label_total is not None:
        rows = rows[shared.label_lengths == shared.job.recipe.arrangement.label_length(lost.text)]
    for row in rng.permutation(rows):
        yield from shared.lookup([int(row)])


def _as_read(batch: Batch, fields: dict[str, Field]) -> dict[str, Any]:
    columns = {
        name: _as_stored(batch.fields[name], form, form.nesting) for name, form in fields.items()
    }
    return columns | {"key": batch._keys}


def _as_stored(value: Any, form: Field, depth: int) -> Any:
    """Of the stated type, contiguous and writable, whatever the arrangement returned."""
    if depth:
        return [_as_stored(part, form, depth - 1) for part in value]
    if form.dtype in TEXT_TYPES:
        return value if form.dtype == "str" else bytes(value)
    array = np.ascontiguousarray(value, stored_dtype(form))
    return array if array.flags.writeable else array.copy()
