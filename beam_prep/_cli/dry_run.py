"""`run --dry-run`: list and plan in this process, and say how the input was read."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct

from .._batching.estimate import GROWTH_OPENING, estimated_bytes, growth_warning
from .._batching.serial import plan_shards
from .._dataset.inputs import split_jobs
from .._dataset.serial import edited_references, split_of
from .._job.job import Job
from .._model.census import record_of_edits
from .._model.reference import Reference
from .._output.manifest import Counts
from . import edits, unused
from .console import print_json, warn
from .phrases import counted, first_few, reasons, size, table


class Forecast(Struct):
    """What a run would do, as far as can be told without decoding every picture."""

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


class _Skips:
    def __init__(self) -> None:
        self.reasons = Counter[str]()
        self.bad: list[str] = []
        self.unused: list[str] = []

    def counting(self, references: Iterable[Reference]) -> Iterator[Reference]:
        for reference in references:
            if skip := reference.skip:
                self.reasons[skip.reason] += 1
                if skip.bad:
                    self.bad.append(f"{reference.key}: {skip.detail}")
                if skip.reason == unused.UNUSED:
                    self.unused.append(reference.key)
            yield reference


def show(job: Job, *, as_json: bool) -> bool:
    """Returns whether nothing was found that would stop the run."""
    references, jobs = edited_references(job), split_jobs(job)
    if jobs:
        by_split = defaultdict(list)
        for reference in references:
            by_split[split_of(reference)].append(reference)
        forecasts = [forecast(one, by_split[name]) for name, one in jobs.items()]
    else:
        forecasts = [forecast(job, references)]
    records = {found.split: found.edits for found in forecasts}
    if as_json:
        print_json({"splits": dict(zip(jobs, forecasts, strict=True))} if jobs else forecasts[0])
    else:
        print(*map(describe, forecasts), sep="\n")
        if edited := edits.describe(records):
            print(f"\n{edited}")
    warnings = [warning for one in forecasts for warning in one.warnings]
    # Each split has its own figure, but the remedy is the same.
    growth = [warning for warning in warnings if warning.startswith(GROWTH_OPENING)]
    warn([*(one for one in warnings if one not in growth), *growth[:1], *edits.warnings(records)])
    return not any(found.would_fail for found in forecasts)


def forecast(job: Job, references: Iterable[Reference]) -> Forecast:
    # Bad samples are reported with the rest of the reading, rather than in its place.
    settings, skips = dataclasses.replace(job.settings, max_rejected="100%"), _Skips()
    plan, _ = plan_shards(job.recipe, settings, job.input, skips.counting(references))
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
