"""A dataset's folders as sources see them: sorted, and free of litter."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from .._errors import DataError
from .._model.reference import File
from . import local, paths, stat
from .folder_cache import FolderCache, suffix_of
from .folder_files import Folders

OWN_FOLDER = ".beam_prep"
DEPTH = 100
"""Of a path. Folders are searched by recursion."""
_TYING_SPLITS = ("data.yaml", "README.md")
_LITTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "lost+found"}


def is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _LITTER


class Outputs(NamedTuple):
    """How to tell our own outputs from the dataset that they may have been written into."""

    coming: str | None = None
    """Where this job will write."""
    written_in: Callable[[str], Collection[str]] = lambda _: ()
    """The names in an output folder that are the output's."""
    data_suffixes: Collection[str] = ()


class Tree:
    """Finds files in any letter case, and passes over litter and our own outputs."""

    def __init__(
        self, outputs: Outputs | None = None, walked: Mapping[str, Folders] | None = None
    ) -> None:
        """`walked` holds the prefixes that a job's workers have already listed."""
        self.cache = FolderCache(walked or {})
        self.own_outputs = outputs or Outputs()
        self._only_outputs: dict[str, bool] = {}

    def given(self, path: str) -> File:
        """The file that an option names, without listing its folder. A zip is no file."""
        self.cache.mount(path)
        if not self.cache.is_zipped(path):
            return stat(path)
        return File(path) if path in self.cache.archives else self.file(path)

    def file(self, path: str) -> File:
        """The file at `path`, in any letter case. If there is none, its `exists` is false."""
        folder, _, name = path.rpartition("/")
        listing = self.cache.known.get(folder)
        if listing is None or name not in listing.files:
            if (real := self.spelt(path)) is None:
                return File(path)
            folder, _, name = real.rpartition("/")
            path, listing = real, self.cache[folder or "/"]
        try:
            return listing.files[name] or local.stat(path)
        except OSError:
            return stat(path)  # It words the error, at a cost that a million files would feel.

    def spelt(self, path: str) -> str | None:
        """`path` as its folder lists it, or None. A link is listed even if it leads nowhere."""
        if self.cache.has_file(path):
            return path
        if (folder := self.folder(paths.parent(path))) is None:
            return None
        listing = self.cache[folder]
        name = listing.spelling(paths.name(path))
        return f"{folder}/{name}" if name in listing.files else None

    def folder(self, path: str) -> str | None:
        """The folder at `path` as it is really spelt, or None if it is absent or empty."""
        listing = self.cache[path]
        if listing.files or listing.folders:
            return path
        above = paths.parent(path)
        if above == path or path.count("/") > DEPTH or not self.cache.is_at_hand(above):
            return None
        if (real := self.folder(above)) is None:
            return None
        name = self.cache[real].spelling(paths.name(path))
        return paths.join(real, name) if name in self.cache[real].folders else None

    def first_folder(self, parent: str, names: Sequence[str]) -> str | None:
        present = self.cache[parent]
        spelt = (present.spelling(name) for name in names)
        return next((f"{parent}/{name}" for name in spelt if name in present.folders), None)

    def folders(self, parent: str) -> list[str]:
        """The folders in `parent`, less hidden ones and our own outputs."""
        return [folder for folder in self.all_folders(parent) if not self._is_only_output(folder)]

    def outputs(self, parent: str) -> list[str]:
        """Our own outputs in `parent`."""
        return [f for f in self.all_folders(parent) if OWN_FOLDER in self.cache[f].folders]

    def all_folders(self, parent: str) -> list[str]:
        """The folders in `parent`, our own outputs included."""
        listing = self.cache[parent]
        if listing.folders and parent.count("/") >= DEPTH:
            start = "/".join(parent.split("/")[:8])
            raise DataError(f"{start}/... is more than {DEPTH} folders deep; move its files up")
        names = sorted(listing.folders.difference(listing.hidden))
        return [f"{parent}/{name}" for name in names if not is_litter(name)]

    def reveal(self, output: str) -> None:
        """Show what we wrote into `output`, which is itself to be read."""
        self._is_only_output(output)
        self.cache[output].hidden = ()

    def suffixes(self, folder: str) -> set[str]:
        """Those that the files in `folder` have."""
        return self.cache[folder].suffixes

    def files(self, folder: str, suffixes: Collection[str]) -> list[str]:
        return list(self._files(folder, suffixes))

    def has_files(self, folder: str, suffixes: Collection[str]) -> bool:
        """Whether `files_below` would give any, without sorting them."""
        listing = self.cache[folder]
        names = () if listing.suffixes.isdisjoint(suffixes) else listing.files
        return any(any(self.visible(folder, [name], suffixes)) for name in names) or any(
            self.has_files(child, suffixes) for child in self.folders(folder)
        )

    def is_empty(self, folder: str) -> bool:
        """Whether there is nothing but litter in and below it."""
        has_files = not all(map(is_litter, self.cache[folder].files))
        return not has_files and all(map(self.is_empty, self.folders(folder)))

    def files_below(self, folder: str, suffixes: Collection[str]) -> Iterator[str]:
        yield from self._files(folder, suffixes)
        for child in self.folders(folder):
            yield from self.files_below(child, suffixes)

    def _files(self, folder: str, suffixes: Collection[str]) -> Iterator[str]:
        listing = self.cache[folder]
        names = () if listing.suffixes.isdisjoint(suffixes) else listing.files
        return self.visible(folder, names, suffixes)

    def visible(
        self, folder: str, names: Iterable[str], suffixes: Collection[str]
    ) -> Iterator[str]:
        """One by one, as a million paths take 100 MB."""
        hidden = self.cache[folder].hidden
        return (
            f"{folder}/{name}"
            for name in sorted(names)
            if suffix_of(name) in suffixes and name[0] != "." and name not in hidden
        )

    def _is_only_output(self, folder: str) -> bool:
        if folder not in self._only_outputs:
            self._only_outputs[folder] = self._holds_only_outputs(folder)
        return self._only_outputs[folder]

    def _holds_only_outputs(self, folder: str) -> bool:
        listing = self.cache[folder]
        if OWN_FOLDER in listing.folders:
            if self.cache.is_zipped(folder):
                return True
            # An output can be written into a folder of the dataset, which must then stay in sight.
            listing.hidden = self.own_outputs.written_in(folder)
            return not self.has_files(folder, self.own_outputs.data_suffixes)
        if any(name not in _TYING_SPLITS and not is_litter(name) for name in listing.files):
            return False
        if children := self.all_folders(folder):
            return all(map(self._is_only_output, children))
        return folder == self.own_outputs.coming  # A run makes its folder before it lists.
