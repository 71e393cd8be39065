"""What an edited dataset holds, counted while it is planned."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from .reference import Dataset, Origin, Reference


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
        if reference.skip and reference.skip.reason == "unused_file":
            return
        self.listed[reference.origin] += 1
        if reference.skip is None:
            self.kept[reference.origin] += 1
            self.classes.update(classes_in(reference))

    def merge(self, other: "Census") -> None:
        self.listed.update(other.listed)
        self.kept.update(other.kept)
        self.classes.update(other.classes)


def record_of_edits(dataset: Dataset, census: Census | None) -> dict[str, Any]:
    """For the manifest, whose settings hold the options. Empty for one input with no edit."""
    if census is None or not dataset.is_edited:
        return {}
    inputs = [
        {
            "name": origin.name,
            "source": origin.dataset.source,
            "split": origin.dataset.split,
            "key_prefix": origin.prefix,
            "listed": census.listed[number],
            "kept": census.kept[number],
            "classes": _renamings(origin, dataset.classes),
        }
        for number, origin in enumerate(dataset.origins)
        if census.listed[number]
    ]
    counts = Counter(dict.fromkeys(dataset.classes if census.classes else (), 0))
    for label, count in census.classes.items():
        if 0 <= label < len(dataset.classes):
            counts[dataset.classes[label]] += count
    return {"inputs": inputs, "class_counts": dict(counts)}


def _renamings(origin: Origin, classes: tuple[str, ...]) -> dict[str, str | None]:
    names = (None if position < 0 else classes[position] for position in origin.positions)
    return {old: new for old, new in zip(origin.dataset.classes, names, strict=True) if old != new}


def classes_in(reference: Reference) -> list[int]:
    """Those of its mask, if they are known; or else a class for each object, or its label."""
    if reference.mask_classes:
        return [label for label in reference.mask_classes if label >= 0]
    if reference.objects:
        return [one.label for one in reference.objects]
    return [reference.label] if reference.label >= 0 else list(reference.labels)


def box_classes_of(dataset: Dataset) -> list[str]:
    """As merging and editing have left them. Empty if boxes and masks have one list."""
    if not any(origin.dataset.box_classes for origin in dataset.origins):
        return []
    positions = (
        origin.positions[origin.dataset.classes.index(name)]
        for origin in dataset.origins
        for name in origin.dataset.box_classes or origin.dataset.classes
    )
    return [dataset.classes[number] for number in dict.fromkeys(positions) if number >= 0]
