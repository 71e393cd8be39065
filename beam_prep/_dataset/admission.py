"""Which samples a recipe can use. It is asked before planning, so that batches stay full."""

from typing import Any

from msgspec.structs import replace

from .._model.reference import Dataset, Reference, Skip
from .._recipes.recipe import Recipe
from ..transforms._arrangements.base import Arrangement

_NO_OBJECTS = Skip("no_objects", "it has no object to train on", bad=False)


def admit(recipe: Recipe, reference: Reference) -> Reference:
    if reference.skip:
        return reference
    is_empty = recipe.skips_empty and all(one.crowd for one in reference.objects)
    skip = refusal(recipe, reference, is_empty=is_empty)
    return replace(reference, skip=skip) if skip else reference


def refusal(recipe: Recipe, listed: Any, *, is_empty: bool) -> Skip | None:
    """`listed` is a `Reference`, or stands for one."""
    if found := recipe.arrangement.objection(listed):
        return Skip(found.reason, found.detail, False, found.characters)
    return _NO_OBJECTS if is_empty and recipe.skips_empty else None


def has_objections(recipe: Recipe) -> bool:
    return type(recipe.arrangement).objection is not Arrangement.objection


def needs_mask_files(recipe: Recipe, listed: Dataset) -> bool:
    return "mask" in recipe.labels_from(listed) and "mask" in listed.labels


def missing_file(reference: Reference, listed: Dataset, *, needs_mask: bool) -> Skip | None:
    if reference.image.size < 0:
        return Skip("missing_file", f"{reference.image.path} does not exist")
    if needs_mask and reference.mask is None and not listed.box_classes:
        return Skip("missing_file", f"{reference.image.path} has no mask")
    if needs_mask and reference.mask and not reference.mask.exists:
        return Skip("missing_file", f"its mask {reference.mask.path} does not exist")
    return None
