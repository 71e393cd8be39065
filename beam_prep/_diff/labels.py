"""How two samples' labels differ, whatever formats they were read from."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import cv2
import numpy as np

from .._dataset.headers import blank_samples, header_of
from .._duplicates.box_index import BoxIndex
from .._duplicates.masks import regions_of
from .._model.reference import Dataset, Reference
from .._samples.decoding import fetch
from .._samples.masks import read_mask
from .._samples.origins import conventions, with_merged_classes
from ..transforms._kernels.segments import segment_bitmap
from ..transforms._labels import ON_OBJECTS
from ..transforms._sample import IGNORE, Array, Objects, Sample, Segment, Size, box_corners

FLAGS = "flags"
"""Among the kinds of label: objects' flags and attributes, and metadata, which few formats hold."""

_ROUNDING, _RESIZING = 0.25, 1.0
"""In pixels: how far another format, or another size of the image, may move a point."""
_OUTLINE_ERROR, _RESIZED_MASK_ERROR = 0.01, 0.02


class Labelled(NamedTuple):
    """A sample whose image has not been decoded."""

    sample: Sample
    classes: Sequence[str]

    def name(self, label: int) -> str:
        return self.classes[label] if 0 <= label < len(self.classes) else f"id {label}"

    def image_classes(self) -> list[str]:
        return sorted(
            self.name(one) for one in (self.sample.label, *self.sample.labels) if one >= 0
        )

    def class_counts(self) -> Counter[str]:
        """Its objects, or else the classes in its mask; and its own classes."""
        labels = self.sample.objects.classes.tolist()
        if not labels and self.sample.mask is not None:
            labels = [one for one in regions_of(self.sample.mask).classes.tolist() if one != IGNORE]
        return Counter([*map(self.name, labels), *self.image_classes()])


class Difference(NamedTuple):
    words: list[str]
    rows: tuple[list[int], list[int]]
    """Of the objects in each version that the other lacks or has otherwise."""


def read_labels(reference: Reference, dataset: Dataset) -> Labelled:
    """Raises `BadSample`."""
    own = conventions(dataset, reference)
    header = header_of(reference, own.max_pixels)
    needs = frozenset(own.labels) & {"boxes", *ON_OBJECTS}
    parts = list(blank_samples(reference, dataset, header, needs))
    sample = parts[0].replace(
        objects=reduce(add, (part.objects for part in parts)),
        label=reference.label,
        labels=reference.labels,
        text=reference.text,
        metadata=reference.metadata,
    )
    if read := fetch(reference, frozenset({"mask"})).mask:
        mask = read_mask(reference, own, *header, read()).pixels
        sample = with_merged_classes(sample.replace(mask=mask), dataset, reference)
    return Labelled(sample, dataset.classes)


def difference(old: Labelled, new: Labelled, kinds: Collection[str]) -> Difference:
    """`kinds` are those beyond boxes, masks, classes and text that are to be compared."""
    words = []
    if (before := old.image_classes()) != (after := new.image_classes()):
        words.append(f"class {' + '.join(before) or 'none'} became {' + '.join(after) or 'none'}")
    if old.sample.text != new.sample.text:
        words.append(f"text {old.sample.text!r} became {new.sample.text!r}")
    words += _mask_difference(old, new)
    objects = _Objects(old, new, kinds).difference()
    if FLAGS in kinds and (names := _unequal(old.sample.metadata, new.sample.metadata)):
        words.append(f"metadata changed: {', '.join(names)}")
    return Difference([*objects.words, *words], objects.rows)


