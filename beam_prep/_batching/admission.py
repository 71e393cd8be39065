"""What a recipe can use of a listing."""

from collections.abc import Iterator

from .._errors import DataError
from .._model.classes import ids_from_one
from .._model.reference import Dataset, Reference, Skip
from .._model.settings import Settings
from .._recipes.recipe import Recipe
from .._sources.common.base import Part
from .._sources.listing import given_classes, safe_split
from .._storage.tree import Tree


def own_dataset(input: str, settings: Settings) -> Dataset:
    """For references that a user's pipeline made itself."""
    classes = given_classes(settings, Tree()) or ()
    return Dataset("custom", safe_split(settings.split), input, classes, ids_from_one(classes))


def load_part(recipe: Recipe, dataset: Dataset, start: int, part: Part) -> Iterator[Reference]:
    """One reference for each item, marked if it is to be skipped."""
    objection = recipe.arrangement.objection
    needs_mask = "mask" in recipe.labels_from(dataset) and "mask" in dataset.labels
    skips_empty = recipe.skips_empty
    references = list(part.load(part.items))
    if len(references) != len(part.items):
        raise DataError(
            f"the source gave {len(references)} references for {len(part.items)} samples"
        )
    for index, reference in enumerate(references, start):
        reference.index, reference.dataset = index, dataset
        if reference.skip is None:
            may_lack_mask = bool(dataset.box_classes) and reference.mask is None
            reference.skip = _missing_file(reference, needs_mask and not may_lack_mask)
        if reference.skip is None and (found := objection(reference)):
            reference.skip = Skip(found.reason, found.detail, False, found.characters)
        if reference.skip is None and skips_empty and all(one.crowd for one in reference.objects):
            reference.skip = Skip("no_objects", "it has no object to train on", bad=False)
        yield reference


def _missing_file(reference: Reference, needs_mask: bool) -> Skip | None:
    if reference.image.size < 0:
        return Skip("missing_file", f"{reference.image.path} does not exist")
    if needs_mask and reference.mask is None:
        return Skip("missing_file", f"{reference.image.path} has no mask")
    if needs_mask and reference.mask and not reference.mask.exists:
        return Skip("missing_file", f"its mask {reference.mask.path} does not exist")
    return None
