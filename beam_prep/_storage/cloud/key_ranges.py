"""Listing a bucket by many ranges of keys at once.

A listing comes in pages, and each page says where the next begins, so one listing waits for a
thousand answers in turn for each million keys. But the keys form a tree, by their characters, and
any branch can be listed by its prefix. Each page shows where the tree forks, and what remains of
its range is cut there. The ranges never overlap, and nothing need be known about the names.

This needs a server that lists in the order of the keys. Some go folder by folder, and would lose
keys without a sign, so any that is not known to keep the order is followed page by page.
"""

import heapq
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import NamedTuple

from .bucket_settings import FAST

_AT_ONCE = 32
_LAST_CHARACTER = "\U0010ffff"


class Page(NamedTuple):
    """One answer to a listing, in columns."""

    keys: list[str]
    sizes: list[int]
    modified: list[int]
    token: str | None
    """Set if more pages follow."""
    is_in_key_order: bool
    """Whether the server is known to list so, and from any key that it is given."""


class KeyRange(NamedTuple):
    """The keys that start with `prefix` and come after `after`."""

    prefix: str
    after: str = ""
    skips_branch: bool = False
    """Whether the keys that start with `after` are left out as well."""
    token: str | None = None

    @property
    def start(self) -> str:
        return self.after + _LAST_CHARACTER if self.skips_branch else self.after

    def skips(self, key: str) -> bool:
        return key.startswith(self.after) if self.skips_branch else key == self.after


ListPage = Callable[[KeyRange], Page]


def list_ranges(list_page: ListPage, ranges: Iterable[KeyRange]) -> Iterator[Page]:
    """Every page of `ranges`, in no set order."""
    return _list(list_page, ranges, None)


def divide(list_page: ListPage, prefix: str, wanted: int) -> Iterator[Page | KeyRange]:
    """Just enough pages of `prefix` to leave `wanted` ranges or more, and then those ranges."""
    ranges = [KeyRange(prefix)]
    while 0 < len(ranges) < wanted:
        branches: list[KeyRange] = []
        yield from _list(list_page, ranges, branches)
        ranges = branches
    yield from sorted(ranges, key=_urgency)


def _list(
    list_page: ListPage, ranges: Iterable[KeyRange], branches: list[KeyRange] | None
) -> Iterator[Page]:
    """With `branches`, go one level down the tree, and leave there the branches that are found."""
    waiting = sorted((_urgency(one), one) for one in ranges)
    asked: dict[Future[Page], KeyRange] = {}
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        while waiting or asked:
            while waiting and len(asked) < _AT_ONCE:
                _, key_range = heapq.heappop(waiting)
                asked[pool.submit(list_page, key_range)] = key_range
            for answer in wait(asked, return_when=FIRST_COMPLETED).done:
                key_range = asked.pop(answer)
                page = _within(key_range, answer.result())
                # A cut may cost a request that finds nothing, so none is made while there is work.
                for rest in _rest(key_range, page, may_cut=len(waiting) < _AT_ONCE):
                    if branches is None or rest.skips_branch:
                        heapq.heappush(waiting, (_urgency(rest), rest))
                    else:
                        branches.append(rest)
                yield page


def _urgency(key_range: KeyRange) -> tuple[int, str, str]:
    """Nearest the root first: those ranges hold the most keys, and lead to further ranges."""
    return len(key_range.prefix), key_range.prefix, key_range.after


def _within(key_range: KeyRange, page: Page) -> Page:
    """Google's listings include the key that they start from."""
    keys = page.keys
    first = next((n for n, key in enumerate(keys) if not key_range.skips(key)), len(keys))
    if first < len(keys) and key_range.skips(keys[-1]):
        raise OSError(f"the server cannot list from a given key; set {FAST}=0")
    return page._replace(
        keys=keys[first:], sizes=page.sizes[first:], modified=page.modified[first:]
    )


def _rest(key_range: KeyRange, page: Page, *, may_cut: bool) -> Iterator[KeyRange]:
    """What follows `page` in its range, as up to three ranges."""
    if not page.token:
        return
    if not (page.keys and page.is_in_key_order):
        yield key_range._replace(token=page.token)
        return
    first, last = page.keys[0], page.keys[-1]
    fork = _shared_length(key_range.after or first, last)
    # One cut parts the fork's further branches from all that lies beyond them. If the page is
    # deep inside one branch, that one is probably long, and a second cut sets it apart too.
    is_deep = _shared_length(first, last) > fork + 1
    depths = [fork + 1, fork] if is_deep else [fork]
    after, skips_branch = last, False
    for depth in depths:
        if may_cut and depth > len(key_range.prefix):
            yield KeyRange(last[:depth], after, skips_branch)
            after, skips_branch = last[:depth], True
    yield KeyRange(key_range.prefix, after, skips_branch)


def _shared_length(one: str, other: str) -> int:
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071 - By character, as is meant.
