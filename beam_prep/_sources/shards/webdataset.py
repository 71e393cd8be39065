"""WebDataset tars: a sample is a run of files with one name, such as `17.jpg` and `17.cls`."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import groupby
from typing import Any

from ... import _storage
from ..._codecs import documents
from ..._codecs.images import SUFFIXES
from ..._errors import BadSample, DataError
from ..._model.reference import File, Reference
from ..._storage import paths
from ..._storage.archives import tars
from ..._storage.tree import is_litter
from ..common import class_lists, splits
from ..common.base import Listing, Request, numeric_id, rejected, stated_size, unpaired
from ..common.class_numbers import by_number
from ..common.fields import flattened, value_of
from ..common.named_labels import NamedSample, NamedSet, to_listing
from . import object_columns, shard_files
from .row_labels import LabelCells, add_classes

SUPPLIES = frozenset({"label", "text", "mask", "boxes", "segments", "keypoints", "corners"})
OPTIONS = frozenset({"classes", "mask_values"})

_NAME = re.compile(r"\.(tar|tar\.gz|tgz)$", re.IGNORECASE)
_MASK = re.compile(r"mask|seg|label|annotation")
_OBJECTS = re.compile(r"box|object|annotation|segment|polygon|keypoint|shapes", re.IGNORECASE)
_CLASS_FIELDS = ("cls", "class", "label", "cls.txt", "label.txt", "label.cls", "output.cls")
_TEXT_FIELDS = ("txt", "text", "caption", "transcript")
_CLASS_KEYS = ("label", "labels")
_REPEATED_KEYS = ("key", "caption", "text", "width", "height")
_READ_FIELDS = (*_CLASS_FIELDS, *_TEXT_FIELDS, "json")

_Fields = dict[str, list[File]]


def fits(request: Request) -> bool:
    return shard_files.are_the_dataset(request, shard_files.find(request, _NAME))


def read(request: Request) -> Listing:
    if not (shards := shard_files.find(request, _NAME)):
        raise DataError(f"{request.input} holds no tar file; check --input")
    files = shard_files.by_split(request, shards)
    split, chosen = splits.choose_names(request, files)
    folders = dict.fromkeys([request.root, *map(paths.parent, shards)])
    listed = class_lists.class_source(request, list(folders))
    unread: set[str] = set()
    cells = LabelCells()
    read_shard = partial(_samples, request, unread, cells)
    found = shard_files.read_splits(
        request, files, chosen, read_shard, needs_all=lambda: not listed and bool(cells)
    )
    add_classes(found, cells)
    found.left_out = [f"the field {name} of the tars" for name in sorted(unread)]
    _refuse_unread_objects(request, found, unread)
    by_number(request, found, listed, first=0)
    return to_listing(request, found, split, chosen)


def _refuse_unread_objects(request: Request, found: NamedSet, unread: set[str]) -> None:
    fields = sorted(filter(_OBJECTS.search, unread))
    has_labels = any(s.tags or s.objects or s.reference.text or s.reference.mask for s in found)
    if fields and not has_labels and request.needs and request.is_guessed:
        raise DataError(
            f"the labels of the tars in {request.input} seem to be in {fields[0]}, which has no "
            "common form and is not read; write a source for it, or pass --source webdataset to "
            "go on without it"
        )


def _runs(tar: File) -> Iterator[tuple[str, _Fields]]:
    """The key ends at the first dot of a file's own name, and the rest is the field."""

    def parts(member: File) -> tuple[str, str]:
        folder, slash, name = paths.relative(member.path, tar.path).rpartition("/")
        stem, _, field = name.partition(".")
        return folder + slash + stem, field.lower()

    def is_data(member: File) -> bool:
        key, field = parts(member)
        return bool(field) and not any(map(is_litter, f"{key}.{field}".split("/")))

    for key, run in groupby(filter(is_data, tars.members(tar)), lambda member: parts(member)[0]):
        fields: _Fields = {}
        for member in run:
            fields.setdefault(parts(member)[1], []).append(member)
        yield key, fields


