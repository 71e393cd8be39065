"""The VGG Image Annotator, versions 1 and 2: its project file, or its export as JSON or CSV."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from ..._codecs import documents, tables
from ..._errors import DataError
from ..._model.reference import File
from ..._storage import paths
from ..common import class_lists, shapes
from ..common.base import Listing, Request
from ..common.fields import flattened
from ..common.named_labels import NamedSample
from ..common.shapes import Area, Points, Shape
from . import layouts

SUPPLIES = frozenset({"boxes", "segments", "keypoints", "label"})
OPTIONS = frozenset({"images", "classes"})

_SIGN = re.compile(
    r'"(_via_settings|_via_img_metadata|shape_attributes|file_attributes)"\s*:|region_shape_attributes'
)
_CLASS_KEYS = ("class", "label", "category", "name", "type", "object", "classes", "labels", "names")
_ONLY_CLASS = "object"


class _Region(Struct):
    shape_attributes: dict[str, Any] = {}
    region_attributes: dict[str, Any] = {}


class _Image(Struct):
    filename: str
    regions: list[_Region] | dict[str, _Region | None] = []
    """Version 1 numbers them in a dictionary."""
    file_attributes: dict[str, Any] = {}

    @property
    def drawn(self) -> list[_Region]:
        regions = self.regions.values() if isinstance(self.regions, dict) else self.regions
        return [one for one in regions if one and one.shape_attributes]


def _files(request: Request) -> list[str]:
    """People save a project and its exports side by side. Each holds all the labels."""
    files = layouts.find_documents(request, (".json", ".csv"), _SIGN)
    with_json = {paths.parent(path) for path in files if paths.suffix(path) == ".json"}
    return [p for p in files if paths.suffix(p) == ".json" or paths.parent(p) not in with_json]


def fits(request: Request) -> bool:
    return bool(_files(request))


def read(request: Request) -> Listing:
    def parse(file: File, data: bytes) -> Iterator[NamedSample]:
        images = (
            _from_csv(file, data) if paths.suffix(file.path) == ".csv" else _from_json(file, data)
        )
        regions = [one.region_attributes for image in images for one in image.drawn]
        key = _class_key(file, regions)
        tag = next(
            (
                k
                for k in _keys([one.file_attributes for one in images])
                if k.lower() in _CLASS_KEYS[:3]
            ),
            "",
        )
        for image in images:
            sample = layouts.sample_of(request, file, image.filename, _shapes(image, key))
            sample.tags = _chosen(image.file_attributes.get(tag))
            sample.reference.metadata = flattened(image.file_attributes, [tag])
            sample.left_out = ["polylines" for one in image.drawn if _is_line(one)]
            yield sample

    found = layouts.read_documents(request, _files(request), parse, "VIA")
    return found.listing(request, class_lists.class_file(request, request.root))


def _from_json(file: File, data: bytes) -> list[_Image]:
    document = documents.parse_json(file, data, object)
    if isinstance(document, dict):
        document = list(document.get("_via_img_metadata", document).values())
    try:
        return msgspec.convert(document, list[_Image])
    except msgspec.ValidationError as error:
        raise DataError(f"{file.path} is not in VIA's form ({error}); export it again") from None


def _from_csv(file: File, data: bytes) -> list[_Image]:
    """It has a row for each region."""
    images: dict[str, _Image] = {}
    header: list[str] = []
    for line, cells in tables.rows(file, data):
        if "region_shape_attributes" in cells or not header:
            header = [cell.lstrip("#") for cell in cells if "region_shape_attributes" in cells]
            continue
        try:
            row = dict(zip(header, cells, strict=False))
            shape, own, whole = (
                msgspec.json.decode(row.get(name) or "{}", type=dict[str, Any])
                for name in ("region_shape_attributes", "region_attributes", "file_attributes")
            )
            image = images.setdefault(row["filename"], _Image(row["filename"], [], whole))
            image.regions = [*image.drawn, _Region(shape, own)]
        except (msgspec.DecodeError, KeyError):
            raise DataError(
                f"{file.path} line {line} is not a row of VIA's; export it again"
            ) from None
    return list(images.values())


def _keys(attributes: Sequence[dict[str, Any]]) -> Counter[str]:
    return Counter(key for own in attributes for key, value in own.items() if _chosen(value))


def _class_key(file: File, regions: Sequence[dict[str, Any]]) -> str | None:
    """VIA has no classes, only attributes that people name as they like."""
    keys = _keys(regions)
    named = [key for name in _CLASS_KEYS for key in keys if key.lower() == name]
    if len(keys) > 1 and not named:
        raise DataError(
            f"{file.path} gives its regions the attributes {', '.join(keys)}, and which is the "
            "class is not clear; rename that one to `class`"
        )
    return next(iter(named or keys), None)


def _chosen(value: Any) -> list[str]:
    """A checkbox attribute holds each option that is ticked."""
    names = (
        [name for name, is_set in value.items() if is_set] if isinstance(value, dict) else [value]
    )
    return [text for name in names if name is not None and (text := str(name).strip())]


def _is_line(region: _Region) -> bool:
    return region.shape_attributes.get("name") == "polyline"


def _shapes(image: _Image, key: str | None) -> Iterator[Shape]:
    for region in (one for one in image.drawn if not _is_line(one)):
        names = _chosen(region.region_attributes.get(key)) if key else [_ONLY_CLASS]
        if len(names) != 1:
            raise ValueError(f"its `{key}` must hold one class, not {len(names)}")
        attributes = flattened(region.region_attributes, [key or ""])
        yield Shape(names[0], _form(region.shape_attributes), attributes=attributes)


def _form(shape: dict[str, Any]) -> Area | Points:
    def numbers(*names: str) -> list[float]:
        return shapes.checked(float(shape[name]) for name in names)

    match shape["name"]:
        case "rect":
            x, y, width, height = numbers("x", "y", "width", "height")
            return shapes.rectangle(x, y, x + width, y + height)
        case "circle":
            return shapes.ellipse(*numbers("cx", "cy", "r", "r"))
        case "ellipse":
            x, y, x_radius, y_radius = numbers("cx", "cy", "rx", "ry")
            return shapes.ellipse(x, y, x_radius, y_radius, math.degrees(shape.get("theta") or 0))
        case "polygon":
            points = zip(shape["all_points_x"], shape["all_points_y"], strict=True)
            return shapes.polygon(shapes.checked(float(v) for point in points for v in point))
        case "point":
            x, y = numbers("cx", "cy")
            return Points([(x, y, 2)])
    raise ValueError(f"{shape['name']!r} is no shape of VIA's")
