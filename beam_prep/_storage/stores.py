"""Whole files by their path, in whichever store the path names."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import NamedTuple, Protocol

from .._errors import RunError
from .._model.reference import File
from . import local
from .cloud import bucket
from .paths import is_local


class Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...


class Store(Protocol):
    def read(self, path: str, start: int, length: int | None) -> bytes: ...
    def create(self, path: str) -> AbstractContextManager[Writable]: ...
    def delete(self, paths: list[str]) -> None: ...
    def stat(self, path: str) -> File: ...
    def walk(self, folder: str) -> list[File]: ...


def store_of(path: str) -> Store:
    if is_local(path):
        return local
    if (scheme := path.partition(":")[0]) in bucket.EXTRAS:
        return bucket.client_for(scheme)
    from . import filesystems  # It imports Beam, which other readers should not wait for.

    return filesystems


@contextmanager
def failing_to(action: str, path: str) -> Iterator[None]:
    """Report an I/O error as a failure of the run, never as a fault of a sample."""
    try:
        yield
    except OSError as error:
        raise RunError(
            f"cannot {action} {path}: {error.strerror or error}. "
            "Put that right and run the same command again; finished shards are kept."
        ) from None


def read(path: str, start: int = 0, length: int | None = None) -> bytes:
    with failing_to("read", path):
        return store_of(path).read(path, start, length)


def read_if_present(path: str) -> bytes | None:
    with failing_to("read", path):
        store = store_of(path)
        if isinstance(store, bucket.Buckets):  # Asking first would be a second request.
            with suppress(FileNotFoundError):
                return store.read(path, 0, None)
            return None
    return read(path) if stat(path).exists else None


def stat(path: str) -> File:
    with failing_to("look up", path):
        return store_of(path).stat(path)


def walk(folder: str) -> list[File]:
    """Every file below `folder`, hidden ones too, in no set order."""
    with failing_to("list", folder):
        return store_of(folder).walk(folder)


class Contents(NamedTuple):
    files: list[File]
    links: list[str]


def walk_own(folder: str) -> Contents:
    """As `walk`, but a link is named rather than followed."""
    with failing_to("list", folder):
        return Contents(*local.walk_own(folder)) if is_local(folder) else Contents(walk(folder), [])


def sync_all(folder: str) -> None:
    """A bucket's object is durable once it is there."""
    if is_local(folder):
        with failing_to("sync", folder):
            local.sync_all(folder)


def delete(paths: Iterable[str]) -> None:
    """Remove those of the files that exist."""
    if listed := list(paths):
        with failing_to("delete", listed[0]):
            store_of(listed[0]).delete(listed)
