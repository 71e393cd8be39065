"""Giving every reference its place, without any worker sorting the whole dataset.

References go into buckets of neighbouring sort keys, and the buckets are counted. Adding up the
counts tells each bucket where it starts, so each can be sorted and placed alone.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from hashlib import blake2b
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from .._codecs.blobs import from_blob, to_blob
from .._errors import DataError
from .._model.layout import Layout
from .._model.randomness import generator, shuffle_order
from .._model.reference import Dataset, Reference, Skip
from .._model.settings import Settings
from .._recipes.recipe import Recipe

_SHUFFLE_BUCKET_BITS = 10
_INDEXES_IN_BUCKET = 1 << 14
_EPOCH_SHIFT = 40
_BUFFER_BYTES = 24 << 20
_ROW_OVERHEAD = 200
EXAMPLES = 5

_Row = tuple[int, str, bool, bytes]
"""Sort order, key, whether the sample is usable, and the encoded reference."""


class Role(IntEnum):
    SAMPLE = 0
    PARTNER = 1
    STAND_IN = 2
    SKIPPED = 3
    REMAINDER = 4


class Placed(NamedTuple):
    """A reference's part in one batch. It travels as a plain tuple, which pickles faster."""

    batch: int
    role: int
    position: int
    order: int
    reference: bytes


_PlacedRow = tuple[int, int, int, int, bytes]


class BadExample(NamedTuple):
    index: int  # type: ignore[assignment]
    key: str
    detail: str


@dataclass
class Tally:
    """What some references add up to. Tallies merge in any order to the same result."""

    dataset: Dataset | None = None
    usable: Counter[int] = field(default_factory=Counter)
    """By bucket."""
    listed: int = 0
    digest: int = 0
    characters: int = 0
    objects: int = 0
    input_bytes: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    bad: int = 0
    first_bad: list[BadExample] = field(default_factory=list)
    probe: tuple[int, bytes] | None = None
    """The first usable reference."""

    def merge(self, other: "Tally") -> None:
        self.dataset = _one_dataset(self.dataset, other.dataset)
        self.usable.update(other.usable)
        self.skipped.update(other.skipped)
        self.listed += other.listed
        self.digest += other.digest
        self.characters += other.characters
        self.objects += other.objects
        self.input_bytes += other.input_bytes
        self.bad += other.bad
        self.first_bad = sorted(self.first_bad + other.first_bad)[:EXAMPLES]
        self.probe = min(filter(None, (self.probe, other.probe)), default=None)


def _one_dataset(known: Dataset | None, other: Dataset | None) -> Dataset | None:
    if known and other and known != other:
        names = sorted(f"{one.root} ({one.split})" for one in (known, other))
        raise DataError(
            f"PlanBatches was given references of both {names[0]} and {names[1]}, whose classes "
            "and boxes may be stated differently; plan each by itself"
        )
    return known or other


