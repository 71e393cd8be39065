"""Grouping more records than fit in memory as objects, such as COCO's annotations by image."""

import marshal
import os
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import IO, Generic, TypeVar

from msgspec import Struct
from msgspec.structs import astuple

from ..._storage import failing_to

T = TypeVar("T", bound=Struct)

_BYTES_IN_MEMORY = 64 << 20
_WITHOUT_SHARING = 2
"""Later versions of `marshal` look for repeated values, which takes time."""


class Shelf(Generic[T]):
    """Keeps records as bytes, and moves those to a temporary file when they are many.

    A record's fields hold plain values. A `Raw` comes back as `bytes`.
    """

    def __init__(self, kind: type[T]) -> None:
        self._kind = kind
        self._held: dict[str, list[bytes]] = defaultdict(list)
        self._held_bytes = 0
        self._spilled: dict[str, list[tuple[int, int]]] = defaultdict(list)

    def add(self, key: str, record: T) -> None:
        packed = marshal.dumps(astuple(record), _WITHOUT_SHARING)
        self._held[key].append(packed)
        self._held_bytes += len(packed)
        if self._held_bytes > _BYTES_IN_MEMORY:
            self._spill()

    def pop(self, key: str, default: Sequence[T] = ()) -> Sequence[T]:
        """The key's records, in the order in which they were added."""
        packed = []
        for offset, length in self._spilled.pop(key, ()):
            packed += marshal.loads(os.pread(self._file.fileno(), length, offset))
        packed += self._held.pop(key, ())
        return [self._kind(*marshal.loads(one)) for one in packed] or default

    def items(self) -> Iterator[tuple[str, Sequence[T]]]:
        """Take all that is left, in the order in which the keys first came."""
        return ((key, self.pop(key)) for key in list(self._held))

    def __len__(self) -> int:
        return len(self._held)

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115 - It lives as long as the shelf.
        weakref.finalize(self, file.close)
        return file

    def _spill(self) -> None:
        with failing_to("keep annotations in TMPDIR, at", tempfile.gettempdir()):
            offset = self._file.tell()
            for key, packed in self._held.items():
                if packed:
                    length = self._file.write(marshal.dumps(packed))
                    self._spilled[key].append((offset, length))
                    offset += length
                    packed.clear()
            self._file.flush()
        self._held_bytes = 0
