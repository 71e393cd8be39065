"""An output of `pack`, or a folder with one for each split."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from ... import _storage
from ..._codecs import documents, limits
from ..._codecs.images import SUFFIXES
from ..._errors import DataError, UsageError
from ..._model import split_names
from ..._model.layout import Layout
from ..._model.reference import File, Reference
from ..._output.formats.folders import IMAGES, FolderFormat
from ..._output.formats.index import ShardIndex, decode_index
from ..._output.formats.yolo import DESCRIPTION
from ..._output.manifest import FINDINGS, MANIFEST, Manifest, PackFacts, damaged, parse_manifest
from ..._storage import paths
from ..._storage.staged import crc32c
from ...transforms._labels import EVERY_KIND
from ..coco import reader
from ..common import box_classes, probing, splits, stand_ins
from ..common.base import Listing, Notes, Part, Request
from ..yolo import ultralytics
from .pack_rows import Rows, references_of

SUPPLIES = EVERY_KIND
OPTIONS = frozenset({"classes", "mask_values"})

_ROWS_IN_PART = 1024


class _Pack(NamedTuple):
    folder: str
    manifest: Manifest
    facts: PackFacts


def _is_pack(request: Request, folder: str) -> bool:
    path = f"{folder}/{MANIFEST}"
    if '"format_version"' not in probing.head(request, path):
        return False
    try:
        return "pack" in msgspec.json.decode(
            documents.read_bytes(request.tree.file(path)), type=dict[str, Raw]
        )
    except (msgspec.DecodeError, UnicodeDecodeError):
        return False


def _split_folders(request: Request) -> dict[str, str]:
    """Those of a folder that holds only packs."""
    tree = request.tree
    if request.is_file or tree.files(request.root, SUFFIXES):
        return {}
    outputs, others = tree.outputs(request.root), tree.folders(request.root)
    if not all(_is_pack(request, folder) for folder in others):
        return {}
    packs = {paths.name(f): f for f in sorted({*outputs, *others}) if _is_pack(request, f)}
    if not any(
        split_names.is_split(name) or name == _open(request, folder).manifest.split
        for name, folder in packs.items()
    ):
        return {}
    return packs


def _is_one_pack(request: Request) -> bool:
    is_named = not request.is_file or paths.name(request.input) == MANIFEST
    return is_named and _is_pack(request, request.root)


def fits(request: Request) -> bool:
    return _is_one_pack(request) or bool(_split_folders(request))


def read(request: Request) -> Listing:
    if _is_one_pack(request):
        own = _open(request, request.root).manifest.split
        found = {"" if own == "data" else own: request.root}
    elif not (found := _split_folders(request)):
        raise DataError(f"{request.input} is no finished output of `pack`; check --input")
    split, folders = splits.choose(request, found)
    packs = [_open(request, folder) for folder in folders]
    _refuse_unlike(packs)
    _, manifest, facts = packs[0]
    if isinstance(manifest.format, FolderFormat):
        listings = [_read_editable(request, pack) for pack in packs]
        listing = listings[0] if len(packs) == 1 else _joined(request, packs, listings)
        if not listing.flip_order and list(listing.keypoint_names) == facts.keypoint_names:
            listing = dataclasses.replace(listing, flip_order=facts.flip_order)  # COCO has none.
        return dataclasses.replace(listing, split=split, _image_bits=facts.image_bits)
    request.used.add(request.root)
    own_lists = manifest.classes, facts.box_classes
    if request.classes and manifest.classes and list(request.classes) not in own_lists:
        raise UsageError(
            f"{request.input} is a pack, which has its own classes; "
            "change them with --class-map or --keep-classes, not --classes"
        )
    listing = Listing(
        classes=manifest.classes,
        split=split,
        boxes="corners" if facts.corner_boxes else "extents",
        labels=facts.labels,
        keypoint_names=facts.keypoint_names,
        flip_order=facts.flip_order,
        is_multi_label=facts.is_multi_label,
        class_info=facts.class_info,
        _class_ids=manifest.class_ids,
        _box_classes=facts.box_classes,
        _image_bits=facts.image_bits,
        _parts=_parts(request, packs),
    )
    if "boxes" in request.needs and (marks := stand_ins.unusable(request)):
        listing = listing.followed_by(partial(stand_ins.without, marks))
    return _boxes_alone(request, listing) if facts.box_classes else listing


def _boxes_alone(request: Request, listing: Listing) -> Listing:
    """Where no mask is kept, the boxes go back to their own classes."""
    if request.keeps_masks:
        return listing
    labels = set(listing.labels or ())
    if "mask" in request.needs:
        request.warn(box_classes.MASKS_NOT_HELD)
        labels.remove("mask")
    old, new = listing.classes, listing._box_classes
    parts = (Part(rows, partial(_renumbered, load, old, new)) for rows, load in listing._parts)
    return dataclasses.replace(
        listing, classes=new, labels=labels, _class_ids=(), _box_classes=(), _parts=parts
    )


def _renumbered(
    load: Callable[[Rows], Iterable[Reference]], old: Sequence[str], new: Sequence[str], rows: Rows
) -> Iterator[Reference]:
    return box_classes.without_masks(box_classes.renumbered(load(rows), old, new))


def _open(request: Request, folder: str) -> _Pack:
    file = request.tree.file(f"{folder}/{MANIFEST}")
    manifest = parse_manifest(folder, documents.read_bytes(file))
    if manifest.pack is None:
        raise DataError(f"{folder} holds a recipe's fields, not whole samples; use `pack`")
    return _Pack(folder, manifest, manifest.pack)


def _refuse_unlike(packs: Sequence[_Pack]) -> None:
    def nature(pack: _Pack) -> object:
        facts = pack.facts
        is_editable = isinstance(pack.manifest.format, FolderFormat)
        editable = pack.manifest.settings["format"] if is_editable else None
        classes = pack.manifest.classes, facts.box_classes
        return (
            editable,
            classes,
            facts.labels,
            facts.corner_boxes,
            facts.image_bits,
            facts.is_multi_label,
        )

    if other := next((pack for pack in packs if nature(pack) != nature(packs[0])), None):
        raise UsageError(
            f"{packs[0].folder} and {other.folder} cannot be read as one split; "
            "give an --input for each"
        )


def _read_editable(request: Request, pack: _Pack) -> Listing:
    """People go on to edit such a folder, so it is read as anyone's would be, not by its index."""
    request.tree.reveal(pack.folder)
    request.used.add(*(f"{pack.folder}/{name}" for name in ("index", MANIFEST, FINDINGS)))
    notes = Notes(warnings=request.notes.warnings)
    own = dataclasses.replace(
        request, input=pack.folder, split=None, implied_split=None, _is_file=False, notes=notes
    )
    if pack.manifest.settings["format"] == "coco":
        return reader.read(own)
    request.used.add(*(f"{folder}/{DESCRIPTION}" for folder in (request.root, pack.folder)))
    if role := _role_in_tie(request, pack.folder):
        return ultralytics.read(dataclasses.replace(own, input=request.root, split=role))
    return ultralytics.read(dataclasses.replace(own, split="train"))


