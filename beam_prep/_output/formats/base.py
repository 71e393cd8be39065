"""What a format is, and what all of them share."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, ClassVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ... import _storage
from ..._errors import UsageError
from ..._model.batch import Batch
from ..._model.layout import Layout
from ..._model.reference import Dataset
from ..._model.settings import Settings
from ..._storage import paths
from ..._storage.staged import Buffer, StagedFile, crc32c, staged
from ..._storage.tree import OWN_FOLDER
from ...transforms._arrangements.base import Columns, Field
from ...transforms._sample import Note

JOURNAL = f"{OWN_FOLDER}/written"
_GROUP_FILES, _GROUP_BYTES = 512, 16 << 20
_UPLOADS = 16

Content = Callable[[], Iterable[bytes]]
"""A file's bytes, which may be too many to hold at once."""


class Damaged(Exception):
    """Stored bytes are not what was written. The reader adds the remedy."""


class FileEntry(Struct, frozen=True, order=True):
    path: str
    bytes: int
    crc32c: int


@dataclass(frozen=True)
class Target:
    """An output, as far as a format needs to know it, for writing and for reading alike."""

    folder: str
    dataset: Dataset
    """For a pack, its `labels` are those that the output holds."""
    layout: Layout
    fields: Mapping[str, Field]
    is_per_sample: bool
    is_gzip: bool
    has_dali_index: bool
    bin_names: Mapping[str, str]
    is_mixed: bool
    """See `mixes_classes`."""

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def stem(self, shard: int) -> str:
        return f"{self.dataset.split}-{shard:05d}-of-{self.layout.shards:05d}"

    def dali_names(self, shard: int) -> list[str]:
        """The shard's index for DALI, if it has one."""
        return [f"index/{self.stem(shard)}.idx"] if self.has_dali_index else []

    def read(self, entry: FileEntry) -> bytes:
        data = _storage.read(self.path(entry.path))
        if crc32c(data) != entry.crc32c:
            raise Damaged(f"{entry.path} fails its checksum")
        return data


Files = Mapping[str, FileEntry]
"""The files that a manifest lists, by path."""


class Format:
    """How batches become files and come back. An instance holds no state."""

    version: ClassVar[int] = 1
    """The newest `format_version` of its manifests."""
    suffixes: ClassVar[Collection[str]] = ()
    """Of the files that a consumer finds by a glob."""
    default_shards: ClassVar[int | None] = None
    """For each rank, if that does not go by the size."""
    takes_gzip: ClassVar[bool] = False
    takes_dali_index: ClassVar[bool] = False

    def check(self, settings: Settings) -> None:
        """Raise `UsageError` for an option that the format cannot honour."""
        if settings.compression != "none" and not self.takes_gzip:
            raise UsageError("--compression is for --format tfrecord, and not for packs")
        if settings.dali_index and not self.takes_dali_index:
            raise UsageError("--dali-index is for --format tfrecord or webdataset")
        if settings.dali_index and settings.compression != "none":
            raise UsageError(
                "DALI cannot index compressed shards; leave out --compression or --dali-index"
            )

    def version_for(self, target: Target) -> int:
        """The oldest that describes the output."""
        return self.version

    def libraries(self, settings: Settings) -> dict[str, str]:
        """The versions that can change its bytes."""
        return {}

    def holding(self, dataset: Dataset) -> Dataset:
        """The dataset with only those of its kinds of label and its metadata that are written."""
        return replace(dataset, class_info=())

    def shard_files(self, target: Target, shard: int) -> list[str]:
        """The files of a shard that the manifest lists. The first is the one to read."""
        raise NotImplementedError

    def table_name(self, shard: int) -> str:
        """The file that tells the reader where each of a shard's batches is."""
        return f"batches/{shard:05d}.json"

    def is_sample_file(self, name: str) -> bool:
        """Whether one sample's file could have this name. Such files are listed by the tables."""
        return False

    def sample_files(self, target: Target, files: Files) -> Iterable[FileEntry]:
        return ()

    def writer(self, target: Target, shard: int) -> "ShardWriter":
        raise NotImplementedError

    def final_files(self, target: Target) -> Sequence[str]:
        """The names that `finish` gives."""
        return ()

    def finish(self, target: Target, files: Files) -> Mapping[str, Content]:
        """What is written once every shard is, such as an index of them all."""
        return {}

    def parse_table(self, target: Target, shard: int, data: bytes) -> Sequence[Any]:
        """An entry for each of the shard's batches."""
        return msgspec.json.decode(data, type=list[Any])

    def read_batch(
        self, target: Target, batch: int, entry: Any, files: Files
    ) -> tuple[list[str], Columns]:
        raise NotImplementedError


