"""What an edited dataset holds, counted while it is planned."""

from collections import Counter
from dataclasses import dataclass, field

from .reference import Reference


@dataclass
class Census:
    """Counts that merge in any order to the same result."""

    listed: Counter[int] = field(default_factory=Counter)
    """Samples, by origin."""
    kept: Counter[int] = field(default_factory=Counter)
    """Those of them that are not skipped."""
    classes: Counter[int] = field(default_factory=Counter)
    """By class: the kept samples' objects and labels, and the masks that are known to show it."""

    def add(self, reference: Reference) -> None:
        self.listed[reference.origin] += 1
        if reference.skip is None:
            self.kept[reference.origin] += 1
            self.classes.update(classes_in(reference))

    def merge(self, other: "Census") -> None:
        self.listed.update(other.listed)
        self.kept.update(other.kept)
        self.classes.update(other.classes)


def classes_in(reference: Reference) -> list[int]:
    """A class for each object; or, without objects, the sample's label or its mask's classes."""
    if reference.objects:
        return [one.label for one in reference.objects]
    return [reference.label] if reference.label >= 0 else list(reference.mask_classes)
