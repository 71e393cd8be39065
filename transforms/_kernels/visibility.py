"""Making boxes follow what still shows of their objects."""

from collections.abc import Iterable

import cv2
import numpy as np
from pycocotools import mask as coco_mask

from .._affine import Box
from .._sample import Array, Objects, Sample, Segment, Size
from .boxes import box_areas, clip_polygon, is_sliver, without
from .points import rectangles_around
from .segments import segment_bitmap

_LEAST_OF_A_BOX = 0.1
"""With less of it left, a box that has no outline probably shows nothing of its object."""


def any_outline(objects: Objects) -> bool:
    return any(map(len, objects.segments.tolist()))


def has_outline(objects: Objects) -> Array:
    return np.fromiter(map(len, objects.segments), bool, len(objects))


def fit_to_outlines(objects: Objects, rows: Iterable[int], size: Size) -> Objects:
    """Give those objects the box and the area of their masks. An empty mask has an empty box."""
    boxes, areas = objects.boxes.copy(), objects.areas.copy()
    for row in rows:
        boxes[row], areas[row] = _extent(objects.segments[row], size)
    return objects.replace(boxes=boxes, areas=areas)


def fit_at_edges(objects: Objects, before: Objects, size: Size) -> Objects:
    """After a cut: a box that was clipped is drawn anew around what is left of its outline."""
    if not any_outline(before):
        return objects
    is_at_edge = ((objects.boxes[:, :2] <= 0) | (objects.boxes[:, 2:] >= size[::-1])).any(axis=1)
    return fit_to_outlines(objects, np.flatnonzero(has_outline(before) & is_at_edge), size)


def _extent(segment: Segment, size: Size) -> tuple[Box, float]:
    if not isinstance(segment, tuple):
        x, y, width, height = cv2.boundingRect(segment)
        return (x, y, x + width, y + height), cv2.countNonZero(segment)
    parts = (clip_polygon(polygon, size) for polygon in segment)
    if not (polygons := [part.ravel().tolist() for part in parts if len(part) >= 3]):
        return (0, 0, 0, 0), 0
    # The polygon's own bounds would not do: clipping leaves edges of no area along the border.
    runs = coco_mask.merge(coco_mask.frPyObjects(polygons, *size))
    x, y, width, height = coco_mask.toBbox(runs).tolist()
    return (x, y, x + width, y + height), float(coco_mask.area(runs))


def without_slivers(objects: Objects) -> Objects:
    return without(objects, is_sliver(objects.boxes))


def as_shown(sample: Sample) -> Sample:
    """After the last operation: if anything was cut, each box is that of its mask as it is now."""
    if not (sample._is_cut and len(sample.objects)):
        return sample
    if any_outline(objects := sample.objects):
        objects = fit_to_outlines(objects, np.flatnonzero(has_outline(objects)), sample.size)
    return sample.replace(objects=without_slivers(objects))


def pixels_of_object(objects: Objects, row: int, size: Size) -> Array:
    """As 0 and 1: its outline, or else its oriented box, or else its box."""
    if len(segment := objects.segments[row]):
        return segment_bitmap(segment, size)
    if objects.corners is not None:
        return segment_bitmap((objects.corners[row],), size)
    bitmap = np.zeros(size, np.uint8)
    bitmap[_pixels_under(objects.boxes[row])] = 1
    return bitmap


def hidden_by(objects: Objects, cover: Array) -> Objects:
    """What shows of them where `cover` is 0. A covered keypoint becomes a hidden one."""
    size, outlined = (cover.shape[0], cover.shape[1]), has_outline(objects)
    boxes, areas, segments = objects.boxes.copy(), objects.areas.copy(), objects.segments.copy()
    corners = None if objects.corners is None else objects.corners.copy()
    for row, box in enumerate(boxes):
        if not cover[_pixels_under(box)].any():
            continue
        whole = pixels_of_object(objects, row, size)
        left = cv2.subtract(whole, cover)
        around, area = _extent(left, size)
        share = area / max(1, cv2.countNonZero(whole))
        if outlined[row]:
            box[:], areas[row], segments[row] = around, area, left
        elif share > _LEAST_OF_A_BOX:
            box[:] = np.clip(box, around[:2] * 2, around[2:] * 2)
            areas[row] *= share
        else:
            box[:] = 0
        if corners is not None and 0 < share < 1:
            centres = cv2.convexHull(cv2.findNonZero(left)).reshape(1, -1, 2) + 0.5
            corners[row] = rectangles_around(centres, corners[row, None])[0]
    shown = objects.replace(boxes=boxes, areas=areas, segments=segments, corners=corners)
    if objects.keypoints is not None:
        shown = shown.replace(keypoints=_covered(objects.keypoints, cover))
    return shown[box_areas(boxes) > 0]


def _covered(keypoints: Array, cover: Array) -> Array:
    x, y = (keypoints[..., n].astype(int).clip(0, cover.shape[1 - n] - 1) for n in (0, 1))
    keypoints = keypoints.copy()
    keypoints[(cover[y, x] > 0) & (keypoints[..., 2] > 1), 2] = 1
    return keypoints


def _pixels_under(box: Array) -> tuple[slice, slice]:
    (x1, y1), (x2, y2) = np.floor(box[:2]).clip(0).astype(int), np.ceil(box[2:]).astype(int)
    return slice(y1, y2), slice(x1, x2)
