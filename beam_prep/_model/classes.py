"""Moving labels from one class list to another. Nothing else renumbers classes."""

from collections.abc import Sequence

from msgspec.structs import replace

from .label_counts import IGNORE_REGION
from .reference import Annotation, Reference, Skip

DROPPED = -1

Positions = tuple[int, ...]
"""For each class of an old list: its place in a new one, or `DROPPED`."""


def positions_in(new: Sequence[str], old: Sequence[str | None]) -> Positions:
    """By name. A name that `new` has twice means its first."""
    places = {name: position for position, name in reversed(list(enumerate(new)))}
    return tuple(places.get(name, DROPPED) if name is not None else DROPPED for name in old)


def through(first: Sequence[int], second: Sequence[int]) -> Positions:
    """The positions after two renumberings."""
    return tuple(DROPPED if position == DROPPED else second[position] for position in first)


def ids_from_one(classes: Sequence[str]) -> tuple[int, ...]:
    """The ids of classes that have none of their own. TensorFlow keeps 0 for the background."""
    return tuple(range(1, len(classes) + 1))


def renumbered(reference: Reference, positions: Sequence[int]) -> Reference:
    """Objects of a dropped class are taken out. Masks are renumbered when they are decoded."""
    used = [*reference.labels, *(one.label for one in reference.objects)]
    if max([reference.label, *used]) >= len(positions) or min(used, default=0) < 0:
        # In a longer list, it would pass for another class.
        detail = f"{(reference.annotation or reference.image).path} has a label that is no class"
        skip = reference.skip or Skip("unknown_class", detail)
        return replace(reference, skip=skip, label=DROPPED, labels=(), objects=())
    objects = tuple(
        replace(one, label=max(0, positions[one.label]))
        for one in reference.objects
        if is_kept(one, positions)
    )
    return replace(
        reference,
        label=positions[reference.label] if reference.label >= 0 else reference.label,
        labels=kept_classes(reference.labels, positions),
        objects=objects,
        mask_classes=kept_classes(reference.mask_classes, positions),
        mask_positions=reference.mask_positions and through(reference.mask_positions, positions),
    )


def is_kept(one: Annotation, positions: Sequence[int]) -> bool:
    """An ignore region has no class to be dropped with."""
    return positions[one.label] != DROPPED or bool(one.attributes.get(IGNORE_REGION))


def kept_classes(labels: Sequence[int], positions: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted({positions[one] for one in labels if one < len(positions)} - {DROPPED}))
