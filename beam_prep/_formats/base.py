"""What all output formats share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Struct

from .._model.layout import Layout
from .._storage.staged import Buffer, StagedFile, write_whole
from .._storage.tree import OWN_FOLDER
from ..transforms._arrangements.base import Columns, Field


class Damaged(Exception):
    """Stored bytes are not what was written. The reader adds the remedy."""


class FileEntry(Struct, frozen=True):
    path: str
    bytes: int
    crc32c: int


@dataclass(frozen=True)
class Target:
    """An output, as far as a format needs to know it, for writing and for reading alike."""

    folder: str
    split: str
    layout: Layout
    fields: Mapping[str, Field]
    is_per_sample: bool
    is_gzip: bool
    has_dali_index: bool
    bin_names: Mapping[str, str]

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def table_name(self, shard: int) -> str:
        """The file that tells the reader where each of a shard's batches is."""
        return f"batches/{shard:05d}.json"


def staging_folder(output: str) -> str:
    return f"{output}/{OWN_FOLDER}/tmp"


def write_file(output: str, name: str, parts: Iterable[Buffer]) -> FileEntry:
    return entry_of(name, write_whole(f"{output}/{name}", staging_folder(output), parts))


def entry_of(name: str, file: StagedFile) -> FileEntry:
    return FileEntry(name, file.size, file.crc32c)


class ShardWriter:
    """Takes a shard's batches in order."""

    def __init__(self, target: Target, shard: int) -> None:
        self.target, self.shard = target, shard
        self.files: list[FileEntry] = []
        self.table: list[Any] = []

    def add(self, batch: int, keys: list[str], columns: Columns) -> None:
        """Write one batch, and append to `table` what `read_batch` needs to find it."""
        raise NotImplementedError

    def commit(self) -> list[FileEntry]:
        table = msgspec.json.encode(self.table)
        name = self.target.table_name(self.shard)
        return [*self.files, write_file(self.target.folder, name, [table])]

    def discard(self) -> None:
        """Give up, leaving no temporary file."""
