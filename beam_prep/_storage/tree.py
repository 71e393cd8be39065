"""A dataset's folders as sources see them: listed once, sorted, and free of litter."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from .._errors import RunError
from .._model.reference import File
from . import failing_to, local, paths, stat, walk

OWN_FOLDER = ".beam_prep"
_LITTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "lost+found"}

# Labelling programs write the address that they served a picture from. It is never fetched.
_WEB_HOST = re.compile(r"^https?://[^/]*/*", re.IGNORECASE)


def is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _LITTER


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


@dataclass
class _Folder:
    files: dict[str, File | None] = field(default_factory=dict)
    """A local file is looked at only when someone asks for it."""
    folders: set[str] = field(default_factory=set)

    @cached_property
    def spellings(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name in (*self.files, *self.folders):
            names[folded(name)].append(name)
        return names

    def spelling(self, name: str) -> str:
        """The entry that `name` means on a file system that ignores case, if there is just one."""
        if name in self.files or name in self.folders:
            return name
        matches = self.spellings.get(folded(name), ())
        return matches[0] if len(matches) == 1 else name


class Tree:
    """Cached listings. A bucket is listed with one recursive request for each prefix."""

    def __init__(self) -> None:
        self._folders: dict[str, _Folder] = {}
        self._prefixes: list[str] = []

    def file(self, path: str) -> File:
        """The file at `path`, in any letter case. If there is none, its `exists` is false."""
        folder = self.folder(paths.parent(path))
        if folder is None:
            return File(path)
        listing = self._list(folder)
        name = listing.spelling(paths.name(path))
        if name not in listing.files:
            return File(path)
        return listing.files[name] or stat(f"{folder}/{name}")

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
        names = sorted(name for name in self._list(parent).folders if not is_litter(name))
        found = (f"{parent}/{name}" for name in names)
        return [folder for folder in found if OWN_FOLDER not in self._list(folder).folders]

    def files(self, folder: str, suffixes: Collection[str]) -> list[str]:
        names = (name for name in self._list(folder).files if paths.suffix(name) in suffixes)
        return [f"{folder}/{name}" for name in sorted(names) if not is_litter(name)]

    def files_below(self, folder: str, suffixes: Collection[str]) -> Iterator[str]:
        yield from self.files(folder, suffixes)
        for child in self.folders(folder):
            yield from self.files_below(child, suffixes)

    def locator(self, names: Sequence[str], folders: Sequence[str]) -> Callable[[str], File]:
        """Find out how the paths in a list relate to the files, and return the look-up.

        Lists are often written elsewhere, with a prefix that is gone. One choice of folder and
        prefix serves the whole list, so that a missing file is never confused with its namesake.
        """
        probes = names[:: max(1, len(names) // 16)]

        def locate(name: str, folder: str, dropped: int) -> str:
            parts = _WEB_HOST.sub("", name).replace("\\", "/").split("/")
            return paths.join(folder, "/".join(parts[min(dropped, len(parts) - 1) :]))

        depth = max((name.replace("\\", "/").count("/") for name in probes), default=0)
        best, most = (folders[0], 0), 0
        for choice in ((folder, dropped) for dropped in range(depth + 1) for folder in folders):
            found = sum(self._finds_file(locate(name, *choice), choice[0]) for name in probes)
            if found > most:
                best, most = choice, found
            if 2 * most > len(probes):
                break
        return lambda name: self.file(locate(name, *best))

    def is_closed(self, path: str, root: str) -> bool:
        """Whether `path` lies outside the dataset and cannot be listed, as another's home."""
        if paths.relative(path, root) != path or not paths.is_local(path):
            return False
        try:
            self.file(path)
        except RunError:
            return True
        return False

    def _finds_file(self, path: str, root: str) -> bool:
        return not self.is_closed(path, root) and self.file(path).exists

    def _is_listed(self, path: str) -> bool:
        return any(f"{path}/".startswith(f"{prefix}/") for prefix in self._prefixes)

    def _list(self, folder: str) -> _Folder:
        if folder not in self._folders and paths.is_local(folder):
            with failing_to("list", folder):
                files, folders = local.children(folder)
            self._folders[folder] = _Folder(dict.fromkeys(files), set(folders))
        elif folder not in self._folders and not self._is_listed(folder):
            self._list_prefix(folder)
        return self._folders.get(folder) or _Folder()

    def _list_prefix(self, prefix: str) -> None:
        self._prefixes.append(prefix)
        found: dict[str, _Folder] = defaultdict(_Folder)
        for file in walk(prefix):
            folder = paths.parent(file.path)
            found[folder].files[paths.name(file.path)] = file
            while len(folder) > len(prefix):
                folder, name = paths.parent(folder), paths.name(folder)
                found[folder].folders.add(name)
        self._folders.update(found)
