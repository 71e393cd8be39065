"""The shapes that annotation tools draw, and how those of one image join into objects.

Coordinates are pixels. What makes no shape raises ValueError, for the source to say where.
"""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import mul
from typing import Any

import msgspec
import numpy as np
from pycocotools import mask as coco_mask

from ..._codecs import limits
from ..._model.label_counts import IGNORE_REGION, SINGLE_POINT
from ..._model.reference import Annotation
from ...transforms._kernels.segments import segment_bitmap
from ...transforms._sample import Array, Size
from .box_units import Box
from .named_labels import Keypoint, NamedObject

_ELLIPSE = np.exp(2j * np.pi * np.arange(64) / 64)
_POINT_SIDE = 2.0
"""The least side of the box around keypoints, since an empty box would be taken out."""
_ILLEGIBLE = ("###", "*")
_LARGEST = 2.0**40


@dataclass(slots=True)
class Area:
    """A shape that covers pixels: a polygon, or else a bitmap whose corner is the box's."""

    box: Box
    polygon: list[float] = field(default_factory=list)
    bitmap: Array | None = None
    is_box: bool = False
    is_turned: bool = False


@dataclass(slots=True)
class Points:
    """Keypoints, with their names if the tool gives them any."""

    points: list[Keypoint]
    names: Sequence[str] = ()


@dataclass(slots=True)
class Shape:
    name: str
    form: Area | Points
    group: Hashable = None
    flags: dict[str, Any] = field(default_factory=dict)
    """Fields of `Annotation`, such as `difficult`."""
    attributes: dict[str, Any] = field(default_factory=dict)


def ignore_region(form: Area, attributes: Mapping[str, Any] | None = None) -> Shape:
    marked = {**(attributes or {}), IGNORE_REGION: True}
    return Shape(IGNORE_REGION, form, None, {"crowd": True}, marked)


def checked(values: Iterable[float]) -> list[float]:
    numbers = list(values)
    if not math.hypot(*numbers) < _LARGEST:  # False for NaN too.
        raise ValueError("a coordinate is not a finite number of pixels")
    return numbers


