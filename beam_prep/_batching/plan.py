"""From the counts to a plan: is the job sound, and how many batches and shards will it have?"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from .._dataset.headers import blank_samples, header_of
from .._errors import REJECT_REMEDY, BadSample, DataError, UsageError
from .._model.batch import Plan
from .._model.classes import ids_from_one
from .._model.label_loss import refuse_lost_labels
from .._model.layout import Layout, default_shards
from .._model.metadata import Schema
from .._model.randomness import digest
from .._model.reference import Dataset, Reference
from .._model.settings import Settings
from .._model.split_names import standard_name
from .._output.formats import EXPORTS, FORMATS
from .._output.formats.names import are_distinct
from .._recipes.recipe import Recipe
from .._samples.preparer import Preparer
from ..transforms._arrangements.pack import Pack
from ..transforms._labels import in_words
from .estimate import probe_bytes
from .ordering import Order, bucket_starts
from .sampling import Sampler
from .tally import Tally, decode_reference

_FEW_RANKS = 16


class Planned(NamedTuple):
    """All of a job's outputs, by split."""

    plans: dict[str, Plan]
    orders: dict[str, Order]
    reads: set[str]


def make_plans(
    recipe: Recipe, settings: Settings, tallies: Iterable[Tally], *, only: str | None = None
) -> Planned:
    """`only` is the one split that the job writes, of a dataset that has several."""
    totals: defaultdict[str, Tally] = defaultdict(Tally)
    for tally in tallies:
        if tally.listed:
            totals[(tally.dataset or Dataset()).split].merge(tally)
    dataset = next((one.dataset for one in totals.values() if one.dataset), Dataset())
    splits = [only] if only else dataset.outputs or [dataset.split]
    for split in splits:
        totals[split].dataset = replace(dataset, split=split)
    schema = Schema()
    for total in totals.values():  # So that the splits' files have the same columns.
        schema.merge(total.schema)
        total.schema = schema
    plans, orders = {}, {}
    for split in splits:
        sampler = sampler_of(recipe, settings, totals[split])
        plans[split] = plan = make_plan(recipe, settings, totals[split], sampler)
        orders[split] = Order(plan.layout, bucket_starts(totals[split].usable), sampler)
    return Planned(plans, orders, {path for total in totals.values() for path in total.reads})


def sampler_of(recipe: Recipe, settings: Settings, total: Tally) -> Sampler | None:
    if settings.is_sampled and isinstance(recipe.arrangement, Pack):
        raise UsageError(
            "a pack holds each sample once; give --weights, --input-weights and --repeats to the "
            "recipe that reads it"
        )
    return Sampler(settings, total.dataset or Dataset(), total.traits) if total.traits else None


def make_plan(recipe: Recipe, settings: Settings, total: Tally, sampler: Sampler | None) -> Plan:
    usable = total.listed - total.skipped.total()
    samples = sampler.length if sampler else usable
    layout = Layout(
        samples, settings.batch_size, settings.remainder, settings.replicas, settings.epochs
    )
    _refuse_bad_samples(settings, total)
    _refuse_idle_ranks(layout)
    dataset = total.dataset or Dataset()
    _refuse_empty(recipe, _described(dataset), total, layout)
    if dataset.origins:
        _refuse_lacking_labels(recipe, dataset)
    if dataset.origins and "boxes" in recipe.labels_from(dataset):
        _try_boxes(dataset, [decode_reference(encoded) for _, encoded in total.with_objects])
    _refuse_lacking_outlines(recipe, dataset, total)
    warnings = _warnings(recipe, settings, total, sampler)
    dataset = replace(dataset, warnings=(*dataset.warnings, *warnings))
    if recipe.alphabet_learner:
        dataset = _with_alphabet(recipe, dataset, total.alphabet)
    dataset = total.schema.of(replace(dataset, has_distinct_names=are_distinct(total.names)))
    if export := EXPORTS.get(settings.format):
        read = recipe.labels_from(dataset)
        dataset = export.settled(dataset, read, recipe.needs, total.schema.labels)
    Preparer(recipe, settings, dataset).fields()  # It refuses columns that there are none of.
    label_total = settings.label_total
    if label_total == "mean":
        label_total = round(total.characters / usable * settings.batch_size)
    input_digest = digest(total.digest, msgspec.json.encode(dataset)).hex()
    plan = Plan(
        dataset,
        layout,
        total.listed + samples - usable,
        input_digest,
        label_total,
        census=total.census if dataset.is_edited else None,
        input_bytes=total.input_bytes * samples // usable,
        probe=total.probe and decode_reference(total.probe[1]),
        objects=total.objects * samples // usable,
        repeats=samples - usable,
        unused_files=total.skipped["unused_file"],
    )
    shards = (
        min(settings.shards, layout.batches)
        if settings.shards
        else _default_shards(recipe, settings, plan)
    )
    return replace(plan, layout=replace(layout, shards=shards))


