"""LabelMe: a JSON file for each image, which may hold the image too."""

import base64
import codecs
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw, Struct

from ... import _storage
from ..._codecs import documents
from ..._codecs.images import SUFFIXES, decode_image, stored_size_and_orientation
from ..._errors import BadSample, DataError
from ..._model.reference import File, Reference
from ..._storage import paths
from ..._storage.archives.members import extent_in
from ...transforms._kernels.segments import Z_ORDER
from ..common import class_lists, probing, shapes, splits
from ..common.base import Listing, Request, rejected, stated_size
from ..common.class_files import is_class_file
from ..common.fields import flattened
from ..common.image_lookup import ImagesByStem
from ..common.named_labels import NamedSample, NamedSet, to_listing
from ..common.shapes import Area, Points, Shape

SUPPLIES = frozenset({"boxes", "segments", "keypoints", "corners", "label"})
OPTIONS = frozenset({"images", "classes", "label_frame"})

FILE_BYTES = 256 << 20
"""Above that of other label files, because of the image in it."""

_HEADER_BYTES = 1 << 18
_KEYS = re.compile(r'"shapes"\s*:\s*\[|"image(Path|Data)"\s*:')
_PROBED_FILES, _PROBED_FOLDERS = 3, 32
_IGNORE, _BACKGROUND = "__ignore__", "_background_"
_WITHOUT_AREA = ("line", "linestrip", "cuboid")


class _Shape(Struct, gc=False):
    label: str | int
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None
    mask: str | None = None
    difficult: bool | None = None
    flags: dict[str, Any] | None = None
    description: str | None = None
    score: float | None = None
    attributes: Any = None
    """X-AnyLabeling adds these two."""

    @property
    def further(self) -> dict[str, Any]:
        own = self.attributes if isinstance(self.attributes, dict) else {}
        named = {"description": self.description, "score": self.score, "group_id": self.group_id}
        return flattened({**(self.flags or {}), **own, **named})


class _Document(Struct, rename="camel"):
    shapes: Raw = Raw()
    flags: dict[str, Any] | None = None
    image_path: str | None = None
    image_data: Raw = Raw()
    image_height: float | None = None
    image_width: float | None = None


