"""A bucket's listing by folder, in columns: a `File` for each of a million names takes 300 MB."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from .._model.reference import File
from . import failing_to, paths, store_of, walk
from .cloud.bucket import Buckets, split
from .cloud.key_ranges import Page

Folders = dict[str, Mapping[str, File]]
"""The files directly in each folder, by name."""


class Run(NamedTuple):
    """Files of one folder that were listed one after another."""

    folder: str
    names: list[str]
    sizes: "array[int]"
    modified: "array[int]"


class FolderFiles(Mapping[str, File]):
    def __init__(self, runs: list[Run]) -> None:
        self._folder, names, sizes, modified = runs[0].folder, [], array("q"), array("q")
        for run in sorted(runs, key=lambda run: run.names[0]):
            names += run.names
            sizes += run.sizes
            modified += run.modified
        self._names = sorted(names)
        if self._names != names:  # Not every server lists in order.
            order = sorted(range(len(names)), key=names.__getitem__)
            sizes, modified = (array("q", (one[n] for n in order)) for one in (sizes, modified))
        self._sizes, self._modified = sizes, modified
        self._last = 0

    def __getitem__(self, name: str) -> File:
        if (at := self._place(name)) is None:
            raise KeyError(name)
        return File(f"{self._folder}/{name}", self._sizes[at], self._modified[at])

    def __contains__(self, name: object) -> bool:
        return self._place(str(name)) is not None

    def _place(self, name: str) -> int | None:
        names, at = self._names, self._last
        if names[at] != name:  # A source asks about one name several times in a row.
            at = self._last = min(bisect_left(names, name), len(names) - 1)
        return at if names[at] == name else None

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def list_folders(prefix: str) -> Folders:
    """Every folder with files at or below `prefix`, listed by this process."""
    with failing_to("list", prefix):
        if isinstance(store := store_of(prefix), Buckets):
            return join_runs(run for page in store.pages(prefix) for run in runs_of(prefix, page))
    found: dict[str, dict[str, File]] = defaultdict(dict)
    for file in walk(prefix):
        found[paths.parent(file.path)][paths.name(file.path)] = file
    return dict(found)


def runs_of(prefix: str, page: Page) -> Iterator[Run]:
    """`page` is from the listing of `prefix`."""
    bucket = f"{prefix.partition(':')[0]}://{split(prefix)[0]}"
    end = 0
    for folder, keys in groupby(page.keys, lambda key: key[: key.rfind("/") + 1]):
        names = [key[len(folder) :] for key in keys]
        start, end = end, end + len(names)
        if not names[0]:  # Consoles make an empty object to stand for a folder.
            start, names = start + 1, names[1:]
        if names:
            sizes, modified = (
                array("q", page.sizes[start:end]),
                array("q", page.modified[start:end]),
            )
            yield Run(f"{bucket}/{folder}".removesuffix("/"), names, sizes, modified)


def join_runs(runs: Iterable[Run]) -> Folders:
    """The same folders, in whatever order the runs come."""
    by_folder = defaultdict(list)
    for run in runs:
        by_folder[run.folder].append(run)
    folders: Folders = {}
    for spelling in sorted(by_folder):
        files = FolderFiles(by_folder.pop(spelling))
        folder = spelling.rstrip("/")  # A key may hold two slashes in a row.
        folders[folder] = {**files, **folders[folder]} if folder in folders else files
    return folders
