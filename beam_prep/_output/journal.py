"""The journal: each file that we wrote, with its checksum, noted just before the file appears.

A claim says only what a job meant to write. The journal is what shows that a file is ours, and
that no one has changed it since.
"""

from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor

import msgspec

from .. import _storage
from .._storage import paths
from .formats.base import JOURNAL, FileEntry, announce, journal_page

_READERS = 16


def journal_pages(output: str) -> set[str]:
    files = _storage.walk_own(f"{output}/{JOURNAL}").files
    return {paths.relative(file.path, output) for file in files}


def read_journal(output: str, pages: Iterable[str]) -> tuple[set[FileEntry], bool]:
    """Its entries, and whether every page could be read."""

    def entries_on(page: str) -> list[FileEntry] | None:
        data = _storage.read_if_present(f"{output}/{page}") or b""
        try:
            return msgspec.json.decode(data, type=list[FileEntry])
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None

    with ThreadPoolExecutor(_READERS) as pool:
        found = list(pool.map(entries_on, pages))
    return {entry for entries in found for entry in entries or ()}, None not in found


def keep_journal(output: str, entries: Collection[FileEntry], pages: set[str]) -> set[str]:
    """Put one page with `entries` in the place of `pages`. Returns the pages that are left."""
    kept = {journal_page(entries)[0]} if entries else set()
    if kept - pages:
        announce(output, entries)
    _storage.delete(f"{output}/{old}" for old in pages - kept)
    return kept
