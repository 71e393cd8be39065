"""A packed shard's index: where each sample's bytes are, and what planning needs to know of it.

It is a MessagePack map of columns, so that a million samples load in a fraction of a second.
"""

from collections import defaultdict
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import Struct

from ..._model.label_counts import SINGLE_POINT
from ..._model.reference import Column, Dataset
from ..._storage.staged import crc32c
from ...transforms._record import Record
from ...transforms._sample import Array

PLACE = np.dtype([("offset", "<u8"), ("length", "<u4"), ("crc32c", "<u4")])
FACTS = np.dtype([("label", "<i4"), ("objects", "<u4")])
POSITION = np.dtype([("epoch", "<u4"), ("listed", "<u8"), ("stored", "<u8")])
"""An image's tiles have one place in the listing, so their stored order decides among them."""
COUNT = np.dtype("<u4")


class Place(NamedTuple):
    file: str
    offset: int
    length: int
    crc32c: int


class Member(Struct):
    """One part of every sample, such as its image."""

    files: list[str]
    """The file that holds them all, or else one for each sample."""
    places: bytes
    """A `PLACE` for each sample."""

    @property
    def rows(self) -> Array:
        return np.frombuffer(self.places, PLACE)

    def at(self, row: int) -> Place:
        file = self.files[row if len(self.files) > 1 else 0]
        return Place(file, *self.rows[row].item())


class ShardIndex(Struct, omit_defaults=True):
    keys: list[str]
    texts: list[str]
    """Empty if no sample has one."""
    facts: bytes
    """A `FACTS` for each sample: its class, and how many of its objects are no crowd."""
    formats: list[str]
    """Those that its images have, sorted."""
    members: dict[str, Member]
    metadata: tuple[Column, ...] = ()
    attributes: tuple[Column, ...] = ()
    """The types of the records' values, which JSON does not tell."""
    has_cut_pictures: bool = False
    positions: bytes = b""
    """A `POSITION` for each sample, in a pack that mixed them without being asked to shuffle."""
    single_points: bytes = b""
    """A `COUNT` for each sample, if any has objects that are only a point."""

    @property
    def rows(self) -> Array:
        return np.frombuffer(self.facts, FACTS)


decode_index = msgspec.msgpack.Decoder(ShardIndex).decode


def counted_objects(record: Record) -> int:
    """As the source listed them, which is what `without_objects: skip` goes by."""
    return record.objects.crowd.count(False) + record.empty_boxes


def _single_points(record: Record) -> int:
    marks = (record.objects.attributes or {}).get(SINGLE_POINT, ())
    pairs = zip(marks, record.objects.crowd, strict=False)
    return sum(bool(is_point) and not is_crowd for is_point, is_crowd in pairs)


class IndexBuilder:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._keys: list[str] = []
        self._texts: list[str] = []
        self._facts: list[tuple[int, int]] = []
        self._points: list[int] = []
        self.positions: list[tuple[int, int, int]] = []
        self._formats: set[str] = set()
        self._places: defaultdict[str, list[Place]] = defaultdict(list)

    def __len__(self) -> int:
        return len(self._keys)

    def add(self, record: Record) -> None:
        self._keys.append(record.key)
        self._texts.append(record.text)
        self._facts.append((record.label, counted_objects(record)))
        self._points.append(_single_points(record))
        self._formats.add(record.format)

    def place(self, member: str, file: str, offset: int, data: bytes) -> None:
        """Say where the next sample's `member` is."""
        self._places[member].append(Place(file, offset, len(data), crc32c(data)))

    def encode(self) -> bytes:
        members = {
            name: Member(
                list(dict.fromkeys(place.file for place in places)),
                np.array([place[1:] for place in places], PLACE).tobytes(),
            )
            for name, places in self._places.items()
        }
        texts = self._texts if any(self._texts) else []
        facts = np.array(self._facts, FACTS).tobytes()
        index = ShardIndex(self._keys, texts, facts, sorted(self._formats), members)
        index.metadata, index.attributes = self._dataset.metadata, self._dataset.attributes
        index.has_cut_pictures = self._dataset.has_cut_pictures
        index.positions = np.array(self.positions, POSITION).tobytes()
        if any(self._points):
            index.single_points = np.array(self._points, COUNT).tobytes()
        return msgspec.msgpack.encode(index)
