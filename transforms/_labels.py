"""The kinds of label that a dataset can have."""

from collections.abc import Collection
from typing import Any, Literal, NamedTuple

Kind = Literal["mask", "boxes", "segments", "keypoints", "corners", "text", "label"]


class LabelKind(NamedTuple):
    words: str
    """As messages name it."""
    field: str
    """The attribute that holds it: of a `Reference`, or of each `Annotation`."""
    is_on_objects: bool = False
    """Such a kind comes only with boxes."""


KINDS: dict[Kind, LabelKind] = {
    "mask": LabelKind("masks", "mask"),
    "boxes": LabelKind("boxes", "objects"),
    "segments": LabelKind("polygons", "segmentation", is_on_objects=True),
    "keypoints": LabelKind("keypoints", "keypoints", is_on_objects=True),
    "corners": LabelKind("oriented boxes", "corners", is_on_objects=True),
    "text": LabelKind("text labels", "text"),
    "label": LabelKind("image classes", "labels"),
}
EVERY_KIND: frozenset[str] = frozenset(KINDS)
ON_OBJECTS = frozenset(name for name, kind in KINDS.items() if kind.is_on_objects)


def in_words(kinds: Collection[str]) -> str:
    return " and ".join(kind.words for name, kind in KINDS.items() if name in kinds)


def kinds_in(reference: Any, among: Collection[str] = EVERY_KIND) -> set[str]:
    """The kinds of label that a `Reference` really has."""
    found = {"label"} if "label" in among and reference.label != -1 else set()
    for name, (_, field, is_on_objects) in KINDS.items():
        holders = reference.objects if is_on_objects else [reference]
        if name in among and any(getattr(holder, field) for holder in holders):
            found.add(name)
    return found
