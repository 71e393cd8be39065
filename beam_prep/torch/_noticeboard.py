"""How the training process tells a `DataLoader`'s workers which pass they are in."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import torch

from .._errors import UsageError
from .._loader.loader import Rank
from .._loader.progress import Position


class _Status(IntEnum):
    STARTING = 0
    """By a loader, whose persistent workers may still be busy with a pass that was left early."""
    STARTED = 1
    WAITING = 2
    USED = 3
    """By the workers of a loader that does not know of us, and so will post nothing."""


class Noticeboard:
    """Shared memory, since persistent workers keep the copy of the dataset that they began with."""

    def __init__(self) -> None:
        self._owner, self._posts = 0, 0
        self._passes: dict[int, int] = {}
        """In a worker: how many it has finished, by the number of their notice."""

    def post(self, start: Position, rank: Rank, *, is_starting: bool = False) -> None:
        if self._owner != os.getpid():  # Ranks that one parent starts must not share a notice.
            self._owner = os.getpid()
            self._notice = torch.zeros(6, dtype=torch.int64, device="cpu")
        self._posts += 1
        status = _Status.STARTING if is_starting else _Status.WAITING
        self._notice.share_memory_().numpy()[:] = self._posts, *start, *rank, status

    def confirm_start(self) -> None:
        self._notice.numpy()[-1] = _Status.STARTED

    @property
    def rank(self) -> Rank:
        return Rank(*self._notice[3:5].tolist())

    @contextmanager
    def worker_pass(self, worker: int) -> Iterator[Position]:
        """A worker that goes through the data again by itself gets the epochs that follow."""
        number, epoch, step, _, _, status = self._notice.tolist()
        passes = self._passes.get(number, 0)
        if worker == 0 and not passes and status == _Status.USED:
            raise UsageError(
                f"epoch {epoch} would be repeated, as the DataLoader cannot see the beam_prep "
                "dataset; keep it in an attribute of your own, or call set_epoch in each epoch"
            )
        if worker == 0 and status == _Status.WAITING:
            self._notice.numpy()[-1] = _Status.USED
        yield Position(epoch + passes) if passes else Position(epoch, step)
        if self._notice[-1] != _Status.STARTING:
            self._passes = {number: passes + 1}
