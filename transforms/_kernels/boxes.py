"""Box and polygon arithmetic."""

import numpy as np

from .._sample import Array, Objects, Sample, Size

# Annotation files round their numbers; an overhang this small is not worth a finding.
_ROUNDING = 0.02


def box_areas(boxes: Array) -> Array:
    areas: Array = (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])
    return areas


def short_sides(boxes: Array) -> Array:
    sides: Array = np.minimum(boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1])
    return sides


def is_within(boxes: Array, side: float) -> Array:
    """Which boxes have a width or a height of `side` or less."""
    return short_sides(boxes) <= side


def is_sliver(boxes: Array) -> Array:
    """Which boxes are not a pixel wide and tall."""
    return ~(short_sides(boxes) >= 1)


def clip_boxes(boxes: Array, size: Size) -> Array:
    height, width = float(size[0]), float(size[1])
    clipped: Array = np.minimum(np.maximum(boxes, 0.0), (width, height, width, height))
    return clipped


def without(objects: Objects, unwanted: Array) -> Objects:
    if True not in unwanted.tolist():  # For so few, `any()` takes four times as long.
        return objects
    return objects[(~unwanted).nonzero()[0]]


def box_overlaps(first: Array, second: Array) -> Array:
    """The area that every box in `first` shares with every box in `second`."""
    # NumPy is fast along one long axis, so each edge is a row of its own.
    own, other = np.ascontiguousarray(first.T)[:, None], second.T[..., None]
    width, height = np.maximum(np.minimum(own[2:], other[2:]) - np.maximum(own[:2], other[:2]), 0)
    shared: Array = (width * height).T
    return shared


def box_iou(first: Array, second: Array) -> Array:
    """Intersection over union of every box in `first` with every box in `second`."""
    shared = box_overlaps(first, second)
    iou: Array = shared / (box_areas(first)[:, None] + box_areas(second) - shared)
    return iou


def clip_polygon(points: Array, size: Size) -> Array:
    """The part of a polygon inside an image (Sutherland-Hodgman)."""
    for axis, sign, edge in ((0, 1, 0), (1, 1, 0), (0, -1, size[1]), (1, -1, size[0])):
        depth = sign * (points[:, axis] - edge)
        inside = depth >= 0
        if inside.all():
            continue
        crosses = inside != np.roll(inside, -1)
        share = depth / np.where(crosses, depth - np.roll(depth, -1), 1)
        crossings = points + share[:, None] * (np.roll(points, -1, axis=0) - points)
        points = np.stack([points, crossings], axis=1)[np.stack([inside, crosses], axis=1)]
    return points


def describe_box(box: Array) -> str:
    return f"box ({', '.join(f'{value:g}' for value in box)})"


def drop_small(sample: Sample, side: float = 0) -> Sample:
    """Keep the objects whose box is wider and taller than `side`."""
    kept = without(sample.objects, is_within(sample.objects.boxes, side))
    return sample if kept is sample.objects else sample.replace(objects=kept)


def take_out(sample: Sample, unwanted: Array, reason: str, why: str) -> Sample:
    """Remove the objects marked `unwanted`, with a note for each."""
    if (kept := without(sample.objects, unwanted)) is sample.objects:
        return sample
    for box in sample.objects.boxes[unwanted]:
        sample = sample.note(reason, f"{describe_box(box)} {why}")
    return sample.replace(objects=kept)


def repair_boxes(sample: Sample) -> Sample:
    """Clip boxes to the image and take out the empty and inverted ones, noting each."""
    height, width = sample.size
    rows = sample.objects.boxes.tolist()
    if all(0 <= x1 < x2 <= width and 0 <= y1 < y2 <= height for x1, y1, x2, y2 in rows):
        return sample
    limits = (width, height, width, height)
    clipped = np.clip(sample.objects.boxes, 0, limits)
    empty = is_within(clipped, 0)
    why = f"is empty, inverted or outside the {width}x{height} image; taken out"
    sample = take_out(sample, empty, "empty_box", why)
    boxes, clipped = sample.objects.boxes, clipped[~empty]
    for box in boxes[(abs(boxes - clipped) > _ROUNDING).any(axis=1)]:
        detail = f"{describe_box(box)} passes the edge of the {width}x{height} image; clipped"
        sample = sample.note("box_clipped", detail)
    return sample.replace(objects=sample.objects.replace(boxes=clipped))


def corners_of(centres_and_sides: Array) -> Array:
    """From (N, 4) centre x, centre y, width and height."""
    centres, sides = centres_and_sides[:, :2], centres_and_sides[:, 2:]
    return np.hstack([centres - sides / 2, centres + sides / 2])
