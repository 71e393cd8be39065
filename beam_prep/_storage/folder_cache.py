"""What each folder holds, listed once: on a disk, in a bucket or in a zip."""

import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .._model.reference import File
from . import failing_to, local, paths
from .archives import zips
from .folder_files import Folders, list_folders


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def suffix_of(name: str) -> str:
    return name[name.rfind(".") :].lower()


class _Spellings:
    """Names by their sorted hashes: 24 bytes a name, where a dictionary of lists takes 200."""

    def __init__(self, names: list[str]) -> None:
        hashes = np.fromiter(map(hash, map(folded, names)), np.int64, len(names))
        order = hashes.argsort()
        # Memory views, because NumPy is slow at handing out single items.
        self._names, self._order, self._hashes = names, order.data, hashes[order].data

    def of(self, name: str) -> list[str]:
        """The names that differ from `name` at most in case, or in how accents are composed."""
        wanted = folded(name)
        start = bisect_left(self._hashes, hash(wanted))
        end = bisect_left(self._hashes, hash(wanted) + 1, start)
        alike = (self._names[place] for place in self._order[start:end])
        return [one for one in alike if folded(one) == wanted]


@dataclass
class Folder:
    files: Mapping[str, File | None] = field(default_factory=dict)
    """A local file is looked at only when someone asks for it."""
    folders: set[str] = field(default_factory=set)
    hidden: Collection[str] = ()
    """What an output of ours has put among the dataset's own files."""

    @cached_property
    def suffixes(self) -> set[str]:
        return set(map(suffix_of, self.files))

    @cached_property
    def spellings(self) -> _Spellings:
        return _Spellings([*self.files, *self.folders])

    def spelling(self, name: str) -> str:
        """The entry that `name` means on a file system that ignores case, if there is just one."""
        if name in self.files or name in self.folders:
            return name
        matches = self.spellings.of(name)
        return matches[0] if len(matches) == 1 else name


class FolderCache:
    """A bucket is listed with one recursive request for each prefix."""

    def __init__(self, walked: Mapping[str, Folders]) -> None:
        self.known: dict[str, Folder] = {}
        self.archives: list[str] = []
        self._walked = walked
        self._prefixes: list[str] = []
        self._bounds: Sequence[str] = ()

    def __getitem__(self, folder: str) -> Folder:
        """One that does not exist is empty."""
        if (known := self.known.get(folder)) is not None:
            return known
        is_shut = self._bounds and not any(paths.is_within(folder, one) for one in self._bounds)
        if is_shut or self._is_walked(folder):
            return Folder()
        if paths.is_local(folder):
            with failing_to("list", folder):
                files, folders = local.children(folder)
            self.known[folder] = Folder(dict.fromkeys(files), set(folders))
        else:
            self._add(folder, self._walked.get(folder) or list_folders(folder))
        return self.known.get(folder) or Folder()

    def confine(self, *folders: str) -> None:
        """From now on, whatever lies elsewhere does not exist."""
        self._bounds = folders

    def has_file(self, path: str) -> bool:
        """Whether a folder that is already listed has it, in that very spelling."""
        folder, _, name = path.rpartition("/")
        return (known := self.known.get(folder)) is not None and name in known.files

    def is_at_hand(self, path: str) -> bool:
        """Whether looking at `path` would start no walk of a bucket."""
        return paths.is_local(path) or self._is_walked(path)

    def mount(self, path: str) -> None:
        """If `path` is a zip or leads through one, see that zip as a folder from now on."""
        if (archive := zips.holding(path)) and archive.path not in self.archives:
            self.archives.append(archive.path)
            folders: dict[str, dict[str, File]] = defaultdict(dict)
            for member in zips.members(archive):
                folder, _, name = member.path.rpartition("/")
                folders[folder][name] = member
            self._add(archive.path, folders)

    def is_zipped(self, path: str) -> bool:
        return any(paths.is_within(path, archive) for archive in self.archives)

    def _is_walked(self, path: str) -> bool:
        return any(paths.is_within(path, prefix) for prefix in self._prefixes)

    def _add(self, prefix: str, folders: Mapping[str, Mapping[str, File]]) -> None:
        self._prefixes.append(prefix)
        found: dict[str, Folder] = defaultdict(Folder)
        for folder, files in folders.items():
            found[folder].files = files
            while len(folder) > len(prefix):
                folder, name = paths.parent(folder), paths.name(folder)
                found[folder].folders.add(name)
        self.known.update(found)
