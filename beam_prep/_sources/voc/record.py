"""What one PASCAL VOC XML file says."""

import math
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import msgspec
from msgspec.structs import replace

from ... import _storage
from ..._codecs import documents
from ..._errors import BadSample
from ..._model.reference import Annotation, File
from ..._storage import paths
from ..common import fields, shapes
from ..common.base import numeric_id, stated_size
from ..common.box_units import LARGEST_FRACTION, Units, corners
from ..common.shapes import Area

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_READ = frozenset("name pose difficult truncated bndbox robndbox polygon attributes type".split())
_COORDINATE = re.compile(r"[xy]\d*")
_OBJECTS = msgspec.msgpack.Decoder(list[Annotation])


class Record(NamedTuple):
    packed_objects: bytes
    """One worker holds the records of all files, and as objects these take six times the memory."""
    names: list[str]
    """One for each <object>. The packed objects' labels are positions in it."""
    file_name: str
    size: tuple[int, int] | None
    image_id: int | None
    is_official: bool
    has_turned_boxes: bool
    has_outlines: bool
    has_small_numbers: bool
    left_out: tuple[str, ...]

    def objects(self, positions: Mapping[str, int], *, outlined: bool) -> tuple[Annotation, ...]:
        """`positions` gives the label for each of `names`."""
        return tuple(
            replace(
                one,
                label=positions[self.names[one.label]],
                segmentation=one.segmentation if outlined else b"",
            )
            for one in _OBJECTS.decode(self.packed_objects)
        )

    def add_units(self, units: Units) -> None:
        if not self.has_small_numbers:
            units.pixels += len(self.names)
        for one in _OBJECTS.decode(self.packed_objects) if self.has_small_numbers else ():
            units.add(one.box)


def _parse(file: File, data: bytes) -> Record:
    root = documents.parse_xml(file, data)
    if root.tag != "annotation":
        raise _bad(file, f"starts with <{root.tag}>, not VOC's <annotation>")
    objects, names, left_out = list[Annotation](), [], list[str]()
    for number, element in enumerate(root.iter("object")):
        names.append(sys.intern(_text(element, "name")))
        try:
            if not names[-1]:
                raise ValueError
            objects += _annotations(element, number)
        except ValueError:
            fact = "an object needs a name and a bndbox of four numbers, such as 12 or 12.5"
            raise _bad(file, f"line {documents.xml_line(file, 'object', number)}: {fact}") from None
        left_out += (
            f"<{one.tag}> of objects" for one in element if len(one) and one.tag not in _READ
        )
    if not objects and any(one.tag.lower() in ("bndbox", *_CORNERS) for one in root.iter()):
        raise _bad(file, "has a box outside any <object>; put each box into one")
    size = root.find("size")
    return Record(
        msgspec.msgpack.encode(objects),
        names,
        paths.name(_text(root, "filename").replace("\\", "/")),
        None if size is None else stated_size(_number(size, "height"), _number(size, "width")),
        numeric_id(_text(root, "id")),
        _text(root, "folder").startswith("VOC20"),
        any(one.corners for one in objects),
        any(one.segmentation and not one.corners for one in objects),
        any(max(one.box) <= LARGEST_FRACTION for one in objects),
        tuple(left_out),
    )


def _annotations(element: Element, label: int) -> Iterator[Annotation]:
    attributes = _attributes(element)
    degrees = (
        attributes.pop("rotation") if isinstance(attributes.get("rotation"), int | float) else 0
    )
    polygon = element.find("polygon")
    outline = (
        []
        if polygon is None
        else shapes.checked(
            float(one.text or "") for one in polygon.iter() if _COORDINATE.fullmatch(one.tag)
        )
    )
    for form in _forms(element, degrees, outline):
        yield Annotation(
            form.box,
            label,
            segmentation=[outline or form.polygon] if outline or form.is_turned else b"",
            difficult=_flag(element, "difficult"),
            truncated=_flag(element, "truncated"),
            pose=_text(element, "pose"),
            corners=tuple(form.polygon) if form.is_turned else (),
            attributes=attributes,
        )


def _forms(element: Element, degrees: float, outline: list[float]) -> list[Area]:
    if (turned := element.find("robndbox")) is not None:  # roLabelImg's, with radians.
        *numbers, angle = _numbers(turned, ("cx", "cy", "w", "h", "angle"))
        form = shapes.rectangle(*corners(numbers, "cxcywh"), math.degrees(angle))
        return [shapes.oriented(form.polygon)]
    boxes = element.findall("bndbox")
    if not boxes:
        return [shapes.polygon(outline)]
    return [shapes.rectangle(*_numbers(box, _CORNERS), degrees) for box in boxes]  # type: ignore[call-arg]


def _attributes(element: Element) -> dict[str, Any]:
    """Its further elements, and the list that CVAT adds."""
    texts = {one.tag: one.text for one in element if one.tag not in _READ and not len(one)}
    for one in element.iterfind("attributes/attribute"):
        texts[_text(one, "name")] = one.findtext("value")
    values = {name: fields.value_of((text or "").strip()) for name, text in texts.items()}
    # They travel as MessagePack, which would turn a time into text.
    return {
        k: texts[k] if isinstance(v, datetime) else v for k, v in values.items() if v is not None
    }


def _numbers(element: Element, tags: Sequence[str]) -> list[float]:
    numbers = [number for tag in tags if (number := _number(element, tag)) is not None]
    if len(numbers) < len(tags):
        raise ValueError
    return numbers


def _bad(file: File, fact: str) -> BadSample:
    return BadSample("bad_annotation", f"{file.path} {fact}")


def _text(element: Element, tag: str) -> str:
    return (element.findtext(tag) or "").strip()


def _flag(element: Element, tag: str) -> bool:
    return bool(_number(element, tag)) or _text(element, tag).lower() == "true"


def _number(element: Element, tag: str) -> float | None:
    try:
        value = float(_text(element, tag))
    except ValueError:
        return None
    return value if math.isfinite(value) and abs(value) < 2**31 else None


def parse_files(files: Iterable[File]) -> dict[str, Record | BadSample]:
    """By path."""
    records: dict[str, Record | BadSample] = {}
    for file, content in _storage.ahead((file, documents.read_later(file)) for file in files):
        try:
            records[file.path] = _parse(file, content())
        except BadSample as problem:
            records[file.path] = problem.with_traceback(None)
    return records
