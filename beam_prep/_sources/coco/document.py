"""Parsing one COCO JSON file, piece by piece: the whole takes twice its size in memory."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from ..._codecs.json_pieces import Piece, parse_in_pieces
from ..._errors import DataError
from ..._model.label_counts import has_numbers
from ..._model.reference import File
from ..common import box_units
from ..common.fields import value_of
from .grouping import Shelf

T = TypeVar("T")
Id = int | str
Class = tuple[str, int]
"""A name, and how many categories of that name came before it."""

_LISTS = ("images", "annotations", "categories")
_LABEL_KEYS = ("bbox", "segmentation", "keypoints", "iscrowd")
_ABOUT_THE_FILE = ("info", "licenses", "type")
_EMPTY = Raw(b"[]")
_LABELS = re.compile(rb'"(bbox|category_id)"\s*:')


class _Name(Struct):
    id: Id
    name: str | int


class Category(_Name):
    info: dict[str, Any] = {}
    """All of its other keys."""

    @property
    def point_names(self) -> list[str]:
        names = self.info.get("keypoints")
        return list(map(str, names)) if isinstance(names, list) else []


class Named(Struct, gc=False):
    file_name: str | None = None
    filename: str | None = None
    coco_url: str | None = None

    @property
    def name(self) -> str:
        """LVIS gives only an address, which ends in the folder and the file."""
        return self.file_name or self.filename or "/".join((self.coco_url or "").split("/")[-2:])


class Picture(Named, kw_only=True, gc=False):
    id: Id
    height: float | None = None
    width: float | None = None


class Object(Struct, gc=False):
    image_id: Id
    category_id: Id
    id: Id | None = None
    bbox: list[float] | None = None
    area: float | None = None
    iscrowd: int | bool | None = None
    # Most of the file. They stay text, and are parsed only if a recipe reads them.
    segmentation: Raw = Raw()
    keypoints: Raw = Raw()
    num_keypoints: Any = None
    extra: Any = None
    """A dictionary of all its other keys, if it has any."""

    @property
    def tool_attributes(self) -> dict[str, Any]:
        """What CVAT and Datumaro add."""
        attributes = self.extra and self.extra.get("attributes")
        return attributes if isinstance(attributes, dict) else {}

    @property
    def rotation(self) -> float:
        """CVAT gives a rotated box as the upright one, with its angle."""
        degrees = value_of(str(self.tool_attributes.get("rotation") or ""))
        is_turned = isinstance(degrees, int | float) and not has_numbers(self.segmentation)
        return degrees % 360 if degrees and is_turned else 0


class _PlainObject(Object, forbid_unknown_fields=True, gc=False):
    extra: None = None


class _Use(Struct, gc=False):
    category_id: Id | None = None


@dataclass
class Summary:
    """What matters of another split's file: its classes and its images."""

    categories: list[Category] = field(default_factory=list)
    images: list[bytes] = field(default_factory=list)
    """Each piece's, as JSON, which takes a fraction of the memory."""

    def records(self, form: type[T]) -> Iterator[T]:
        for text in self.images:
            yield from msgspec.json.decode(text, type=list[form], strict=False)  # type: ignore[valid-type]

    def names(self) -> list[str]:
        try:
            return [one.name for one in self.records(Named)]
        except msgspec.DecodeError:
            return []  # It is refused when that split is read.


@dataclass
class Document(Summary):
    """A file of a split that is read."""

    objects: Shelf[Object] = field(default_factory=lambda: Shelf(Object))
    """By image id, as text: exporters mix 1 and "1"."""
    ids: Counter[str] = field(default_factory=Counter)
    """How many images have each id."""
    keys: set[str] = field(default_factory=set)
    licences: list[Any] = field(default_factory=list)
    is_ours: bool = False
    has_outlines: bool = False
    has_turned_boxes: bool = False
    marks: set[str] = field(default_factory=set)
    """In a file of ours: the names within its objects' `attributes`."""
    has_brushed_crowds: bool = False
    first_points: bytes = b""
    """The keypoints of the first object that has any, as JSON."""

    @property
    def unread_keys(self) -> list[str]:
        return sorted(self.keys.difference(_LISTS, _ABOUT_THE_FILE))

    def add(self, one: Object) -> None:
        if not self.has_outlines and has_numbers(one.segmentation):
            self.has_outlines = True
        if one.keypoints and not self.first_points and has_numbers(one.keypoints):
            self.first_points = bytes(one.keypoints)
        if one.extra:
            self.has_turned_boxes |= bool(one.rotation)
            if self.is_ours:
                self.has_turned_boxes |= "corners" in one.extra
                self.marks.update(one.tool_attributes)
            elif _is_brushed_crowd(one):
                self.has_brushed_crowds, one.iscrowd = True, 0
        self.objects.add(str(one.image_id), one)


def _is_brushed_crowd(one: Object) -> bool:
    """CVAT calls every bitmap a crowd. It also gives every object the attribute `occluded`."""
    is_bitmap = bytes(one.segmentation).startswith(b"{")
    return bool(one.iscrowd) and is_bitmap and "occluded" in one.tool_attributes


