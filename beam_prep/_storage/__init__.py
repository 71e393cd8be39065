"""File access, on a local disk or in a bucket. A path is always literal, never a pattern."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from typing import TypeVar

from .._model.reference import File
from .archives.members import member, opened, read_member, read_pieces, read_range, read_start
from .cloud import bucket
from .cloud.plain_http import Answer
from .paths import is_local
from .stores import (
    delete,
    failing_to,
    read,
    read_if_present,
    stat,
    store_of,
    sync_all,
    walk,
    walk_own,
)

__all__ = [
    "READ_AHEAD",
    "ahead",
    "delete",
    "failing_to",
    "member",
    "opened",
    "read",
    "read_if_present",
    "read_later",
    "read_pieces",
    "read_range",
    "read_start",
    "stat",
    "store_of",
    "sync_all",
    "walk",
    "walk_own",
]

T = TypeVar("T")

READ_AHEAD = 64
"""Requests that may be under way at once, to hide a bucket's latency."""
_FITS_A_SOCKET = 64 << 10


def read_later(file: File) -> Callable[[], bytes]:
    """Start fetching a remote file now. Calling the result waits for it."""
    if (data := file.data) is not None:
        return lambda: data
    if extent := file.extent:
        content = partial(read_member, file, extent)
        return content if is_local(extent.container) else _fetchers().submit(content).result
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


@cache
def _fetchers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(READ_AHEAD)


# A forked process has none of its parent's threads.
os.register_at_fork(after_in_child=_fetchers.cache_clear)
