"""What became of each sample, and what those changes add up to."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from .._dataset.scratch import Scratch
from .._model import metadata
from .._model.reference import Dataset, Reference
from ..transforms._labels import ON_OBJECTS, in_words
from .labels import FLAGS

Kind = Literal["added", "removed", "image_changed", "labels_changed", "moved", "renamed"]
KINDS: tuple[Kind, ...] = get_args(Kind)
DRAWN = 24
"""Of each kind, the changes whose references are kept."""


class Side(Struct, array_like=True, gc=False):
    """A sample in one version."""

    key: str
    split: str
    reference: bytes
    rows: list[int] = []
    """Its objects that are not so in the other version."""


class Change(Struct, array_like=True):
    kinds: list[Kind]
    old: Side | None
    new: Side | None
    detail: str = ""
    classes: dict[str, int] = {}
    """What each class gains, or loses."""

    @property
    def sample(self) -> Side:
        """As the new version has it, unless it was removed."""
        sample = self.new or self.old
        assert sample, "a change is of a sample"
        return sample


class Version(Struct):
    dataset: Dataset
    is_indexed: bool
    """Whether it is a pack whose index has the checksums, unlike a YOLO or COCO export."""
    samples: int = 0
    unreadable: int = 0

    @property
    def format(self) -> object:
        listed = (origin.dataset for origin in self.dataset.origins)
        return self.is_indexed or {(one.source, one.boxes) for one in listed}

    def reference(self, side: Side) -> Reference:
        return replace(metadata.decode(side.reference), dataset=self.dataset)


@dataclass(frozen=True)
class Diff:
    old: Version
    new: Version
    changes: list[Change]
    """In the new version's order, and then the removed."""

    def of_kind(self, kind: Kind) -> list[Change]:
        return [change for change in self.changes if kind in change.kinds]

    @property
    def unchanged(self) -> int:
        return self.new.samples - sum(change.new is not None for change in self.changes)

    def class_changes(self) -> dict[str, dict[str, int]]:
        """The largest first."""
        gained, lost = Counter[str](), Counter[str]()
        for name, count in (entry for change in self.changes for entry in change.classes.items()):
            (gained if count > 0 else lost)[name] += abs(count)
        return {
            name: {"gained": gained[name], "lost": lost[name], "change": gained[name] - lost[name]}
            for name, _ in (gained + lost).most_common()
        }

    @property
    def warnings(self) -> list[str]:
        found = [
            f"the images of {one.unreadable:,} samples of the {name} version cannot be read; "
            "`beam-prep check` names them"
            for name, one in (("old", self.old), ("new", self.new))
            if one.unreadable
        ]
        old, new = self.old.dataset, self.new.dataset
        if skipped := in_words(
            {*old.labels, *new.labels} & ON_OBJECTS - compared_kinds(self.old, self.new)
        ):
            found.append(f"{skipped} were not compared, as only one of the two formats has them")
        if renumbered := [
            name
            for name in old.classes
            if name in new.classes and old.classes.index(name) != new.classes.index(name)
        ]:
            found.append(
                f"{len(renumbered):,} classes, such as {renumbered[0]}, have another place in the "
                "class list; labels were compared by their names"
            )
        return found

    def document(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            **{kind: [one.sample.key for one in self.of_kind(kind)] for kind in KINDS},
            "unchanged": self.unchanged,
            "classes": self.class_changes(),
            "changes": [
                {
                    "kinds": one.kinds,
                    "old": _place(one.old),
                    "new": _place(one.new),
                    "detail": one.detail,
                }
                for one in self.changes
            ],
            "warnings": self.warnings,
        }


def compared_kinds(old: Version, new: Version) -> set[str]:
    """What one format cannot hold is no change. Within one format, everything counts."""
    if old.format == new.format:
        return {FLAGS, *ON_OBJECTS}
    return set[str](ON_OBJECTS).intersection(old.dataset.labels, new.dataset.labels)


def _place(side: Side | None) -> dict[str, str] | None:
    return {"key": side.key, "split": side.split} if side else None


def assemble(scratch: Scratch) -> Diff:
    [(old, new)] = (
        msgspec.msgpack.decode(data, type=tuple[Version, Version])
        for data in scratch.read_all("versions")
    )
    changes, counts = [], Counter[Kind]()
    for data in scratch.read_all("changes"):
        for change in msgspec.msgpack.decode(data, type=list[Change]):
            counts.update(change.kinds)
            if all(counts[kind] > DRAWN for kind in change.kinds):
                for side in filter(None, (change.old, change.new)):
                    side.reference = b""
            changes.append(change)
    return Diff(old, new, changes)
