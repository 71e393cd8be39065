"""COCO JSON, beside the images or in annotations/."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import Raw
from msgspec.structs import replace

from ..._errors import BadSample, DataError
from ..._model import split_names
from ..._model.reference import Change, File, Reference, Skip
from ..._storage import paths
from ..common import class_numbers, fields, image_lookup, splits, stand_ins
from ..common.base import Listing, Request, numeric_id, rejected, stated_size
from ..common.box_units import Units
from . import files
from .document import (
    Category,
    Class,
    Document,
    Object,
    Picture,
    Summary,
    classes_of,
    numbered,
    read_document,
    read_objects,
    read_summary,
    uses_category,
)
from .objects import ObjectReader, point_names

SUPPLIES = frozenset({"boxes", "segments", "keypoints", "corners"})
OPTIONS = frozenset({"images", "classes", "input_boxes", "label_frame"})

_IMAGE_KEYS = frozenset({"id", "file_name", "filename", "height", "width", "license"})


def fits(request: Request) -> bool:
    return bool(files.of_instances(request))


def read(request: Request) -> Listing:
    if not (found := files.of_instances(request)):
        raise DataError(f"{request.input} holds no COCO JSON file; check --input")
    return read_files(request, found, read_objects)


def read_files(
    request: Request, found: list[str], objects_in: Callable[[File, Raw], Sequence[Object]]
) -> Listing:
    by_split = files.by_split(request, found)
    split, chosen = splits.choose(request, by_split)
    tree, units, box_format = request.tree, Units(), request.input_boxes or "xywh"
    documents = {p: read_document(tree.file(p), units, box_format, objects_in) for p in chosen}
    others = {p: read_summary(tree.file(p)) for p in by_split.values() if p not in chosen}
    related = _related(request, {**documents, **others}, chosen[0])
    _remove_project_root(request, related)
    # Every split's categories, training first, so that all splits agree on the ids.
    ids: dict[Class, str] = {}
    for path, summary in related.items():
        for category_id, one in classes_of(summary.categories, path).items():
            ids.setdefault(one, category_id)
    classes = list(ids) if request.classes is None else numbered(request.classes)
    categories = [one for summary in related.values() for one in summary.categories]
    points = point_names(categories, list(documents.values()))
    present = {
        "boxes": any(
            d.objects or not files.is_unlabelled(request, p) for p, d in documents.items()
        ),
        "segments": any(one.has_outlines for one in documents.values()),
        "corners": any(one.has_turned_boxes for one in documents.values()),
        "keypoints": bool(points),
    }
    _doubt(request, documents)
    positions = {one: position for position, one in enumerate(classes)}
    info = {str(one.name): one.info for one in reversed(categories)}
    readings = [
        _references(
            request,
            path,
            document,
            ObjectReader(path, document, positions, points, request.needs, box_format),
            _locator(request, path, document),
        )
        for path, document in documents.items()
    ]
    left_out = {f"COCO's `{key}`" for one in documents.values() for key in one.unread_keys}
    repeated = {name for name, earlier in classes if earlier}
    if any(one.info != info[str(one.name)] for one in categories if str(one.name) in repeated):
        left_out.add("the details of a category whose name an earlier one has")
    listing = Listing(
        _joined(request, readings, others),
        [name for name, _ in classes],
        split,
        "fractions" if "boxes" in request.needs and units.are_fractions(request) else "extents",
        labels=[kind for kind, is_there in present.items() if is_there],
        keypoint_names=points,
        class_info={name: info[name] for name, _ in classes if name in info},
        left_out=sorted(left_out),
        _class_ids=class_numbers.shifted_ids([ids.get(one) for one in classes]),
    )
    marks = {mark for one in documents.values() for mark in one.marks}
    return stand_ins.usable_in(request, listing, marks)


def _related(request: Request, parsed: Mapping[str, Summary], chosen: str) -> dict[str, Summary]:
    """Training first, and without files that are named otherwise and have other classes."""
    names = {path: {str(c.name) for c in document.categories} for path, document in parsed.items()}

    def is_foreign(path: str) -> bool:
        own, other = names[chosen], names[path]
        are_splits = all(split_names.split_in(paths.stem(one)) for one in (path, chosen))
        is_alike = own <= other or other <= own or 2 * len(own & other) >= len(own | other)
        is_read = isinstance(parsed[path], Document)
        return (
            are_splits
            and files.family(path) != files.family(chosen)
            and not is_alike
            and not is_read
        )

    def rank(path: str) -> tuple[bool, bool, str, str]:
        name, folder = request.relative(path), paths.parent(path)
        return "train" not in name.lower(), folder != request.root, folder, name

    return {path: parsed[path] for path in sorted(parsed, key=rank) if not is_foreign(path)}


def _remove_project_root(request: Request, related: Mapping[str, Summary]) -> None:
    """Roboflow puts the project's name first, as the supercategory of the classes."""

    def root_of(categories: Sequence[Category]) -> Category | None:
        parents = [one.info.get("supercategory") for one in categories]
        is_root = len(parents) > 1 and parents[0] == "none" and str(categories[0].id) == "0"
        return (
            categories[0] if is_root and all(p == categories[0].name for p in parents[1:]) else None
        )

    roots = {path: root for path, one in related.items() if (root := root_of(one.categories))}
    if not any(uses_category(request.tree.file(path), root.id) for path, root in roots.items()):
        for path in roots:
            del related[path].categories[0]


