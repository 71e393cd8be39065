"""A dataset's folders as sources see them: listed once, sorted, and free of litter."""

import re
import unicodedata
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import NamedTuple, TypeVar

import numpy as np

from .._errors import RunError
from .._model.reference import File
from . import failing_to, local, paths, stat
from .archives import zips
from .folder_files import Folders, list_folders

OWN_FOLDER = ".beam_prep"
_TYING_SPLITS = ("data.yaml", "README.md")
_LITTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "lost+found"}

# Labelling programs write the address that they served a picture from. It is never fetched.
_WEB_HOST = re.compile(r"^https?://[^/]*/*", re.IGNORECASE)
_PLAIN_NAME = re.compile(r"[^./\\][^/\\]*(/[^./\\][^/\\]*)*")

T = TypeVar("T")


def probes(items: Sequence[T], count: int = 16) -> list[T]:
    """About `count` of them, evenly spread."""
    return list(items[:: max(1, len(items) // count)])


def is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _LITTER


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _suffix(name: str) -> str:
    return name[name.rfind(".") :].lower()


class Outputs(NamedTuple):
    """How to tell our own outputs from the dataset that they may have been written into."""

    coming: str | None = None
    """Where this job will write."""
    written_in: Callable[[str], Collection[str]] = lambda _: ()
    """The names in an output folder that are the output's."""
    data_suffixes: Collection[str] = ()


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
class _Folder:
    files: Mapping[str, File | None] = field(default_factory=dict)
    """A local file is looked at only when someone asks for it."""
    folders: set[str] = field(default_factory=set)
    used: "array[int]" = field(default_factory=lambda: array("q"))
    """The hashes of the names that are accounted for: a tenth of the memory of a set."""
    is_used: bool = False
    """Whether everything in and below it is accounted for."""
    hidden: Collection[str] = ()
    """What an output of ours has put among the dataset's own files."""

    @cached_property
    def suffixes(self) -> set[str]:
        return set(map(_suffix, self.files))

    @cached_property
    def spellings(self) -> _Spellings:
        return _Spellings([*self.files, *self.folders])

    def spelling(self, name: str) -> str:
        """The entry that `name` means on a file system that ignores case, if there is just one."""
        if name in self.files or name in self.folders:
            return name
        matches = self.spellings.of(name)
        return matches[0] if len(matches) == 1 else name


class Tree:
    """Cached listings. A bucket is listed with one recursive request for each prefix."""

    def __init__(
        self, outputs: Outputs | None = None, walked: Mapping[str, Folders] | None = None
    ) -> None:
        """`walked` holds the prefixes that a job's workers have already listed."""
        self._outputs, self._walked = outputs or Outputs(), walked or {}
        self._folders: dict[str, _Folder] = {}
        self._prefixes: list[str] = []
        self._archives: list[str] = []
        self._only_outputs: dict[str, bool] = {}

    def mount(self, path: str) -> None:
        """If `path` is a zip or leads through one, see that zip as a folder from now on."""
        if (archive := zips.holding(path)) and archive.path not in self._archives:
            self._archives.append(archive.path)
            folders: dict[str, dict[str, File]] = defaultdict(dict)
            for member in zips.members(archive):
                folder, _, name = member.path.rpartition("/")
                folders[folder][name] = member
            self._add(archive.path, folders)

    def given(self, path: str) -> File:
        """The file that an option names, without listing its folder. A zip is no file."""
        self.mount(path)
        if not self.is_zipped(path):
            return stat(path)
        return File(path) if path in self._archives else self.file(path)

    def is_zipped(self, path: str) -> bool:
        return any(f"{path}/".startswith(f"{archive}/") for archive in self._archives)

    def file(self, path: str) -> File:
        """The file at `path`, in any letter case. If there is none, its `exists` is false."""
        folder, _, name = path.rpartition("/")
        listing = self._folders.get(folder)
        if listing is None or name not in listing.files:
            if (real := self.spelt(path)) is None:
                return File(path)
            folder, _, name = real.rpartition("/")
            path, listing = real, self._list(folder or "/")
        try:
            return listing.files[name] or local.stat(path)
        except OSError:
            return stat(path)  # It words the error, at a cost that a million files would feel.

    def spelt(self, path: str) -> str | None:
        """`path` as its folder lists it, or None. A link is listed even if it leads nowhere."""
        above, _, name = path.rpartition("/")
        if (known := self._folders.get(above)) and name in known.files:
            return path
        if (folder := self.folder(paths.parent(path))) is None:
            return None
        listing = self._list(folder)
        name = listing.spelling(name)
        return f"{folder}/{name}" if name in listing.files else None

    def use(self, path: str) -> None:
        """Count a file, or a folder with all that is in it, as accounted for."""
        if not (paths.is_local(path) or self._is_listed(path)):
            return
        with suppress(RunError):  # What cannot be listed is no part of the dataset.
            if (self._folders.get(path) or self.spelt(path) is None) and (
                real := self.folder(path)
            ):
                self._list(real).is_used = True
            else:
                self.use_file(self.spelt(path) or path)

    def use_file(self, path: str) -> None:
        """`use` for a path that `file` gave. Any other is passed over, at no cost."""
        above, _, name = path.rpartition("/")
        if (known := self._folders.get(above)) and name in known.files:
            known.used.append(hash(name))

    def is_used(self, folder: str) -> bool:
        return self._list(folder).is_used

    def has_used_files(self, folder: str) -> bool:
        return bool(self._list(folder).used)

    def unused_files(self, folder: str, suffixes: Collection[str]) -> list[str]:
        listing = self._list(folder)
        hashes = np.fromiter(map(hash, listing.files), np.int64, len(listing.files))
        names = compress(listing.files, np.isin(hashes, listing.used, invert=True).tolist())
        return list(self._visible(folder, names, suffixes))

    def folder(self, path: str) -> str | None:
        """The folder at `path` as it is really spelt, or None if it is absent or empty."""
        listing = self._list(path)
        if listing.files or listing.folders:
            return path
        above = paths.parent(path)
        if above == path or not (paths.is_local(path) or self._is_listed(above)):
            return None
        if (real := self.folder(above)) is None:
            return None
        name = self._list(real).spelling(paths.name(path))
        return paths.join(real, name) if name in self._list(real).folders else None

    def first_folder(self, parent: str, names: Sequence[str]) -> str | None:
        present = self._list(parent)
        spelt = (present.spelling(name) for name in names)
        return next((f"{parent}/{name}" for name in spelt if name in present.folders), None)

    def folders(self, parent: str) -> list[str]:
        """The folders in `parent`, less hidden ones and our own outputs."""
        return [folder for folder in self.all_folders(parent) if not self._is_only_output(folder)]

    def outputs(self, parent: str) -> list[str]:
        """Our own outputs in `parent`."""
        return [f for f in self.all_folders(parent) if OWN_FOLDER in self._list(f).folders]

    def all_folders(self, parent: str) -> list[str]:
        """The folders in `parent`, our own outputs included."""
        listing = self._list(parent)
        names = sorted(listing.folders.difference(listing.hidden))
        return [f"{parent}/{name}" for name in names if not is_litter(name)]

    def reveal(self, output: str) -> None:
        """Show what we wrote into `output`, which is itself to be read."""
        self._is_only_output(output)
        self._list(output).hidden = ()

    def suffixes(self, folder: str) -> set[str]:
        """Those that the files in `folder` have."""
        return self._list(folder).suffixes

    def files(self, folder: str, suffixes: Collection[str]) -> list[str]:
        return list(self._files(folder, suffixes))

    def has_files(self, folder: str, suffixes: Collection[str]) -> bool:
        """Whether `files_below` would give any, without sorting them."""
        listing = self._list(folder)
        names = () if listing.suffixes.isdisjoint(suffixes) else listing.files
        return any(any(self._visible(folder, [name], suffixes)) for name in names) or any(
            self.has_files(child, suffixes) for child in self.folders(folder)
        )

    def is_empty(self, folder: str) -> bool:
        """Whether there is nothing but litter in and below it."""
        has_files = not all(map(is_litter, self._list(folder).files))
        return not has_files and all(map(self.is_empty, self.folders(folder)))

    def files_below(self, folder: str, suffixes: Collection[str]) -> Iterator[str]:
        yield from self._files(folder, suffixes)
        for child in self.folders(folder):
            yield from self.files_below(child, suffixes)

    def locator(self, names: Sequence[str], folders: Sequence[str]) -> Callable[[str], File]:
        """The look-up of files by `placer`'s paths."""
        place, _ = self.placer(names, folders)
        return lambda name: self.file(place(name))

    def placer(
        self, names: Sequence[str], folders: Sequence[str]
    ) -> tuple[Callable[[str], str], int]:
        """How the names in a list become paths, and how many of its `probes` that finds.

        Lists are often written elsewhere, with a prefix that is gone. One choice of folder and
        prefix serves the whole list, so that a missing file is never confused with its namesake.
        """
        some = probes(names)

        def locate(name: str, folder: str, dropped: int) -> str:
            if not dropped and _PLAIN_NAME.fullmatch(name):
                return f"{folder}/{name}"
            parts = _WEB_HOST.sub("", name).replace("\\", "/").split("/")
            return paths.join(folder, "/".join(parts[min(dropped, len(parts) - 1) :]))

        depth = max((name.replace("\\", "/").count("/") for name in some), default=0)
        best, most = (folders[0], 0), 0
        for choice in ((folder, dropped) for dropped in range(depth + 1) for folder in folders):
            found = sum(self._finds_file(locate(name, *choice), choice[0]) for name in some)
            if found > most:
                best, most = choice, found
            if 2 * most > len(some):
                break
        return lambda name: locate(name, *best), most

    def is_closed(self, path: str, root: str) -> bool:
        """Whether `path` lies outside the dataset and cannot be listed, as another's home."""
        if paths.relative(path, root) != path or not paths.is_local(path):
            return False
        try:
            self.file(path)
        except RunError:
            return True
        return False

    def _files(self, folder: str, suffixes: Collection[str]) -> Iterator[str]:
        listing = self._list(folder)
        names = () if listing.suffixes.isdisjoint(suffixes) else listing.files
        return self._visible(folder, names, suffixes)

    def _visible(
        self, folder: str, names: Iterable[str], suffixes: Collection[str]
    ) -> Iterator[str]:
        """One by one, as a million paths take 100 MB."""
        hidden = self._list(folder).hidden
        return (
            f"{folder}/{name}"
            for name in sorted(names)
            if _suffix(name) in suffixes and name[0] != "." and name not in hidden
        )

    def _is_only_output(self, folder: str) -> bool:
        if folder not in self._only_outputs:
            self._only_outputs[folder] = self._holds_only_outputs(folder)
        return self._only_outputs[folder]

    def _holds_only_outputs(self, folder: str) -> bool:
        listing = self._list(folder)
        if OWN_FOLDER in listing.folders:
            if self.is_zipped(folder):
                return True
            # An output can be written into a folder of the dataset, which must then stay in sight.
            listing.hidden = self._outputs.written_in(folder)
            return not self.has_files(folder, self._outputs.data_suffixes)
        if any(name not in _TYING_SPLITS and not is_litter(name) for name in listing.files):
            return False
        if children := self.all_folders(folder):
            return all(map(self._is_only_output, children))
        return folder == self._outputs.coming  # A run makes its folder before it lists.

    def _finds_file(self, path: str, root: str) -> bool:
        return not self.is_closed(path, root) and self.file(path).exists

    def _is_listed(self, path: str) -> bool:
        return any(f"{path}/".startswith(f"{prefix}/") for prefix in self._prefixes)

    def _list(self, folder: str) -> _Folder:
        if (known := self._folders.get(folder)) is not None:
            return known
        if self._is_listed(folder):
            return _Folder()
        if paths.is_local(folder):
            with failing_to("list", folder):
                files, folders = local.children(folder)
            self._folders[folder] = _Folder(dict.fromkeys(files), set(folders))
        else:
            self._add(folder, self._walked.get(folder) or list_folders(folder))
        return self._folders.get(folder) or _Folder()

    def _add(self, prefix: str, folders: Mapping[str, Mapping[str, File]]) -> None:
        self._prefixes.append(prefix)
        found: dict[str, _Folder] = defaultdict(_Folder)
        for folder, files in folders.items():
            found[folder].files = files
            while len(folder) > len(prefix):
                folder, name = paths.parent(folder), paths.name(folder)
                found[folder].folders.add(name)
        self._folders.update(found)