class Bucketer:
    """Collects references into serialised buckets."""

    def __init__(self, recipe: Recipe, settings: Settings) -> None:
        self._settings = settings
        self._label_length = recipe.arrangement.label_length
        self._encode = msgspec.msgpack.Encoder().encode
        self._start()

    def _start(self) -> None:
        self._rows: defaultdict[int, list[_Row]] = defaultdict(list)
        self._tally, self._bytes = Tally(), 0
        self._last_dataset: Dataset | None = None

    def add(self, reference: Reference) -> bool:
        """Returns whether it is time to `flush`."""
        tally, settings, key = self._tally, self._settings, reference.key
        encoded = self._encode(replace(reference, dataset=None))
        if reference.dataset is not self._last_dataset:
            tally.dataset = _one_dataset(tally.dataset, reference.dataset)
            self._last_dataset = reference.dataset
        tally.listed += 1
        tally.digest += int.from_bytes(blake2b(encoded, digest_size=16).digest())
        is_usable = reference.skip is None
        if reference.skip:
            self._count_skip(reference, reference.skip)
        else:
            if tally.probe is None or (reference.index, encoded) < tally.probe:
                tally.probe = reference.index, encoded
            tally.objects += len(reference.objects)
            tally.input_bytes += reference.image.size
            if settings.label_total:
                tally.characters += self._label_length(reference.text)
        for epoch in range(settings.epochs):
            if settings.shuffle:
                order = shuffle_order(settings.seed, epoch, key)
                bucket = order >> (64 - _SHUFFLE_BUCKET_BITS)
            else:
                order = reference.index
                bucket = order // _INDEXES_IN_BUCKET
            self._rows[(epoch << _EPOCH_SHIFT) | bucket].append((order, key, is_usable, encoded))
        self._bytes += len(encoded) + _ROW_OVERHEAD * settings.epochs
        return self._bytes > _BUFFER_BYTES

    def _count_skip(self, reference: Reference, skip: Skip) -> None:
        tally = self._tally
        tally.skipped[skip.reason] += 1
        if skip.bad:
            tally.bad += 1
            example = BadExample(reference.index, reference.key, skip.detail)
            tally.first_bad = sorted([*tally.first_bad, example])[:EXAMPLES]

    def flush(self) -> tuple[Tally, Iterator[tuple[int, bytes]]]:
        """The count, and (bucket, serialised rows), of all that was added since the last flush."""
        tally, buckets = self._tally, self._rows
        self._start()
        for bucket, rows in buckets.items():
            tally.usable[bucket] = sum(row[2] for row in rows)
        return tally, ((bucket, to_blob(rows)) for bucket, rows in buckets.items())


def bucket_starts(usable: Counter[int]) -> dict[int, int]:
    """Each bucket's first position in its epoch."""
    starts, totals = {}, Counter[int]()
    for bucket in sorted(usable):
        starts[bucket] = totals[bucket >> _EPOCH_SHIFT]
        totals[bucket >> _EPOCH_SHIFT] += usable[bucket]
    return starts


def place(
    recipe: Recipe, seed: int, layout: Layout, bucket: int, start: int, blobs: Iterable[bytes]
) -> Iterator[tuple[int, bytes]]:
    """Sort one bucket, and yield (shard, serialised rows) for each shard that it feeds."""
    rows = sorted(row for blob in blobs for row in from_blob(blob))
    by_shard: defaultdict[int, list[_PlacedRow]] = defaultdict(list)
    batch, target = -1, []
    epoch = bucket >> _EPOCH_SHIFT
    offset = _mixup_offset(recipe, seed, layout, epoch)
    for entry in _entries(layout, epoch, start, rows, offset):
        if entry[0] != batch:
            batch = entry[0]
            target = by_shard[layout.shard_of(batch)]
        target.append(entry)
    return ((shard, to_blob(entries)) for shard, entries in by_shard.items())


def _mixup_offset(recipe: Recipe, seed: int, layout: Layout, epoch: int) -> int:
    """How far ahead in the order a sample is mixed in; 0 in an epoch without mixup.

    The order is random, so one offset for the epoch still gives each sample a random partner.
    """
    if epoch >= recipe.mixup_epochs or layout.samples < 2:
        return 0
    return int(generator("mixup", seed, epoch).integers(1, layout.samples))


def _entries(
    layout: Layout, epoch: int, position: int, rows: list[_Row], offset: int
) -> Iterator[_PlacedRow]:
    placed, total = layout.placed, layout.samples
    sample, partner, stand_in, skipped, remainder = map(int, Role)
    batch = stop = -1
    previous = None
    for order, key, is_usable, encoded in rows:
        if position >= stop:
            batch = layout.batch_at(epoch, position)
            stop = layout.positions(batch).stop
        if not is_usable:
            yield batch, skipped, position, order, encoded
            continue
        if not key or previous == (order, key):
            raise DataError(f"the key {key!r} is empty or used twice; give each sample its own")
        previous = order, key
        yield batch, sample if position < placed else remainder, position, order, encoded
        if offset and (mixed := (position + offset) % total) < placed:
            yield layout.batch_at(epoch, mixed), partner, mixed, order, encoded
        position += 1
        if position == placed:
            # A rank that the last step leaves empty still needs a picture's size for its padding.
            for empty in range(batch + 1, (epoch + 1) * layout.batches_per_epoch):
                yield empty, stand_in, position, order, encoded
