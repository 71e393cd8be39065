"""An output of `pack`, or a folder with one for each split."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import count

import msgspec
import numpy as np
from msgspec import Raw

from ... import _storage
from ..._codecs import documents, limits
from ..._codecs.images import SUFFIXES
from ..._errors import DataError, UsageError
from ..._model import split_names
from ..._model.layout import Layout
from ..._model.reference import File, Reference
from ..._output.formats.exports import Export
from ..._output.formats.index import POSITION, ShardIndex, decode_index
from ..._output.manifest import MANIFEST, damaged, parse_manifest
from ..._storage import paths
from ..._storage.staged import crc32c
from ...transforms._labels import EVERY_KIND
from ..common import box_classes, probing, splits, stand_ins
from ..common.base import Listing, Part, Request
from . import exports
from .exports import Pack
from .pack_rows import Rows, references_of

SUPPLIES = EVERY_KIND
OPTIONS = frozenset({"classes", "mask_values"})

_ROWS_IN_PART = 1024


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
    if isinstance(manifest.format, Export):
        return dataclasses.replace(exports.read(request, packs), split=split)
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
        _has_mask_ids=True,
        _parts=_parts(request, packs),
    )
    attributes = {column.name for pack in packs for column in pack.facts.attributes}
    listing = stand_ins.usable_in(request, listing, attributes)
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


def _open(request: Request, folder: str) -> Pack:
    file = request.tree.file(f"{folder}/{MANIFEST}")
    manifest = parse_manifest(folder, documents.read_bytes(file))
    if manifest.pack is None:
        raise DataError(f"{folder} holds a recipe's fields, not whole samples; use `pack`")
    return Pack(folder, manifest, manifest.pack)


def _refuse_unlike(packs: Sequence[Pack]) -> None:
    def nature(pack: Pack) -> object:
        facts = pack.facts
        is_editable = isinstance(pack.manifest.format, Export)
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


def _parts(request: Request, packs: Sequence[Pack]) -> Iterator[Part]:
    has_polygons = "segments" in packs[0].facts.labels
    load, numbers = partial(references_of, request.root, request.needs, has_polygons), count()
    for pack in packs:
        prefix = f"{paths.name(pack.folder)}/" if len(packs) > 1 else ""
        for rows in _in_listed_order(request, pack, prefix, numbers):
            with_masks = pack.facts.box_classes and "mask" in request.required
            usable = rows.with_masks() if with_masks else rows
            for start in range(0, len(usable), _ROWS_IN_PART):
                yield Part(usable[start : start + _ROWS_IN_PART], load)  # type: ignore[arg-type]


def _in_listed_order(
    request: Request, pack: Pack, prefix: str, numbers: Iterator[int]
) -> Iterator[Rows]:
    """Shard by shard; or, if the pack mixed its samples, all at once as their source had them."""
    mixed, positions = [], bytearray()
    for shard, (index, containers) in enumerate(_shards(request, pack)):
        keys = _unique_keys(index.keys, prefix, pack.manifest.layout, shard)
        rows = Rows.of(next(numbers), index, keys, containers, "keypoints" in request.needs)
        if index.positions:
            mixed.append(rows)
            positions += index.positions
        else:
            yield rows
    if mixed:
        listed = np.frombuffer(positions, POSITION)
        yield Rows.join(mixed)[np.lexsort([listed["stored"], listed["listed"], listed["epoch"]])]


def _shards(request: Request, pack: Pack) -> Iterator[tuple[ShardIndex, dict[str, File]]]:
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
