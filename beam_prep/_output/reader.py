"""Reading an output back, in any format, one batch at a time."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from .._codecs.images import decode_image
from .._errors import UsageError
from .._storage import paths
from ..transforms._arrangements.tensor import ImageTensor
from .formats.base import Damaged, FileEntry
from .integrity import file_sizes, sample_files, size_fault
from .manifest import damaged, load_manifest

# A shuffle mixes this many runs of this many steps at a time, which bounds the tables in memory.
_RUNS, _RUN_STEPS = 16, 256


def read(
    output: str | os.PathLike[str],
    rank: int = 0,
    world_size: int = 1,
    *,
    worker: int = 0,
    num_workers: int = 1,
    epoch: int | None = None,
    shuffle: bool = False,
    seed: int = 0,
    start_step: int = 0,
) -> Iterator[dict[str, Any]]:
    """Yield batches as dictionaries of the recipe's fields and `key`, the samples' keys.

    Step `t` of `rank` is batch `t * world_size + rank`. Loader workers take turns over a rank's
    steps. `epoch` picks one stored epoch, wrapping around; without it, all are read in turn.
    `shuffle` reorders each epoch's steps by `seed` and the epoch, alike on every rank.
    `start_step` passes over that many of the rank's steps without reading them.

    Raises `DataError` if the output is unfinished, damaged, or of a newer format version.
    """
    for name, index, count in (("rank", rank, world_size), ("worker", worker, num_workers)):
        if not 0 <= index < count:
            raise UsageError(f"{name} must be from 0 to {count - 1}, got {index}")
    if min(start_step, seed, epoch or 0) < 0:
        raise UsageError("epoch, seed and start_step cannot be negative")
    stored = StoredOutput(output)
    stored.check_sizes(stored.shards_of(rank, world_size))
    numbers = stored.batch_numbers(rank, world_size, epoch, seed if shuffle else None)
    return map(stored.batch, islice(numbers, start_step + worker, None, num_workers))


class StoredOutput:
    """A finished output, with random access to its batches."""

    def __init__(self, output: str | os.PathLike[str]) -> None:
        self.folder = paths.absolute(output)
        self.manifest = load_manifest(self.folder)
        self.target = self.manifest.target(self.folder)
        self.format = self.manifest.format
        self.tensor = msgspec.convert(self.manifest.recipe["image"], ImageTensor)
        self._entries = self.manifest.files_by_path
        self.table = lru_cache(4 * _RUNS)(self._load_table)

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredOutput, (self.folder,)

    @property
    def image_field(self) -> str | None:
        """The field that holds the image tensor, if one was kept."""
        if self.target.is_per_sample:
            return None
        fields: dict[str, str] = self.manifest.recipe["fields"]
        return next(
            (name for name, source in fields.items() if source in ("image", "images")), None
        )

    def shards_of(self, rank: int, world_size: int) -> list[int]:
        layout = self.manifest.layout
        is_own = world_size == layout.replicas
        return [n for n in range(layout.shards) if not is_own or layout.shard(n).rank == rank]

    def check_sizes(self, shards: list[int]) -> None:
        """Fail now, rather than hours into training, if a file is missing or cut off."""
        names = [name for shard in shards for name in self.format.shard_files(self.target, shard)]
        if unlisted := set(names) - self._entries.keys():
            raise damaged(self.folder, f"the manifest does not list {min(unlisted)}")
        # One listing of a bucket costs less than a request for each file.
        sizes = {} if paths.is_local(self.folder) else file_sizes(self.folder)

        def check(entries: Iterable[FileEntry]) -> None:
            for entry in entries:
                if sizes.get(entry.path) != entry.bytes and (
                    fault := size_fault(self.folder, entry)
                ):
                    raise damaged(self.folder, fault)

        check(self._entries[name] for name in names)
        check(sample_files(self.folder, self.manifest))

    def batch_numbers(
        self, rank: int, world_size: int, epoch: int | None, seed: int | None
    ) -> Iterator[int]:
        layout = self.manifest.layout
        per_epoch = layout.batches_per_epoch
        steps = -(-per_epoch // world_size)
        for each in range(layout.epochs) if epoch is None else [epoch]:
            within = (step * world_size + rank for step in step_order(steps, seed, each))
            yield from (each % layout.epochs * per_epoch + n for n in within if n < per_epoch)

    def batch(self, number: int) -> dict[str, Any]:
        try:
            keys, columns = self.format.read_batch(
                self.target, number, self.entry(number), self._entries
            )
        except Damaged as fault:
            raise damaged(self.folder, fault) from None
        store = self.manifest.settings["store_images"]
        if store != "default" and (name := self.image_field):
            stored = columns[name]
            images = stored if store == "uint8" else [decode_image(d, name).pixels for d in stored]
            columns[name] = self.tensor.stack(images, blank=[not key for key in keys])
        return columns | {"key": keys}

    def entry(self, number: int) -> Any:
        """What the shard's table says about a batch."""
        layout = self.manifest.layout
        shard = layout.shard_of(number)
        return self.table(shard)[layout.batches_in(shard).index(number)]

    def _load_table(self, shard: int) -> Sequence[Any]:
        if (name := self.format.table_name(shard)) not in self._entries:
            raise Damaged(f"the manifest does not list {name}")
        return self.format.parse_table(self.target, shard, self.target.read(self._entries[name]))


def step_order(steps: int, seed: int | None, epoch: int) -> Iterable[int]:
    """Shuffled if there is a seed."""
    return range(steps) if seed is None else _shuffled(steps, seed, epoch)


def _shuffled(steps: int, seed: int, epoch: int) -> Iterator[int]:
    rng = np.random.default_rng([seed, epoch])
    starts = rng.permutation(np.arange(0, steps, _RUN_STEPS))
    for first in range(0, len(starts), _RUNS):
        window = (starts[first : first + _RUNS, None] + np.arange(_RUN_STEPS)).ravel()
        yield from rng.permutation(window[window < steps]).tolist()
