"""From the counts to a plan: is the job sound, and how many batches and shards will it have?"""

from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from .._errors import REJECT_REMEDY, DataError, UsageError
from .._model.batch import Plan
from .._model.layout import Layout, default_shards
from .._model.randomness import digest
from .._model.reference import Dataset, Reference
from .._model.settings import Settings
from .._output.formats.names import are_distinct
from .._recipes.recipe import Recipe
from .admission import own_dataset
from .estimate import probe_bytes
from .ordering import Tally, bucket_starts

_FEW_RANKS = 16


def make_plan(
    recipe: Recipe, settings: Settings, input: str, tallies: Iterable[Tally]
) -> tuple[Plan, dict[int, int]]:
    """The plan, and each bucket's first position."""
    total = Tally()
    for tally in tallies:
        total.merge(tally)
    samples = total.listed - total.skipped.total()
    layout = Layout(
        samples, settings.batch_size, settings.remainder, settings.replicas, settings.epochs
    )
    _refuse_bad_samples(settings, total)
    _refuse_idle_ranks(layout)
    dataset = total.dataset or own_dataset(input, settings)
    _refuse_empty(recipe, _described(input, dataset), total, layout)
    if "boxes" in recipe.needs and not total.objects and not recipe.skips_empty:
        warning = f"none of the {samples:,} pictures has a box; check --input and --source"
        dataset = replace(dataset, warnings=(*dataset.warnings, warning))
    if "segments" in recipe.needs and dataset.labels and "segments" not in dataset.labels:
        warning = "the input has no outlines, so every object's mask is empty; leave out masks=true"
        dataset = replace(dataset, warnings=(*dataset.warnings, warning))
    dataset = replace(dataset, has_distinct_names=are_distinct(total.names))
    label_total = settings.label_total
    if label_total == "mean":
        label_total = round(total.characters / samples * settings.batch_size)
    input_digest = digest(total.digest, msgspec.json.encode(dataset)).hex()
    plan = Plan(
        dataset,
        layout,
        total.listed,
        input_digest,
        label_total,
        census=total.census if dataset.origins else None,
        input_bytes=total.input_bytes,
        probe=total.probe and msgspec.msgpack.decode(total.probe[1], type=Reference),
        unused_files=total.skipped["unused_file"],
    )
    shards = (
        min(settings.shards, layout.batches)
        if settings.shards
        else _default_shards(recipe, settings, plan)
    )
    return replace(plan, layout=replace(layout, shards=shards)), bucket_starts(total.usable)


def _refuse_bad_samples(settings: Settings, total: Tally) -> None:
    samples = total.listed - total.skipped["unused_file"]
    allowed = settings.rejections_allowed(samples)
    if total.bad <= allowed:
        return
    lines = [f"{key}: {detail}" for _, key, detail in total.first_bad]
    if total.bad == 1 and not allowed:
        raise DataError(f"{lines[0]}. {REJECT_REMEDY}")
    if total.bad > len(lines):
        lines.append(f"and {total.bad - len(lines):,} more")
    heading = (
        f"{total.bad:,} of {samples:,} samples are bad, and --max-rejected allows {allowed:,}:"
    )
    raise DataError("\n  ".join([heading, *lines]) + f"\n{REJECT_REMEDY}")


def _refuse_idle_ranks(layout: Layout) -> None:
    """A few ranks may be all padding in a tiny set. Far more is a slip of the hand."""
    if layout.replicas > max(2 * layout.samples, _FEW_RANKS) and layout.samples:
        raise UsageError(
            f"--replicas {layout.replicas:,} is far above the {layout.samples:,} usable samples; "
            "give the number of training processes"
        )


def _described(input: str, dataset: Dataset) -> str:
    if not dataset.origins:
        return input
    names = dict.fromkeys(origin.name for origin in dataset.origins)
    return f"the split {dataset.split} of {' and '.join(names)}"


def _refuse_empty(recipe: Recipe, input: str, total: Tally, layout: Layout) -> None:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in sorted(total.skipped.items()))
    skipped = f" (skipped: {reasons})" if reasons else ""
    if not layout.samples:
        raise DataError(
            f"nothing to write: {input} has no usable sample{skipped}; "
            "`beam-prep check` names each one"
        )
    if not layout.batches:
        ranks = f" on each of {layout.replicas} ranks" if layout.replicas > 1 else ""
        raise DataError(
            f"nothing to write: {layout.samples:,} usable samples{skipped} do not fill a batch of "
            f"{layout.batch_size}{ranks} in {input}; lower --batch-size, or use --remainder keep"
        )
    if recipe.is_per_sample and not layout.positions(layout.batches - 1):
        raise DataError(
            f"{layout.samples:,} samples do not give {layout.replicas} ranks equal steps, and "
            "these records cannot be padded; use --remainder drop"
        )


def _default_shards(recipe: Recipe, settings: Settings, plan: Plan) -> int:
    layout = plan.layout
    fewest = default_shards(layout, 0)
    if fewest == default_shards(layout, 2**70):
        return fewest
    each = probe_bytes(recipe, settings, plan)
    return default_shards(layout, each * layout.placed * layout.epochs)