def _unequal(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return [name for name in sorted({*old, *new}) if not _are_equal(old.get(name), new.get(name))]


def _are_equal(one: Any, other: Any) -> bool:
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        return np.array_equal(one, other, equal_nan=True)
    return np.array_equal(one, other)


def _mask_difference(old: Labelled, new: Labelled) -> Iterator[str]:
    before, after = old.sample.mask, new.sample.mask
    if before is None or after is None:
        if before is not after:
            yield "mask added" if before is None else "mask removed"
        return
    size = min(before.shape, after.shape)
    numbers = {"": 0}  # By name, since the versions may number their classes apart.

    def named(labelled: Labelled, mask: Array) -> Array:
        names = ("" if one == IGNORE else labelled.name(one) for one in range(int(mask.max()) + 1))
        table = np.array([numbers.setdefault(name, len(numbers)) for name in names], np.uint16)
        return cv2.resize(table[mask], size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)

    count = np.count_nonzero(named(old, before) != named(new, after))
    if count > (before.shape != after.shape) * _RESIZED_MASK_ERROR * size[0] * size[1]:
        yield f"{count:,} mask pixels changed"


class _Objects:
    """Both versions' objects, measured in the pixels of the smaller image."""

    def __init__(self, old: Labelled, new: Labelled, kinds: Collection[str]) -> None:
        self._versions, self._kinds = (old, new), kinds
        self._size = min(old.sample.size, new.sample.size)
        self._slack = _ROUNDING if old.sample.size == new.sample.size else _RESIZING
        self._objects = old.sample.objects, new.sample.objects
        self._scales = [np.divide(self._size, one.sample.size)[::-1] for one in (old, new)]
        self._boxes = [
            one.boxes * np.tile(scale, 2)
            for one, scale in zip(self._objects, self._scales, strict=True)
        ]

    def difference(self) -> Difference:
        before, after = (boxes.tolist() for boxes in self._boxes)
        index, gone = BoxIndex(before, self._slack), dict.fromkeys(range(len(before)))
        came = []
        for row, box in enumerate(after):
            near = (one for some in ([row], index.matches(box)) for one in some if one in gone)
            if (same := next((one for one in near if self._is_same(one, row)), None)) is None:
                came.append(row)
            else:
                del gone[same]
        rows, changes = (list(gone), came), Counter[str]()
        for row in came:
            earlier = next((one for one in index.matches(after[row]) if one in gone), None)
            if earlier is None:
                changes[f"{self._name(1, row)} added"] += 1
                continue
            del gone[earlier]
            was, now = self._name(0, earlier), self._name(1, row)
            changes[f"{now} adjusted" if was == now else f"{was} became {now}"] += 1
        changes.update(f"{self._name(0, row)} removed" for row in gone)
        return Difference([f"{count:,} {what}" for what, count in changes.items()], rows)

    def _name(self, version: int, row: int) -> str:
        return self._versions[version].name(int(self._objects[version].classes[row]))

    def _is_same(self, old: int, new: int) -> bool:
        if self._name(0, old) != self._name(1, new):
            return False
        if not self._are_near(self._boxes[0][old], self._boxes[1][new]):
            return False
        pair = self._objects[0][old : old + 1], self._objects[1][new : new + 1]
        checks: dict[str, Callable[[Objects, Objects], bool]] = {
            FLAGS: self._same_flags,
            "keypoints": self._same_keypoints,
            "corners": self._same_corners,
            "segments": self._same_outlines,
        }
        return all(check(*pair) for kind, check in checks.items() if kind in self._kinds)

    def _are_near(self, one: Array, other: Array) -> bool:
        return one.shape == other.shape and bool(np.abs(one - other).max(initial=0) <= self._slack)

    def _same_flags(self, old: Objects, new: Objects) -> bool:
        before, after = (
            {"crowd": one.crowd, "difficult": one.difficult, "truncated": one.truncated}
            | {"pose": one.poses[0], **({} if one.attributes is None else one.attributes[0])}
            for one in (old, new)
        )
        return not _unequal(before, after)

    def _same_keypoints(self, *pair: Objects) -> bool:
        def labelled(objects: Objects, scale: Array) -> Array:
            points = np.empty((0, 3)) if objects.keypoints is None else objects.keypoints[0]
            rows = np.flatnonzero(points[:, 2])
            # Numbers and visibilities are spread out, so that no rounding can hide a change.
            return np.column_stack([points[rows, :2] * scale, 10 * rows, 10 * points[rows, 2]])

        return self._are_near(*map(labelled, pair, self._scales))

    def _same_corners(self, *pair: Objects) -> bool:
        before, after = (
            (box_corners(one.boxes) if one.corners is None else one.corners)[0] * scale
            for one, scale in zip(pair, self._scales, strict=True)
        )
        return bool(np.abs(before[:, None] - after).max(axis=2).min(axis=1).max() <= self._slack)

    def _same_outlines(self, *pair: Objects) -> bool:
        """An object without an outline fills its box, as some formats write it."""
        before, after = (
            _scaled(one.segments[0] if len(one.segments[0]) else (*box_corners(one.boxes),), scale)
            for one, scale in zip(pair, self._scales, strict=True)
        )
        are_polygons = isinstance(before, tuple) and isinstance(after, tuple)
        if are_polygons and [*map(len, before)] == [*map(len, after)]:
            if all(map(self._are_near, before, after)):
                return True
            allowed = 0.0  # A point was moved, unless they only start at another one.
        else:
            allowed = _OUTLINE_ERROR
        one, other = (_bitmap(segment, self._size) for segment in (before, after))
        return bool(np.count_nonzero(one != other) <= allowed * np.count_nonzero(one | other))


def _scaled(segment: Segment, scale: Array) -> Segment:
    return tuple(polygon * scale for polygon in segment) if isinstance(segment, tuple) else segment


def _bitmap(segment: Segment, size: Size) -> Array:
    bitmap = segment_bitmap(segment, size).astype(np.uint8)
    return cv2.resize(bitmap, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT).astype(bool)
