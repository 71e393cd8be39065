"""What a split goes by: the dataset as `pack` lists it, whatever the recipe reads of it.

Most recipes' own listing says all of that. For the others, the job also lists the basis, whose
samples are dealt and never written. Its own samples then follow the ones with their pixels.
"""

import dataclasses
from collections.abc import Mapping

from .._model.reference import Dataset
from .._recipes.recipe import Recipe
from .._sources.listing import Query, reading_of, request_of
from .._storage.folder_files import Folders
from ..transforms._labels import EVERY_KIND


def split_kinds(listed: Dataset) -> frozenset[str]:
    """The kinds of label that count. Not all formats hold masks, so they count only alone."""
    kinds = {"label", "text", "boxes" if "boxes" in listed.labels else "mask"}
    return frozenset(kinds.intersection(listed.labels))


def decides_split(dataset: Dataset) -> bool:
    return not dataset.origins[0].basis_samples


def basis_query(query: Query) -> Query:
    settings = dataclasses.replace(query.settings, format="webdataset")
    return Query(query.input, settings, wants=EVERY_KIND, output=query.output)


def can_stand_for_basis(
    recipe: Recipe, query: Query, listings: list[Dataset], walked: Mapping[str, Folders]
) -> bool:
    """`listings` are what the recipe has listed for `query`."""
    if query.wants == EVERY_KIND and not query.needs:
        return True
    whole = basis_query(query)
    source, request = reading_of(whole, request_of(whole, walked))
    for listed in listings:
        read = recipe.labels_from(listed)
        if (listed.source, listed.root) != (source, request.root):
            return False
        if split_kinds(listed) - read - ({"boxes"} if recipe.draws_masks(listed) else set()):
            return False
        if listed.box_classes and "mask" in query.needs:  # It lists only those with a mask.
            return False
    return True