def _joined(request: Request, packs: Sequence[_Pack], listings: Sequence[Listing]) -> Listing:
    """Editable folders as one split. Each is completed in its own way."""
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


def _role_in_tie(request: Request, folder: str) -> str | None:
    """What the YAML file for all the splits calls this one, if there is such a file."""
    file = request.tree.file(f"{request.root}/{DESCRIPTION}")
    document = documents.read_yaml(file, typed=False) if file.exists else None
    entries = document.items() if isinstance(document, dict) else ()
    return next((role for role, path in entries if path == f"{paths.name(folder)}/{IMAGES}"), None)


def _parts(request: Request, packs: Sequence[_Pack]) -> Iterator[Part]:
    load, number = partial(references_of, request.root, request.needs), 0
    for pack in packs:
        prefix = f"{paths.name(pack.folder)}/" if len(packs) > 1 else ""
        for shard, (index, containers) in enumerate(_shards(request, pack)):
            keys = _unique_keys(index.keys, prefix, pack.manifest.layout, shard)
            rows = Rows.of(number, index, keys, containers)
            if pack.facts.box_classes and "mask" in request.required:
                rows = rows.with_masks()
            number += 1
            for start in range(0, len(rows), _ROWS_IN_PART):
                yield Part(rows[start : start + _ROWS_IN_PART], load)  # type: ignore[arg-type]


def _shards(request: Request, pack: _Pack) -> Iterator[tuple[ShardIndex, dict[str, File]]]:
    """Each shard's index, and the files that hold its members. None of those is opened."""
    folder, manifest, _ = pack
    listed = manifest.files_by_path

    def checked(name: str) -> File:
        file = request.tree.file(f"{folder}/{name}")
        if name not in listed:
            raise damaged(folder, f"the manifest does not list {name}")
        if file.size != listed[name].bytes:
            raise damaged(folder, f"{name} {'has changed' if file.exists else 'is missing'}")
        return file

    names = [manifest.format.table_name(shard) for shard in range(manifest.layout.shards)]
    readers = (documents.read_later(checked(n), limits.DATASET_ANNOTATION_BYTES) for n in names)
    for name, read in zip(names, _storage.ahead(readers), strict=True):
        if crc32c(data := read()) != listed[name].crc32c:
            raise damaged(folder, f"{name} fails its checksum")
        index = decode_index(data)
        yield index, {member: checked(one.files[0]) for member, one in index.members.items()}


def _unique_keys(keys: list[str], prefix: str, layout: Layout, shard: int) -> list[str]:
    """Each stored epoch has the same keys, and two splits may."""
    if layout.epochs > 1:
        batches = layout.batches_in(shard)
        epochs = (b // layout.batches_per_epoch for b in batches for _ in layout.positions(b))
        keys = [f"{key}#{epoch}" for key, epoch in zip(keys, epochs, strict=True)]
    return [prefix + key for key in keys] if prefix else keys
