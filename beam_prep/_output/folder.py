"""An output folder as it is now: what is in it, and which of that we wrote."""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import msgspec

from .. import _storage
from .._errors import DataError, RunError
from .._storage import local, paths
from .._storage.tree import OWN_FOLDER, is_litter
from .claim import Claim, load_claim
from .formats.base import JOURNAL, FileEntry, staging_folder
from .formats.cards import TIE_MARK, TIE_NAMES
from .integrity import sample_files
from .journal import read_journal
from .manifest import MANIFEST, load_manifest
from .receipts import RECEIPTS, receipted_files

INSPECTIONS = f"{OWN_FOLDER}/inspected"

_UNKNOWN = -1
"""The size of a file that is ours, where no record says what it held."""


class Folder:
    def __init__(self, output: str) -> None:
        self.output = output
        files, links = _storage.walk_own(output)
        self.sizes = {paths.relative(file.path, output): file.size for file in files}
        self.links = {paths.relative(link, output) for link in links}
        self.present = self.sizes.keys() | self.links
        self.claim = load_claim(output)
        self.pages = {name for name in self.sizes if name.startswith(JOURNAL)}
        entries, is_whole = read_journal(output, self.pages)
        if not (self.pages and is_whole):
            entries |= self._recorded_elsewhere(entries)
        self.entries = {entry for entry in entries if entry.path in self.present}
        """What we have written under the names that are present. A name may have several."""
        self.ours = {entry.path for entry in self.entries}
        if self.claim is None and MANIFEST in self.ours:
            self.claim = Claim({}, {})

    @property
    def is_finished(self) -> bool:
        return MANIFEST in self.ours

    @property
    def receipts(self) -> set[str]:
        return {name for name in self.sizes if name.startswith(RECEIPTS)}

    @property
    def foreign(self) -> set[str]:
        return {n for n in self.present - self.ours if not any(map(is_litter, n.split("/")))}

    def own_records(self, *starts: str) -> set[str]:
        return {name for name in self.sizes if name.startswith(starts or f"{OWN_FOLDER}/")}

    def versions(self) -> dict[str, list[FileEntry]]:
        """By name, for the files whose content is on record."""
        found: dict[str, list[FileEntry]] = {}
        for entry in self.entries:
            if entry.bytes != _UNKNOWN:
                found.setdefault(entry.path, []).append(entry)
        return found

    def _recorded_elsewhere(self, journal: set[FileEntry]) -> set[FileEntry]:
        """For a journal that was lost, or that has only names, as format version 2 kept it."""
        entries = receipted_files(self.output, self.receipts)
        names = {name for page in self.pages for name in self._names_on(page)}
        if MANIFEST in self.sizes:
            with suppress(DataError, RunError):
                manifest = load_manifest(self.output)
                names.add(MANIFEST)
                entries.update(manifest.files)
                entries.update(sample_files(self.output, manifest))
        names.update(filter(self._is_marked, self.sizes.keys() & TIE_NAMES))
        names.difference_update(entry.path for entry in (*entries, *journal))
        return entries | {FileEntry(name, _UNKNOWN, 0) for name in names}

    def _names_on(self, page: str) -> list[str]:
        try:
            return msgspec.json.decode(_storage.read(f"{self.output}/{page}"), type=list[str])
        except (msgspec.DecodeError, UnicodeDecodeError):
            return []

    def _is_marked(self, name: str) -> bool:
        is_of_splits = f"{OWN_FOLDER}/splits" in self.sizes
        start = _storage.read(f"{self.output}/{name}", 0, 64) if self.sizes[name] else b""
        return is_of_splits and TIE_MARK.encode() in start.splitlines()[:2]


def remove(output: str, names: Iterable[str]) -> None:
    listed = list(names)
    _storage.delete(f"{output}/{name}" for name in listed)
    if paths.is_local(output):
        depths = {tuple(name.split("/")[:-1]) for name in listed}
        folders = {
            "/".join((output, *parts[: n + 1])) for parts in depths for n in range(len(parts))
        }
        local.remove_empty_folders(folders)


def clear_staging(output: str) -> None:
    staging = staging_folder(output)
    if paths.is_local(output) and not local.stays_within(staging, output):
        return
    _storage.delete(file.path for file in _storage.walk_own(staging).files)
    if paths.is_local(output):
        local.remove_empty_folders({staging, paths.parent(staging)})


@contextmanager
def exclusively(output: str) -> Iterator[None]:
    """Keep a second run on this host out of a local folder. The lock dies with the process."""
    if not paths.is_local(output):
        yield
        return
    native = local.native(output)
    is_new = not os.path.exists(native)
    with _storage.failing_to("create the folder", output):
        os.makedirs(native, exist_ok=True)
        handle = os.open(native, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            is_new = False
            raise RunError(f"another run is writing to {output}; wait for it to end") from None
        except OSError:
            pass  # Some network file systems have no locks; the receipts still catch a second run.
        yield
    finally:
        os.close(handle)
        if is_new:
            with suppress(OSError):
                os.rmdir(native)