def byte_count(parts: Sequence[Buffer]) -> int:
    total = 0
    for part in parts:  # Three times as fast as `sum`, for the one or two parts that are usual.
        total += len(part) if isinstance(part, bytes) else part.nbytes
    return total


def staging_folder(output: str) -> str:
    return f"{output}/{OWN_FOLDER}/tmp"


def stage_file(
    output: str, name: str, parts: Iterable[Buffer], *, is_synced: bool = False
) -> StagedFile:
    return staged(f"{output}/{name}", staging_folder(output), parts, is_synced=is_synced)


def write_file(
    output: str, name: str, parts: Iterable[Buffer], *, is_synced: bool = False
) -> FileEntry:
    """For our own records. The files of the dataset are published."""
    file = stage_file(output, name, parts, is_synced=is_synced)
    file.commit()
    return entry_of(name, file)


def publish(output: str, files: Mapping[str, StagedFile]) -> list[FileEntry]:
    """Note the files in the journal, and then let them appear."""
    entries = [entry_of(name, file) for name, file in files.items()]
    announce(output, entries)
    if paths.is_local(output):
        for file in files.values():
            file.commit()
    else:
        with ThreadPoolExecutor(_UPLOADS) as pool:
            list(pool.map(StagedFile.commit, files.values()))
    return entries


def entry_of(name: str, file: StagedFile) -> FileEntry:
    return FileEntry(name, file.size, file.crc32c)


def journal_page(entries: Iterable[FileEntry]) -> tuple[str, bytes]:
    """Named after its content, so that no attempt overwrites what another has noted."""
    data = msgspec.json.encode(sorted(entries))
    return f"{JOURNAL}/{blake2b(data, digest_size=12).hexdigest()}.json", data


def announce(output: str, entries: Iterable[FileEntry]) -> None:
    """Note that these files are about to appear. No other is ever replaced or removed."""
    page, data = journal_page(entries)
    write_file(output, page, [data], is_synced=True)


class ShardWriter:
    """Takes a shard's batches in order."""

    def __init__(self, format: Format, target: Target, shard: int) -> None:
        self.format, self.target, self.shard = format, target, shard
        self.table: list[Any] = []
        self.notes: list[tuple[str, Note]] = []
        """What the format could not keep as it was, each with its sample's key."""
        self._written: list[FileEntry] = []
        self._streams: dict[str, StagedFile] = {}
        self._waiting: dict[str, StagedFile] = {}
        self._waiting_bytes = 0

    def add(self, batch: Batch) -> None:
        """Write one batch, and append to `table` what `read_batch` needs to find it."""
        raise NotImplementedError

    def close(self) -> bytes:
        """Write whatever ends the shard. Returns the table's bytes."""
        return msgspec.json.encode(self.table)

    def stream(self, name: str) -> StagedFile:
        """A file that grows with the batches, and appears with the commit."""
        self._streams[name] = StagedFile(self.target.path(name), staging_folder(self.target.folder))
        return self._streams[name]

    def put(self, name: str, parts: Sequence[Buffer]) -> None:
        """A whole file. Small ones wait for others, to be announced and uploaded together."""
        self._waiting[name] = stage_file(self.target.folder, name, parts)
        self._waiting_bytes += byte_count(parts)
        if len(self._waiting) >= _GROUP_FILES or self._waiting_bytes >= _GROUP_BYTES:
            self._flush({})

    def commit(self) -> list[FileEntry]:
        table = self.close()
        name = self.format.table_name(self.shard)
        self._waiting[name] = stage_file(self.target.folder, name, [table])
        self._flush(self._streams)
        return self._written

    def discard(self) -> None:
        """Give up, leaving no temporary file."""
        for file in (*self._streams.values(), *self._waiting.values()):
            file.discard()

    def _flush(self, streams: Mapping[str, StagedFile]) -> None:
        self._written += publish(self.target.folder, {**streams, **self._waiting})
        self._waiting, self._waiting_bytes = {}, 0
