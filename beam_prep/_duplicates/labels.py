"""Whether copies of an image are labelled alike, once they are turned and cropped alike."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from .._storage.staged import crc32c
from ..transforms._sample import Array, Sample
from .box_index import Box, BoxIndex
from .crops import fit_crops
from .masks import Regions, regions_of
from .similarity import LEAST_CROP_CORRELATION, TURNS, Turn, correlations, features, turned

_ROUNDING = 1.5
"""In pixels: what converting a box to another format can move it by."""
_CROP_ERROR = 0.3
"""Of a crop's size: how far off its estimate may be."""
_LOOK_BACK = 16
"""Variants that a member is held against. Sorting has brought its like near."""


class Labels(Struct, array_like=True, gc=False):
    """A kind that a sample's dataset lacks is left out, and contradicts nothing."""

    classes: tuple[int, ...] | None = None
    text: str = ""
    shapes: dict[str, bytes] = {}
    """By kind, rows of float32: a class, then a box in fractions of the image."""
    mask_checksum: int | None = None

    def rows(self, kind: str) -> Array:
        return np.frombuffer(self.shapes[kind], np.float32).reshape(-1, 5)


def labels_of(sample: Sample, kinds: Collection[str], regions: Regions | None = None) -> Labels:
    objects, shapes, checksum = sample.objects, {}, None
    if "boxes" in kinds:
        shapes["boxes"] = objects.classes, objects.boxes
    if objects.keypoints is not None:
        rows, points = np.nonzero(objects.keypoints[..., 2])
        shapes["keypoints"] = objects.classes[rows], np.tile(objects.keypoints[rows, points, :2], 2)
    if sample.mask is not None:
        regions, checksum = regions or regions_of(sample.mask), crc32c(sample.mask.tobytes())
        shapes["masks"] = regions.classes, regions.boxes
    scale = sample.size[::-1] * 2
    packed = {
        kind: np.column_stack([classes, boxes / scale]).astype(np.float32).tobytes()
        for kind, (classes, boxes) in shapes.items()
    }
    own = (sample.label,) if sample.label >= 0 else tuple(sample.labels) or None
    return Labels(own, sample.text, packed, checksum)


class Copies:
    """A group of copies, each with its labels moved to where they lie on the first."""

    def __init__(self, fingerprints: Array, labels: Sequence[Labels]) -> None:
        self._digests, self._labels = fingerprints["digest"].tolist(), list(labels)
        self._slacks = _ROUNDING / fingerprints["size"].min(axis=1)
        rows = np.flatnonzero(fingerprints["digest"] != fingerprints["digest"][0])
        if len(rows) and any(one.shapes for one in labels):
            turns, crops = _alignments(fingerprints[:1], fingerprints[rows])
            self._slacks[rows] += _CROP_ERROR * np.abs(crops).max(axis=1)
            for row, turn, crop in zip(rows.tolist(), turns.tolist(), crops, strict=True):
                self._labels[row] = _moved(labels[row], TURNS[turn], crop)

    def variants(self) -> list[int]:
        """For each member: the one that stands for all that are labelled as it is."""
        leaders: list[int] = []
        found = [0] * len(self._labels)
        for row in sorted(range(len(found)), key=lambda row: _order(self._labels[row])):
            alike = (
                one for one in reversed(leaders[-_LOOK_BACK:]) if not self.difference(one, row)
            )
            found[row] = next(alike, row)
            if found[row] == row:
                leaders.append(row)
        return found

    def difference(self, first: int, second: int, names: Sequence[str] = ()) -> str:
        """In words; empty if there is none."""
        one, other = self._labels[first], self._labels[second]
        if one.classes and other.classes and one.classes != other.classes:
            ours, theirs = (
                " + ".join(names[label] if names else str(label) for label in own)
                for own in (one.classes, other.classes)
            )
            return f"the classes {ours} and {theirs}"
        if one.text and other.text and one.text != other.text:
            return f"the texts {one.text!r} and {other.text!r}"
        checksums = {one.mask_checksum, other.mask_checksum} - {None}
        if self._digests[first] == self._digests[second] and len(checksums) > 1:
            return "different masks"
        slack = float(max(self._slacks[first], self._slacks[second]))
        for kind in (kind for kind in one.shapes if kind in other.shapes):
            if one.shapes[kind] != other.shapes[kind] and (
                found := _shape_difference(kind, one.rows(kind), other.rows(kind), slack)
            ):
                return found
        return ""


def _alignments(first: Array, others: Array) -> tuple[Array, Array]:
    """For each of `others`: the turn that makes it the first, and the edges that it then lacks."""
    scores = correlations(features(first), features(others))
    # An image that is its own mirror image is taken to lie as the first does.
    is_turned = scores.max(axis=1) > np.maximum(scores[:, 0] + 0.002, LEAST_CROP_CORRELATION)
    turns = np.where(is_turned, scores.argmax(axis=1), 0)
    crops = np.zeros((len(others), 4))
    for rows in np.array_split(np.arange(len(others)), 1 + len(others) // 4096):
        edges, is_crop = fit_crops(first.repeat(len(rows)), turned(others[rows], turns[rows]))
        crops[rows] = edges * is_crop[:, None]
    return turns, crops


def _moved(labels: Labels, turn: Turn, crop: Array) -> Labels:
    shapes = {}
    for kind in labels.shapes:
        rows = labels.rows(kind).copy()
        corners = rows[:, 1:].reshape(-1, 2, 2)[..., :: -1 if turn.swaps_axes else 1]
        corners = np.sort(0.5 + (corners - 0.5) * (turn.across, turn.down), axis=1)
        rows[:, 1:] = (crop[:2] + corners * (1 - crop[:2] - crop[2:])).reshape(-1, 4)
        shapes[kind] = rows.tobytes()
    return replace(labels, shapes=shapes)


def _order(labels: Labels) -> tuple[int, tuple[int, ...], str, list[float]]:
    """Those with the most kinds lead, so that one without labels joins them and not the reverse."""
    kinds = len(labels.shapes) + bool(labels.classes) + bool(labels.text)
    sums = [float(labels.rows(kind).sum()) for kind in labels.shapes]
    return -kinds, labels.classes or (), labels.text, sums


def _shape_difference(kind: str, ours: Array, theirs: Array, slack: float) -> str:
    if _all_match(ours, theirs, slack) and _all_match(theirs, ours, slack):
        return ""
    if kind != "boxes":
        return f"different {kind}"
    if len(ours) != len(theirs):
        return f"{len(ours):,} and {len(theirs):,} boxes"
    is_same_classes = sorted(ours[:, 0]) == sorted(theirs[:, 0])
    return "boxes in different places" if is_same_classes else "boxes of different classes"


def _all_match(ours: Array, theirs: Array, slack: float) -> bool:
    by_class: defaultdict[float, list[Box]] = defaultdict(list)
    for label, *box in theirs.tolist():
        by_class[label].append(box)
    indexes = {label: BoxIndex(boxes, slack) for label, boxes in by_class.items()}
    return all(
        label in indexes and next(indexes[label].matches(box), None) is not None
        for label, *box in ours.tolist()
    )
