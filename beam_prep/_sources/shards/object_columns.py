"""The `objects` of a Hugging Face row: lists named `bbox`, `category` and so on."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from ..._errors import BadSample, DataError
from ..._model.reference import Annotation
from ..common import shapes
from ..common.base import Request
from ..common.named_labels import Name, NamedObject, NamedSample, NamedSet

BOXES = ("bbox", "bboxes", "boxes")
CLASSES = ("category", "categories", "label", "labels", "category_id", "class")
_OPTIONAL = {
    "area": ("area", "areas"),
    "crowd": ("iscrowd", "is_crowd", "crowd"),
    "difficult": ("difficult",),
    "truncated": ("truncated",),
    "polygons": ("polygons", "segmentation"),
    "rle": ("rle", "rles"),
    "keypoints": ("keypoints",),
    "corners": ("corners",),
}
_FIELDS = {"box": BOXES, "name": CLASSES, **_OPTIONAL}
_TOO_MANY_FOR_CHANCE = 20
_OVERHANG = 2


def to_name(value: object) -> Name | None:
    """None for the null or -1 of a sample that has no class."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, int):
        return int(value) if value >= 0 else None
    return None if value is None else str(value).strip() or None


def add_objects(sample: NamedSample, objects: Any, outlined: bool) -> None:
    """Each box stays the four numbers that were given, until `settle_boxes`."""
    reference = sample.reference
    try:
        sample.objects = [_object(row, reference.stated_size, outlined) for row in _rows(objects)]
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        fact = "each object needs a `bbox` of four numbers and a `category`"
        place = (reference.annotation or reference.image).path
        sample.fault = BadSample("bad_annotation", f"{place}: {fact} ({error})")


def _rows(objects: Any) -> Iterator[dict[str, Any]]:
    """From a list of objects, or from a list for each field."""
    for one in objects if isinstance(objects, list) else [objects or {}]:
        names = {role: next((n for n in known if n in one), "") for role, known in _FIELDS.items()}
        fields = {role: one[name] for role, name in names.items() if name}
        if isinstance(objects, list):
            yield fields
        else:
            lists = {role: values for role, values in fields.items() if values}
            yield from (
                dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)
            )


def _flat(values: Any) -> list[float]:
    nested = values and isinstance(values[0], list)
    return shapes.checked(map(float, (v for part in values for v in part) if nested else values))


def _object(row: Mapping[str, Any], size: tuple[int, int] | None, outlined: bool) -> NamedObject:
    x, y, third, fourth = _flat(row["box"])
    if (name := to_name(row["name"])) is None:
        raise ValueError("one has no class")
    outline = {"size": size, "counts": row["rle"]} if row.get("rle") else row.get("polygons")
    annotation = Annotation(
        (x, y, third, fourth),
        -1,
        None if row.get("area") is None else float(row["area"]),
        bool(row.get("crowd")),
        msgspec.json.encode(outline) if outline and outlined else b"",
        bool(row.get("difficult")),
        bool(row.get("truncated")),
        corners=tuple(_flat(row.get("corners") or ())),
    )
    flat = _flat(row.get("keypoints") or ())
    points = zip(flat[::3], flat[1::3], map(int, flat[2::3]), strict=True)
    return NamedObject(
        name, annotation, {str(n): p for n, p in enumerate(points, 1)}, bool(outline)
    )


def settle_boxes(request: Request, found: NamedSet) -> None:
    """A box is x, y, width and height by habit only. Some sets have corners, and do not say so."""
    if "boxes" in request.needs and not _are_corners(request, list(found)):
        for one in found.objects():
            x, y, width, height = one.annotation.box
            one.annotation = replace(one.annotation, box=(x, y, x + width, y + height))


def _are_corners(request: Request, samples: Sequence[NamedSample]) -> bool:
    objects = [(s.reference.stated_size, one.annotation) for s in samples for one in s.objects]
    if not objects:
        return False
    if max(max(one.box) for _, one in objects) <= 1:
        raise DataError(
            f"the boxes in {request.input} are fractions, and nothing says whether of corners or "
            "of a centre; write them as x, y, width and height in pixels"
        )
    as_corners = as_extents = 0  # How many boxes speak against each reading.
    for size, one in objects:
        x, y, third, fourth = one.box
        area = (third - x) * (fourth - y)
        if third < x or fourth < y or (one.area or 0) > 1.05 * area + 1:
            as_corners += 1
            continue
        overhangs = size and max(x + third - size[1], y + fourth - size[0]) > _OVERHANG
        has_that_area = one.area and abs(one.area - area) <= 1 < abs(one.area - third * fourth)
        if overhangs or has_that_area:
            as_extents += 1
    if as_extents > as_corners:
        request.warn("the boxes fit only as x1, y1, x2, y2, and are read so")
        return True
    has_evidence = all(size or one.area for size, one in objects)
    if not as_corners and not has_evidence and len(objects) >= _TOO_MANY_FOR_CHANCE:
        raise DataError(
            f"every box in {request.input} could be x1, y1, x2, y2 as well as x, y, width, "
            "height; add the pictures' `width` and `height`, or the objects' `area`"
        )
    if not as_corners and any(x or y for x, y, _, _ in (one.box for _, one in objects)):
        request.warn("the boxes could also be corners; they are read as x, y, width and height")
    return False