def _bounds(flat: Sequence[float]) -> Box:
    xs, ys = flat[::2], flat[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def polygon(flat: Sequence[float]) -> Area:
    if not flat or len(flat) % 2:
        raise ValueError("a polygon needs an x and a y for each point")
    return Area(_bounds(flat), list(flat))


def rectangle(
    x1: float, y1: float, x2: float, y2: float, degrees: float = 0, pivot: complex | None = None
) -> Area:
    """Turned clockwise about `pivot`, or else about its centre."""
    corners = [x1, y1, x2, y1, x2, y2, x1, y2]
    if not degrees % 360:
        return Area((x1, y1, x2, y2), corners, is_box=True)
    pivot = complex(x1 + x2, y1 + y2) / 2 if pivot is None else pivot
    return oriented(_placed(np.array(corners, float).view(complex) - pivot, pivot, degrees))


def oriented(corners: Sequence[float]) -> Area:
    if len(corners) != 8:
        raise ValueError("an oriented box needs four corners")
    return Area(_bounds(corners), list(corners), is_box=True, is_turned=True)


def quadrilateral(flat: Sequence[float]) -> Area:
    """The outline of a word. With four points it is an oriented box too."""
    return dataclasses.replace(polygon(flat), is_turned=len(flat) == 8)


def ellipse(x: float, y: float, x_radius: float, y_radius: float, degrees: float = 0) -> Area:
    rim = _ELLIPSE.real * x_radius + 1j * _ELLIPSE.imag * y_radius
    return polygon(_placed(rim, complex(x, y), degrees))


def _placed(offsets: Array, centre: complex, degrees: float) -> list[float]:
    # With y pointing down, a positive angle turns clockwise. Rounding hides the last bit of the
    # sine, which differs between processors.
    points = centre + offsets * np.exp(1j * math.radians(degrees))
    flat: list[float] = points.view(float).round(6).tolist()
    return flat


def bitmap(pixels: Array, left: int, top: int) -> Area:
    """The box is that of the pixels that are set."""
    rows, columns = np.flatnonzero(pixels.any(axis=1)), np.flatnonzero(pixels.any(axis=0))
    if not len(rows):
        return Area((left, top, left, top))
    x1, y1, x2, y2 = int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1
    return Area((left + x1, top + y1, left + x2, top + y2), bitmap=pixels[y1:y2, x1:x2] != 0)


def to_objects(shapes: Sequence[Shape], size: Size | None, outlined: bool) -> list[NamedObject]:
    """Shapes with one name and one group are one object.

    Points join the only object with an area in their group, under their own names.
    """
    if not all(shape.name for shape in shapes):
        raise ValueError("its label is empty")
    owners = defaultdict(set)
    for shape in shapes:
        if shape.group is not None and isinstance(shape.form, Area):
            owners[shape.group].add(shape.name)
    parts = defaultdict(list)
    for number, shape in enumerate(shapes):
        candidates = owners.get(shape.group, ())
        [name] = candidates if len(candidates) == 1 else [shape.name]
        parts[number if shape.group is None else (shape.group, name)].append((name, shape))
    return [
        _joined(own[0][0], [shape for _, shape in own], size, outlined) for own in parts.values()
    ]


def _joined(name: str, shapes: Sequence[Shape], size: Size | None, outlined: bool) -> NamedObject:
    areas = [shape.form for shape in shapes if isinstance(shape.form, Area)]
    flags = {key: value for shape in shapes for key, value in shape.flags.items()}
    flags["attributes"] = {key: value for one in shapes for key, value in one.attributes.items()}
    keypoints = _keypoints(name, shapes)
    if not areas:
        placed = [
            value for x, y, visibility in keypoints.values() if visibility for value in (x, y)
        ]
        if len(placed) <= 2:
            flags["attributes"][SINGLE_POINT] = True
        return NamedObject(name, Annotation(box_around(placed), -1, **flags), keypoints)
    # A box drawn around an outline is no part of it.
    outlines = [area for area in areas if not area.is_box]
    annotation = Annotation(
        _bounds([value for area in areas for value in area.box]),
        -1,
        sum(map(_pixel_count, outlines)) if outlines else None,
        segmentation=segmentation(outlines or areas, size) if outlined else b"",
        corners=next((tuple(area.polygon) for area in areas if area.is_turned), ()),
        **flags,
    )
    if IGNORE_REGION in annotation.attributes:
        return NamedObject(0, annotation)
    return NamedObject(name, annotation, keypoints or None, has_outline=bool(outlines))


def _keypoints(owner: str, shapes: Sequence[Shape]) -> dict[str, Keypoint]:
    """Points that bear only their object's name are numbered from 1; a repeated name from 2."""
    named: dict[str, Keypoint] = {}
    uses: dict[str, int] = defaultdict(int)
    for shape in shapes:
        if not isinstance(shape.form, Points):
            continue
        points = shape.form.points
        for name, point in zip(shape.form.names or [shape.name] * len(points), points, strict=True):
            uses[name] += 1
            if name == owner and not shape.form.names:
                named[str(uses[name])] = point
            else:
                named[name if uses[name] == 1 else f"{name}_{uses[name]}"] = point
    return named


def box_around(flat: Sequence[float]) -> Box:
    x1, y1, x2, y2 = _bounds(flat or (0, 0))
    x, y = (max(0, _POINT_SIDE - side) / 2 for side in (x2 - x1, y2 - y1))
    return x1 - x, y1 - y, x2 + x, y2 + y


def _pixel_count(area: Area) -> float:
    if area.bitmap is not None:
        return float(np.count_nonzero(area.bitmap))
    xs, ys = area.polygon[::2], area.polygon[1::2]
    forward, backward = map(mul, xs, ys[1:] + ys[:1]), map(mul, ys, xs[1:] + xs[:1])
    return abs(math.fsum(forward) - math.fsum(backward)) / 2  # The shoelace formula.


def segmentation(areas: Sequence[Area], size: Size | None) -> bytes:
    """As COCO's JSON, which takes a quarter of the memory of lists."""
    polygons = [area.polygon for area in areas if area.polygon]
    if all(area.bitmap is None for area in areas):
        return msgspec.json.encode(polygons)
    if size is None or size[0] * size[1] > limits.IMAGE_PIXELS:
        raise ValueError("a mask needs the image's true width and height")
    runs = [
        _runs(a.bitmap, int(a.box[0]), int(a.box[1]), size) for a in areas if a.bitmap is not None
    ]
    if polygons:
        points = tuple(np.reshape(flat, (-1, 2)) for flat in polygons)
        runs.append(_runs(segment_bitmap(points, size), 0, 0, size))
    return msgspec.json.encode({"size": size, "counts": coco_mask.merge(runs)["counts"].decode()})


def _runs(pixels: Array, left: int, top: int, size: Size) -> Any:
    """COCO's run lengths for the whole image, made from only the columns that `pixels` spans."""
    height, width = size
    inside = pixels[max(0, -top) : max(0, height - top), max(0, -left) : max(0, width - left)]
    left, top = max(0, left), max(0, top)
    columns = np.zeros((inside.shape[1], height), bool)
    columns[:, top : top + inside.shape[0]] = inside.T
    changes = np.flatnonzero(np.diff(columns.ravel(), prepend=False, append=False)) + left * height
    counts = np.diff(changes, prepend=0, append=height * width).tolist()
    return coco_mask.frPyObjects({"size": list(size), "counts": counts}, height, width)


def word(form: Area, text: str, name: str = "text", **flags: bool) -> Shape:
    """A region of text. Where that cannot be read, the region is a crowd: neither hit nor miss."""
    if text in _ILLEGIBLE:
        return Shape(name, form, None, flags | {"crowd": True})
    return Shape(name, form, None, dict(flags), {"text": text} if text else {})