def _doubt(request: Request, documents: Mapping[str, Document]) -> None:
    for path, document in documents.items():
        name = request.relative(path)
        if (
            odd := next((one for one in document.ids if numeric_id(one) is None), None)
        ) is not None:
            request.warn(
                f"{name} has image ids that are no numbers, such as {odd!r}; "
                "such an image is numbered by its position, and its id is in the findings"
            )
        if document.has_brushed_crowds and "boxes" in request.needs:
            request.warn(f"CVAT marks every mask in {name} as a crowd; they are read as objects")


def _locator(request: Request, path: str, document: Document) -> Callable[[str], File]:
    folders = files.image_folders(request, path)
    return image_lookup.locator(request, document.names(), folders, splits.of_file(request, path))


def _joined(
    request: Request, readings: Sequence[Iterator[Reference]], others: Mapping[str, Summary]
) -> Iterator[Reference]:
    for reference in (reference for reading in readings for reference in reading):
        # Two splits may use the same file names.
        yield _keyed_by_path(request, reference) if len(readings) > 1 else reference
    for path, summary in others.items():
        image_lookup.use_listed(request, summary.names(), files.image_folders(request, path))


def _keyed_by_path(request: Request, reference: Reference) -> Reference:
    path = request.relative(reference.image.path)
    is_orphan = reference.skip and not reference.skip.bad
    return replace(reference, key=f"{path} {reference.key}" if is_orphan else path)


def _references(
    request: Request,
    path: str,
    document: Document,
    reader: ObjectReader,
    locate: Callable[[str], File],
) -> Iterator[Reference]:
    licences = _licences(document.licences)
    for picture, record in zip(document.records(Picture), document.records(dict), strict=True):
        number, name = str(picture.id), picture.name
        reference = Reference(
            name.replace("\\", "/"),
            locate(name),
            image_id=numeric_id(number),
            stated_size=stated_size(picture.height, picture.width),
            metadata=_metadata(record, licences),
        )
        if reference.image_id is None:
            detail = f"its id in {path} is {number!r}, which is no number; its position stands in"
            reference.changes = (Change("id_replaced", detail),)
        own = document.objects.pop(number, ())
        try:
            if document.ids[number] > 1:
                raise BadSample("bad_annotation", f"{path} gives the id {number} to several images")
            if "boxes" in request.needs:
                reference.objects = tuple(map(reader.annotation, own))
        except BadSample as problem:
            reference = rejected(reference, problem)
        yield reference
    for number, lost in document.objects.items():
        detail = f"{path} has {len(lost)} annotations for image id {number}, but no such image"
        yield Reference(f"image_id {number}", File(path), skip=Skip("no_image", detail, bad=False))


def _licences(listed: Sequence[Any]) -> dict[str, dict[str, Any]]:
    """The metadata of each id. The ids themselves mean nothing in another dataset."""
    records = (one for one in listed if isinstance(one, dict))
    return {
        str(one.get("id")): fields.flattened(
            {"license": one.get("name"), "license_url": one.get("url")}
        )
        for one in records
    }


def _metadata(record: dict[str, Any], licences: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    metadata = fields.flattened(record, _IMAGE_KEYS)
    if date := metadata.pop("date_captured", None):  # Exporters write 0 for none.
        metadata["date_captured"] = fields.time_in(str(date)) or date
    if (licence := record.get("license")) is None:
        return metadata
    if str(licence) in licences:
        return metadata | licences[str(licence)]
    is_name = isinstance(licence, str) and not licence.isdecimal()
    return metadata | fields.flattened({"license" if is_name else "license_id": licence or None})
