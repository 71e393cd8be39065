"""What one PASCAL VOC XML file says."""

import math
import sys
from collections.abc import Iterable, Mapping
from typing import NamedTuple
from xml.etree.ElementTree import Element

import msgspec
from msgspec.structs import replace

from ... import _storage
from ..._codecs import documents
from ..._errors import BadSample
from ..._model.reference import Annotation, File
from ..._storage import paths
from ..common.base import numeric_id, stated_size

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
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

    def objects(self, positions: Mapping[str, int]) -> tuple[Annotation, ...]:
        """`positions` gives the label for each of `names`."""
        objects = _OBJECTS.decode(self.packed_objects)
        return tuple(replace(one, label=positions[self.names[one.label]]) for one in objects)


def _parse(file: File, data: bytes) -> Record:
    root = documents.parse_xml(file, data)
    if root.tag != "annotation":
        raise _bad(file, f"starts with <{root.tag}>, not VOC's <annotation>")
    objects, names = [], []
    for number, element in enumerate(root.iter("object")):
        names.append(sys.intern(_text(element, "name")))
        difficult, truncated = _flag(element, "difficult"), _flag(element, "truncated")
        pose = _text(element, "pose")
        for box in element.findall("bndbox") or [Element("bndbox")]:
            x1, y1, x2, y2 = [_number(box, tag) for tag in _CORNERS]
            if x1 is None or y1 is None or x2 is None or y2 is None or not names[-1]:
                fact = "an object needs a name and a bndbox of four numbers, such as 12 or 12.5"
                raise _bad(file, f"line {documents.xml_line(file, 'object', number)}: {fact}")
            corners = x1, y1, x2, y2
            objects.append(
                Annotation(corners, number, difficult=difficult, truncated=truncated, pose=pose)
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
    )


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
