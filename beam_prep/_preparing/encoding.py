"""From finished samples to the fields that are stored."""

from typing import Any

import numpy as np

from .._errors import DataError
from .._job.job import Job
from .._model.batch import Batch
from .._model.reference import Dataset, Finding
from ..transforms._arrangements.base import Context
from ..transforms._kernels.encoding import encode_image
from ..transforms._sample import IGNORE, Sample


def encode(batch: Batch, job: Job) -> Batch:
    if batch._kept_receipt is not None:
        return batch
    if len(batch.samples) != len(batch.references):
        raise DataError(
            f"batch {batch.number} has {len(batch.samples)} samples instead of "
            f"{len(batch.references)}; filter references before PlanBatches, not samples after it"
        )
    samples, recipe = _with_padding(batch.samples, job), job._recipe
    context = context_of(job, batch._plan.dataset)
    columns = {}
    if recipe.arrangement.image_field:
        _check_sizes(samples, job)
        context.canvas = recipe.tensor.canvas([sample.size for sample in samples])
    if recipe.arrangement.image_field in recipe.fields.values():
        columns[str(recipe.arrangement.image_field)] = _images(samples, job)
    try:
        columns |= recipe.arrangement(samples, context)
    except ValueError as error:
        raise DataError(f"the batch that starts with {samples[0].key}: {error}") from error
    notes = [*((one.key, note) for one in samples for note in one.notes), *context.notes]
    repairs = [Finding(key, "repaired", *note, batch.epoch) for key, note in notes]
    return batch.replace(
        samples=[],
        fields={name: columns[source] for name, source in recipe.fields.items()},
        _keys=[sample.key for sample in samples],
        _findings=batch._findings + repairs,
    )


def context_of(job: Job, dataset: Dataset) -> Context:
    store = job._settings.store_images
    return Context(
        dataset.classes,
        dataset.class_ids,
        job._recipe.tensor,
        image_format=store if store in ("jpeg", "png") else None,
        jpeg_quality=job._settings.jpeg_quality,
    )


def _with_padding(samples: list[Sample], job: Job) -> list[Sample]:
    """A stand-in, which only lends its size to an empty batch, is padding too."""
    real = [sample for sample in samples if sample.key]
    slots = job._settings.batch_size if job._settings.remainder == "pad" else len(samples)
    if len(real) == slots:
        return real
    last = samples[-1]
    mask = None if last.mask is None else np.full_like(last.mask, IGNORE)
    return real + [Sample("", np.zeros_like(last.image), mask, image_id=-1)] * (slots - len(real))


def _check_sizes(samples: list[Sample], job: Job) -> None:
    first = samples[0]
    other = next((sample for sample in samples if sample.size != first.size), None)
    if other and job._recipe.tensor.pad_to is None:
        described = (f"{one.key} is {one.size[1]}x{one.size[0]}" for one in (first, other))
        raise DataError(
            "{} but {}, and one batch must have one size; ".format(*described)
            + "use --batch-size 1, or add a resize to the recipe"
        )


def _images(samples: list[Sample], job: Job) -> Any:
    images, settings = [sample.image for sample in samples], job._settings
    if settings.store_images == "default":
        return job._recipe.tensor.stack(images, blank=[not sample.key for sample in samples])
    if settings.store_images == "uint8":
        return images
    return [encode_image(image, settings.store_images, settings.jpeg_quality) for image in images]
