"""The local disk.

Beam's local file system takes `[`, `*` and `?` for patterns, passes over linked folders, and
deletes folders whole; the standard library does none of that.
"""

import ctypes
import errno
import io
import os
import stat as modes
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, TypeVar

from .._model.reference import File

T = TypeVar("T")

_BLOCK = 32 << 10
_ZEROS = bytes(_BLOCK)


def native(path: str) -> bytes:
    """File names are UTF-8, whatever the locale says."""
    return path.encode(errors="surrogateescape")


def resolved(path: str) -> str:
    return os.path.realpath(native(path)).decode(errors="surrogateescape")


def stays_within(path: str, folder: str) -> bool:
    """Whether no link lies on the way from `folder` to `path`."""
    return resolved(path) == resolved(folder) + path[len(folder) :]


def read(path: str, start: int, length: int | None) -> bytes:
    with open(native(path), "rb") as file:
        if start:
            file.seek(start)
        return file.read(length)


class _SparseFile(io.BufferedWriter):
    """Seeks over long runs of zeros, which are most of a YOLO grid. They read back the same."""

    _hole = 0

    def write(self, data: Any) -> int:
        view, start = memoryview(data).cast("B"), 0
        for block in range(0, len(view) - _BLOCK + 1, _BLOCK):
            if _ZEROS.startswith(view[block : block + _BLOCK]):
                self._write_after_hole(view[start:block])
                self._hole += _BLOCK
                start = block + _BLOCK
        self._write_after_hole(view[start:])
        return len(view)

    def _write_after_hole(self, part: memoryview) -> None:
        if part:
            if self._hole:
                self.seek(self._hole, os.SEEK_CUR)
            self._hole = 0
            super().write(part)

    def close(self) -> None:
        try:
            if self._hole and not self.closed:
                self.truncate(self.tell() + self._hole)
        finally:
            super().close()


def create(path: str) -> IO[bytes]:
    return _SparseFile(_with_folder(path, lambda: io.FileIO(native(path), "wb")))


def nameless_file() -> int:
    """A descriptor. The system frees the file with its last user, however that ends."""
    # Unlike /dev/shm, which a container may limit to 64 MB, this is ordinary memory.
    if hasattr(os, "memfd_create"):
        return os.memfd_create("beam_prep")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def rename(source: str, target: str) -> None:
    _with_folder(target, lambda: os.replace(native(source), native(target)))


def _with_folder(path: str, make: Callable[[], T]) -> T:
    """The folder is nearly always there, and asking first costs as much as a small file."""
    with suppress(FileNotFoundError):
        return make()
    os.makedirs(os.path.dirname(native(path)), exist_ok=True)
    return make()


def delete(paths: list[str]) -> None:
    for path in paths:
        with suppress(FileNotFoundError):
            os.remove(native(path))


def remove_empty_folders(folders: set[str]) -> None:
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            os.rmdir(native(folder))


def stat(path: str) -> File:
    try:
        status = os.stat(native(path))
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return File(path)
    return (
        File(path, status.st_size, status.st_mtime_ns)
        if modes.S_ISREG(status.st_mode)
        else File(path)
    )


def children(folder: str) -> tuple[list[str], list[str]]:
    """The names of the files and folders in `folder`. Links are followed, but not in circles."""
    files: list[str] = []
    folders: list[str] = []
    absent = FileNotFoundError, NotADirectoryError, ValueError  # The last, for a NUL in the name.
    with suppress(*absent), os.scandir(native(folder)) as entries:
        for entry in entries:
            name = entry.name.decode(errors="surrogateescape")
            if not entry.is_dir():
                files.append(name)
            elif not (entry.is_symlink() and _leads_back(entry.path)):
                folders.append(name)
    return files, folders


def _leads_back(link: bytes) -> bool:
    above = link
    while above != (above := os.path.dirname(above)):
        if os.path.samefile(link, above):
            return True
    return False


def walk(folder: str) -> list[File]:
    found, waiting = [], [folder]
    while waiting:
        files, folders = children(parent := waiting.pop())
        found += [file for name in files if (file := stat(f"{parent}/{name}")).exists]
        waiting += [f"{parent}/{name}" for name in folders]
    return found


def walk_own(folder: str) -> tuple[list[File], list[str]]:
    """The files and the links in and below `folder`. No link is followed."""
    files, links, waiting = [], [], [folder]
    while waiting:
        parent = waiting.pop()
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(native(parent)) as entries:
            for entry in entries:
                path = f"{parent}/{entry.name.decode(errors='surrogateescape')}"
                if entry.is_symlink():
                    links.append(path)
                elif entry.is_dir():
                    waiting.append(path)
                elif (file := stat(path)).exists:
                    files.append(file)
    return files, links


def sync(path: str) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    handle = os.open(native(path), os.O_RDONLY)
    try:
        os.fsync(handle)
    except OSError as error:
        if error.errno != errno.EINVAL:  # Some file systems cannot sync a folder.
            raise
    finally:
        os.close(handle)


def sync_all(folder: str) -> None:
    """Wait for all that was written to its file system: one flush, where an export has millions."""
    library = ctypes.CDLL(None, use_errno=True)
    if not hasattr(library, "syncfs"):
        os.sync()
        return
    handle = os.open(native(folder), os.O_RDONLY)
    try:
        if library.syncfs(handle):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    finally:
        os.close(handle)
