"""COCO JSON, beside the pictures or in annotations/."""

import codecs
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from .._codecs import documents
from .._errors import BadSample, DataError
from .._model.reference import Annotation, File, Reference, Skip
from .._storage import paths
from .base import Listing, Request, numeric_id, rejected, stated_size

SUPPLIES = frozenset({"boxes"})

T = TypeVar("T")
_Id = int | str
_Class = tuple[str, int]
"""A name, and how many categories of that name came before it."""

_LISTS = re.compile(r'"(images|annotations|categories)"\s*:\s*\[')
_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_")


class _Category(Struct):
    id: _Id
    name: str | int


class _Picture(Struct, gc=False):
    id: _Id
    file_name: str
    height: float | None = None
    width: float | None = None


class _Object(Struct, gc=False):
    image_id: _Id
    category_id: _Id
    id: _Id | None = None
    bbox: list[float] | None = None
    area: float | None = None
    iscrowd: int | bool | None = None
    # Most of the file. It stays text, and is parsed only if a recipe draws it.
    segmentation: Raw = Raw()


class _Categories(Struct):
    categories: list[_Category] = []


class _Document(_Categories, kw_only=True):
    images: list[_Picture]
    annotations: list[_Object] = []


def _files(request: Request) -> list[str]:
    return request.given(".json") or [
        path
        for path in request.candidates(".json")
        if not paths.name(path).startswith(_OTHER_TASKS) and _LISTS.search(request.head(path))
    ]


def fits(request: Request) -> bool:
    return bool(_files(request))


def read(request: Request) -> Listing:
    if not (files := _files(request)):
        raise DataError(f"{request.input} holds no COCO JSON file; check --input")
    splits = request.by_split(files)
    split, chosen = request.choose({"": files[0]} if list(splits) == ["annotations"] else splits)
    parsed = {path: _parse(request.tree.file(path), _Document) for path in chosen}
    # Every split's categories, training first, so that all splits agree on the ids.
    ids: dict[_Class, str] = {}
    for path in sorted(files, key=lambda path: "train" not in request.relative(path)):
        document = parsed.get(path) or _parse(request.tree.file(path), _Categories)
        for category_id, one in _classes(document, path).items():
            ids.setdefault(one, category_id)
    classes = list(ids) if request.classes is None else _numbered(request.classes)
    positions = {one: position for position, one in enumerate(classes)}
    references = (
        reference
        for path in chosen
        for reference in _references(request, path, parsed.pop(path), positions)
    )
    if len(chosen) > 1:  # Two splits may use the same file names.
        references = (_keyed_by_path(request, reference) for reference in references)
    class_ids = _record_ids([ids.get(one) for one in classes])
    return Listing(
        references, [name for name, _ in classes], split, "extents", _class_ids=class_ids
    )


def _keyed_by_path(request: Request, reference: Reference) -> Reference:
    path = request.relative(reference.image.path)
    is_orphan = reference.skip and not reference.skip.bad
    return replace(reference, key=f"{path} {reference.key}" if is_orphan else path)


def _parse(file: File, form: type[T]) -> T:
    data = documents.read_bytes(file)
    text = memoryview(data)[len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8) :]
    try:
        return msgspec.json.decode(text, type=form, strict=False)
    except msgspec.ValidationError as error:
        raise DataError(f"{file.path} is not in COCO's form ({error}); correct that") from None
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


def _numbered(names: Sequence[str]) -> list[_Class]:
    seen: Counter[str] = Counter()
    classes = []
    for name in names:
        classes.append((name, seen[name]))
        seen[name] += 1
    return classes


def _classes(document: _Categories, path: str) -> dict[str, _Class]:
    """By category id, as text: exporters mix 1 and "1"."""
    names: dict[str, str] = {}
    for category in document.categories:
        name = str(category.name)
        if (first := names.setdefault(str(category.id), name)) != name:
            raise DataError(
                f"{path} gives the category id {category.id} to both {first!r} and {name!r}; "
                "give each an id of its own"
            )
    return dict(zip(names, _numbered([*names.values()]), strict=True))


def _record_ids(ids: Sequence[str | None]) -> list[int]:
    """COCO's own ids, moved up by one if they use 0, which TensorFlow keeps for the background."""
    numbers = [number for one in ids if (number := numeric_id(one or "")) is not None]
    if len(set(numbers)) < len(ids):
        return []
    return [number + (0 in numbers) for number in numbers]


def _references(
    request: Request, path: str, document: _Document, positions: Mapping[_Class, int]
) -> Iterator[Reference]:
    classes = _classes(document, path)
    labels = {i: positions[one] for i, one in classes.items() if one in positions}
    objects = defaultdict(list)
    for one in document.annotations:
        objects[str(one.image_id)].append(one)
    names = [picture.file_name for picture in document.images]
    locate = request.tree.locator(names, _picture_folders(request, path))
    uses = Counter(str(picture.id) for picture in document.images)
    for picture in document.images:
        number = str(picture.id)
        reference = Reference(
            picture.file_name.replace("\\", "/"),
            locate(picture.file_name),
            image_id=numeric_id(number),
            stated_size=stated_size(picture.height, picture.width),
        )
        own = objects.pop(number, ())
        try:
            if uses[number] > 1:
                raise BadSample("bad_annotation", f"{path} gives the id {number} to several images")
            if "boxes" in request.needs:
                outlined = "segments" in request.needs
                reference.objects = tuple(_annotation(one, labels, path, outlined) for one in own)
        except BadSample as problem:
            reference = rejected(reference, problem)
        yield reference
    for number, lost in objects.items():
        detail = f"{path} has {len(lost)} annotations for image id {number}, but no such image"
        yield Reference(f"image_id {number}", File(path), skip=Skip("no_image", detail, bad=False))


def _picture_folders(request: Request, path: str) -> list[str]:
    if request.images:
        return [request.images]
    beside = paths.parent(path)
    root = paths.parent(beside) if paths.name(beside).lower() == "annotations" else beside
    split = paths.stem(path).removeprefix("instances_")
    names = dict.fromkeys((split, request.split_of(path)))
    below = [*(p for n in names for p in (n, f"images/{n}", f"{n}/images")), "", "images", "data"]
    return [*dict.fromkeys((*(paths.join(root, name) for name in below), beside, request.root))]


def _annotation(one: _Object, labels: Mapping[str, int], path: str, outlined: bool) -> Annotation:
    label = labels.get(str(one.category_id))
    if label is None:
        fact = f"category_id {one.category_id} is not among the classes; add it to them"
        raise BadSample("unknown_class", f"{path}, annotation {one.id}: {fact}")
    if one.bbox is None or len(one.bbox) != 4:
        fact = "bbox must be [x, y, width, height]"
        raise BadSample("bad_annotation", f"{path}, annotation {one.id}: {fact}")
    x, y, width, height = one.bbox
    outline = bytes(one.segmentation) if outlined else b""
    return Annotation((x, y, x + width, y + height), label, one.area, bool(one.iscrowd), outline)
