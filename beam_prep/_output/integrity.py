"""Checking files against the sizes and checksums recorded for them."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import msgspec

from .. import _storage
from .._model.reference import File, Finding
from .._storage import paths
from .._storage.staged import crc32c
from .._storage.tree import is_litter
from .formats.base import Damaged, FileEntry
from .manifest import FINDINGS, MANIFEST, Manifest, damaged, load_manifest, outputs_in


def size_fault(folder: str, entry: FileEntry) -> str | None:
    file = _storage.stat(f"{folder}/{entry.path}")
    if not file.exists:
        return f"{entry.path} is missing"
    if file.size != entry.bytes:
        return f"{entry.path} has {file.size:,} bytes instead of {entry.bytes:,}"
    return None


def file_fault(folder: str, entry: FileEntry) -> str | None:
    if fault := size_fault(folder, entry):
        return fault
    crc = 0
    for piece in _storage.read_pieces(File(f"{folder}/{entry.path}", entry.bytes)):
        crc = crc32c(piece, crc)
    return None if crc == entry.crc32c else f"{entry.path} fails its checksum"


def file_faults(folder: str, entries: Iterable[FileEntry]) -> Iterator[str]:
    with ThreadPoolExecutor(4) as pool:
        started = (pool.submit(file_fault, folder, entry) for entry in entries)
        yield from filter(None, (check.result() for check in _storage.ahead(started)))


def file_sizes(folder: str) -> dict[str, int]:
    """Of all that is there now, by one listing."""
    return {paths.relative(file.path, folder): file.size for file in _storage.walk(folder)}


def sample_files(folder: str, manifest: Manifest) -> list[FileEntry]:
    """The files of single samples, which the indexes list. Raises `DataError` for a bad index."""
    try:
        entries = list(
            manifest.format.sample_files(manifest.target(folder), manifest.files_by_path)
        )
    except Damaged as fault:
        raise damaged(folder, fault) from None
    if outside := [one.path for one in entries if not manifest.format.is_sample_file(one.path)]:
        raise damaged(folder, f"an index names {outside[0]!r}, which is no sample's file")
    return entries


def verify(output: str | os.PathLike[str]) -> list[str]:
    """Check every size, checksum and count against the manifest. Returns the faults, if any.

    A folder with an output for each split is checked split by split. Raises `DataError` if there
    is no readable manifest.
    """
    folder = paths.absolute(output)
    if splits := outputs_in(folder):
        return [f"{name}: {fault}" for name in splits for fault in _faults(f"{folder}/{name}")]
    return _faults(folder)


def _faults(folder: str) -> list[str]:
    manifest = load_manifest(folder)
    if faults := list(file_faults(folder, manifest.files)) or _unlisted(folder, manifest):
        return faults
    own = sample_files(folder, manifest)
    return (
        list(file_faults(folder, own))
        or _strays(folder, manifest, {entry.path for entry in (*manifest.files, *own)})
        or _count_faults(folder, manifest)
    )


def _unlisted(folder: str, manifest: Manifest) -> list[str]:
    format, target = manifest.format, manifest.target(folder)
    shards = (format.shard_files(target, shard) for shard in range(manifest.layout.shards))
    needed = {FINDINGS, *format.final_files(target), *(name for names in shards for name in names)}
    unlisted = needed - manifest.files_by_path.keys()
    return [f"{MANIFEST} does not list {min(unlisted)}"] if unlisted else []


def _strays(folder: str, manifest: Manifest, listed: set[str]) -> list[str]:
    """Files that a consumer's glob would take for part of the dataset."""
    format = manifest.format
    shards = (entry.path for entry in manifest.files if paths.suffix(entry.path) in format.suffixes)
    kinds = {(paths.parent(name), paths.suffix(name)) for name in shards}
    return [
        f"{name} is not in the manifest"
        for name in sorted(file_sizes(folder).keys() - listed)
        if (paths.parent(name), paths.suffix(name)) in kinds or format.is_sample_file(name)
        if not is_litter(paths.name(name))
    ]


def _count_faults(folder: str, manifest: Manifest) -> list[str]:
    format, target = manifest.format, manifest.target(folder)
    counts, layout = manifest.counts, manifest.layout
    tables = (
        format.parse_table(target, shard, _storage.read(target.path(format.table_name(shard))))
        for shard in range(layout.shards)
    )
    findings = Counter((one.action, one.reason) for one in read_findings(folder))
    skipped = sum(count for (action, _), count in findings.items() if action == "skipped")
    found = {
        "batches": sum(map(len, tables)),
        "written": layout.placed * layout.epochs - findings["skipped", "label_total"],
        "skipped": skipped,
        "listed": counts.written + counts.skipped,
    }
    return [
        f"{MANIFEST} counts {getattr(counts, name):,} {name}, but there are {count:,}"
        for name, count in found.items()
        if getattr(counts, name) != count
    ]


def read_findings(folder: str) -> Iterator[Finding]:
    decoder, rest = msgspec.json.Decoder(Finding), b""
    for piece in _storage.read_pieces(_storage.stat(f"{folder}/{FINDINGS}")):
        whole, _, rest = (rest + piece).rpartition(b"\n")
        yield from decoder.decode_lines(whole)
