"""What the cache asks of the place where it lies."""

from typing import NamedTuple, Protocol

from ..transforms._deferred import Window
from ..transforms._sample import Array


class Key(NamedTuple):
    name: str
    """What is kept."""
    version: str
    """Changes whenever the content may have."""


class Entry(Protocol):
    """An array of two or three dimensions, with some facts about it."""

    @property
    def facts(self) -> bytes: ...

    def read(self, window: Window | None = None) -> Array | None:
        """As `Deferred.read`, by default all of it. None if it is damaged or gone."""


class Store(Protocol):
    """Any number of processes may use one at once. It travels by pickle, and evicts nothing."""

    def find(self, key: Key) -> Entry | None: ...

    def put(self, key: Key, array: Array, facts: bytes) -> None:
        """Raises `OSError` if it cannot."""

    def size(self) -> int:
        """In bytes."""

    def room(self) -> int:
        """How many more bytes it may take at this moment."""
