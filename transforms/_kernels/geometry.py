"""Kernels that move an image, its mask and its objects together."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from .._sample import IGNORE, Array, Objects, Sample, Segment, Size, segment_column
from .affine import Matrix, compose, invert, keeps_angles, map_points, scaling
from .boxes import box_areas, clip_polygon
from .points import as_rectangles, cut_rectangles, keypoints_within, move_keypoints
from .resample import Filter, Region, resample_image, resample_mask

Move = Callable[[Array], Array]
"""Maps (N, 2) points, as x and y, from the old frame to the new."""
Colour = tuple[int, int, int]

_EXIF_STEPS = {  # Orientation: swap the axes, then mirror x, then mirror y.
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


class Placement(NamedTuple):
    """Resize to `scaled`, then paste at (`top`, `left`) on `canvas`. An overhang is cut off."""

    scaled: Size
    canvas: Size
    top: int = 0
    left: int = 0

    def regions(self) -> tuple[Region, Region]:
        """The part of the scaled image that shows, and where on the canvas it lies."""
        (rows, to_rows), (columns, to_columns) = (
            _overlap(self.scaled[axis], self.canvas[axis], offset)
            for axis, offset in enumerate((self.top, self.left))
        )
        return (rows, columns), (to_rows, to_columns)

    def move(self, points: Array, size: Size) -> Array:
        """Where points of an image of `size` land."""
        moved: Array = points * self.scaled[::-1] / size[::-1] + (self.left, self.top)
        return moved

    def matrix(self, size: Size) -> Matrix:
        """The same as an affine map."""
        return scaling(self.scaled[1] / size[1], self.scaled[0] / size[0], self.left, self.top)


def _overlap(length: int, canvas: int, offset: int) -> tuple[slice, slice]:
    start, stop = max(0, offset), min(canvas, offset + length)
    return slice(start - offset, stop - offset), slice(start, stop)


def letterbox(size: Size, canvas: Size) -> tuple[Placement, float]:
    """The largest centred placement that keeps the aspect, and its scale factor."""
    factor = min(canvas[0] / size[0], canvas[1] / size[1])
    height, width = (max(1, int(side * factor)) for side in size)
    top, left = (canvas[0] - height) // 2, (canvas[1] - width) // 2
    return Placement((height, width), canvas, top, left), factor


def reframe(
    sample: Sample,
    placement: Placement,
    *,
    filter: Filter = "bilinear",
    fill: Colour = (0, 0, 0),
    move: Move | None = None,
) -> Sample:
    """Resize, crop and pad in one step. Boxes are clipped to the canvas but none is taken out.

    `move` replaces the exact mapping of boxes and polygons, for programs that round their own way.
    """
    size = sample.size
    if placement == (size, size, 0, 0) and move is None:
        return sample
    kept, target = placement.regions()

    def paste(part: Array, background: int | Colour) -> Array:
        if part.shape[:2] == placement.canvas:
            return part
        canvas = np.empty(placement.canvas + part.shape[2:], part.dtype)
        # Filling by rows is many times faster than broadcasting one pixel.
        canvas[:] = np.full(canvas.shape[1:], background, part.dtype)
        canvas[target] = part
        return canvas

    def place_ids(ids: Array, background: int = 0) -> Array:
        return paste(resample_mask(ids, placement.scaled, kept), background)

    objects = _move_objects(
        sample.objects, move or (lambda p: placement.move(p, size)), place_ids, placement.canvas
    )
    matrix = placement.matrix(size)
    objects = _move_points(objects, matrix)
    is_cut = any(side.stop - side.start < n for side, n in zip(kept, placement.scaled, strict=True))
    return sample.replace(
        image=paste(resample_image(sample.image, placement.scaled, kept, filter), fill),
        mask=None if sample.mask is None else place_ids(sample.mask, IGNORE),
        objects=_cut(objects, placement.canvas) if is_cut else objects,
        to_original=way_back(sample, matrix),
    )


def flip(sample: Sample, *, pixel_indices: bool = False) -> Sample:
    """Mirror left to right. With `pixel_indices`, x counts pixels, so it becomes width - 1 - x."""
    edge = sample.size[1] - pixel_indices
    matrix = scaling(-1, 1, sample.size[1], 0)

    def mirror(pixels: Array) -> Array:
        return cv2.flip(pixels, 1)

    objects = _move_objects(sample.objects, lambda p: p * (-1, 1) + (edge, 0), mirror)
    return sample.replace(
        image=mirror(sample.image),
        mask=None if sample.mask is None else mirror(sample.mask),
        objects=_move_points(objects, matrix, sample.flip_order),
        to_original=way_back(sample, matrix),
    )


def can_mirror(sample: Sample) -> bool:
    """False if it has keypoints, and nothing says which are left and right of each other."""
    keypoints = sample.objects.keypoints
    if keypoints is None or keypoints.shape[1] < 2 or sample.flip_order:
        return True
    return not keypoints[..., 2].any()


def way_back(sample: Sample, matrix: Matrix) -> Matrix | None:
    """`to_original`, once the sample has been moved by `matrix`."""
    return None if sample.to_original is None else compose(sample.to_original, invert(matrix))


def turn_pixels(pixels: Array, orientation: int) -> Array:
    """Turn stored pixels upright, as EXIF `orientation` says."""
    if orientation not in _EXIF_STEPS:
        return pixels
    swap, mirror_x, mirror_y = _EXIF_STEPS[orientation]
    turned = pixels.swapaxes(0, 1) if swap else pixels
    return np.ascontiguousarray(turned[:: -1 if mirror_y else 1, :: -1 if mirror_x else 1])


def turning(orientation: int, upright: Size) -> Matrix:
    """The map from stored pixels to the upright picture."""
    swap, mirror_x, mirror_y = _EXIF_STEPS.get(orientation, (False, False, False))
    x, left = (-1, upright[1]) if mirror_x else (1, 0)
    y, top = (-1, upright[0]) if mirror_y else (1, 0)
    matrix = scaling(x, y, left, top)
    return matrix[:, [1, 0, 2]] if swap else matrix


def turn_objects(
    objects: Objects, orientation: int, upright: Size, flip_order: tuple[int, ...] = ()
) -> Objects:
    """Take objects that were marked on the stored pixels to the upright frame."""
    matrix = turning(orientation, upright)
    turned = _move_objects(
        objects, partial(map_points, matrix), partial(turn_pixels, orientation=orientation)
    )
    return _move_points(turned, matrix, flip_order)


def _move_objects(
    objects: Objects, move: Move, move_bitmap: Callable[[Array], Array], within: Size | None = None
) -> Objects:
    """Boxes are clipped to `within`. An object's area grows and shrinks with its box."""
    if not len(objects):
        return objects

    def move_segment(segment: Segment) -> Segment:
        return tuple(map(move, segment)) if isinstance(segment, tuple) else move_bitmap(segment)

    corners = move(objects.boxes.reshape(-1, 2)).reshape(-1, 2, 2)
    if within:
        corners = np.minimum(np.maximum(corners, 0), within[::-1])
    boxes = np.sort(corners, axis=1).reshape(-1, 4)
    before = box_areas(objects.boxes)
    growth = np.divide(box_areas(boxes), before, out=np.ones(len(boxes)), where=before > 0)
    segments = segment_column([move_segment(one) for one in objects.segments])
    return objects.replace(boxes=boxes, areas=objects.areas * growth, segments=segments)


def _move_points(objects: Objects, matrix: Matrix, flip_order: tuple[int, ...] = ()) -> Objects:
    """Keypoints and corners. A stretched oriented box becomes the rectangle around it."""
    if objects.keypoints is not None:
        objects = objects.replace(keypoints=move_keypoints(objects.keypoints, matrix, flip_order))
    if objects.corners is not None:
        corners = map_points(matrix, objects.corners)
        objects = objects.replace(
            corners=corners if keeps_angles(matrix) else as_rectangles(corners)
        )
    return objects


def _cut(objects: Objects, size: Size) -> Objects:
    """Leave of each outline, keypoint and oriented box what lies in a picture of `size`."""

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
    return objects.replace(segments=segment_column([clip(one) for one in objects.segments]))
