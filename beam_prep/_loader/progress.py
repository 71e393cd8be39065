"""Which epoch a pass over the data is, and how far training has come."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

_Batch = TypeVar("_Batch")


class Position(NamedTuple):
    epoch: int = 0
    step: int = 0


class Progress:
    """Each pass is the next epoch, but a peek counts for nothing.

    A peek is a pass that is left within `peek` batches. One rank may make it alone, and must
    afterwards be in the same epoch as the others.
    """

    def __init__(self, peek: int) -> None:
        self._peek = peek
        self.upcoming = self.reached = Position()
        """Where the next pass starts, and where a checkpoint that is made now would resume."""
        self.is_moved = False
        """Whether `upcoming` was chosen, and no pass has used it yet."""
        self._moves = 0
        self._leader: object | None = None
        """The pass that is under way. A peek meanwhile leaves `reached` to it."""

    def move_to(self, position: Position) -> None:
        self.upcoming = self.reached = position
        self.is_moved, self._leader = True, None
        self._moves += 1

    def counted(self, batches: Iterable[_Batch], steps: int) -> Iterator[_Batch]:
        """The pass that starts at `upcoming`, in an epoch of `steps`."""
        (epoch, start), moves, this = self.upcoming, self._moves, object()
        try:
            for taken, batch in enumerate(batches, 1):
                # Trainers that know the length take the last batch, and never ask for another.
                if taken > self._peek or (taken > 1 and start + taken == steps):
                    self._leader = this
                    self._advance(epoch, moves)
                if self._leader in (None, this):
                    self.reached = Position(epoch, start + taken)
                yield batch
            self._advance(epoch, moves)
            self.reached = self.upcoming
        finally:
            if self._leader is this:
                self._leader = None

    def _advance(self, epoch: int, moves: int) -> None:
        if moves == self._moves:  # A choice that was made during the pass stands.
            self.upcoming = max(self.upcoming, Position(epoch + 1))
            self.is_moved = False
