"""Kernels that move an image, its mask and its objects together."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np

from .._affine import Matrix, compose, invert, map_box, map_points, scaling
from .._deferred import Picture, pixels_of, size_of
from .._sample import IGNORE, Array, Objects, Sample, Size
from .boxes import clip_boxes
from .canvas import Colour as Colour
from .canvas import at_present_detail, joined, moved, with_kernel
from .moving import (
    Move,
    cut_objects,
    cut_to_edges,
    move_boxes,
    move_outlines,
    move_points,
    objects_within,
    warp_objects,
    with_boxes,
)
from .resample import KERNELS, Filter, Region, resample_image, resample_mask
from .shares import moved_shares
from .visibility import fit_at_edges, without_slivers
from .warping import warp_mask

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
        rows, to_rows = _overlap(self.scaled[0], self.canvas[0], self.top)
        columns, to_columns = _overlap(self.scaled[1], self.canvas[1], self.left)
        return (rows, columns), (to_rows, to_columns)

    @property
    def cuts(self) -> bool:
        """Whether some of the scaled image does not show."""
        (height, width), (rows, columns), top, left = self
        return top < 0 or left < 0 or top + height > rows or left + width > columns

    def place_ids(self, ids: Picture, background: int = 0) -> Array:
        """A mask or a bitmap, on a canvas of `background`."""
        kept, target = self.regions()
        part = resample_mask(ids, self.scaled, kept)
        if part.shape == self.canvas:
            return part
        canvas = np.full(self.canvas, background, part.dtype)
        canvas[target] = part
        return canvas

    def move(self, points: Array, size: Size) -> Array:
        """Where points of an image of `size` land."""
        landed: Array = points * self.scaled[::-1] / size[::-1] + (self.left, self.top)
        return landed

    def matrix(self, size: Size) -> Matrix:
        """The same as an affine map."""
        return scaling(self.scaled[1] / size[1], self.scaled[0] / size[0], self.left, self.top)


def _overlap(length: int, canvas: int, offset: int) -> tuple[slice, slice]:
    start, stop = max(0, offset), min(canvas, offset + length)
    return slice(start - offset, stop - offset), slice(start, stop)


def letterbox(size: Size, canvas: Size, *, rounds_down: bool = False) -> tuple[Placement, float]:
    """The largest centred placement that keeps the aspect, and its scale factor.

    keras-yolo3 `rounds_down`, which can leave even the long side a pixel short.
    """
    factor = min(canvas[0] / size[0], canvas[1] / size[1])
    whole = int if rounds_down else round
    height, width = max(1, whole(size[0] * factor)), max(1, whole(size[1] * factor))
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
    objects, matrix, is_cut = sample.objects, placement.matrix(size), placement.cuts
    if len(objects):
        move = move or partial(placement.move, size=size)
        objects = move_boxes(objects, move, placement.place_ids, placement.canvas)
        objects = move_points(objects, matrix)
        objects = cut_objects(objects, placement.canvas) if is_cut else objects
    if filter == "fast" or placement.scaled == size:
        picture = moved(sample._picture, matrix, placement.canvas, fill)
    elif filter in KERNELS:
        source = with_kernel(sample._picture, KERNELS[filter])
        picture = moved(source, matrix, placement.canvas, fill)
    else:
        kept, target = placement.regions()
        part = resample_image(sample.image, placement.scaled, filter)[kept]
        shift = scaling(1, 1, target[1].start, target[0].start)
        picture = moved(part, shift, placement.canvas, fill)
    return sample.replace(
        image=picture,
        mask=None if sample._mask is None else placement.place_ids(sample._mask, IGNORE),
        objects=objects,
        _is_cut=sample._is_cut or is_cut,
        **traces(sample, matrix, placement.canvas),
    )


def crop(
    sample: Sample,
    placement: Placement,
    *,
    filter: Filter = "bilinear",
    fill: Colour = (0, 0, 0),
    move: Move | None = None,
) -> Sample:
    """As `reframe`, but each box follows what shows of its outline, and slivers go.

    A program with its own `move` also has its own rule for small boxes, so then none is taken out.
    """
    cut = reframe(sample, placement, filter=filter, fill=fill, move=move)
    if not (cut._is_cut and len(cut.objects)):
        return cut
    objects = fit_at_edges(cut.objects, sample.objects, placement.canvas)
    return cut.replace(objects=objects if move else without_slivers(objects))


def collage(samples: Sequence[Sample], placements: Sequence[Placement], fill: Colour) -> Sample:
    """The first sample, with all of them on one canvas, each as `crop` would put it there."""
    canvas, pairs = placements[0].canvas, list(zip(samples, placements, strict=True))
    parts = [(one._picture, placement.matrix(one.size)) for one, placement in pairs]
    shares = [
        share
        for one, (_, matrix) in zip(samples, parts, strict=True)
        for share in moved_shares(one._shares, matrix, canvas)
    ]
    return samples[0].replace(
        image=at_present_detail(joined(parts, canvas, fill)),
        mask=None if samples[0]._mask is None else _collage_mask(pairs, canvas),
        objects=_collage_objects(pairs, canvas),
        to_original=way_back(samples[0], parts[0][1]),
        _shares=tuple(shares),
        _is_cut=True,
    )


def _collage_mask(pairs: Sequence[tuple[Sample, Placement]], canvas: Size) -> Array:
    mask = np.full(canvas, IGNORE, np.uint16)
    for sample, placement in pairs:
        if sample._mask is not None:
            kept, target = placement.regions()
            mask[target] = resample_mask(sample._mask, placement.scaled, kept)
    return mask if mask.max() > IGNORE else mask.astype(np.uint8)


def _collage_objects(pairs: Sequence[tuple[Sample, Placement]], canvas: Size) -> Objects:
    """All of the boxes move in one pass, each by the numbers of its own image."""
    parts, moves = [], []
    for sample, placement in pairs:
        size, (scaled, _, top, left) = sample.size, placement
        part = move_outlines(
            sample.objects, partial(placement.move, size=size), placement.place_ids
        )
        parts.append(move_points(part, placement.matrix(size)))
        moves.append((scaled[::-1] * 2, size[::-1] * 2, (left, top) * 2))
    objects = parts[0]._followed_by(parts[1:])
    if not len(objects):
        return objects
    by_object = np.array(moves, np.float64).repeat([len(part) for part in parts], axis=0)
    boxes = objects.boxes * by_object[:, 0] / by_object[:, 1] + by_object[:, 2]
    return without_slivers(cut_to_edges(with_boxes(objects, clip_boxes(boxes, canvas)), canvas))


def warp(
    sample: Sample, matrix: Matrix, size: Size, *, fill: Colour = (0, 0, 0), min_visible: float = 0
) -> Sample:
    """Move by any affine map onto a canvas of `size`. Objects that no longer show are taken out."""
    objects, is_cut = sample.objects, cuts(matrix, sample.size, size)
    if len(objects):
        objects = warp_objects(objects, matrix, size, sample.flip_order)
        objects = objects_within(objects, size, min_visible) if is_cut else _inside(objects, size)
    return sample.replace(
        image=moved(sample._picture, matrix, size, fill),
        mask=None if sample._mask is None else warp_mask(sample._mask, matrix, size, IGNORE),
        objects=objects,
        _is_cut=sample._is_cut or is_cut,
        **traces(sample, matrix, size),
    )


def _inside(objects: Objects, size: Size) -> Objects:
    """Rounding must not carry a box past the edge."""
    return objects.replace(boxes=clip_boxes(objects.boxes, size))


def flip(sample: Sample, *, pixel_indices: bool = False) -> Sample:
    """Mirror left to right. With `pixel_indices`, x counts pixels, so it becomes width - 1 - x."""
    edge = sample.size[1] - pixel_indices
    matrix = scaling(-1, 1, sample.size[1], 0)

    def mirror(ids: Array) -> Array:
        return cv2.flip(ids, 1)

    objects = move_boxes(sample.objects, lambda p: p * (-1.0, 1.0) + (edge, 0.0), mirror)
    return sample.replace(
        image=moved(sample._picture, matrix, sample.size),
        mask=None if sample._mask is None else mirror(pixels_of(sample._mask)),
        objects=move_points(objects, matrix, sample.flip_order),
        **traces(sample, matrix, sample.size),
    )


def can_mirror(sample: Sample) -> bool:
    """False if it has keypoints, and nothing says which are left and right of each other."""
    keypoints = sample.objects.keypoints
    if keypoints is None or keypoints.shape[1] < 2 or sample.flip_order:
        return True
    return not keypoints[..., 2].any()


def not_mirrored(sample: Sample) -> Sample:
    detail = "not mirrored, as the dataset does not pair its left and right keypoints"
    return sample.note("flip_left_out", detail)


def traces(sample: Sample, matrix: Matrix, size: Size) -> dict[str, Any]:
    """The attributes that say where pixels came from, once `matrix` has moved them onto `size`."""
    shares = sample._shares and moved_shares(sample._shares, matrix, size)
    return {"to_original": way_back(sample, matrix), "_shares": shares}


def cuts(matrix: Matrix, old: Size, new: Size, slack: float = 1e-6) -> bool:
    """Whether part of an image of size `old` lands outside one of size `new`."""
    x1, y1, x2, y2 = map_box(matrix, (0, 0, old[1], old[0]))
    return min(x1, y1, new[1] - x2, new[0] - y2) < -slack


def way_back(sample: Sample, matrix: Matrix) -> Matrix | None:
    """`to_original`, once the sample has been moved by `matrix`."""
    so_far = sample._way_back
    return None if so_far is None else compose(so_far, invert(matrix))


def turn_pixels(pixels: Array, orientation: int) -> Array:
    """Turn stored pixels upright, as EXIF `orientation` says."""
    if orientation not in _EXIF_STEPS:
        return pixels
    swap, mirror_x, mirror_y = _EXIF_STEPS[orientation]
    turned = pixels.swapaxes(0, 1) if swap else pixels
    return np.ascontiguousarray(turned[:: -1 if mirror_y else 1, :: -1 if mirror_x else 1])


def turn_picture(stored: Picture, orientation: int) -> Picture:
    """As `turn_pixels`, but only when the pixels are wanted."""
    if orientation not in _EXIF_STEPS:
        return stored
    height, width = size_of(stored)
    upright = (width, height) if _EXIF_STEPS[orientation][0] else (height, width)
    return moved(stored, turning(orientation, upright), upright)


def turning(orientation: int, upright: Size) -> Matrix:
    """The map from stored pixels to the upright image."""
    swap, mirror_x, mirror_y = _EXIF_STEPS.get(orientation, (False, False, False))
    x, left = (-1, upright[1]) if mirror_x else (1, 0)
    y, top = (-1, upright[0]) if mirror_y else (1, 0)
    return ((0.0, x, left), (y, 0.0, top)) if swap else scaling(x, y, left, top)


def turn_objects(
    objects: Objects, orientation: int, upright: Size, flip_order: tuple[int, ...] = ()
) -> Objects:
    """Take objects that were marked on the stored pixels to the upright frame."""
    matrix = turning(orientation, upright)
    turned = move_boxes(
        objects, partial(map_points, matrix), partial(turn_pixels, orientation=orientation)
    )
    return move_points(turned, matrix, flip_order)
