"""The first samples of a run, made in this process by the run's own functions and draws."""

import dataclasses
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from .._batching.batches import cut_batches
from .._batching.partners import pairing_of
from .._batching.serial import plan_shards
from .._codecs.images import decode_image
from .._dataset.in_process import references_of
from .._dataset.inspection import screened
from .._errors import DataError
from .._job.job import Job, without_screening
from .._model.batch import Batch
from .._model.reference import Dataset, Reference
from .._model.settings import Settings
from .._samples.batch_decoder import decode
from .._samples.batches import augment, encode
from ..transforms._scene import Scene, scene_of
from .scenes import SceneReader


class Pair(NamedTuple):
    before: Scene
    after: Scene | None
    """Turned back from the fields that a run would store. None if it would not store it."""
    remarks: list[str]


class FirstSamples(NamedTuple):
    dataset: Dataset
    pairs: list[Pair]
    usable: int
    fills_a_batch: bool


def listed(job: Job) -> list[Reference]:
    """Bad samples are looked for only where the first ones depend on them, wherever they are."""
    needs_all = job.recipe.mixes or job.settings.label_total or job.settings.needs_sampler
    return list(references_of(job if needs_all else without_screening(job)))


def first_samples(
    job: Job,
    count: int,
    references: list[Reference] | None = None,
    keys: Container[str] | None = None,
) -> FirstSamples:
    """Of one split's `references`; with `keys`, the first of those, each in its own batch."""
    references = references or listed(job)
    settings, dataset = job.settings, replace(references[0].dataset or Dataset(), outputs=())
    references = [replace(reference, dataset=dataset) for reference in references]
    while True:
        usable = sum(reference.skip is None for reference in references)
        fills = settings.remainder != "drop" or usable >= settings.batch_size * settings.replicas
        batches = list(_first_batches(job, _for_planning(settings, fills), references, count, keys))
        try:
            decoded = [decode(batch, job.recipe) for batch in batches]
        except DataError:
            # Taking a bad sample out only moves later ones up, so the rest need not be screened.
            shown = [reference for batch in batches for reference in batch.references]
            skips = {one.key: one.skip for one in screened(job, dataset, shown) if one.skip}
            if not skips:
                raise
            references = [replace(one, skip=skips.get(one.key, one.skip)) for one in references]
        else:
            pairs = [pair for batch in decoded for pair in _pairs(job, batch)]
            return FirstSamples(dataset, pairs, usable, fills)


def _for_planning(settings: Settings, fills_a_batch: bool) -> Settings:
    if not fills_a_batch:
        settings = dataclasses.replace(settings, remainder="keep", replicas=1, label_total=None)
    if settings.label_total:
        return settings
    # Neither changes the first epoch, and choosing a shard count would decode one more image.
    return dataclasses.replace(settings, epochs=1, shards=settings.replicas)


def _first_batches(
    job: Job,
    settings: Settings,
    references: list[Reference],
    count: int,
    keys: Container[str] | None,
) -> Iterator[Batch]:
    """In the order that `read` gives them, cut down to the samples that are shown."""
    planned, blobs = plan_shards(job, references, settings)
    [(split, plan)] = planned.plans.items()
    pairing = pairing_of(job.recipe, job.seed, plan.layout, 0)
    shards: dict[int, Iterator[Batch]] = {}
    for number in range(plan.layout.batches_per_epoch):
        if (shard := plan.layout.shard_of(number)) not in shards:
            shards[shard] = cut_batches(job.recipe, job.seed, plan, blobs[split, shard])
        batch = next(shards[shard])
        names = enumerate(reference.key for reference in batch.references)
        if slots := [slot for slot, key in names if key and (keys is None or key in keys)][:count]:
            positions = batch._cast.positions
            found = dict(zip(positions, (*batch.references, *batch._partners), strict=True))
            cast = pairing.cast([positions[slot] for slot in slots])
            members = [found[position] for position in cast.positions]
            yield batch.replace(
                references=members[: len(slots)],
                _cast=cast,
                _partners=members[len(slots) :],
                _findings=[],
            )
        count -= len(slots)
        if not count:
            return


def _pairs(job: Job, decoded: Batch) -> Iterator[Pair]:
    recipe, store, dataset = job.recipe, job.settings.store_images, decoded._plan.dataset
    unpadded = dataclasses.replace(job.settings, remainder="keep", label_total=None)
    augmented = augment(decoded, recipe, unpadded)
    encoded = encode(augmented, recipe, unpadded)
    fields: dict[str, Any] = encoded.fields | {"key": encoded._keys}
    for name, source in recipe.fields.items():
        if source == recipe.arrangement.image_field and store != "default":
            stored = fields[name]
            images = stored if store == "uint8" else [decode_image(d, name).pixels for d in stored]
            fields[name] = recipe.tensor.stack(images)
    scenes = SceneReader(recipe.document, dataset.classes, dataset.class_ids).scenes(fields)
    for sample, mixed, after in zip(decoded.samples, augmented.samples, scenes, strict=True):
        partners = list(dict.fromkeys(mixed._mixed_with))
        remarks = [f"mixed with {', '.join(partners)}"] if partners else []
        remarks += sorted({one.reason for one in encoded._findings if one.key == sample.key})
        yield Pair(scene_of(sample), after, remarks)