def _holds_documents(request: Request, folder: str) -> bool:
    files = request.tree.files(folder, (".json",))
    probes = files[:: max(1, len(files) // _PROBED_FILES)]
    return any(_KEYS.search(probing.head(request, path)) for path in probes)


def fits(request: Request) -> bool:
    tree = request.tree
    if request.is_file:
        return any(
            _KEYS.search(probing.head(request, path)) for path in probing.given(request, ".json")
        )
    tops = splits.folders_in(request, request.root).values()
    if any(_holds_documents(request, folder) for folder in {request.root, *tops}):
        return True
    folders = [child for top in tops for child in tree.folders(top)[:_PROBED_FOLDERS]]
    texts = (path for folder in folders for path in tree.files(folder, (".txt",)))
    if request.root in tops and len(folders) > 1 and len(list(filter(is_class_file, texts))) > 1:
        return False  # Each folder is a dataset, with classes of its own.
    holding = [folder for folder in folders if _holds_documents(request, folder)]
    if len(holding) == 1 and request.root in tops:
        # If the images are in that folder too, it is the dataset, and this is its wrapper.
        return len(folders) > 1 and not tree.has_files(holding[0], SUFFIXES)
    inner = (child for folder in folders for child in splits.folders_in(request, folder).values())
    has_pictures_apart = tree.first_folder(request.root, ["images"]) is not None
    return bool(holding) or (
        has_pictures_apart and any(_holds_documents(request, f) for f in inner)
    )


def read(request: Request) -> Listing:
    tree = request.tree
    listed = probing.given(request, ".json") or tree.files_below(request.input, (".json",))
    files = splits.files_by_folder(request, listed)
    outside = files.get("", [])[:_PROBED_FILES]
    if len(files) > 1 and not any(_KEYS.search(probing.head(request, path)) for path in outside):
        files.pop("", None)  # Beside the splits lie a project's own files.
    if not files:
        raise DataError(f"{request.input} holds no LabelMe JSON file; check --input")
    split, chosen = splits.choose_names(request, files)
    reader, found = _Reader(request), NamedSet()
    for name, own in files.items():
        found.by_split[name] = reader.samples(own, is_chosen=name in chosen)
    for name in chosen:
        found.by_split[name] += list(reader.pictures.unlabelled(found, name))
    folders = dict.fromkeys(paths.parent(own[0]) for own in files.values())
    _settle_classes(request, found, [request.root, *folders])
    return to_listing(request, found, split, chosen)


def _settle_classes(request: Request, found: NamedSet, folders: Sequence[str]) -> None:
    """labels.txt is for the shapes."""
    found.classes = classes = class_lists.class_file(request, *folders)
    if not classes:
        return
    if classes[0] == _BACKGROUND and not any(one.name == _BACKGROUND for one in found.objects()):
        found.classes = classes[1:]
    if request.classes is None:
        found.tag_classes = sorted({str(tag) for sample in found for tag in sample.tags})


class _Reader:
    def __init__(self, request: Request) -> None:
        self._request = request
        self.pictures = ImagesByStem(request)

    def samples(self, listed: Sequence[str], *, is_chosen: bool) -> list[NamedSample]:
        files = map(self._request.tree.file, listed)
        samples = []
        for file, content in _storage.ahead(
            (f, documents.read_later(f, FILE_BYTES)) for f in files
        ):
            key = paths.without_suffix(self._request.relative(file.path))
            sample = NamedSample(Reference(key, file, annotation=file))
            try:
                data = content()
                document = _parse(file, data)
                if document is None:
                    continue
                sample.reference.image = self._picture(file, data, document)
                self._add_labels(sample, file, document, is_chosen)
            except BadSample as problem:
                sample.reference = rejected(sample.reference, problem)
            samples.append(sample)
        return samples

    def _picture(self, file: File, data: bytes, document: _Document) -> File:
        """A file is preferred to the copy within, which LabelMe has encoded again."""
        tree = self._request.tree
        stated = (document.image_path or "").replace("\\", "/")
        name = paths.name(stated) if paths.suffix(stated) in SUFFIXES else ""
        is_renamed = bool(name) and paths.stem(name) != paths.stem(file.path)
        embedded = _embedded(file, data, document.image_data)
        if embedded and is_renamed:
            return embedded
        if name and (path := self._stated_path(file, stated)):
            named: str | None = path
        else:
            named = self.pictures.find(file.path, name)
        own = self.pictures.find(file.path) if is_renamed else None
        if named and own and named != own:
            fact = f"is named like {own}, but its imagePath is {stated!r}; make them agree"
            raise BadSample("bad_annotation", f"{file.path} {fact}")
        if path := named or own:
            found = tree.file(path)
            return embedded if embedded and _has_other_size(found, document) else found
        return embedded or File(
            f"{paths.parent(file.path)}/{name or paths.stem(file.path) + '.jpg'}"
        )

    def _stated_path(self, file: File, stated: str) -> str | None:
        request = self._request
        if request.images or stated.startswith("/") or not paths.is_local(stated):
            return None
        path = paths.join(paths.parent(file.path), stated)
        if not paths.is_within(path, request.top):
            is_there = paths.is_local(path) and probing.can_read(request.tree, path, request.top)
            return request.tree.spelt(path) if is_there else None
        return request.tree.spelt(path)

    def _add_labels(
        self, sample: NamedSample, file: File, document: _Document, is_chosen: bool
    ) -> None:
        size = stated_size(document.image_height, document.image_width)
        sample.reference.stated_size = size
        flags = document.flags or {}
        sample.tags = [name for name, is_set in flags.items() if is_set is True and name != _IGNORE]
        try:
            drawn = msgspec.json.decode(document.shapes, type=list[_Shape] | None, strict=False)
            kept = _shapes(
                [one for one in drawn or () if one.shape_type not in _WITHOUT_AREA], file
            )
            sample.left_out = [
                f"{s.shape_type}s" for s in drawn or () if s.shape_type in _WITHOUT_AREA
            ]
            outlined = is_chosen and "segments" in self._request.needs
            sample.objects = shapes.to_objects(kept, size, outlined)
        except (ValueError, BadSample) as error:
            fact = f"has a shape that cannot be read ({error}); correct it in LabelMe"
            sample.fault = BadSample("bad_annotation", f"{file.path} {fact}")


def _shapes(drawn: Sequence[_Shape], file: File) -> list[Shape]:
    found = [
        shapes.ignore_region(form)
        if one.label == _IGNORE and isinstance(form, Area)
        else Shape(
            str(one.label).strip(),
            form,
            one.group_id,
            {"difficult": True} if one.difficult else {},
            one.further,
        )
        for one, form in ((one, _form(one, file)) for one in drawn)
    ]
    areas = [shape.form for shape in found if isinstance(shape.form, Area)]
    if len(areas) > 1 and not all(area.is_box for area in areas):
        for layer, shape in enumerate(found):  # LabelMe draws them in this order.
            shape.attributes[Z_ORDER] = layer
    return found


def _has_other_size(image: File, document: _Document) -> bool:
    """Whether the file was resized after labelling. LabelMe then still shows its own copy."""
    stated = stated_size(document.image_height, document.image_width)
    with suppress(BadSample):
        size, _ = stored_size_and_orientation(_storage.read_start(image, _HEADER_BYTES), image.path)
        return stated not in (size, size[::-1])
    return False


def _parse(file: File, data: bytes) -> _Document | None:
    """None for JSON that is not LabelMe's."""
    try:
        document = msgspec.json.decode(
            data.removeprefix(codecs.BOM_UTF8), type=_Document, strict=False
        )
    except msgspec.ValidationError as error:
        if not _KEYS.search(data.decode(errors="replace")):
            return None
        raise BadSample(
            "bad_annotation", f"{file.path} is not in LabelMe's form ({error})"
        ) from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        documents.parse_text(file, data)
        fact = f"cannot be parsed ({error}); correct it or save it again"
        raise BadSample("bad_annotation", f"{file.path} {fact}") from None
    return document if len(document.shapes) or document.image_path else None


def _embedded(file: File, data: bytes, raw: Raw) -> File | None:
    text = bytes(raw)
    if not text.startswith(b'"') or text == b'""':
        return None
    name = paths.stem(file.path) + (".png" if b"iVBORw0K" in text[:40] else ".jpg")
    extent = extent_in(file, data.index(text), len(text), "base64")
    return File(f"{file.path}/{name}", len(text) * 3 // 4, file.modified, extent)


def _form(shape: _Shape, file: File) -> Area | Points:
    kind = shape.shape_type or "polygon"
    flat = shapes.checked(value for point in shape.points for value in point)
    match kind, len(shape.points):
        case "polygon", _:
            return shapes.polygon(flat)
        case "rectangle", 2 | 4:  # Other programs that write this format give all four corners.
            return shapes.rectangle(*shapes.polygon(flat).box)
        case "oriented_rectangle" | "rotation", 4:
            return shapes.oriented(flat)
        case "circle", 2:
            radius = math.dist(*shape.points)
            return shapes.ellipse(flat[0], flat[1], radius, radius)
        case "point" | "points", count if count:
            return Points([(x, y, 2) for x, y in shape.points])
        case "mask", 2 if shape.mask:
            pixels = decode_image(base64.b64decode(shape.mask), file.path).pixels[..., 0]
            left, top, _, _ = shapes.polygon(flat).box
            return shapes.bitmap(pixels, int(left), int(top))
    raise ValueError(f"a {kind!r} with {len(shape.points)} points is no shape of LabelMe's")
