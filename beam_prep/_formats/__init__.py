"""The output formats.

A format is a module with `shard_files`, the names that a shard will take; `Writer`; and
`read_batch`, which is handed what the writer put in the shard's table for that batch.
"""

from collections.abc import Callable
from typing import Any, Protocol

from ..transforms._arrangements.base import Columns
from . import bins, tfrecord
from .base import ShardWriter, Target


class Format(Protocol):
    @property
    def Writer(self) -> Callable[[Target, int], ShardWriter]: ...
    def shard_files(self, target: Target, shard: int) -> list[str]: ...
    def read_batch(
        self, target: Target, batch: int, entry: Any, checksums: dict[str, int]
    ) -> tuple[list[str], Columns]: ...


FORMATS: dict[str, Format] = {"tfrecord": tfrecord, "bin": bins}
