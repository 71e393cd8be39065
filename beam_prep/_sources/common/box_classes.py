"""A set whose boxes and masks number their classes apart, as VOC's do.

A pack has one class list, the masks'. It keeps the boxes' own for recipes that read no masks.
"""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from ..._model.reference import Dataset, Reference
from .base import Request

MASKS_NOT_HELD = "the class masks are left out, since this --format holds none"


def under_mask_classes(
    request: Request, dataset: Dataset, references: Iterable[Reference]
) -> tuple[Dataset, Iterable[Reference]]:
    """The boxes move to the masks' classes. If they cannot, the masks are left out."""
    own, classes = dataset.box_classes, dataset.classes
    lacking = [name for name in own if name not in classes[1:]]
    if not lacking:
        return dataset, renumbered(references, own, classes)
    request.warn(
        f"the masks are left out, since their classes after the background lack the boxes' "
        f"{lacking[0]!r}; list the background and all classes in --classes to keep both"
    )
    labels = tuple(kind for kind in dataset.labels if kind != "mask")
    boxes_only = replace(dataset, classes=own, box_classes=(), labels=labels)
    return boxes_only, without_masks(references)


def renumbered(
    references: Iterable[Reference], old: Sequence[str], new: Sequence[str]
) -> Iterator[Reference]:
    positions = {number: new.index(name) for number, name in enumerate(old) if name in new}
    for reference in references:
        # The stand-in for a box that was taken out has the label 0, which may be the background.
        objects = (replace(one, label=positions.get(one.label, 0)) for one in reference.objects)
        yield replace(reference, objects=tuple(objects))


def without_masks(references: Iterable[Reference]) -> Iterator[Reference]:
    return (replace(reference, mask=None) for reference in references)


def box_classes_of(dataset: Dataset) -> list[str]:
    """As merging and editing have left them. Empty if boxes and masks have one list."""
    if not any(origin.dataset.box_classes for origin in dataset.origins):
        return list(dataset.box_classes)
    positions = (
        origin.positions[origin.dataset.classes.index(name)]
        for origin in dataset.origins
        for name in origin.dataset.box_classes or origin.dataset.classes
    )
    return [dataset.classes[number] for number in dict.fromkeys(positions) if number >= 0]
