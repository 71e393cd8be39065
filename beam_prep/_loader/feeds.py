"""A stored output or a loader, as the adapters see it: any rank's steps in any epoch."""

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._errors import UsageError
from .._model.layout import Layout
from .._output.reader import StoredOutput, step_order
from .._samples.preparer import Preparer
from ..transforms._arrangements.base import Field
from ..transforms._arrangements.tensor import ImageTensor
from .loader import Loader, Rank, whole_number


def open_feed(source: str | os.PathLike[str] | Loader, *, shuffle: bool, seed: int) -> "Feed":
    if isinstance(source, Loader):
        return LiveFeed(source, shuffle, seed)
    return StoredFeed(StoredOutput(source), shuffle, seed)


class Feed(ABC):
    """The last step of an epoch may have too few batches for all ranks.

    If the remainder is dropped, so is that step. Otherwise some ranks end one step early, since a
    batch of padding that nobody asked for would be counted in a metric.
    """

    own_rank = Rank()
    is_shuffled: bool
    seeds: list[int]
    """Of the order."""

    @property
    @abstractmethod
    def fields(self) -> Mapping[str, Field]: ...

    @abstractmethod
    def layout(self, world_size: int) -> Layout: ...

    @abstractmethod
    def numbers(self, epoch: int, rank: Rank) -> Sequence[int]:
        """The number in the layout of each step's batch."""

    @abstractmethod
    def batches(
        self, epoch: int, rank: Rank, steps: range, *, in_process: bool = False
    ) -> Iterator[dict[str, Any]]:
        """`in_process` is for a caller that is itself a worker."""

    def steps(self, rank: Rank) -> int:
        return len(range(rank.index, self._batch_count(rank.world_size), rank.world_size))

    def check(self, rank: Rank) -> None:
        """Raise what would otherwise go wrong only late in an epoch, or in a worker."""
        count, world_size = self._batch_count(rank.world_size), rank.world_size
        if self.is_shuffled and count % world_size:
            raise UsageError(
                f"{count:,} batches do not give {world_size} ranks equal steps, so training would "
                f"wait for ever; {self._remedy(world_size)}. For validation, do not shuffle"
            )

    def _remedy(self, world_size: int) -> str:
        return "give load remainder='drop' or 'pad'"

    def _batch_count(self, world_size: int) -> int:
        layout = self.layout(world_size)
        count = layout.batches_per_epoch
        if layout.remainder == "drop":
            return count - count % world_size
        while layout.remainder == "keep" and not layout.positions(count - 1):
            count -= 1
        return count


class LiveFeed(Feed):
    def __init__(self, loader: Loader, shuffle: bool, seed: int) -> None:
        settings = loader._job.settings
        if (shuffle and not settings.shuffle) or seed not in (0, settings.seed):
            raise UsageError("a loader has its own order; give shuffle and seed to beam_prep.load")
        self._loader, self.own_rank = loader, loader._rank
        self.is_shuffled, self.seeds = bool(settings.shuffle), [settings.seed]

    @property
    def fields(self) -> Mapping[str, Field]:
        job, dataset = self._loader._job, self._loader._plan.dataset
        fields = Preparer(job.recipe, job.settings, dataset).fields()
        for name, source in job.recipe.fields.items():
            if source == job.recipe.arrangement.image_field:
                fields[name] = _image_field(job.recipe.tensor)
        return fields

    def layout(self, world_size: int) -> Layout:
        return self._loader._plan_for(world_size).layout

    def numbers(self, epoch: int, rank: Rank) -> Sequence[int]:
        first = epoch * self.layout(rank.world_size).batches_per_epoch
        stop = first + self._batch_count(rank.world_size)
        return range(first + rank.index, stop, rank.world_size)

    def batches(
        self, epoch: int, rank: Rank, steps: range, *, in_process: bool = False
    ) -> Iterator[dict[str, Any]]:
        return self._loader._batches(epoch, rank, steps, in_process=in_process)


class StoredFeed(Feed):
    def __init__(self, stored: StoredOutput, shuffle: bool, seed: int) -> None:
        self.stored = stored
        self._seed = whole_number("seed", seed) if shuffle else None
        self.is_shuffled = shuffle or bool(stored.manifest.settings["shuffle"])
        self.seeds = [stored.manifest.settings["seed"], *([seed] if shuffle else [])]

    @property
    def fields(self) -> Mapping[str, Field]:
        fields, name = self.stored.target.fields, self.stored.image_field
        is_encoded = self.stored.manifest.settings["store_images"] != "default"
        return {**fields, name: _image_field(self.stored.tensor)} if name and is_encoded else fields

    def layout(self, world_size: int) -> Layout:
        return self.stored.manifest.layout

    def numbers(self, epoch: int, rank: Rank) -> Sequence[int]:
        layout, world_size = self.stored.manifest.layout, rank.world_size
        per_epoch = layout.batches_per_epoch
        own = range(rank.index, per_epoch, world_size)
        order = step_order(-(-per_epoch // world_size), self._seed, epoch)
        stop, dropped = self.steps(rank), None
        if layout.remainder == "drop" and stop < len(own):
            stop, dropped = len(own), (-1 - epoch) % len(own)  # Another in each epoch.
        first = epoch % layout.epochs * per_epoch
        return [first + own[step] for step in order if step < stop and step != dropped]

    def batches(
        self, epoch: int, rank: Rank, steps: range, *, in_process: bool = False
    ) -> Iterator[dict[str, Any]]:
        numbers = self.numbers(epoch, rank)
        return (self.stored.batch(numbers[step]) for step in steps)

    def check(self, rank: Rank) -> None:
        self.stored.check_sizes(self.stored.shards_of(*rank))
        super().check(rank)
        layout, world_size = self.stored.manifest.layout, rank.world_size
        if layout.remainder == "drop" and (spare := layout.batches_per_epoch % world_size):
            message = (
                f"to give {world_size} ranks equal steps, each epoch leaves out {spare} of the "
                f"{layout.batches_per_epoch:,} batches of {self.stored.folder}; "
                f"write it with --replicas {world_size}"
            )
            if spare == layout.batches_per_epoch:
                raise UsageError(message)
            warnings.warn(message, stacklevel=4)

    def _remedy(self, world_size: int) -> str:
        return f"write {self.stored.folder} with --replicas {world_size} and --remainder drop"


def _image_field(tensor: ImageTensor) -> Field:
    is_planar = tensor.layout == "chw"
    return Field(tensor.dtype, (None, 3, None, None) if is_planar else (None, None, None, 3))
