"""A few digests of each sample, by which the versions are matched and most samples cleared."""

import copy
import re
from collections.abc import Callable, Iterator
from functools import lru_cache

import msgspec
import numpy as np
from msgspec import Raw, Struct

from .. import _storage
from .._dataset.inputs import NumberedPart, load_part
from .._dataset.ledger import content_of, key_digest
from .._dataset.merging import Merger
from .._dataset.survey import is_sample
from .._duplicates.names import IMAGE_SUFFIX, hash_of
from .._errors import BadSample
from .._job.job import Job
from .._model import metadata
from .._model.reference import Dataset, File, Reference
from .._model.split_names import is_split, standard_name
from .._samples.decoding import fetch
from .._sources import Rows
from .._storage.staged import crc32c
from ..transforms._sample import Array

ENTRY = np.dtype(
    [
        ("index", "<i8"),
        ("split", "<u8"),  # 0 where its input has no splits.
        ("key", "<u8"),
        ("path", "<u8"),  # Of what all formats keep of its key.
        ("name", "<u8"),  # Of the last part of that.
        ("content", "<u8"),  # 0 if its file cannot be read.
        ("labels", "<u8"),  # As they are written down. Equal labels may have different digests.
    ]
)

_LAYOUT_FOLDER = re.compile(r"(jpeg)?images?|imgs?|data", re.IGNORECASE)


class _PackedLabels(Struct, gc=False):
    """A pack's record without its names and ids, which shift as samples are added."""

    label: int
    text: Raw
    objects: dict[str, Raw]
    labels: list[int] = []
    metadata: Raw = Raw(b"null")


_decode_packed = msgspec.json.Decoder(_PackedLabels).decode
_decode_numbers = msgspec.json.Decoder(list[int]).decode

_Row = tuple[int, str, int, bytes]
"""An index, a key, the image's content, and the labels."""


def entries_of(job: Job, merger: Merger, numbered: NumberedPart) -> Array:
    origin = merger.listings[numbered.origin]
    split = origin.split or origin.dataset.split
    split_digest = 0 if split == "data" else key_digest(standard_name(split))
    is_packed = isinstance(numbered.part.items, Rows)
    rows = _of_pack(merger, numbered) if is_packed else _of_files(job, merger, numbered)
    entries = []
    for index, key, content, labels in rows:
        folder, name = plain_parts(key)
        names = key_digest(key), key_digest(f"{folder}/{name}"), key_digest(name)
        entries.append((index, split_digest, *names, content, hash_of(labels)))
    return np.array(entries, ENTRY)


def plain_parts(key: str) -> tuple[str, str]:
    """Its folder and its name, without what a format adds: a split, `images/` or a suffix."""
    folder, _, name = key.rpartition("/")
    return _plain_folder(folder), IMAGE_SUFFIX.sub("", name)


@lru_cache(1024)
def _plain_folder(folder: str) -> str:
    names = folder.split("/")
    return "/".join(one for one in names if not (is_split(one) or _LAYOUT_FOLDER.fullmatch(one)))


def _of_pack(merger: Merger, numbered: NumberedPart) -> Iterator[_Row]:
    """Its index has the checksums, so no image is read, and no reference is made."""
    rows, listed = numbered.part.items, merger.listings[numbered.origin].dataset
    assert isinstance(rows, Rows)
    classes = dict(enumerate(listed.classes))
    mask_classes = hash_of(msgspec.json.encode(listed.classes))
    started = _storage.ahead((one, _storage.read_later(one.record)) for one in rows.locations())
    first = merger.starts[numbered.origin] + numbered.start
    for index, (key, (location, read)) in enumerate(zip(rows.keys, started, strict=True), first):
        try:
            record = _decode_packed(read())
        except BadSample as problem:
            yield index, merger.key(numbered.origin, key), 0, problem.reason.encode()
            continue
        labels = [record.label, *record.labels, *_decode_numbers(record.objects.pop("labels"))]
        mask = location.mask and (_stated_content(location.mask), mask_classes)
        written = [*map(classes.get, labels)], record.text, record.objects, record.metadata, mask
        content = _stated_content(location.image)
        yield index, merger.key(numbered.origin, key), content, msgspec.json.encode(written)


def _stated_content(file: File) -> int:
    assert file.extent and file.extent.checksum is not None, "a pack's index has every checksum"
    return content_of(file.size, file.extent.checksum)


def _of_files(job: Job, merger: Merger, numbered: NumberedPart) -> Iterator[_Row]:
    # Loading changes a part's references, and some are to be loaded again.
    part = numbered.part._replace(items=list(map(copy.copy, numbered.part.items)))
    references = filter(is_sample, load_part(job, merger, numbered._replace(part=part)))
    for fetched in _storage.ahead(fetch(one, frozenset({"mask"})) for one in references):
        reference = fetched.reference
        mask = _content(fetched.mask) if fetched.mask else 0
        labels = _as_written(merger.dataset, reference) + b"%d" % mask
        yield reference.index, reference.key, _content(fetched.image), labels


def _content(read: Callable[[], bytes]) -> int:
    try:
        data = read()
    except BadSample:
        return 0
    return content_of(len(data), crc32c(data))


def _as_written(dataset: Dataset, reference: Reference) -> bytes:
    listed, classes = dataset.listed_as(reference), dict(enumerate(dataset.classes))
    labels = [reference.label, *reference.labels, *(one.label for one in reference.objects)]
    objects = tuple(msgspec.structs.replace(one, label=0) for one in reference.objects)
    bare = Reference(
        "", File(""), text=reference.text, objects=objects, metadata=reference.metadata
    )
    masks = reference.mask and (listed.classes, listed.mask_values, listed.mask_colours)
    facts = (
        [*map(classes.get, labels)],
        listed.boxes,
        masks,
        reference.skip and reference.skip.reason,
    )
    return msgspec.msgpack.encode(facts) + metadata.encode(bare)
