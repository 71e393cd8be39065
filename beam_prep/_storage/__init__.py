"""File access, on a local disk or in a bucket. A path is always literal, never a pattern."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, partial
from typing import Protocol, TypeVar

from .._errors import RunError
from .._model.reference import File
from . import bucket, local
from .paths import is_local
from .plain_http import Answer

T = TypeVar("T")

READ_AHEAD = 64
"""Requests that may be under way at once, to hide a bucket's latency."""
_FITS_A_SOCKET = 64 << 10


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


def read_pieces(file: File, piece: int = 16 << 20) -> Iterator[bytes]:
    for start in range(0, file.size, piece):
        yield read(file.path, start, min(piece, file.size - start))


def read_later(file: File) -> Callable[[], bytes]:
    """Start fetching a remote file now. Calling the result waits for it."""
    if extent := file.extent:
        member = partial(read, extent.container, extent.offset, extent.length)
        return member if is_local(extent.container) else _fetchers().submit(member).result
    if is_local(path := file.path):
        return partial(read, path)
    with failing_to("read", path):
        store = store_of(path)
        answer = (
            isinstance(store, bucket.Buckets) and file.size <= _FITS_A_SOCKET and store.ask(path)
        )
    return partial(_collect, answer, path) if answer else _fetchers().submit(read, path).result


def _collect(answer: Answer, path: str) -> bytes:
    with suppress(OSError):
        if (body := answer()) is not None:
            return body
    return read(path)


def ahead(items: Iterable[T]) -> Iterator[T]:
    """Yield `items` while staying some way ahead, so that the reads they start overlap."""
    waiting: deque[T] = deque()
    for item in items:
        waiting.append(item)
        if len(waiting) > READ_AHEAD:
            yield waiting.popleft()
    yield from waiting


def stat(path: str) -> File:
    with failing_to("look up", path):
        return store_of(path).stat(path)


def walk(folder: str) -> list[File]:
    """Every file below `folder`, hidden ones too, in no set order."""
    with failing_to("list", folder):
        return store_of(folder).walk(folder)


def delete(paths: Iterable[str]) -> None:
    """Remove those of the files that exist."""
    if listed := list(paths):
        with failing_to("delete", listed[0]):
            store_of(listed[0]).delete(listed)


@cache
def _fetchers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(READ_AHEAD)


# A forked process has none of its parent's threads.
os.register_at_fork(after_in_child=_fetchers.cache_clear)
