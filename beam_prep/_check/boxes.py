"""Boxes that look like mistakes: repeated, given two classes, tiny, or slivers."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from .._duplicates.box_index import SAME_IOU, BoxIndex
from ..transforms._kernels.boxes import describe_box
from ..transforms._sample import Array, Objects
from .problems import Suspicion

TINY_SIDE, TINY_AREA = 3, 25
SLIVER_ASPECT = 20


def suspect_boxes(objects: Objects, classes: Sequence[str]) -> Iterator[Suspicion]:
    def named(row: int) -> str:
        return f"{classes[objects.classes[row]]} {describe_box(objects.boxes[row])}"

    def boxes(*rows: int) -> tuple[tuple[float, float, float, float], ...]:
        return tuple(map(tuple, objects.boxes[list(rows)].round(1).tolist()))

    for row, (width, height) in enumerate(box_sides(objects).tolist()):
        is_tiny = min(width, height) < TINY_SIDE or width * height <= TINY_AREA
        if is_tiny or max(width, height) > SLIVER_ASPECT * min(width, height):
            detail = f"{named(row)} is {round(width, 1):g}x{round(height, 1):g} pixels"
            yield Suspicion("tiny_box" if is_tiny else "sliver_box", detail, boxes(row))
    for row, earlier in _repeats(objects):
        if objects.classes[row] == objects.classes[earlier]:
            yield Suspicion("duplicate_box", f"{named(row)} is there twice", boxes(earlier, row))
        else:
            detail = f"{named(earlier)} is also labelled {classes[objects.classes[row]]}"
            yield Suspicion("conflicting_labels", detail, boxes(earlier, row))


def box_sides(objects: Objects) -> Array:
    """(N, 2) widths and heights; an oriented box's own."""
    if objects.corners is None:
        return objects.boxes[:, 2:] - objects.boxes[:, :2]
    sides: Array = np.linalg.norm(np.diff(objects.corners[:, :3], axis=1), axis=2)
    return sides


def _repeats(objects: Objects) -> Iterator[tuple[int, int]]:
    """Each object that covers an earlier one, with the first such. A crowd covers no one."""
    rows, boxes = np.flatnonzero(~objects.crowd).tolist(), objects.boxes[~objects.crowd].tolist()
    index = BoxIndex(boxes)
    for place, row in enumerate(rows):
        earlier = (rows[one] for one in index.matches(boxes[place], before=place))
        if (
            first := next((one for one in earlier if _same_shape(objects, one, row)), None)
        ) is not None:
            yield row, first


def _same_shape(objects: Objects, one: int, other: int) -> bool:
    """Two oriented boxes that cross have much the same upright box."""
    if objects.corners is None:
        return True
    first, second = objects.corners[[one, other]].astype(np.float32)
    shared, _ = cv2.intersectConvexConvex(first, second)
    union = cv2.contourArea(first) + cv2.contourArea(second) - shared
    return bool(shared >= SAME_IOU * union)