def _samples(request: Request, unread: set[str], cells: LabelCells, tar: File) -> list[NamedSample]:
    """`unread` gains the fields that mean nothing here."""
    runs = list(_runs(tar))
    _check_layout(tar.path, runs)

    def start(fields: _Fields) -> dict[str, Callable[[], bytes]]:
        wanted = fields.keys() & _READ_FIELDS if request.needs or request.columns else ()
        return {name: documents.read_later(fields[name][0]) for name in wanted}

    samples = []
    for (key, fields), contents in zip(
        runs, _storage.ahead(start(f) for _, f in runs), strict=True
    ):
        first = next(iter(fields.values()))[0]
        sample = NamedSample(Reference(key, first))
        unread.update(f for f in fields if f not in _READ_FIELDS and not _is_picture(f))
        try:
            _add_pictures(sample, fields)
            unread.update(_add_labels(request, sample, fields, contents, cells))
        except BadSample as problem:
            sample.reference = rejected(sample.reference, problem)
        samples.append(sample)
    return samples


def _is_picture(field: str) -> bool:
    return "." + field.rpartition(".")[2] in SUFFIXES


def _check_layout(path: str, runs: list[tuple[str, _Fields]]) -> None:
    with_picture = sum(any(map(_is_picture, fields)) for _, fields in runs)
    is_scattered = len({key for key, _ in runs}) < len(runs)
    if is_scattered or 3 * with_picture < 2 * len(runs):
        raise DataError(
            f"{path} is no WebDataset of images, in which each sample's files have one name and "
            "follow one another; unpack it and pass the folder, or pass a zip"
        )


def _add_pictures(sample: NamedSample, fields: _Fields) -> None:
    reference = sample.reference
    files = [(name, file) for name, own in fields.items() if _is_picture(name) for file in own]
    masks = [file for name, file in files if _MASK.search(name)]
    images = [file for name, file in files if not _MASK.search(name)]
    if len(images) > 1 or len(masks) > 1 or any(len(own) > 1 for own in fields.values()):
        names = ", ".join(paths.name(file.path) for own in fields.values() for file in own)
        fact = "one image, and at most one `.mask.png`; a key ends at its first dot"
        raise BadSample("bad_annotation", f"{reference.image.path}: {names} must be {fact}")
    if not images:
        sample.reference = unpaired(reference.key, reference.image, "image")
    else:
        reference.image, reference.mask = images[0], masks[0] if masks else None


def _add_labels(
    request: Request,
    sample: NamedSample,
    fields: _Fields,
    contents: Mapping[str, Callable[[], bytes]],
    cells: LabelCells,
) -> list[str]:
    """Returns the keys of the JSON that seem to hold labels, and are not read."""

    def text(names: tuple[str, ...]) -> str:
        present = (name for name in names if name in contents)
        texts = (documents.parse_text(fields[name][0], contents[name]()) for name in present)
        return next(texts, "")

    facts = _facts(contents["json"]()) if "json" in contents else {}
    label = _class(text(_CLASS_FIELDS).strip()) if contents.keys() & _CLASS_FIELDS else None
    stated = (
        facts[key] for key in _CLASS_KEYS if isinstance(facts.get(key), int | float | str | list)
    )
    if (label := next(stated, None) if label is None else label) not in (None, -1):
        cells.setdefault("label", []).append((sample, label))
    if "text" in request.needs:
        caption = facts.get("caption") or facts.get("text")
        fallback = caption if isinstance(caption, str) else ""
        sample.reference.text = text(_TEXT_FIELDS).rstrip("\r\n") or fallback
    if "empty_boxes" in facts and "objects" in facts:  # One of our packs, without its manifest.
        sample.reference.key = str(facts.get("key", ""))
        sample.reference.stated_size = stated_size(facts.get("height"), facts.get("width"))
        object_columns.add_objects(sample, facts["objects"], "segments" in request.needs)
        return []
    objects = [k for k, v in facts.items() if isinstance(v, list | dict) and _OBJECTS.search(k)]
    sample.reference.metadata = flattened(facts, (*objects, *_CLASS_KEYS, *_REPEATED_KEYS))
    return [f"json ({key})" for key in objects]


def _class(text: str) -> object:
    if (number := numeric_id(text)) is not None:
        return number
    return value if type(value := value_of(text)) in (int, float) else text or None


def _facts(data: bytes) -> dict[str, Any]:
    try:
        facts = json.loads(data)  # Unlike msgspec, it takes the NaN that Python writes.
    except (ValueError, RecursionError):
        return {}
    return facts if isinstance(facts, dict) else {}
