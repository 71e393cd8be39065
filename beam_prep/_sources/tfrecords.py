"""TFRecord files with the keys of the Object Detection API, DeepLab or ImageNet."""

import re
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from .. import _storage
from .._codecs import documents, limits
from .._errors import BadSample, DataError
from .._formats import framing
from .._formats.base import Damaged
from .._formats.example import decode_example
from .._model.reference import File, Reference
from .._output.manifest import MANIFEST
from .._storage import paths
from .._storage.members import gunzipped
from . import label_maps, shard_files
from .base import Listing, Request, rejected
from .class_files import ClassFile
from .marked import Marked, MarkedSet, choose_names, to_listing
from .numbered import by_number
from .standard_keys import ExampleReader

SUPPLIES = frozenset({"boxes", "segments", "keypoints", "mask", "label", "text"})

_NAME = re.compile(r"\.(tf)?rec(ord)?s?\b|^[^.]*-\d+-of-\d+(\.gz)?$", re.IGNORECASE)


class _Classes(msgspec.Struct):
    """What the manifest of one of our own outputs says of them."""

    classes: tuple[str, ...]
    class_ids: tuple[int, ...]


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
    split, chosen = choose_names(request, files)
    request.use(*shards)
    folders = list(dict.fromkeys([*map(paths.parent, files[chosen[0]]), request.root]))
    own = _own_classes(request, folders[0])
    mapped = own or label_maps.find(request, folders)
    reader, found = ExampleReader(request), MarkedSet(boxes="fractions")

    def add(name: str) -> None:
        shards = map(request.tree.file, files[name])
        found.by_split[name] = [one for shard in shards for one in _samples(shard, reader)]

    for name in chosen:
        shard_files.warn_of_missing(request, files[name])
        add(name)
    if mapped is None and any(sample.tags or sample.objects for sample in found):
        for name in sorted(files.keys() - chosen):  # Only all splits together show the classes.
            add(name)
    shard_files.make_keys_unique(request, [one for name in chosen for one in found.by_split[name]])
    found.kinds = reader.kinds
    _settle_classes(request, found, _names(request, mapped, reader.class_names), folders)
    return to_listing(request, found, split, chosen)


def _own_classes(request: Request, folder: str) -> ClassFile | None:
    file = request.tree.file(f"{folder}/{MANIFEST}")
    try:
        stated = msgspec.json.decode(documents.read_bytes(file), type=_Classes)
    except (BadSample, msgspec.DecodeError, UnicodeDecodeError):
        return None
    request.use(folder)
    is_whole = 0 < len(stated.classes) == len(stated.class_ids)
    return ClassFile(file.path, stated.classes, stated.class_ids) if is_whole else None


def _names(
    request: Request, mapped: ClassFile | None, stated: Mapping[int, set[str]]
) -> ClassFile | None:
    """The label map, which the records' own names must not contradict; or else those names."""
    if mapped:
        ids = {name: number for number, name in zip(mapped.ids, mapped.names, strict=True)}
        for number, name in ((n, name) for n, names in stated.items() for name in sorted(names)):
            if name in ids and (number, name) not in zip(mapped.ids, mapped.names, strict=True):
                raise DataError(
                    f"the records in {request.input} give {name!r} the id {number}, but "
                    f"{mapped.path} gives it {ids[name]}; remove or correct the label map"
                )
        return mapped
    for number, names in stated.items():
        if len(names) > 1:
            raise DataError(
                f"the records in {request.input} give the id {number} to "
                f"{' and '.join(map(repr, sorted(names)))}; put a label map (.pbtxt) beside them"
            )
    numbers = tuple(sorted(stated))
    return ClassFile(".pbtxt", tuple(min(stated[n]) for n in numbers), numbers) if stated else None


def _settle_classes(
    request: Request, found: MarkedSet, named: ClassFile | None, folders: Sequence[str]
) -> None:
    if named is None:
        first = 1 if "boxes" in found.kinds else None
        by_number(request, found, label_maps.class_source(request, folders), first)
        return
    by_number(request, found, named)
    if request.classes is not None:  # It gives the order, and the records' names stay.
        for sample in found:
            sample.tags = [named.names[t] if isinstance(t, int) else t for t in sample.tags]
            for one in sample.objects:
                one.name = named.names[one.name] if isinstance(one.name, int) else one.name
        found.classes, found.class_ids = request.classes, ()


def _samples(file: File, reader: ExampleReader) -> Iterator[Marked]:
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
            yield Marked(rejected(Reference(key, whole), problem))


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
