"""The dataset: which epoch, step and rank a pass has, and the batches that follow from them."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import torch
from torch.utils.data import IterableDataset

from .._errors import UsageError
from .._loader.feeds import open_feed
from .._loader.loader import Loader, Rank, whole_number
from .._loader.progress import Position, Progress
from ._noticeboard import Noticeboard

_PEEK = 2
"""Batches. Lightning's sanity check takes two, and so does Keras to learn their shapes."""
_STEP_UNKNOWN = (
    "the step cannot be saved or resumed through DataLoader workers that wrap the dataset or have "
    "in_order=False; use DataLoader(dataset, batch_size=None), and change batches in its collate_fn"
)


class Dataset(IterableDataset):
    """One rank's batches, with tensors for arrays. Each pass is the next epoch.

    `output` is a stored output or a `beam_prep.Loader`. Items are whole batches, so give the
    `DataLoader` `batch_size=None`. They are the same with any `num_workers`.

    `rank` and `world_size` default to those of `torch.distributed` when a pass starts.
    """

    def __init__(
        self,
        output: str | os.PathLike[str] | Loader,
        rank: int | None = None,
        world_size: int | None = None,
        *,
        shuffle: bool = False,
        seed: int = 0,
    ) -> None:
        self._feed = open_feed(output, shuffle=shuffle, seed=seed)
        self._given_rank, self._given_world_size = rank, world_size
        self._progress = Progress(_PEEK)
        self._noticeboard = Noticeboard()
        self._checked: Rank | None = None
        self._resumed: Mapping[str, Any] | None = None
        """The state that was loaded, until a pass starts from it."""
        self._trainer_offset: int | None = None
        """Our epoch less Lightning's."""
        self._is_step_known = True
        self._has_stand_ins = False
        """While Accelerate iterates: a rank that would end a step early repeats a batch."""
        self._noticeboard.post(Position(), self._known_rank())
        self._check(self._rank())

    def __len__(self) -> int:
        """The steps in a whole epoch, wherever the next pass starts."""
        return self._steps(self._rank())

    def set_epoch(self, epoch: int, start_step: int | None = None) -> None:
        """Choose where the next pass starts. Steps that are passed over are not read.

        Without `start_step` that is step 0, unless this epoch is about to be resumed.
        """
        epoch, upcoming = whole_number("epoch", epoch), self._progress.upcoming
        if start_step is None:
            start_step = upcoming.step if epoch == upcoming.epoch else 0
        position = Position(epoch, whole_number("start_step", start_step))
        self._resumed = self._resumed if position == upcoming else None
        self._move_to(position)

    def state_dict(self) -> dict[str, Any]:
        """The epoch, and how many of its steps have been taken. Prefetched ones do not count."""
        epoch, step = self._progress.reached
        if not self._is_step_known and 0 < step < len(self):
            raise UsageError(_STEP_UNKNOWN)
        order = self._resumed["order"] if self._resumed else self._order()
        offset = self._trainer_offset
        return {"epoch": epoch, "step": step, "order": order, "trainer_offset": offset}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass go on from `state`, which any rank may have saved."""
        if torch.utils.data.get_worker_info() is not None:
            raise UsageError(_STEP_UNKNOWN)
        if not {"epoch", "step", "order", "trainer_offset"} <= state.keys():
            raise UsageError(f"this is not the state of a beam_prep dataset: {', '.join(state)}")
        self._move_to(Position(state["epoch"], state["step"]))
        self._resumed, self._trainer_offset = state, state["trainer_offset"]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        if (worker := torch.utils.data.get_worker_info()) is None:
            return self._next_pass(self._batches)
        return self._share(worker.id, worker.num_workers)

    @property
    def sampler(self) -> SimpleNamespace:
        """Where Lightning announces its epoch, if it was given the dataset without a loader."""
        return SimpleNamespace(set_epoch=self._follow_trainer)

    def _next_pass(
        self, start: Callable[[Position, Rank], Iterable[Any]], *, is_step_known: bool = True
    ) -> Iterator[Any]:
        """Nothing is decided until the first batch is wanted: Lightning calls `iter` early."""
        rank = self._rank()
        self._check(rank)
        self._check_resumed()
        self._is_step_known = is_step_known
        position = self._progress.upcoming
        self._noticeboard.post(position, rank, is_starting=True)
        steps = self._steps(rank, with_stand_in=self._has_stand_ins)
        yield from self._progress.counted(start(position, rank), steps)

    def _share(self, worker: int, workers: int) -> Iterator[dict[str, Any]]:
        with self._noticeboard.worker_pass(worker) as (epoch, step):
            yield from self._batches(Position(epoch, step + worker), self._rank(), workers)

    def _batches(self, start: Position, rank: Rank, workers: int = 0) -> Iterator[dict[str, Any]]:
        """With `workers`, every such step, made in this process."""
        feed, stride, own = self._feed, workers or 1, self._feed.steps(rank)
        steps = range(start.step, self._steps(rank, with_stand_in=self._has_stand_ins), stride)
        batches = feed.batches(
            start.epoch, rank, range(start.step, own, stride), in_process=bool(workers)
        )
        yield from map(torch.utils.data.default_convert, batches)
        if own in steps:
            first = Rank(0, rank.world_size)
            [batch] = feed.batches(start.epoch, first, range(own, own + 1), in_process=True)
            yield torch.utils.data.default_convert(batch | {"key": [""] * len(batch["key"])})

    def _follow_trainer(self, trainer_epoch: int) -> None:
        """Keep to a trainer's count of epochs, from wherever the user has started us."""
        (epoch, step), offset = self._progress.upcoming, self._trainer_offset or 0
        # A checkpoint of this very run is in the trainer's epoch, or at the end of the one before.
        is_own_checkpoint = (
            self._resumed is not None
            and self._resumed["trainer_offset"] is not None
            and trainer_epoch + offset in (epoch, epoch + 1)
        )
        if self._progress.is_moved and not is_own_checkpoint:
            offset = (epoch + 1 if step >= len(self) else epoch) - trainer_epoch
        self.set_epoch(max(0, trainer_epoch + offset))
        self._trainer_offset, self._progress.is_moved = offset, False

    def _move_to(self, position: Position) -> None:
        self._progress.move_to(position)
        self._noticeboard.post(position, self._rank())
        self._is_step_known = True

    def _rank(self) -> Rank:
        """A worker that was spawned has no process group, and goes by the notice."""
        if torch.utils.data.get_worker_info() is None or self._noticeboard.rank.world_size == 1:
            return self._known_rank()
        return self._noticeboard.rank

    def _known_rank(self) -> Rank:
        rank, group = self._feed.own_rank, torch.distributed
        if rank.world_size == 1 and group.is_available() and group.is_initialized():
            rank = Rank(group.get_rank(), group.get_world_size())
        return rank.overridden(self._given_rank, self._given_world_size)

    def _steps(self, rank: Rank, *, with_stand_in: bool = False) -> int:
        return self._feed.steps(Rank(0, rank.world_size) if with_stand_in else rank)

    def _order(self) -> dict[str, Any]:
        """What a step's number depends on."""
        world_size = self._rank().world_size
        layout = self._feed.layout(world_size)
        return {
            "samples": layout.samples,
            "batch_size": layout.batch_size,
            "world_size": world_size,
            "seed": ", ".join(map(str, self._feed.seeds)),
        }

    def _check(self, rank: Rank) -> None:
        if rank != self._checked:
            self._feed.check(rank)
            self._checked = rank

    def _check_resumed(self) -> None:
        if self._resumed is None:
            return
        (epoch, step), then = self._progress.upcoming, self._resumed["order"]
        for name, now in self._order().items():
            if step and then[name] != now:
                raise UsageError(
                    f"step {step} of epoch {epoch} was saved with {name} {then[name]}, not {now}; "
                    f"go back to {then[name]}, or start the next epoch with set_epoch({epoch + 1})"
                )
        self._resumed = None


def datasets_in(dataset: object, outer: tuple[int, ...] = ()) -> list[Dataset]:
    """Ours, also inside a `ChainDataset` or a user's own iterable dataset."""
    if isinstance(dataset, Dataset):
        return [dataset]
    if not isinstance(dataset, IterableDataset) or id(dataset) in outer:
        return []
    found = []
    for value in vars(dataset).values():
        # A long list of paths is not worth searching.
        are_datasets = (
            isinstance(value, list | tuple) and value and isinstance(value[0], IterableDataset)
        )
        for inner in value if are_datasets else [value]:
            found += datasets_in(inner, (*outer, id(dataset)))
    return list(dict.fromkeys(found))
