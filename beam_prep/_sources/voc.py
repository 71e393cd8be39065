"""PASCAL VOC boxes: one XML file for each picture, in Annotations/ or beside it."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from xml.etree.ElementTree import Element

from msgspec.structs import replace

from .. import _storage
from .._codecs import documents
from .._errors import BadSample, DataError
from .._model.reference import Annotation, File, Reference
from .._storage import paths
from . import voc_layout
from .base import Listing, Request, numeric_id, rejected, stated_size, unpaired

SUPPLIES = frozenset({"boxes"})

_BACKGROUND = ("background", "_background_", "__background__")


class _Record(NamedTuple):
    """What one XML file says. The objects' labels are still positions in `names`."""

    objects: list[Annotation]
    names: list[str]
    file_name: str
    size: tuple[int, int] | None
    image_id: int | None
    is_official: bool


class _Split(NamedTuple):
    annotations: str
    pictures: str
    ids: list[str] | None = None
    """None for all that are there."""


def _splits(request: Request) -> dict[str, _Split]:
    tree = request.tree
    if folder := voc_layout.find_folder(request, "Annotations", ".xml"):
        base = paths.parent(folder)
        whole = _Split(folder, voc_layout.picture_folder(request, base))
        if lists := voc_layout.split_lists(request, base, "Main"):
            return {name: whole._replace(ids=ids) for name, ids in lists.items()}
        return {
            name: _Split(child, paths.join(whole.pictures, name))
            for name, child in request.split_folders(folder).items()
        }
    splits = {}
    for name, base in request.split_folders(request.input).items():
        folder = tree.first_folder(base, ["Annotations"]) or base
        if tree.files(folder, (".xml",)):
            pictures = request.images or tree.first_folder(base, ["JPEGImages", "images"])
            splits[name] = _Split(folder, pictures or base)
    return splits


def fits(request: Request) -> bool:
    return bool(_splits(request))


def read(request: Request) -> Listing:
    if not (splits := _splits(request)):
        raise DataError(f"{request.input} holds no VOC XML files; check --input")
    split, chosen = request.choose(splits)
    folders = dict.fromkeys(one.annotations for one in splits.values())
    base = paths.parent(chosen[0].annotations)
    inside = () if chosen[0].annotations == request.root else (f"{base}/ImageSets/Main", base)
    classes = request.class_file(*inside, request.root)
    if classes is not None:
        folders = dict.fromkeys(one.annotations for one in chosen)
    records = _read_records(request, [*folders])
    sound = [record for record in records.values() if isinstance(record, _Record)]
    # Names come from every split, so that all splits agree on the ids.
    used = {name for record in sound for name in record.names}
    if classes is None:
        is_official = used <= set(voc_layout.CLASSES) and any(r.is_official for r in sound)
        classes = voc_layout.CLASSES if is_official else tuple(sorted(used))
    elif classes[:1] and classes[0] in _BACKGROUND and classes[0] not in used:
        classes = classes[1:]
    positions = {name: position for position, name in enumerate(classes)}
    # Splits with folders of their own may use the same ids.
    is_joined = len({one.annotations for one in chosen}) > 1
    prefixes = (f"{request.relative(one.annotations)}/" if is_joined else "" for one in chosen)
    references = (
        reference
        for one, prefix in zip(chosen, prefixes, strict=True)
        for reference in _references(request, one, records, positions, prefix)
    )
    return Listing(references, classes, split)


def _read_records(request: Request, folders: list[str]) -> dict[str, _Record | BadSample]:
    found = (path for folder in folders for path in request.tree.files_below(folder, (".xml",)))
    files = map(request.tree.file, found)
    records: dict[str, _Record | BadSample] = {}
    for file, content in _storage.ahead((file, documents.read_later(file)) for file in files):
        try:
            records[file.path] = _parse(file, documents.parse_xml(file, content()))
        except BadSample as problem:
            records[file.path] = problem.with_traceback(None)
    return records


def _references(
    request: Request,
    split: _Split,
    records: Mapping[str, _Record | BadSample],
    positions: Mapping[str, int],
    prefix: str,
) -> Iterator[Reference]:
    tree, pictures = request.tree, voc_layout.Pictures(request, split.pictures)
    every_id = voc_layout.by_id(tree.files_below(split.annotations, (".xml",)), split.annotations)
    used = set()
    for name in every_id if split.ids is None else split.ids:
        file = tree.file(f"{split.annotations}/{name}.xml")
        record = records.get(file.path) or BadSample("missing_file", f"{file.path} does not exist")
        file_name = record.file_name if isinstance(record, _Record) else ""
        found = pictures.reference(name, file_name)
        # Renaming a pair leaves `filename` stale, so the XML's own name comes first.
        if not found.image.exists and file_name and paths.stem(file_name) not in every_id:
            named = pictures.reference(paths.stem(file_name), file_name)
            found = named if named.image.exists else found
        used.add(found.image.path)
        key = f"{prefix}{name}"
        yield _reference(replace(found, key=key, annotation=file), record, positions)
    for path in pictures.paths if split.ids is None else ():
        if path not in used:
            yield unpaired(request.relative(path), tree.file(path), "annotation")


def _reference(
    bare: Reference, record: _Record | BadSample, positions: Mapping[str, int]
) -> Reference:
    if isinstance(record, BadSample):
        return rejected(bare, record)
    file = bare.annotation or bare.image
    for number, name in enumerate(record.names):
        if name not in positions:
            line = documents.xml_line(file, "object", number)
            fact = f"class {name!r} is not in the class list; add it there, or pass --classes"
            return rejected(bare, BadSample("unknown_class", f"{file.path} line {line}: {fact}"))
    objects = tuple(
        replace(one, label=positions[record.names[one.label]]) for one in record.objects
    )
    return replace(bare, objects=objects, image_id=record.image_id, stated_size=record.size)


def _parse(file: File, root: Element) -> _Record:
    if root.tag != "annotation":
        fact = f"starts with <{root.tag}>, not VOC's <annotation>"
        raise BadSample("bad_annotation", f"{file.path} {fact}")
    objects, names = [], []
    for number, element in enumerate(root.findall("object")):
        x1, y1, x2, y2 = (
            _number(element, f"bndbox/{tag}") for tag in ("xmin", "ymin", "xmax", "ymax")
        )
        if x1 is None or y1 is None or x2 is None or y2 is None or not _text(element, "name"):
            place = f"{file.path} line {documents.xml_line(file, 'object', number)}"
            fact = "an object needs a name and a bndbox of four numbers, such as 12 or 12.5"
            raise BadSample("bad_annotation", f"{place}: {fact}")
        names.append(_text(element, "name"))
        difficult, truncated = (_flag(element, tag) for tag in ("difficult", "truncated"))
        pose = _text(element, "pose")
        objects.append(
            Annotation(
                (x1, y1, x2, y2), number, difficult=difficult, truncated=truncated, pose=pose
            )
        )
    return _Record(
        objects,
        names,
        paths.name(_text(root, "filename").replace("\\", "/")),
        stated_size(_number(root, "size/height"), _number(root, "size/width")),
        numeric_id(_text(root, "id")),
        _text(root, "folder").startswith("VOC20"),
    )


def _text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def _flag(element: Element, tag: str) -> bool:
    return bool(_number(element, tag)) or _text(element, tag).lower() == "true"


def _number(element: Element, path: str) -> float | None:
    try:
        value = float(_text(element, path))
    except ValueError:
        return None
    return value if math.isfinite(value) and abs(value) < 2**31 else None
