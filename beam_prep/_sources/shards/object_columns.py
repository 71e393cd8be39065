"""The `objects` of a Hugging Face row: lists named `bbox`, `category` and so on."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from ..._errors import BadSample
from ..._model.reference import Annotation
from ..common import shapes
from ..common.fields import flattened
from ..common.named_labels import Name, NamedObject, NamedSample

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
FIELD_NAMES = frozenset(name for names in _FIELDS.values() for name in names)
_KNOWN = FIELD_NAMES | {"id"}


def to_name(value: object) -> Name | None:
    """None for the null or -1 of a sample that has no class."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, int):
        return int(value) if value >= 0 else None
    return None if value is None else str(value).strip() or None


def add_objects(sample: NamedSample, objects: Any, outlined: bool) -> None:
    """Each box stays the four numbers that were given, until `box_formats.settle`."""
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
        others = {name: value for name, value in one.items() if name not in _KNOWN}
        if isinstance(objects, list):
            yield fields | {"attributes": others}
            continue
        lists = {role: values for role, values in fields.items() if values}
        for number, row in enumerate(zip(*lists.values(), strict=True)):
            own = {
                k: v[number] for k, v in others.items() if isinstance(v, list) and len(v) > number
            }
            yield dict(zip(lists, row, strict=True)) | {"attributes": own}


def _flat(values: Any) -> list[float]:
    nested = values and isinstance(values[0], list)
    return shapes.checked(map(float, (v for part in values for v in part) if nested else values))


def _attributes(others: dict[str, Any]) -> dict[str, Any]:
    own = others.get("attributes")
    return (
        flattened(others, ["attributes"]) | flattened(own)
        if isinstance(own, dict)
        else flattened(others)
    )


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
        attributes=_attributes(row["attributes"]),
    )
    flat = _flat(row.get("keypoints") or ())
    points = zip(flat[::3], flat[1::3], map(int, flat[2::3]), strict=True)
    return NamedObject(
        name, annotation, {str(n): p for n, p in enumerate(points, 1)}, bool(outline)
    )
