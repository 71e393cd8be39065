"""Parsing one COCO JSON file, piece by piece: the whole takes twice its size in memory."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import msgspec
from msgspec import UNSET, Raw, Struct, UnsetType

from ..._codecs import documents
from ..._codecs.json_pieces import parse_in_pieces
from ..._errors import DataError
from ..._model.reference import File
from .grouping import Shelf

T = TypeVar("T")
Id = int | str
Class = tuple[str, int]
"""A name, and how many categories of that name came before it."""

_DIGIT = re.compile(rb"\d")
_NOTHING = Raw()


class Category(Struct):
    id: Id
    name: str | int
    keypoints: Any = None

    @property
    def point_names(self) -> list[str]:
        return list(map(str, self.keypoints)) if isinstance(self.keypoints, list) else []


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


class _Outline(Struct):
    categories: list[Category] = []
    images: Raw = Raw()


class _Piece(Struct):
    images: list[Picture] | UnsetType = UNSET
    categories: list[Category] = []
    annotations: list[Object] = []


@dataclass
class Document:
    """A file of a split that is read."""

    categories: list[Category]
    pictures: list[Picture]
    objects: Shelf[Object]
    """By image id, as text: exporters mix 1 and "1"."""
    has_outlines: bool = False
    first_points: bytes = b""
    """The keypoints of the first object that has any, as JSON."""


@dataclass
class Summary:
    """A file of another split, of which only the classes and the pictures' names matter."""

    categories: list[Category]
    pictures: list[bytes]
    """Each piece's, as JSON."""

    def names(self) -> list[str]:
        try:
            lists = (msgspec.json.decode(text, type=list[Named]) for text in self.pictures)
            return [one.name for pictures in lists for one in pictures]
        except msgspec.DecodeError:
            return []  # It is refused when that split is read.


def read_document(file: File, *, keeps_outlines: bool = True) -> Document:
    document, has_images = Document([], [], Shelf(Object)), False
    for piece in _pieces(file, _Piece):
        document.categories += piece.categories
        if piece.images is not UNSET:
            document.pictures += piece.images
            has_images = True
        for one in piece.annotations:
            if not document.has_outlines and _DIGIT.search(one.segmentation):
                document.has_outlines = True
            if one.keypoints and not document.first_points and _DIGIT.search(one.keypoints):
                document.first_points = bytes(one.keypoints)
            if not keeps_outlines and one.bbox and any(one.bbox):  # Else the outline gives the box.
                one.segmentation = _NOTHING
            document.objects.add(str(one.image_id), one)
    if not has_images:
        raise _not_coco(file, "Object missing required field `images`")
    if nameless := next((picture for picture in document.pictures if not picture.name), None):
        raise DataError(f"{file.path} gives image {nameless.id} no `file_name`; add it")
    return document


def read_summary(file: File) -> Summary:
    summary = Summary([], [])
    for piece in _pieces(file, _Outline):
        summary.categories += piece.categories
        if piece.images:
            summary.pictures.append(bytes(piece.images))
    return summary


def _pieces(file: File, form: type[T]) -> Iterator[T]:
    return parse_in_pieces(file, partial(_parse, file, form))


def _not_coco(file: File, fact: object) -> DataError:
    return DataError(f"{file.path} is not in COCO's form ({fact}); correct that")


def _parse(file: File, form: type[T], data: bytes) -> T:
    text = memoryview(data)[len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8) :]
    try:
        return msgspec.json.decode(text, type=form, strict=False)
    except msgspec.ValidationError as error:
        raise _not_coco(file, error) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        documents.parse_text(file, data)
        # These files are often one long line, so the text says more than its position.
        at = int(found[1]) if (found := re.search(r"byte (\d+)", str(error))) else len(text)
        near = str(text[max(0, at - 30) : at + 20], "utf-8", "replace")
        raise DataError(
            f"{file.path} cannot be parsed near {near!r} ({error}); correct it or export it again"
        ) from None
    except RecursionError:
        raise DataError(f"{file.path} nests deeper than the limit for JSON") from None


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
