"""TFRecord files with the keys of the Object Detection API, DeepLab or ImageNet."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import msgspec
import numpy as np

from ... import _storage
from ..._codecs import documents, limits
from ..._errors import BadSample, DataError
from ..._model.reference import File, Reference
from ..._output.formats import framing
from ..._output.formats.base import Damaged
from ..._output.formats.example import decode_example
from ..._output.manifest import MANIFEST
from ..._storage import paths
from ..._storage.archives.members import gunzipped
from ..common import class_lists, splits
from ..common.base import Listing, Request, rejected
from ..common.class_files import ClassFile
from ..common.class_numbers import by_number
from ..common.named_labels import Name, NamedSample, NamedSet, to_listing
from . import shard_files
from .standard_keys import ExampleReader, StatedClass

SUPPLIES = frozenset({"boxes", "segments", "keypoints", "mask", "label", "text"})
OPTIONS = frozenset({"classes", "mask_values"})

_NAME = re.compile(r"\.(tf)?rec(ord)?s?\b|^[^.]*-\d+-of-\d+(\.gz)?$", re.IGNORECASE)


class _Classes(msgspec.Struct):
    """What the manifest of one of our own outputs says of them."""

    classes: tuple[str, ...]
    class_ids: tuple[int, ...]
    fields: dict[str, msgspec.Raw]


def _content(file: File) -> File | None:
    """The records, which may be behind gzip; or None if it does not start with one."""
    if _starts_with_record(file):
        return file
    content = gunzipped(file)
    return content if content is not file and _starts_with_record(content) else None


def _starts_with_record(file: File) -> bool:
    try:
        header = _storage.read_start(file, framing.HEADER)
        return file.exists and (not header or framing.payload_length(header) >= 0)
    except Damaged:
        return False


def _shards(request: Request) -> list[str]:
    found = shard_files.find(request, _NAME)
    return [path for path in found if paths.suffix(path) not in (".idx", ".index", ".pbtxt")]


def fits(request: Request) -> bool:
    shards = _shards(request)
    # MXNet's files end in .rec too.
    return shard_files.are_the_dataset(request, shards) and any(
        _content(request.tree.file(path)) or "record" in paths.name(path) for path in shards[:3]
    )


def read(request: Request) -> Listing:
    if not (shards := _shards(request) or ([request.input] if request.is_file else [])):
        raise DataError(f"{request.input} holds no TFRecord file; check --input")
    files = shard_files.by_split(request, shards)
    split, chosen = splits.choose_names(request, files)
    folders = list(dict.fromkeys([*map(paths.parent, files[chosen[0]]), request.root]))
    mapped = _own_classes(request, folders[0]) or class_lists.label_map(request, folders)
    reader = ExampleReader(request)
    read_shard = partial(_samples, reader)
    found = shard_files.read_splits(
        request, files, chosen, read_shard, needs_all=lambda: not mapped and bool(reader.classes)
    )
    _with_one_rank(found)
    found.is_multi_label = any(len(sample.tags) > 1 for sample in found)
    found.kinds, found.boxes = reader.kinds, "fractions"
    _settle_classes(request, found, list(reader.classes), mapped, folders)
    return to_listing(request, found, split, chosen)


def _with_one_rank(found: NamedSet) -> None:
    """A record cannot tell a number from a list of one."""
    metadata = [sample.reference.metadata for sample in found]
    lists = {name for own in metadata for name in own if isinstance(own[name], np.ndarray)}
    for own in metadata:
        own |= {name: np.atleast_1d(own[name]) for name in lists & own.keys()}


def _own_classes(request: Request, folder: str) -> ClassFile | None:
    file = request.tree.file(f"{folder}/{MANIFEST}")
    try:
        stated = msgspec.json.decode(documents.read_bytes(file), type=_Classes)
    except (BadSample, msgspec.DecodeError, UnicodeDecodeError):
        return None
    request.used.add(folder)
    first = int("image/class/label" in stated.fields)  # A mask counts from 0.
    ids = tuple(range(first, first + len(stated.classes)))
    if "image/object/class/label" in stated.fields and len(stated.class_ids) == len(ids):
        ids = stated.class_ids
    return ClassFile(file.path, stated.classes, ids) if ids else None


def _settle_classes(
    request: Request,
    found: NamedSet,
    stated: Sequence[StatedClass],
    mapped: ClassFile | None,
    folders: Sequence[str],
) -> None:
    """`found` names each class by its place in `stated`."""
    named = mapped or _from_texts(stated)
    meanings = [_meaning(request, one, named) for one in stated]
    found.rename(lambda place: meanings[int(place)])
    if named is None:
        first = 1 if "boxes" in found.kinds else None
        by_number(request, found, class_lists.class_source(request, folders), first)
        return
    by_number(request, found, named)
    if request.classes is not None:  # It gives the order, and the records' names stay.
        found.rename(lambda name: named.names[name] if isinstance(name, int) else name)
        found.classes, found.class_ids = request.classes, ()


def _from_texts(stated: Sequence[StatedClass]) -> ClassFile | None:
    """The label map that the records imply, if each has an id and a name and they agree."""
    names = {one.number: one.text for one in stated if one.number is not None and one.text}
    if not names or any(one.text and names.get(one.number or 0) != one.text for one in stated):
        return None
    ids = tuple(sorted(names))
    return ClassFile("the records", tuple(names[n] for n in ids), ids)


def _meaning(request: Request, stated: StatedClass, named: ClassFile | None) -> Name:
    """Where an id and a name disagree, the name wins if it can: scripts often get ids wrong."""
    number, text = stated
    if number is None or not text:
        return text if number is None else number
    if named is None:
        request.warn("the records give one id to several classes, so their names are followed")
        return text
    listed = dict(zip(named.ids, named.names, strict=True)).get(number)
    if listed != text and not text.startswith("/m/"):  # A code goes with a `display_name`.
        followed = "the records" if text in named.names else "the label map"
        request.warn(f"the label map and the records name some ids differently; {followed} won")
    return text if listed != text and text in named.names else number


def _samples(reader: ExampleReader, file: File) -> Iterator[NamedSample]:
    if (content := _content(file)) is None:
        raise DataError(f"{file.path} does not start with a record, plain or gzip; copy it again")
    for number, (offset, record) in enumerate(_records(content)):
        whole = _storage.member(content, str(number), offset, len(record))
        try:
            [payload] = framing.read_records(record)
            yield reader.sample(content, whole, record, decode_example(payload))
        except (Damaged, BadSample) as error:
            problem = BadSample("damaged_file", f"{whole.path}: {error}")
            key = f"{paths.name(file.path)}/{number}"
            yield NamedSample(rejected(Reference(key, whole), problem))


def _records(content: File) -> Iterator[tuple[int, bytes]]:
    """Each one with its framing. After a damaged length, nothing can be found."""
    with _storage.opened(content) as stream:
        offset = 0
        while header := stream.read(framing.HEADER):
            try:
                if (length := framing.payload_length(header)) > limits.IMAGE_FILE_BYTES:
                    raise Damaged(f"a record passes the limit of {limits.IMAGE_FILE_BYTES:,} bytes")
                record = header + stream.read(length + framing.OVERHEAD - framing.HEADER)
                if len(record) < length + framing.OVERHEAD:
                    raise Damaged("a record is cut off")
            except Damaged as error:
                raise DataError(
                    f"{content.path} cannot be read from byte {offset:,} on ({error}); "
                    "copy or write it again"
                ) from None
            yield offset, record
            offset += len(record)
