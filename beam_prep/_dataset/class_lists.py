"""One class list for several inputs."""

import re
from collections.abc import Sequence

from .._errors import DataError
from .._model.classes import Positions, ids_from_one, positions_in
from .._model.reference import Dataset, Origin
from .._recipes.recipe import Recipe


def natural_order(name: str) -> list[tuple[int, str]]:
    """A sort key under which `day9` comes before `day10`."""
    return [(int(digits or -1), text) for digits, text in re.findall(r"(\d*)(\D*)", name)]


def joined_classes(
    recipe: Recipe, listings: Sequence[Origin]
) -> tuple[tuple[str, ...], tuple[int, ...], list[Positions]]:
    """The names, their ids, and where each listing's classes are among them."""
    named = _leading_first([listing for listing in listings if listing.dataset.classes])
    for listing in listings:
        if named and not listing.dataset.classes and "mask" in recipe.labels_from(listing.dataset):
            raise DataError(
                f"the masks of {listing.dataset.root} have no class names, so they cannot be "
                "joined to the others by name; put a classes.txt there, or pass --classes"
            )
    if len({dataset.classes for dataset in named}) == 1:
        # Left as it is: a list may hold a name twice, as ImageNet's does `crane`.
        classes = named[0].classes
        positions = [tuple(range(len(listing.dataset.classes))) for listing in listings]
        if len({dataset.class_ids for dataset in named}) == 1:
            return classes, named[0].class_ids, positions
    else:
        classes = tuple(dict.fromkeys(name for dataset in named for name in dataset.classes))
        positions = [positions_in(classes, one.dataset.classes) for one in listings]
    return classes, _ids_of_packs(classes, named) or ids_from_one(classes), positions


def _leading_first(listings: list[Origin]) -> list[Dataset]:
    """In the order given, unless their lists agree; then in an order that is not the user's.

    Packs go by their names, so that a later one only appends. Of other inputs the fullest leads.
    """
    given = [listing.dataset for listing in listings]
    if len({listing.name for listing in listings}) < 2:
        return given
    by_name = [one.dataset for one in sorted(listings, key=lambda one: natural_order(one.name))]
    fullest = max(by_name, key=lambda one: len(set(one.classes)))
    if not all(_agrees(one.classes, fullest.classes) for one in given):
        return given
    return by_name if _are_packs(given) else [fullest, *by_name]


def _agrees(names: Sequence[str], fullest: Sequence[str]) -> bool:
    """Whether they are the same names, or some of them in the same order."""
    remaining = iter(fullest)
    return set(names) == set(fullest) or all(name in remaining for name in names)


def _are_packs(datasets: Sequence[Dataset]) -> bool:
    return all(dataset.source == "pack" for dataset in datasets)


def _ids_of_packs(classes: Sequence[str], datasets: Sequence[Dataset]) -> tuple[int, ...]:
    """A class keeps the id that it first had, unless an earlier class has that one."""
    ids: dict[str, int] = {}
    taken: set[int] = set()
    for dataset in datasets if _are_packs(datasets) else ():
        for name, own in zip(dataset.classes, dataset.class_ids, strict=True):
            if name not in ids:
                ids[name] = max(taken) + 1 if own in taken else own
                taken.add(ids[name])
    return tuple(ids[name] for name in classes) if len(ids) == len(classes) else ()