def read_objects(file: File, text: Raw) -> Sequence[Object]:
    try:
        return msgspec.json.decode(text, type=list[_PlainObject], strict=False)
    except msgspec.ValidationError:
        objects = decode(file, "annotations", text, list[Object])
    known = set(Object.__struct_fields__) - {"extra"}
    for one, keys in zip(objects, decode(file, "annotations", text, list[Piece]), strict=True):
        one.extra = {key: decode(file, key, keys[key], object) for key in keys if key not in known}
        _refuse_misspelt(file, one.extra, [key for key in _LABEL_KEYS if key not in keys])
    return objects


def read_document(
    file: File,
    units: box_units.Units,
    box_format: str,
    objects_in: Callable[[File, Raw], Sequence[Object]],
) -> Document:
    """`units` gains the evidence of its boxes."""
    document, labelled_keys = Document(), set[str]()

    def parse(piece: Piece) -> Sequence[Object]:
        document.keys.update(piece)
        _add_lists(file, document, piece)
        if bytes(piece.get("licenses", b"")).startswith(b"["):
            document.licences += decode(file, "licenses", piece["licenses"], list)
        document.is_ours |= b"beam_prep" in bytes(piece.get("info", b""))
        for key, text in piece.items():
            if key != "annotations" and _LABELS.search(text):
                labelled_keys.add(key)
        for picture in decode(file, "images", piece.get("images", _EMPTY), list[Picture]):
            if not picture.name:
                raise DataError(f"{file.path} gives image {picture.id} no `file_name`; add it")
            document.ids[str(picture.id)] += 1
        return objects_in(file, piece.get("annotations", _EMPTY))

    for objects in parse_in_pieces(file, parse):
        for one in objects:
            document.add(one)
            if one.bbox and one.bbox[-1] > box_units.LARGEST_FRACTION:
                units.pixels += 1  # Nearly all are, and there may be a million.
            elif one.bbox and len(one.bbox) == 4:
                units.add(box_units.corners(one.bbox, box_format))
    keys = document.keys
    _refuse_misspelt(file, keys, [key for key in _LISTS if key not in keys])
    if "images" not in keys:
        raise _not_coco(file, "Object missing required field `images`")
    if labelled_keys and not document.objects:
        raise DataError(
            f"{file.path} has its labels under `{min(labelled_keys)}`; COCO has them in a list "
            "called `annotations`, so move them there"
        )
    return document


def read_summary(file: File) -> Summary:
    summary = Summary()
    for piece in parse_in_pieces(file, dict):
        _add_lists(file, summary, piece)
    return summary


def uses_category(file: File, category: Id) -> bool:
    texts = (piece.get("annotations", _EMPTY) for piece in parse_in_pieces(file, dict))
    uses = (one for text in texts for one in decode(file, "annotations", text, list[_Use]))
    return any(str(one.category_id) == str(category) for one in uses)


def _add_lists(file: File, summary: Summary, piece: Piece) -> None:
    if "images" in piece:
        summary.images.append(bytes(piece["images"]))
    text = piece.get("categories", _EMPTY)
    records = decode(file, "categories", text, list[dict[str, Any]])
    for category, keys in zip(decode(file, "categories", text, list[_Name]), records, strict=True):
        others = ((key, value) for key, value in keys.items() if key not in ("id", "name"))
        info = {key: value for key, value in others if value not in (None, "", [])}
        summary.categories.append(Category(category.id, category.name, info))


def decode(file: File, key: str, text: Raw, form: type[T]) -> T:
    """The value of one of the file's keys."""
    try:
        return msgspec.json.decode(text, type=form, strict=False)
    except msgspec.ValidationError as error:
        fact = str(error)
        raise _not_coco(
            file, fact.replace("`$", f"`$.{key}") if "`$" in fact else f"{key}: {fact}"
        ) from None
    except (msgspec.DecodeError, UnicodeDecodeError):  # All else was checked with the piece.
        raise DataError(
            f"{file.path} is in another encoding than UTF-8; save it as UTF-8"
        ) from None


def _not_coco(file: File, fact: object) -> DataError:
    return DataError(f"{file.path} is not in COCO's form ({fact}); correct that")


def _refuse_misspelt(file: File, keys: Collection[str], absent: Sequence[str]) -> None:
    for key, meant in ((key, meant) for key in keys for meant in absent):
        if _is_near(key, meant):
            raise DataError(f"{file.path} has the key `{key}` where COCO has `{meant}`; rename it")


@lru_cache(maxsize=1024)
def _is_near(key: str, meant: str) -> bool:
    letters = re.sub(r"[\W_]", "", key.lower())
    return (
        abs(len(letters) - len(meant)) <= 2 and SequenceMatcher(None, letters, meant).ratio() > 0.75
    )


def numbered(names: Sequence[str]) -> list[Class]:
    seen: Counter[str] = Counter()
    classes = []
    for name in names:
        classes.append((name, seen[name]))
        seen[name] += 1
    return classes


def classes_of(categories: Sequence[Category], path: str) -> dict[str, Class]:
    """By category id, as text: exporters mix 1 and "1"."""
    names: dict[str, str] = {}
    for category in categories:
        name = str(category.name)
        if (first := names.setdefault(str(category.id), name)) != name:
            raise DataError(
                f"{path} gives the category id {category.id} to both {first!r} and {name!r}; "
                "give each an id of its own"
            )
    return dict(zip(names, numbered([*names.values()]), strict=True))
