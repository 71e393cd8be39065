"""The journal: the names of the files that we wrote, each noted just before its file appears.

A claim says only what a job meant to write. The journal is what shows that a file is ours.
"""

from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor

import msgspec

from .. import _storage
from .formats.base import journal_page, write_file

_READERS = 16


def read_journal(output: str, pages: Iterable[str]) -> set[str]:
    def names_on(page: str) -> list[str]:
        data = _storage.read_if_present(f"{output}/{page}") or b""
        try:
            return msgspec.json.decode(data, type=list[str])
        except (msgspec.DecodeError, UnicodeDecodeError):
            return []

    with ThreadPoolExecutor(_READERS) as pool:
        return {name for names in pool.map(names_on, pages) for name in names}


def keep_journal(output: str, names: Collection[str], pages: set[str]) -> set[str]:
    """Put one page with `names` in the place of `pages`. Returns the pages that there are then."""
    page, data = journal_page(names)
    kept = {page} if names else set()
    if kept - pages:
        write_file(output, page, [data])
    _storage.delete(f"{output}/{old}" for old in pages - kept)
    return kept
