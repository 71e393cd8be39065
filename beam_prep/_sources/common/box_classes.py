"""A set whose boxes and masks number their classes apart, as VOC's do.

A pack has one class list, the masks'. It keeps the boxes' own for recipes that read no masks.
"""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from ..._model import classes
from ..._model.reference import Dataset, Reference
from .base import Request

MASKS_NOT_HELD = "the class masks are left out, since this --format holds none"


def under_mask_classes(
    request: Request, dataset: Dataset, references: Iterable[Reference]
) -> tuple[Dataset, Iterable[Reference]]:
    """The boxes move to the masks' classes. If they cannot, the masks are left out."""
    own = dataset.box_classes
    lacking = [name for name in own if name not in dataset.classes[1:]]
    if not lacking:
        return dataset, renumbered(references, own, dataset.classes)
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
    # The stand-in for a box that was taken out has the label 0, which may be the background.
    positions = [max(0, position) for position in classes.positions_in(new, old)]
    return (classes.renumbered(reference, positions) for reference in references)


def without_masks(references: Iterable[Reference]) -> Iterator[Reference]:
    return (replace(reference, mask=None) for reference in references)
