"""The parts of objects that lie in a window, and how much of each that is."""

from collections.abc import Iterable

import cv2
import numpy as np

from .._model.reference import Change, Window
from ..transforms._kernels.boxes import box_areas, clip_polygon
from ..transforms._kernels.geometry import Placement, reframe
from ..transforms._kernels.points import bounds
from ..transforms._sample import Array, Objects, Sample, Segment, segment_column

ROUNDING = 0.02
"""In pixels. Label files round their numbers, so an edge this near to a tile's lies on it."""


def cut_objects(sample: Sample, window: Window) -> tuple[Objects, Array]:
    """The objects in the window's own pixels, and the share of each that shows.

    The share is of an object's outline if it has one, or else of its oriented or upright box.
    """
    whole, size = sample.objects, (window.height, window.width)
    corner = np.array([window.left, window.top])
    overhangs = np.hstack([corner - whole.boxes[:, :2], whole.boxes[:, 2:] - corner - size[::-1]])
    is_cut = np.asarray((overhangs > ROUNDING).any(axis=1))
    parts = _moved(sample, window, is_cut)
    shares = np.where(is_cut, box_areas(parts.boxes) / box_areas(whole.boxes), 1)
    boxes = parts.boxes.copy()
    for row in np.flatnonzero(is_cut):
        if area := _area(whole.segments[row]):
            shares[row] = _area(parts.segments[row]) / area
            if shares[row]:
                boxes[row] = _box_around(parts.segments[row], whole.segments[row], window)
        elif whole.corners is not None:
            shown = clip_polygon(whole.corners[row], sample.size)
            if area := _polygon_area(shown):
                shares[row] = _polygon_area(clip_polygon(shown - corner, size)) / area
    truncated = parts.truncated | is_cut
    return parts.replace(boxes=boxes, areas=whole.areas * shares, truncated=truncated), shares


def picture_changes(changes: list[Change]) -> list[Change]:
    """What is said of the whole image comes again with each run of its objects. It stays once."""
    remarks = [one for one in changes if one.reason in ("wrong_size", "boxes_turned")]
    return [*remarks[:1], *(one for one in changes if one not in remarks[:1])]


def _moved(sample: Sample, window: Window, is_cut: Array) -> Objects:
    """Clipping polygons is most of the work, so those that are whole are only shifted."""
    whole, corner = sample.objects, np.array([window.left, window.top])
    is_shifted = ~is_cut & [isinstance(segment, tuple) for segment in whole.segments]
    others = [
        () if shifted else one for one, shifted in zip(whole.segments, is_shifted, strict=True)
    ]
    placement = Placement(sample.size, (window.height, window.width), -window.top, -window.left)
    sample = sample.replace(objects=whole.replace(segments=segment_column(others)))
    parts = reframe(sample, placement).objects
    for row in np.flatnonzero(is_shifted):
        parts.segments[row] = tuple(polygon - corner for polygon in whole.segments[row])
    return parts


def _area(segment: Segment) -> float:
    if isinstance(segment, tuple):
        return sum(map(_polygon_area, segment))
    return float(np.count_nonzero(segment))


def _polygon_area(points: Array) -> float:
    """The shoelace formula, from the first point, so that the closing edge adds nothing."""
    x, y = (points - points[:1]).T
    return abs(float((x[:-1] * y[1:] - y[:-1] * x[1:]).sum())) / 2


def _box_around(part: Segment, whole: Segment, window: Window) -> Array:
    if not isinstance(part, tuple):
        rows, columns = (np.flatnonzero(part.any(axis=axis)) for axis in (1, 0))
        return np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1])
    # Where a polygon goes around a corner of the window, clipping leaves a stray point on it.
    points = np.concatenate(part)
    is_on_edge = np.isclose(points, 0) | np.isclose(points, (window.width, window.height))
    is_stray = is_on_edge[:, 0] & is_on_edge[:, 1]
    for row in np.flatnonzero(is_stray):
        is_stray[row] = not _holds(whole, points[row] + (window.left, window.top))
    return bounds(points if is_stray.all() else points[~is_stray]).clip(0)


def _holds(polygons: Iterable[Array], point: Array) -> bool:
    return any(
        cv2.pointPolygonTest(polygon.astype(np.float32), point.tolist(), measureDist=False) >= 0
        for polygon in polygons
    )
