"""A close look at one sample, or one pair, whose digests left a doubt."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from .._errors import BadSample
from .._model import metadata
from .._model.census import classes_in
from .._model.reference import Reference
from .._samples.decoding import decode_sample, fetch
from .changes import Change, Kind, Side, Version, compared_kinds
from .labels import Labelled, difference, read_labels

DOUBTS = np.dtype([(name, "?") for name in ("content", "labels", "split", "name")])
"""Which of a pair's digests differ."""


class Loaded(NamedTuple):
    version: Version
    reference: Reference

    def side(self) -> Side:
        origin = self.version.dataset.origins[self.reference.origin]
        split = origin.split or origin.dataset.split
        return Side(self.reference.key, split, metadata.encode(self.reference))

    def labels(self) -> Labelled:
        """Raises `BadSample`."""
        if skip := self.reference.skip:
            raise BadSample(skip.reason, skip.detail)
        return read_labels(self.reference, self.version.dataset)

    def class_counts(self) -> Counter[str]:
        """Only a mask needs more than its reference."""
        if self.reference.mask and not self.reference.objects:
            try:
                return self.labels().class_counts()
            except BadSample:
                return Counter()
        names = dict(enumerate(self.version.dataset.classes))
        return Counter(names[label] for label in classes_in(self.reference) if label in names)


def change_between(old: Loaded | None, new: Loaded | None, doubts: np.void) -> Change:
    """It has no kinds if there turns out to be none."""
    kinds: list[Kind] = []
    words: list[str] = []
    change = Change(kinds, old.side() if old else None, new.side() if new else None)
    if old and new and change.old and change.new:
        if doubts["content"] and not _have_same_pixels(old, new):
            kinds.append("image_changed")
        if doubts["labels"]:
            try:
                found = difference(
                    old.labels(), new.labels(), compared_kinds(old.version, new.version)
                )
                words, (change.old.rows, change.new.rows) = found
            except BadSample as problem:
                words = [problem.detail]
        kinds += ["labels_changed"] if words else []
        if doubts["split"]:
            kinds.append("moved")
            words.append(f"moved from {change.old.split} to {change.new.split}")
        if doubts["name"]:
            kinds.append("renamed")
            words.append(f"was {change.old.key}")
    else:
        kinds.append("added" if new else "removed")
    change.detail = "; ".join(words)
    if not (old and new) or "labels_changed" in kinds:
        counts = new.class_counts() if new else Counter[str]()
        counts.subtract(old.class_counts() if old else ())
        change.classes = {name: count for name, count in counts.items() if count}
    return change


def _have_same_pixels(old: Loaded, new: Loaded) -> bool:
    """Of two files whose bytes differ. Two packs are taken at their checksums."""
    if old.version.is_indexed and new.version.is_indexed:
        return False
    try:
        before, after = (
            decode_sample(fetch(one.reference, frozenset()), one.version.dataset, frozenset()).image
            for one in (old, new)
        )
    except BadSample:
        return False
    return np.array_equal(before, after)
