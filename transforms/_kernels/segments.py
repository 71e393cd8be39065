"""Conversions between an object's polygons and its bitmap."""

import cv2
import numpy as np
from pycocotools import mask as coco_mask

from .._sample import IGNORE, Array, Objects, Segment, Size, box_corners
from .boxes import box_areas, clip_polygon


def segment_bitmap(segment: Segment, size: Size) -> Array:
    """An object's pixels as 0 and 1, filled as pycocotools fills them."""
    if not isinstance(segment, tuple):
        return segment
    # pycocotools walks every edge pixel by pixel, so a far-off point would exhaust memory.
    near = (clip_polygon(p, size) if abs(p).max() > 4 * max(size) else p for p in segment)
    polygons = [polygon.ravel().tolist() for polygon in near if len(polygon) >= 3]
    if not polygons:
        return np.zeros(size, np.uint8)
    return decode_runs(coco_mask.merge(coco_mask.frPyObjects(polygons, *size)))


def class_mask(objects: Objects, size: Size) -> Array:
    """Each object's class on a background of 0, with smaller objects lying on larger ones.

    Crowds, and the boxes of objects without an outline, are ignored where nothing else lies.
    """
    mask = np.zeros(size, np.uint8 if objects.classes.max(initial=0) < IGNORE else np.uint16)
    is_vague = objects.crowd | np.array([not len(one) for one in objects.segments], bool)
    for row in np.lexsort([-box_areas(objects.boxes), ~is_vague]):
        segment = objects.segments[row]
        if not len(segment):
            segment = (box_corners(objects.boxes[row, None])[0],)
        mask[segment_bitmap(segment, size) > 0] = IGNORE if is_vague[row] else objects.classes[row]
    return mask


def decode_runs(runs: object) -> Array:
    """The bitmap of one compressed COCO run-length encoding."""
    return np.ascontiguousarray(coco_mask.decode(runs))


def segment_polygons(segment: Segment) -> tuple[Array, ...]:
    """An object's outlines. Those traced from a bitmap have no holes."""
    if isinstance(segment, tuple):
        return segment
    contours, _ = cv2.findContours(segment, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    # Contours run through the centres of the border pixels.
    return tuple(contour.reshape(-1, 2) + 0.5 for contour in contours if len(contour) >= 3)
