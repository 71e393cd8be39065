"""The arithmetic of batches and shards: which sample goes where, given only the counts."""

from msgspec import Struct

SHARD_BYTES = 200_000_000
# Enough to spread a small job over many cores, and it divides evenly among 2, 4, 8 or 16.
_SHARD_MULTIPLE = 16


class Shard(Struct, frozen=True):
    """A run of one rank's steps. Steps count on through the epochs."""

    number: int
    rank: int
    first_step: int
    steps: int


class Layout(Struct, frozen=True):
    """Batch `b` is step `b // replicas` of rank `b % replicas`; numbers run on through the epochs.

    Unless the remainder is dropped, an epoch's last step shares it out among all ranks.
    """

    samples: int
    """In each epoch: the usable ones, or as many as are drawn from them."""
    batch_size: int = 1
    remainder: str = "keep"
    replicas: int = 1
    epochs: int = 1
    shards: int = 1

    @property
    def full_steps(self) -> int:
        return self.samples // (self.batch_size * self.replicas)

    @property
    def placed(self) -> int:
        """Samples written in each epoch."""
        if self.remainder == "drop":
            return self.full_steps * self.batch_size * self.replicas
        return self.samples

    @property
    def steps_per_epoch(self) -> int:
        return -(-self.placed // (self.batch_size * self.replicas))

    @property
    def batches_per_epoch(self) -> int:
        return self.steps_per_epoch * self.replicas

    @property
    def batches(self) -> int:
        return self.batches_per_epoch * self.epochs

    def step_of(self, batch: int) -> int:
        """Its training step within its epoch, which is the same on every rank."""
        return batch % self.batches_per_epoch // self.replicas

    def positions(self, batch: int) -> range:
        """The places in its epoch's order that a batch holds. It may hold none."""
        within, full = batch % self.batches_per_epoch, self.full_steps * self.replicas
        if within < full:
            return range(within * self.batch_size, (within + 1) * self.batch_size)
        first = full * self.batch_size
        start, count = _share(self.samples - first, self.replicas, within - full)
        return range(first + start, first + start + count)

    def batch_at(self, epoch: int, position: int) -> int:
        """The batch that holds a position; past the last one placed, the last that holds any."""
        position = min(position, self.placed - 1)
        batch = epoch * self.batches_per_epoch
        batch += min(position // self.batch_size, self.full_steps * self.replicas)
        while position >= self.positions(batch).stop:
            batch += 1
        return batch

    def shard(self, number: int) -> Shard:
        each, extra = divmod(self.shards, self.replicas)
        in_larger = number < extra * (each + 1)
        rank = number // (each + 1) if in_larger else (number - extra) // each
        first, count = self._shards_of(rank)
        steps = self.steps_per_epoch * self.epochs
        start, stop = ((number - first + edge) * steps // count for edge in (0, 1))
        return Shard(number, rank, start, stop - start)

    def shard_of(self, batch: int) -> int:
        step, rank = divmod(batch, self.replicas)
        first, count = self._shards_of(rank)
        return first + ((step + 1) * count - 1) // (self.steps_per_epoch * self.epochs)

    def batches_in(self, number: int) -> range:
        shard = self.shard(number)
        first = shard.first_step * self.replicas + shard.rank
        return range(first, first + shard.steps * self.replicas, self.replicas)

    def _shards_of(self, rank: int) -> tuple[int, int]:
        return _share(self.shards, self.replicas, rank)


def _share(total: int, ranks: int, rank: int) -> tuple[int, int]:
    """The start and length of a rank's part of `total`. The first ranks take what is left over."""
    each, extra = divmod(total, ranks)
    length = each + 1 if rank < extra else each
    return rank * each + min(rank, extra), length


def default_shards(layout: Layout, total_bytes: float) -> int:
    """From the data alone, so that the files do not depend on who writes them."""
    wanted = max(1, round(total_bytes / SHARD_BYTES / _SHARD_MULTIPLE)) * _SHARD_MULTIPLE
    # Two batches at least: the `tfrecord` package cannot read an index of one line.
    most = max(1, layout.steps_per_epoch * layout.epochs // 2)
    return min(-(-wanted // layout.replicas), most) * layout.replicas
