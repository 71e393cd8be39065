"""Checking files against the sizes and checksums recorded for them."""

import os
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import msgspec

from .. import _storage
from .._formats import FORMATS
from .._formats.base import FileEntry
from .._model.reference import File, Finding
from .._storage import paths
from .._storage.staged import crc32c
from .._storage.tree import is_litter
from .manifest import FINDINGS, MANIFEST, Manifest, load_manifest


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


def verify(output: str | os.PathLike[str]) -> list[str]:
    """Check every size, checksum and count against the manifest. Returns the faults, if any.

    Raises `DataError` if there is no readable manifest.
    """
    folder = paths.absolute(output)
    manifest = load_manifest(folder)
    with ThreadPoolExecutor(4) as pool:
        faults = [fault for fault in pool.map(partial(file_fault, folder), manifest.files) if fault]
    return faults or _stray_shards(folder, manifest) or _count_faults(folder, manifest)


def _stray_shards(folder: str, manifest: Manifest) -> list[str]:
    """Files that a consumer's glob would take for part of the dataset."""
    listed = {entry.path for entry in manifest.files}
    kinds = {
        (paths.parent(p), paths.suffix(p)) for p in listed if ".tfrecord" in p or p.endswith(".bin")
    }
    present = (paths.relative(file.path, folder) for file in _storage.walk(folder))
    return [
        f"{name} is not in the manifest"
        for name in sorted(present)
        if (paths.parent(name), paths.suffix(name)) in kinds
        and name not in listed
        and not is_litter(paths.name(name))
    ]


def _count_faults(folder: str, manifest: Manifest) -> list[str]:
    target, counts, layout = manifest.target(folder), manifest.counts, manifest.layout
    shard_files = FORMATS[manifest.settings["format"]].shard_files
    needed = {FINDINGS} | {
        name for shard in range(layout.shards) for name in shard_files(target, shard)
    }
    if unlisted := needed - {entry.path for entry in manifest.files}:
        return [f"{MANIFEST} does not list {min(unlisted)}"]
    tables = (_storage.read(target.path(target.table_name(s))) for s in range(layout.shards))
    findings = Counter((one.action, one.reason) for one in read_findings(folder))
    skipped = sum(count for (action, _), count in findings.items() if action == "skipped")
    found = {
        "batches": sum(len(msgspec.json.decode(table)) for table in tables),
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
