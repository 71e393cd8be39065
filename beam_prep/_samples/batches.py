"""Taking a planned `Batch` through the `Preparer`, with its findings."""

from .._errors import DataError
from .._model.batch import Batch
from .._model.reference import Finding
from .._model.settings import Settings
from .._recipes.recipe import Recipe
from .batch_decoder import decode
from .preparer import Preparer


def augment(batch: Batch, recipe: Recipe, settings: Settings) -> Batch:
    preparer = Preparer(recipe, settings, batch._plan.dataset)
    step = batch._plan.layout.step_of(batch.number)
    if batch._cast.partners:
        _check_count(batch)
    samples = preparer.augment(
        batch.samples, batch.epoch, step, batch._cast, batch._partner_samples
    )
    return batch.replace(samples=samples, _partner_samples=[])


def encode(batch: Batch, recipe: Recipe, settings: Settings) -> Batch:
    if batch._kept_receipt is not None:
        return batch
    _check_count(batch)
    fields, keys, notes = Preparer(recipe, settings, batch._plan.dataset).encode(batch.samples)
    repairs = [Finding(key, "repaired", *note, batch.epoch) for key, note in notes]
    return batch.replace(samples=[], fields=fields, _keys=keys, _findings=batch._findings + repairs)


def _check_count(batch: Batch) -> None:
    if len(batch.samples) != len(batch.references):
        raise DataError(
            f"batch {batch.number} has {len(batch.samples)} samples instead of "
            f"{len(batch.references)}; filter references before PlanBatches, not samples after it"
        )


def prepare(batch: Batch, recipe: Recipe, settings: Settings) -> Batch:
    """Decode, augment and encode."""
    return encode(augment(decode(batch, recipe), recipe, settings), recipe, settings)
