"""Moving objects: their boxes, outlines, keypoints and corners."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate, islice, pairwise

import cv2
import numpy as np

from .._affine import Matrix, determinant, keeps_angles, keeps_axes, map_points, swaps_axes
from .._sample import Array, Objects, Segment, Size, box_corners, segment_column
from .boxes import box_areas, clip_boxes, clip_polygon, is_sliver, without
from .points import as_rectangles, bounds, cut_rectangles, keypoints_within, move_keypoints
from .visibility import any_outline, fit_at_edges
from .warping import warp_mask

Move = Callable[[Array], Array]
"""Maps (N, 2) points, as x and y, from the old frame to the new, in a new array."""


def move_boxes(
    objects: Objects, move: Move, move_bitmap: Callable[[Array], Array], within: Size | None = None
) -> Objects:
    """Boxes, which are clipped to `within`, and outlines. An area changes as its box does."""
    if not len(objects):
        return objects
    corners = move(objects.boxes.reshape(-1, 2)).reshape(-1, 2, 2)
    corners.sort(axis=1)
    boxes = corners.reshape(-1, 4)
    objects = move_outlines(objects, move, move_bitmap)
    return with_boxes(objects, clip_boxes(boxes, within) if within else boxes)


def move_outlines(objects: Objects, move: Move, move_bitmap: Callable[[Array], Array]) -> Objects:
    if not any_outline(objects):
        return objects
    polygons = [part for one in objects.segments if isinstance(one, tuple) for part in one]
    points = move(np.concatenate(polygons or [np.empty((0, 2))]))
    spans = pairwise(accumulate(map(len, polygons), initial=0))
    moved = (points[start:stop] for start, stop in spans)
    segments = [
        tuple(islice(moved, len(one))) if isinstance(one, tuple) else move_bitmap(one)
        for one in objects.segments
    ]
    return objects.replace(segments=segment_column(segments))


def move_points(objects: Objects, matrix: Matrix, flip_order: tuple[int, ...] = ()) -> Objects:
    """Keypoints and corners. A stretched oriented box becomes the rectangle around it."""
    if objects.keypoints is not None:
        objects = objects.replace(keypoints=move_keypoints(objects.keypoints, matrix, flip_order))
    if objects.corners is not None:
        corners = map_points(matrix, objects.corners)
        objects = objects.replace(
            corners=corners if keeps_angles(matrix) else as_rectangles(corners)
        )
    return objects


def cut_objects(objects: Objects, size: Size) -> Objects:
    """Leave of each outline, keypoint and oriented box what lies in an image of `size`."""

    def clip(segment: Segment) -> Segment:
        if not isinstance(segment, tuple):
            return segment
        parts = (clip_polygon(polygon, size) for polygon in segment)
        return tuple(part for part in parts if len(part) >= 3)

    if objects.keypoints is not None:
        objects = objects.replace(keypoints=keypoints_within(objects.keypoints, size))
    if objects.corners is not None:
        corners, around = cut_rectangles(objects.corners, size)
        low = np.maximum(objects.boxes[:, :2], around[:, :2])
        high = np.maximum(np.minimum(objects.boxes[:, 2:], around[:, 2:]), low)
        objects = objects.replace(corners=corners, boxes=np.hstack([low, high]))
    if any_outline(objects):
        objects = objects.replace(segments=segment_column([clip(one) for one in objects.segments]))
    return objects


def cut_to_edges(objects: Objects, size: Size) -> Objects:
    """As `cut_objects`, and each box at an edge follows what is left of its outline."""
    return fit_at_edges(cut_objects(objects, size), objects, size)


def warp_objects(
    objects: Objects, matrix: Matrix, size: Size, flip_order: tuple[int, ...]
) -> Objects:
    """Under any affine map. Nothing is cut off yet, but for bitmaps."""
    warp_bitmap = partial(warp_mask, matrix=matrix, size=size, background=0)
    moved = move_boxes(objects, partial(map_points, matrix), warp_bitmap)
    if not (keeps_axes(matrix) or swaps_axes(matrix)):
        areas = objects.areas * abs(determinant(matrix))
        moved = moved.replace(boxes=_turned_boxes(objects, moved, matrix), areas=areas)
    return move_points(moved, matrix, flip_order)


def objects_within(objects: Objects, size: Size, min_visible: float) -> Objects:
    """Cut to an image of `size`. Those go that have at most `min_visible` of their box left."""
    cut = cut_to_edges(with_boxes(objects, clip_boxes(objects.boxes, size)), size)
    is_shown = box_areas(cut.boxes) > min_visible * box_areas(objects.boxes)
    return without(cut, is_sliver(cut.boxes) | ~is_shown)


def with_boxes(objects: Objects, boxes: Array) -> Objects:
    """Each area changes as its box does."""
    before, after = box_areas(objects.boxes), box_areas(boxes)
    if min(before.tolist()) <= 0:
        before, after = np.where(before > 0, (before, after), 1)
    return objects.replace(boxes=boxes, areas=objects.areas * (after / before))


def _turned_boxes(before: Objects, after: Objects, matrix: Matrix) -> Array:
    """Around the closest thing that each object has: an outline, an oriented box, or its box."""
    corners = box_corners(before.boxes) if before.corners is None else before.corners
    boxes = bounds(map_points(matrix, corners))
    for box, old, segment in zip(boxes, before.segments, after.segments, strict=True):
        if not isinstance(segment, tuple) and old.any():
            x, y, width, height = cv2.boundingRect(segment)
            box[:] = x, y, x + width, y + height
        elif isinstance(segment, tuple) and segment:
            box[:] = bounds(np.concatenate(segment))
    return boxes
