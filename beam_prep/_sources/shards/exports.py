"""Our own exports. People go on to edit them, so they are read as anyone's would be."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ..._codecs import documents
from ..._codecs.images import SUFFIXES
from ..._errors import UsageError
from ..._model.metadata import typed
from ..._model.reference import Column, File, Reference, Skip
from ..._output.formats import folders
from ..._output.formats.exports import IMAGES
from ..._output.formats.yolo import DESCRIPTION
from ..._output.manifest import FINDINGS, MANIFEST, Manifest, PackFacts
from ..._storage import paths
from ..coco import reader
from ..common.base import Listing, Notes, Request
from ..segmentation import mask_folders
from ..text import text_lmdb
from ..yolo import ultralytics


class Pack(NamedTuple):
    folder: str
    manifest: Manifest
    facts: PackFacts


def read(request: Request, packs: Sequence[Pack]) -> Listing:
    """`packs` have one format, and are read as one split."""
    _, manifest, facts = packs[0]
    for pack in packs:
        request.tree.reveal(pack.folder)
        request.used.add(*(f"{pack.folder}/{name}" for name in ("index", MANIFEST, FINDINGS)))
    if (format := manifest.settings["format"]) == "lmdb":
        return _read_databases(request, packs)
    read_one = {"coco": _read_coco, "yolo": _read_yolo, "folders": _read_folders}[format]
    listings = [read_one(request, pack) for pack in packs]
    listing = listings[0] if len(packs) == 1 else _joined(request, packs, listings)
    return dataclasses.replace(listing, _image_bits=facts.image_bits)


def _within(request: Request, pack: Pack, **changes: Any) -> Request:
    whole: dict[str, Any] = {
        "input": pack.folder,
        "split": None,
        "implied_split": None,
        "_is_file": False,
    }
    notes = Notes(warnings=request.notes.warnings)
    return dataclasses.replace(request, notes=notes, **whole | changes)


def _read_coco(request: Request, pack: Pack) -> Listing:
    listing, facts = reader.read(_within(request, pack)), pack.facts
    if not listing.flip_order and list(listing.keypoint_names) == facts.keypoint_names:
        listing = dataclasses.replace(listing, flip_order=facts.flip_order)  # COCO has none.
    if facts.metadata or facts.attributes:
        return listing.followed_by(partial(_with_types, facts.metadata, facts.attributes))
    return listing


def _with_types(
    metadata: Sequence[Column], attributes: Sequence[Column], reference: Reference
) -> Reference:
    """JSON has no times and no types of number, but the manifest knows them."""
    objects = (
        replace(one, attributes=_typed(one.attributes, attributes)) if one.attributes else one
        for one in reference.objects
    )
    return replace(reference, metadata=_typed(reference.metadata, metadata), objects=tuple(objects))


def _typed(values: Mapping[str, Any], columns: Sequence[Column]) -> dict[str, Any]:
    """A value that someone has since given another type stays as it is."""
    result = dict(values)
    for column in (one for one in columns if one.name in values):
        value = values[column.name]
        with suppress(ValueError, TypeError, OverflowError, msgspec.DecodeError):
            if column.shape and isinstance(value, str):  # The reader keeps nested lists as JSON.
                value = msgspec.json.decode(value)
            if column.shape or (isinstance(value, str) and not column.is_number):
                result[column.name] = typed(value, column)
    return result


def _read_yolo(request: Request, pack: Pack) -> Listing:
    request.used.add(*(f"{folder}/{DESCRIPTION}" for folder in (request.root, pack.folder)))
    if key := _key_of(request, request.root, f"{paths.name(pack.folder)}/{IMAGES}"):
        return ultralytics.read(_within(request, pack, input=request.root, split=key))
    return ultralytics.read(_within(request, pack, split=_key_of(request, pack.folder, IMAGES)))


def _key_of(request: Request, folder: str, images: str) -> str | None:
    """What the YAML file in `folder` calls the split that lies at `images`."""
    file = request.tree.file(f"{folder}/{DESCRIPTION}")
    document = documents.read_yaml(file, typed=False) if file.exists else None
    entries = document.items() if isinstance(document, dict) else ()
    return next((key for key, path in entries if path == images), None)


def _read_folders(request: Request, pack: Pack) -> Listing:
    own, dataset = _within(request, pack), pack.manifest.target(pack.folder).dataset
    file = request.tree.file(f"{pack.folder}/{folders.CLASS_FILE}")
    request.used.add(file.path)
    if "mask" not in dataset.labels:
        return _read_class_folders(own, dataset.classes, is_labelled="label" in dataset.labels)
    is_edited = file.exists and documents.read_bytes(file) != folders.class_file(dataset)
    if not is_edited and request.classes is None:
        own = dataclasses.replace(own, classes=dataset.classes)
    return dataclasses.replace(mask_folders.read(own), _has_mask_ids=True)


def _read_class_folders(request: Request, classes: Sequence[str], *, is_labelled: bool) -> Listing:
    """A folder that someone has added is one more class."""
    tree, top = request.tree, f"{request.input}/{IMAGES}"
    names = dict(zip(folders.class_folders(classes), classes, strict=True))
    for name in map(paths.name, tree.folders(top)):
        names.setdefault(name, name)
    positions = {folder: position for position, folder in enumerate(names)}
    if request.classes:
        given = {name: position for position, name in enumerate(request.classes)}
        positions = {folder: given[name] for folder, name in names.items() if name in given}

    def reference(path: str) -> Reference:
        key = paths.relative(path, top)
        found = Reference(key, tree.file(path), label=positions.get(key.partition("/")[0], -1))
        if is_labelled and found.label < 0:
            found.skip = Skip("unknown_class", f"{path} is not in the folder of a known class")
        return found

    references = map(reference, tree.files_below(top, SUFFIXES))
    labels = {"label"} if is_labelled else ()
    return Listing(references, request.classes or list(names.values()), labels=labels)


def _read_databases(request: Request, packs: Sequence[Pack]) -> Listing:
    databases: list[tuple[File, str]] = []
    for folder, manifest, _ in packs:
        prefix = f"{paths.name(folder)}/" if len(packs) > 1 else ""
        target, shards = manifest.target(folder), range(manifest.layout.shards)
        names = (manifest.format.shard_files(target, shard)[0] for shard in shards)
        databases += ((request.tree.file(f"{folder}/{name}"), prefix) for name in names)
    return Listing(labels=packs[0].facts.labels, _parts=text_lmdb.own_parts(request, databases))


def _joined(request: Request, packs: Sequence[Pack], listings: Sequence[Listing]) -> Listing:
    """As one split. Each is completed in its own way."""
    first = listings[0]
    if any((one.classes, one.boxes) != (first.classes, first.boxes) for one in listings):
        raise UsageError(
            f"the splits of {request.input} have other classes; give an --input for each"
        )
    folders = [f"{pack.folder}/" for pack in packs]
    references = (
        replace(one, key=one.key if one.key.startswith(prefix) else prefix + one.key)
        for prefix, listing in (
            (f"{paths.name(p.folder)}/", own) for p, own in zip(packs, listings, strict=True)
        )
        for one in listing.references
    )
    complete = partial(
        _completed, dict(zip(folders, (one.complete for one in listings), strict=True))
    )
    labels = {kind for one in listings for kind in one.labels or ()}
    return dataclasses.replace(first, references=references, complete=complete, labels=labels)


def _completed(
    by_folder: Mapping[str, Callable[[list[Reference]], Iterable[Reference]]],
    references: list[Reference],
) -> Iterator[Reference]:
    def folder_of(one: Reference) -> str:
        return next((f for f in by_folder if one.image.path.startswith(f)), "")

    for folder, run in groupby(references, folder_of):
        yield from by_folder.get(folder, list)(list(run))
