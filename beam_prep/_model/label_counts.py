"""What the samples of a dataset really have. An export goes by it, and not by what is declared."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from .reference import Annotation, Reference

IGNORE_REGION = "ignore_region"
"""The attribute of a crowd of no class, whose pixels a class mask ignores."""
SINGLE_POINT = "single_point"
"""The attribute of one keypoint, in a box of two pixels."""

Trait = Literal[
    "sample",
    "no_label",
    "no_mask",
    "crowd",
    "object",
    "polygon",
    "turned_box",
    "plain_box",
    "pose",
    "single_point",
    "difficult",
    "truncated",
    "posture",
]
"""From `object` on, they count the objects that are no crowds. `posture` is VOC's `pose`."""

_DIGIT = re.compile(rb"\d")
_POLYGONS = msgspec.json.Decoder(list[list[float]], strict=False)


@dataclass
class LabelCounts:
    """Counts merge alike in any order."""

    counts: Counter[Trait] = field(default_factory=Counter)
    examples: dict[Trait, str] = field(default_factory=dict)
    """The first key that has each trait."""
    image_classes: set[tuple[str, int]] = field(default_factory=set)
    """Each split, with each class that one of its images has."""

    def __getitem__(self, trait: Trait) -> int:
        return self.counts[trait]

    def add(self, reference: Reference) -> None:
        traits: list[Trait] = ["sample"]
        if reference.label < 0:
            traits.append("no_label")
        elif reference.dataset:
            self.image_classes.add((reference.dataset.split, reference.label))
        if reference.mask is None:
            traits.append("no_mask")
        for one in reference.objects:
            traits += _traits_of(one)
        self.counts.update(traits)
        self._add_examples(dict.fromkeys(traits, reference.key))

    def merge(self, other: "LabelCounts") -> None:
        self.counts.update(other.counts)
        self.image_classes |= other.image_classes
        self._add_examples(other.examples)

    def _add_examples(self, examples: dict[Trait, str]) -> None:
        for trait, key in examples.items():
            self.examples[trait] = min(key, self.examples.get(trait, key))


def has_numbers(json: bytes | msgspec.Raw) -> bool:
    """COCO files write an absent polygon or pose in many ways, none of which has a digit."""
    return bool(_DIGIT.search(json))


def has_outline(annotation: Annotation) -> bool:
    outline = annotation.segmentation
    return has_numbers(outline) if isinstance(outline, bytes) else any(outline)


def _traits_of(one: Annotation) -> list[Trait]:
    if one.crowd:
        return ["crowd"]
    x1, y1, x2, y2 = one.box
    is_point = bool(one.attributes.get(SINGLE_POINT))
    is_turned = tuple(one.corners) not in ((), (x1, y1, x2, y1, x2, y2, x1, y2))
    is_outlined = has_outline(one)
    present: dict[Trait, object] = {
        "object": True,
        "polygon": is_outlined and not _is_outlined_by_corners(one),
        "turned_box": is_turned,
        "plain_box": not (is_outlined or is_turned or is_point),
        "pose": not is_point and any(one.keypoints[2::3]),
        "single_point": is_point,
        "difficult": one.difficult,
        "truncated": one.truncated,
        "posture": one.pose,
    }
    return [trait for trait, is_present in present.items() if is_present]


def _is_outlined_by_corners(one: Annotation) -> bool:
    if not one.corners:
        return False
    outline = one.segmentation
    try:
        rings = _POLYGONS.decode(outline) if isinstance(outline, bytes) else outline
    except msgspec.DecodeError:  # Run lengths.
        return False
    return list(map(tuple, rings)) == [tuple(one.corners)]
