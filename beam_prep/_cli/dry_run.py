"""`run --dry-run`: list and plan in this process, and say how the input was read."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct

from .._batching.claiming import takeover
from .._batching.estimate import GROWTH_OPENING, estimated_bytes, growth_warning
from .._batching.serial import plan_shards
from .._dataset import stage
from .._dataset.in_process import InProcess, flattened, split_of
from .._errors import RunError
from .._job.job import Job, has_splits, without_screening
from .._model.batch import Plan
from .._model.census import record_of_edits
from .._model.reference import Reference
from .._output.manifest import Counts
from . import edits, unused
from .console import print_json, warn
from .phrases import counted, first_few, reasons, size, table


class Forecast(Struct):
    """What a run would do, as far as can be told without decoding every image."""

    recipe: str
    source: str
    split: str
    splits: list[str]
    """All that the input holds."""
    classes: list[str]
    labels: list[str]
    counts: Counts
    skipped: dict[str, int]
    """By reason, in one epoch."""
    bad: int
    unused_files: list[unused.UnusedFiles]
    shards: int
    estimated_bytes: int
    edits: dict[str, Any]
    warnings: list[str]
    would_fail: bool
    would_remove: list[str] = []
    """What `--overwrite` would take out of the output, for all splits."""


class _Skips:
    def __init__(self) -> None:
        self.reasons = Counter[str]()
        self.bad: list[str] = []
        self.unused: list[str] = []

    def add(self, reference: Reference) -> None:
        if skip := reference.skip:
            self.reasons[skip.reason] += 1
            if skip.bad:
                self.bad.append(f"{reference.key}: {skip.detail}")
            if skip.reason == unused.UNUSED:
                self.unused.append(reference.key)


def show(job: Job, *, as_json: bool) -> bool:
    """Returns whether nothing was found that would stop the run."""
    skips, unscreened = defaultdict[str, _Skips](_Skips), without_screening(job)
    run = InProcess(unscreened)

    def counted_references() -> Iterator[Reference]:
        for reference in flattened(stage.dataset(run, unscreened)):
            skips[split_of(reference)].add(reference)
            yield reference

    # Bad samples are reported with the rest of the reading, rather than in its place.
    lenient = dataclasses.replace(job.settings, max_rejected="100%")
    planned, _ = plan_shards(job, counted_references(), lenient)
    forecasts = [forecast(job, plan, skips[split]) for split, plan in planned.plans.items()]
    if job.output:
        try:
            forecasts[0].would_remove = takeover(
                job, planned.plans.values(), planned.reads
            ).removals()
        except RunError as refusal:
            forecasts[0].would_fail = True
            forecasts[0].warnings.append(f"the run would stop: {refusal}")
    records = {found.split: found.edits for found in forecasts}
    [fates] = run.results.get(stage.DECIDE, [None])
    history = fates.ledger.history if fates and fates.ledger else None
    if as_json:
        splits = {"splits": {one.split: one for one in forecasts}, "history": history}
        print_json(splits if has_splits(job) else forecasts[0])
    else:
        print(*map(describe, forecasts), sep="\n")
        if sides := edits.describe_history(history):
            print(table("in all:", {"splits": sides}))
        if edited := edits.describe(records):
            print(f"\n{edited}")
        if removed := forecasts[0].would_remove:
            print(f"\nFrom {job.output}, the run would remove {counted(len(removed), 'file')}:")
            print(*(f"  {line}" for line in _by_folder(removed)), sep="\n")
    warnings = [warning for one in forecasts for warning in one.warnings]
    # Each split has its own figure, but the remedy is the same.
    growth = [warning for warning in warnings if warning.startswith(GROWTH_OPENING)]
    warn([*(one for one in warnings if one not in growth), *growth[:1], *edits.warnings(records)])
    return not any(found.would_fail for found in forecasts)


def _by_folder(names: Iterable[str]) -> Iterator[str]:
    folders = defaultdict(list)
    for name in names:
        folder, _, own = name.rpartition("/")
        folders[folder].append(own)
    return (f"{folder or '.'}/: {first_few(own)}" for folder, own in folders.items())


def forecast(job: Job, plan: Plan, skips: _Skips) -> Forecast:
    settings = job.settings
    dataset, layout = plan.dataset, plan.layout
    if layout.placed < layout.samples:
        skips.reasons["remainder"] = layout.samples - layout.placed
    listed, written = plan.listed * layout.epochs, layout.placed * layout.epochs
    padded = layout.batches * layout.batch_size - written if layout.remainder == "pad" else 0
    warnings = list(dataset.warnings)
    if growth := growth_warning(job.recipe, settings, plan):
        warnings.append(growth)
    would_fail = len(skips.bad) > job.settings.rejections_allowed(plan.listed_samples)
    if would_fail:
        warnings.append(
            f"the run would stop at {counted(len(skips.bad), 'bad sample')}, such as {skips.bad[0]}"
        )
    return Forecast(
        recipe=job.recipe.name,
        source=dataset.source,
        split=dataset.split,
        splits=list(dataset.splits),
        classes=list(dataset.classes),
        labels=list(dataset.labels),
        counts=Counts(listed, written, listed - written, padded, layout.batches),
        skipped=dict(sorted(skips.reasons.items())),
        bad=len(skips.bad),
        unused_files=unused.by_folder_and_suffix(skips.unused),
        shards=layout.shards,
        estimated_bytes=estimated_bytes(job.recipe, settings, plan),
        edits=record_of_edits(dataset, plan.census),
        warnings=warnings,
        would_fail=would_fail,
    )


def describe(found: Forecast) -> str:
    skipped = {reason: n for reason, n in found.skipped.items() if reason != unused.UNUSED}
    counts = found.counts
    rows = {
        "source": found.source,
        "split": found.split + (f", of {first_few(found.splits)}" if found.splits else ""),
        "labels": ", ".join(found.labels),
        "classes": f"{len(found.classes):,}: {first_few(found.classes)}" if found.classes else "",
        "to write": f"{counted(counts.written, 'sample')} in {counted(counts.batches, 'batch')}",
        "to skip": reasons(skipped) or "0",
        "unused": unused.describe(found.unused_files),
        "size": f"about {size(found.estimated_bytes)} in {counted(found.shards, 'shard')}",
    }
    return table(f"{found.recipe}: a dry run; nothing was written", rows)
