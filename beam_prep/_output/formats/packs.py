"""What the formats for whole samples share: all have an index, and are read back through it."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import accumulate, pairwise
from typing import ClassVar, NamedTuple

import numpy as np

from ... import _storage
from ..._model.batch import Batch
from ..._model.reference import Dataset, File
from ..._storage.staged import StagedFile, crc32c
from ...transforms._arrangements.base import Columns
from ...transforms._record import Record, decode_record
from ...transforms._sample import Note
from .base import Damaged, Files, Format, ShardWriter, Target
from .index import IndexBuilder, Place, ShardIndex, decode_index

_READERS = 16


class Packed(NamedTuple):
    """One whole sample."""

    record: Record
    json: bytes
    image: bytes
    mask: bytes
    epoch: int = 0
    number: int = 0
    """Its place in the whole output."""


class Split(NamedTuple):
    """A finished output, as one of several that are tied together."""

    prefix: str
    """What leads to its files from the folder of the tie: `train/`, or nothing."""
    target: Target
    files: Files


class PackFormat(Format):
    version = 3
    tie_name: ClassVar[str | None] = None
    """The file that tells the format's own readers about the splits and the classes."""

    def version_for(self, target: Target) -> int:
        dataset = target.dataset
        extras = dataset.metadata, dataset.attributes, dataset.class_info, target.is_mixed
        return 3 if any(extras) or dataset.is_multi_label or dataset.has_cut_pictures else 2

    def holding(self, dataset: Dataset) -> Dataset:
        return dataset

    def tie(self, splits: Sequence[Split]) -> bytes:
        raise NotImplementedError

    def table_name(self, shard: int) -> str:
        return f"index/{shard:05d}.msgpack"

    def indexes(self, target: Target, files: Files) -> Iterator[ShardIndex]:
        entries = (files[self.table_name(shard)] for shard in range(target.layout.shards))
        with ThreadPoolExecutor(_READERS) as pool:
            started = (pool.submit(target.read, entry) for entry in entries)
            yield from (decode_index(one.result()) for one in _storage.ahead(started))

    def parse_table(
        self, target: Target, shard: int, data: bytes
    ) -> list[tuple[ShardIndex, range]]:
        index, layout = decode_index(data), target.layout
        counts = (len(layout.positions(batch)) for batch in layout.batches_in(shard))
        return [(index, range(*ends)) for ends in pairwise(accumulate(counts, initial=0))]

    def read_batch(
        self, target: Target, batch: int, entry: tuple[ShardIndex, range], files: Files
    ) -> tuple[list[str], Columns]:
        index, rows = entry
        parts = {
            name: self._checked(target, name, [member.at(row) for row in rows])
            for name, member in index.members.items()
        }
        records, masks = map(decode_record, parts["json"]), parts.get("mask", [b""] * len(rows))
        samples = list(map(Packed, records, parts["json"], parts["image"], masks))
        return [index.keys[row] for row in rows], columns_of(samples)

    def read_member(self, target: Target, member: str, places: Sequence[Place]) -> list[bytes]:
        files = (_storage.member(File(target.path(p.file)), "", p.offset, p.length) for p in places)
        return [read() for read in _storage.ahead(map(_storage.read_later, files))]

    def _checked(self, target: Target, member: str, places: Sequence[Place]) -> list[bytes]:
        found = self.read_member(target, member, places)
        for place, data in zip(places, found, strict=True):
            if crc32c(data) != place.crc32c:
                raise Damaged(f"{place.file} fails its checksum")
        return found


def columns_of(samples: Sequence[Packed]) -> Columns:
    """The fields of the `pack` arrangement."""
    return {
        "image": [one.image for one in samples],
        "mask": [one.mask for one in samples],
        "label": np.array([one.record.label for one in samples], np.int64),
        "text": [one.record.text for one in samples],
        "json": [one.json.decode() for one in samples],
    }


def records_name(shard: int) -> str:
    """For formats that have no place of their own for a sample's record."""
    return f"index/{shard:05d}.jsonl"


class PackWriter(ShardWriter):
    """Takes a shard's samples in order. Its table is the index."""

    def __init__(self, format: Format, target: Target, shard: int) -> None:
        super().__init__(format, target, shard)
        self.index = IndexBuilder(target.dataset)
        self.labels = frozenset(target.dataset.labels)

    def write(self, sample: Packed) -> None:
        """Write one sample, add it to the index, and place each of its `members` there."""
        raise NotImplementedError

    def add(self, batch: Batch) -> None:
        layout, columns, epoch = self.target.layout, batch.fields, batch.epoch
        numbers = [epoch * layout.placed + position for position in layout.positions(batch.number)]
        rows = zip(numbers, columns["json"], columns["image"], columns["mask"], strict=True)
        for number, text, image, mask in rows:
            json = text.encode()
            self.write(Packed(decode_record(json), json, image, mask, epoch, number))
        if self.target.is_mixed:
            listed = zip(batch.references, numbers, strict=True)
            self.index.positions += ((epoch, one.index, number) for one, number in listed)

    def close(self) -> bytes:
        return self.index.encode()

    def members(self, sample: Packed) -> Mapping[str, bytes]:
        mask = {"mask": sample.mask} if "mask" in self.labels else {}
        return {"image": sample.image, "json": sample.json, **mask}

    def note(self, record: Record, reason: str, detail: str) -> None:
        self.notes.append((record.key, Note(reason, detail)))

    def keep_record(self, json: bytes) -> None:
        """Write the next sample's record beside the index."""
        self.index.place("json", records_name(self.shard), self._records.size, json)
        self._records.write(json + b"\n")

    @cached_property
    def _records(self) -> StagedFile:
        return self.stream(records_name(self.shard))


class ContainerWriter(PackWriter):
    """Writes all of a shard's images to one file."""

    def __init__(self, format: Format, target: Target, shard: int) -> None:
        super().__init__(format, target, shard)
        self.name = format.shard_files(target, shard)[0]
        self.file = self.stream(self.name)
        self.dali_lines: list[str] = []

    def close(self) -> bytes:
        for name in self.target.dali_names(self.shard):
            self.put(name, ["".join(f"{line}\n" for line in self.dali_lines).encode()])
        return super().close()