def _warnings(
    recipe: Recipe, settings: Settings, total: Tally, sampler: Sampler | None
) -> Iterator[str]:
    if "boxes" in recipe.needs and not total.objects and not recipe.skips_empty:
        usable = total.listed - total.skipped.total()
        yield f"none of the {usable:,} images has a box; check --input and --source"
    if settings.weights == "repeat-factor" and sampler and sampler.changes_nothing:
        yield (
            f"no class is in under {settings.repeat_threshold:g} of the images, so repeat-factor "
            "repeats none; raise --repeat-threshold"
        )


def _with_alphabet(recipe: Recipe, dataset: Dataset, characters: set[str]) -> Dataset:
    """Line breaks come last, since an alphabet's file cannot hold them."""
    classes = tuple(sorted(characters, key=lambda one: (one in "\r\n", one)))
    dataset = replace(dataset, classes=classes, class_ids=ids_from_one(classes))
    if "labels" not in recipe.fields.values():
        return dataset
    remedy = "take it from the training split alone, and pass that as alphabet or alphabet_file"
    if len(dataset.outputs) > 1:
        raise UsageError(f"alphabet=auto would give each split codes of its own; {remedy}")
    if standard_name(dataset.split) not in ("val", "test"):
        return dataset
    warning = f"this alphabet is the split {dataset.split}'s own; to match a model, {remedy}"
    return replace(dataset, warnings=(*dataset.warnings, warning))


def _refuse_lacking_outlines(recipe: Recipe, dataset: Dataset, total: Tally) -> None:
    """An input without any would give every object an empty mask."""
    if "segments" not in recipe.needs:
        return
    outlined = {dataset.origins[number].name for number in total.outlined if dataset.origins}
    for number, origin in enumerate(dataset.origins):
        if number in total.boxed and origin.name not in outlined:
            other = "leave out this input" if outlined else "use an export that has polygons"
            raise DataError(
                f"{origin.input or origin.name or 'the input'} has boxes but no polygons, so every "
                f"mask would be empty; leave out masks=true to use the boxes alone, or {other}"
            )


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


def _refuse_lacking_labels(recipe: Recipe, dataset: Dataset) -> None:
    """A source is asked this when it is opened, but references may come from anywhere."""
    drawn = {"mask"} if "segments" in dataset.labels else set()
    if lacking := recipe.needs - {*dataset.labels, *drawn, "boxes", "segments", "corners"}:
        raise DataError(
            f"{recipe.name} needs {in_words(lacking)}, but {_described(dataset)} has none; "
            "choose another recipe"
        )


def _try_boxes(dataset: Dataset, references: list[Reference]) -> None:
    """On the images' headers, so that a misread dataset stops before anything is written."""
    objects, lost = 0, []
    for reference in references:
        with suppress(BadSample):
            header = header_of(reference, dataset.listed_as(reference).max_pixels)
            for sample in (
                ()
                if reference.window
                else blank_samples(reference, dataset, header, frozenset({"boxes"}))
            ):
                lost += [
                    f"{reference.key}: {note.detail}"
                    for note in sample.notes
                    if note.reason == "empty_box"
                ]
            objects += len(reference.objects)
    refuse_lost_labels(objects, {"empty_box": len(lost)}, min(lost, default=""))


def _described(dataset: Dataset) -> str:
    if not dataset.is_edited:
        return next((one.input for one in dataset.origins if one.input), "what the pipeline gave")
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
    if count := FORMATS[settings.format].default_shards:
        return count * layout.replicas
    fewest = default_shards(layout, 0)
    if fewest == default_shards(layout, 2**70):
        return fewest
    each = probe_bytes(recipe, settings, plan)
    return default_shards(layout, each * layout.placed * layout.epochs)
