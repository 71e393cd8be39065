"""Conversions between an object's polygons and its bitmap."""

import cv2
import numpy as np
from pycocotools import mask as coco_mask

from .._sample import IGNORE, Array, Objects, Segment, Size, box_corners
from .boxes import box_areas, clip_polygon

Z_ORDER = "z_order"
_INSET = 0.05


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
    """Each object's class on a background of 0. The highest attribute `z_order` lies on top.

    Within one layer, smaller objects lie on larger ones. Crowds, and the boxes of objects without
    an outline, are ignored where nothing else of their layer lies.
    """
    mask = np.zeros(size, np.uint8 if objects.classes.max(initial=0) < IGNORE else np.uint16)
    is_vague = objects.crowd | np.array([not len(one) for one in objects.segments], bool)
    attributes = np.full(len(objects), {}) if objects.attributes is None else objects.attributes
    layers = [z if isinstance(z := one.get(Z_ORDER), int | float) else 0 for one in attributes]
    for row in np.lexsort([-box_areas(objects.boxes), ~is_vague, np.array(layers, float)]):
        segment = objects.segments[row]
        if not len(segment):
            segment = (box_corners(objects.boxes[row, None])[0],)
        mask[segment_bitmap(segment, size) > 0] = IGNORE if is_vague[row] else objects.classes[row]
    return mask


def decode_runs(runs: object) -> Array:
    """The bitmap of one compressed COCO run-length encoding."""
    return np.ascontiguousarray(coco_mask.decode(runs))


def segment_polygons(segment: Segment) -> tuple[Array, ...]:
    """An object's outlines. In one that is traced from a bitmap, a slit leads to each hole."""
    if isinstance(segment, tuple):
        return segment
    contours, hierarchy = cv2.findContours(segment, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    parents = hierarchy[0, :, 3].tolist() if contours else []
    rings = {n: contours[n].reshape(-1, 2) for n, parent in enumerate(parents) if parent < 0}
    holes = [
        (contours[n].reshape(-1, 2), parent) for n, parent in enumerate(parents) if parent >= 0
    ]
    for hole, parent in sorted(holes, key=lambda one: one[0][:, 0].min()):
        rings[parent] = _with_hole(rings[parent], hole, segment)
    # Contours run through the centres of the border pixels.
    return tuple(ring + 0.5 for ring in rings.values() if len(ring) >= 3)


def edge_polygons(segment: Segment) -> tuple[Array, ...]:
    """As `segment_polygons`, but a bitmap is traced along its pixels' edges, and just inside them.

    The polygons then fill the same pixels whether a reader rounds their points down, as Ultralytics
    does, or tests the pixels' centres, as pycocotools does.
    """
    if isinstance(segment, tuple):
        return segment
    left, top, width, height = cv2.boundingRect(segment)
    if not width:
        return ()
    doubled = segment[top : top + height, left : left + width].repeat(2, axis=0).repeat(2, axis=1)
    halves = (np.divmod(np.floor(ring), 2) for ring in segment_polygons(doubled))
    corner = np.array([left, top])
    return tuple(corner + pixel + np.where(half, 1 - _INSET, _INSET) for pixel, half in halves)


def _with_hole(ring: Array, hole: Array, bitmap: Array) -> Array:
    """The slit has no width. It runs left from the hole, through the object, to the next edge."""
    hole = np.roll(hole, -int(hole[:, 0].argmin()), axis=0)
    x, y = hole[0]
    foot = np.array([np.flatnonzero(bitmap[y, :x] == 0).max(initial=-1) + 1, y])
    following = np.roll(ring, -1, axis=0)
    detours = np.hypot(*(ring - foot).T) + np.hypot(*(following - foot).T)
    edge = int((detours - np.hypot(*(following - ring).T)).round(6).argmin()) + 1
    return np.concatenate([ring[:edge], [foot], hole, [hole[0], foot], ring[edge:]])
