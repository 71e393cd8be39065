"""Giving every reference its place, without any worker sorting the whole dataset.

References go into buckets of neighbouring sort keys, and the buckets are counted. Adding up the
counts tells each bucket where it starts, so each can be sorted and placed alone. Where a
sample's place depends on the others, the plan has a `Sampler`, which each bucket asks.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from .._codecs.blobs import from_blob, to_blob
from .._errors import DataError
from .._model.layout import Layout
from .._model.randomness import shuffle_order
from .._model.reference import Dataset, Reference
from .._model.settings import Settings
from .._output.formats import mixes_classes
from .._recipes.recipe import Recipe
from .._samples.tiles import picture_of
from ..transforms._arrangements.pack import Pack
from .claiming import ReadsWithin
from .partners import Pairing, pairing_of
from .sampling import Sampler
from .tally import Tally, encode_reference
from .traits import TraitCollector

__all__ = ["Bucketer", "Order", "Placed", "Role", "Tally", "bucket_starts", "place"]

_SHUFFLE_BUCKET_BITS = 10
_INDEXES_IN_BUCKET = 1 << 14
_EPOCH_SHIFT = 40
_BUFFER_BYTES = 24 << 20
_ROW_OVERHEAD = 200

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


class Bucketer:
    """Collects the references of one output into serialised buckets."""

    def __init__(self, recipe: Recipe, settings: Settings, output: str | None = None) -> None:
        self._recipe, self._settings, self._reads = recipe, settings, ReadsWithin(output)
        self._traits = TraitCollector(recipe, settings)
        self._start()

    def _start(self) -> None:
        self._rows: defaultdict[int, list[_Row]] = defaultdict(list)
        self._tally, self._bytes = Tally(), 0

    def add(self, reference: Reference) -> bool:
        """Returns whether it is time to `flush`."""
        settings, key, is_usable = self._settings, reference.key, reference.skip is None
        encoded = encode_reference(reference)
        self._tally.add(reference, encoded, self._recipe, settings)
        self._reads.add(reference)
        self._traits.add(reference, reference.dataset)
        is_mixed = mixes(self._recipe, settings, reference.dataset or Dataset())
        for epoch in range(settings.epochs):
            if is_mixed or (settings.shuffle and not settings.needs_sampler):
                order = shuffle_order(settings.seed, epoch, mixing_key(key) if is_mixed else key)
                bucket = order >> (64 - _SHUFFLE_BUCKET_BITS)
            else:
                order = reference.index
                bucket = order // _INDEXES_IN_BUCKET
            self._rows[(epoch << _EPOCH_SHIFT) | bucket].append((order, key, is_usable, encoded))
        self._bytes += len(encoded) + _ROW_OVERHEAD * settings.epochs
        return self._bytes > _BUFFER_BYTES

    def flush(self) -> tuple[Tally, Iterator[tuple[int, bytes]]]:
        """The count, and (bucket, serialised rows), of all that was added since the last flush."""
        tally, buckets = self._tally, self._rows
        tally.reads, tally.traits = set(self._reads.files), self._traits.take()
        self._start()
        for bucket, rows in buckets.items():
            tally.usable[bucket] = sum(row[2] for row in rows)
        return tally, ((bucket, to_blob(rows)) for bucket, rows in buckets.items())


def mixes(recipe: Recipe, settings: Settings, dataset: Dataset) -> bool:
    """Whether it is a pack that spreads its classes over the shards unasked."""
    if settings.shuffle is not None or not isinstance(recipe.arrangement, Pack):
        return False
    return mixes_classes(None, settings.format, recipe.labels_from(dataset))


def mixing_key(key: str) -> str:
    """The tiles or crops of an image stay together, so that it is decoded once."""
    return picture_of(key) or key


def bucket_starts(usable: Counter[int]) -> dict[int, int]:
    """Each bucket's first position in its epoch."""
    starts, totals = {}, Counter[int]()
    for bucket in sorted(usable):
        starts[bucket] = totals[bucket >> _EPOCH_SHIFT]
        totals[bucket >> _EPOCH_SHIFT] += usable[bucket]
    return starts


class Order(NamedTuple):
    """What it takes to place one output's buckets."""

    layout: Layout
    starts: dict[int, int]
    sampler: Sampler | None


def place(
    recipe: Recipe, seed: int, order: Order, bucket: int, blobs: Iterable[bytes]
) -> Iterator[tuple[int, bytes]]:
    """Sort one bucket, and yield (shard, serialised rows) for each shard that it feeds."""
    rows = sorted(row for blob in blobs for row in from_blob(blob))
    layout, start, epoch = order.layout, order.starts[bucket], bucket >> _EPOCH_SHIFT
    keys = _usable_keys(rows)
    if order.sampler:
        positions: Iterable[Sequence[int]] = order.sampler.positions_of(keys, layout, epoch)
    else:
        positions = zip(range(start, start + len(keys)))
    by_shard: defaultdict[int, list[_PlacedRow]] = defaultdict(list)
    batch, target = -1, []
    pairing = pairing_of(recipe, seed, layout, epoch)
    for entry in _entries(layout, epoch, start, rows, iter(positions), pairing):
        if entry[0] != batch:
            batch = entry[0]
            target = by_shard[layout.shard_of(batch)]
        target.append(entry)
    return ((shard, to_blob(entries)) for shard, entries in by_shard.items())


def _usable_keys(rows: list[_Row]) -> list[str]:
    usable = [(order, key) for order, key, is_usable, _ in rows if is_usable]
    for previous, row in pairwise([None, *usable]):
        if row and (not row[1] or row == previous):
            raise DataError(f"the key {row[1]!r} is empty or used twice; give each sample its own")
    return [key for _, key in usable]


def _entries(
    layout: Layout,
    epoch: int,
    start: int,
    rows: list[_Row],
    positions: Iterator[Sequence[int]],
    pairing: Pairing,
) -> Iterator[_PlacedRow]:
    """`positions` has those of each usable row. A skipped one goes where it would have stood."""
    placed, first_batch = layout.placed, epoch * layout.batches_per_epoch
    sample, partner, stand_in, skipped, remainder = map(int, Role)
    batch, held = -1, range(0)
    for order, _, is_usable, encoded in rows:
        if not is_usable:
            yield layout.batch_at(epoch, start), skipped, start, order, encoded
            continue
        start += 1
        for position in next(positions):
            if position not in held:
                batch = layout.batch_at(epoch, position)
                held = layout.positions(batch)
            yield batch, sample if position < placed else remainder, position, order, encoded
            for host in pairing.hosts(position):
                yield first_batch + host, partner, position, order, encoded
            if position == placed - 1:
                # A rank that the last step leaves empty still needs a size for its padding.
                for empty in range(batch + 1, first_batch + layout.batches_per_epoch):
                    yield empty, stand_in, placed, order, encoded
