"""Summing up the files of an input that no sample uses."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec import Struct

from .._storage import paths
from .phrases import first_few

UNUSED = "unused_file"


class UnusedFiles(Struct):
    folder: str
    suffix: str
    count: int


def by_folder_and_suffix(keys: Iterable[str]) -> list[UnusedFiles]:
    """The largest groups first. An unused file's key is its path from the input."""
    counts = Counter((paths.parent(key) or ".", paths.suffix(key)) for key in keys)
    groups = [UnusedFiles(folder, suffix, count) for (folder, suffix), count in counts.items()]
    return sorted(groups, key=lambda group: (-group.count, group.folder, group.suffix))


def describe(groups: Sequence[UnusedFiles]) -> str:
    if not groups:
        return ""
    places = [f"{group.count:,} {group.suffix} in {group.folder}/" for group in groups]
    return f"{sum(group.count for group in groups):,} {UNUSED}: {first_few(places)}"
