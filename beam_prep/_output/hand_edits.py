"""Telling a file that a person has changed, which is theirs, from a shard that was damaged."""

import tarfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from .. import _storage
from .._storage import paths
from .folder import Folder
from .formats import framing
from .formats.base import Damaged, FileEntry
from .integrity import file_fault

_SHARDS = ".tar", ".tfrecord", ".gz", ".parquet", ".bin"
_TABLES = "index/", "batches/"
_READERS = 8
_PARQUET = b"PAR1"


def edited_files(folder: Folder) -> list[str]:
    versions = folder.versions()

    def is_edited(name: str) -> bool:
        if name in folder.links:
            return True
        path, size = f"{folder.output}/{name}", folder.sizes[name]
        if paths.suffix(name) in _SHARDS or name.startswith(_TABLES):
            return not _may_be_damage(path, size, versions[name])
        # A power cut leaves empty files, but not in a finished output, which was synced.
        if not size and not folder.is_finished:
            return False
        return all(file_fault(folder.output, entry) for entry in versions[name])

    with ThreadPoolExecutor(_READERS) as pool:
        names = sorted(versions)
        started = (pool.submit(is_edited, name) for name in names)
        verdicts = zip(names, _storage.ahead(started), strict=True)
        return [name for name, verdict in verdicts if verdict.result()]


def _may_be_damage(path: str, size: int, versions: Sequence[FileEntry]) -> bool:
    """Damage changes bytes in place or cuts a file off. Rewriting a file does neither."""
    if not size or any(size == entry.bytes for entry in versions):
        return True
    return any(size < entry.bytes for entry in versions) and _is_cut_off(path, size)


def _is_cut_off(path: str, size: int) -> bool:
    """Whether it starts as its format does, but does not end so."""
    suffix = paths.suffix(path)
    if suffix == ".tfrecord":
        try:
            return sum(_record_lengths(path, size)) != size
        except Damaged:
            return False
    start, end = (_storage.read(path, at, 1024) for at in (0, max(0, size - 1024)))
    if suffix == ".parquet":
        return start.startswith(_PARQUET) and not end.endswith(_PARQUET)
    if suffix == ".tar":
        return start[:9].isdigit() and (any(end) or size % tarfile.BLOCKSIZE > 0)
    return True


def _record_lengths(path: str, size: int) -> Iterator[int]:
    position = 0
    while position < size:
        header = _storage.read(path, position, framing.HEADER)
        if position and len(header) < framing.HEADER:
            return
        yield (length := framing.payload_length(header) + framing.OVERHEAD)
        position += length
