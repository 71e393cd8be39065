"""From fingerprints to the links between related images, one cell at a time.

Relatives share a cell, so each cell can go to another worker. `find_links` is the same in a loop.
"""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ..transforms._sample import Array
from .fingerprints import FINGERPRINT
from .groups import LINK, Kind, group, links_between
from .names import NAME
from .neighbours import MARGIN, close_pairs
from .sequences import FRAME, frames_of, link_frames
from .similarity import are_copies, feature, features, unturned

_CUTS = np.array(
    [
        (feature(*one), feature(*one[::-1]))
        for one in ((0, 2), (2, 2), (0, 4), (2, 4), (4, 4), (0, 6))
    ]
)
"""The lowest frequencies that mirrors keep, each with the one that a quarter turn makes of it.
The signs of their sums number a cell."""
_MOST_CELLS = 2 ** len(_CUTS)
_PICTURES_IN_CELL = 32_768
_ORIGINAL = np.dtype([("number", "<i8"), ("original", "<u8")])


class _By(IntEnum):
    """What the members of a cell share."""

    FEATURES = 0
    DIGEST = 1
    ORIGINAL = 2
    STEM = 3


class Prints(NamedTuple):
    """A FINGERPRINT and a NAME for each of some images."""

    fingerprints: Array
    names: Array
    total: int
    """Of the whole dataset's images."""


def cells_of(prints: Prints) -> Iterator[tuple[int, Array]]:
    """Each cell's number, with the records that belong in it."""
    fingerprints, names, total = prints
    # A cropped copy can fall across a cut, so there are no more cuts than the size calls for.
    cuts = _CUTS[: ((max(total, 1) - 1) // _PICTURES_IN_CELL).bit_length()]
    vectors, count = features(fingerprints), 2 ** len(cuts)
    is_plain = np.asarray(~vectors.any(axis=1))

    def cells(by: _By, records: Array, rows: Array, places: Array) -> Iterator[tuple[int, Array]]:
        for place in np.unique(places % count).tolist():
            yield by * _MOST_CELLS + place, records[rows[places % count == place]]

    rows = np.flatnonzero(~is_plain)
    chosen, places = _places(vectors[rows][:, cuts].sum(axis=2))
    yield from cells(_By.FEATURES, fingerprints, rows[chosen], places)
    rows = np.flatnonzero(is_plain)
    yield from cells(_By.DIGEST, fingerprints, rows, fingerprints["digest"][rows])
    rows, originals = np.flatnonzero(names["original"]), np.empty(len(names), _ORIGINAL)
    originals["number"], originals["original"] = fingerprints["number"], names["original"]
    yield from cells(_By.ORIGINAL, originals, rows, names["original"][rows])
    rows, frames = np.flatnonzero(names["stem"]), frames_of(fingerprints["number"], names, vectors)
    yield from cells(_By.STEM, frames, rows, names["stem"][rows])


def _places(values: Array) -> tuple[Array, Array]:
    """Rows and their cells. A row also goes across the two nearest cuts, if it lies near them."""
    rows, places = np.arange(len(values)), (values > 0) @ (1 << np.arange(values.shape[1]))
    for nearest in np.argsort(np.abs(values), axis=1, kind="stable").T[:2]:
        is_near = np.abs(values[rows, nearest[rows]]) < 2 * MARGIN  # They are sums of two.
        across = places[is_near] ^ (1 << nearest[rows[is_near]])
        rows, places = np.concatenate([rows, rows[is_near]]), np.concatenate([places, across])
    return rows, places


def link_cell(cell: int, records: bytes) -> Array:
    """The links within one cell, whatever the order of its records."""
    by = cell // _MOST_CELLS
    if by == _By.STEM:
        return link_frames(np.frombuffer(records, FRAME))
    if by == _By.ORIGINAL:
        return _link_same(np.frombuffer(records, _ORIGINAL), "original", Kind.NAMED)[0]
    fingerprints = np.frombuffer(records, FINGERPRINT)
    equal, rows = _link_same(fingerprints, "digest", Kind.EQUAL)
    vectors, near = features(fingerprints), np.empty(0, LINK)
    for candidates in close_pairs(unturned(vectors[rows])):
        pairs = rows[candidates]
        firsts = group(near, [Kind.NEAR]).first_of(fingerprints["number"][pairs])
        is_apart = firsts[:, 0] != firsts[:, 1]
        copies = firsts[is_apart][are_copies(fingerprints, vectors, pairs[is_apart])]
        near = np.concatenate([near, links_between(copies[:, 0], copies[:, 1], Kind.NEAR)])
    joined = group(near, [Kind.NEAR])
    return np.concatenate([equal, links_between(joined.firsts, joined.numbers, Kind.NEAR)])


def _link_same(records: Array, field: str, kind: Kind) -> tuple[Array, Array]:
    """A link to each image from the first with its value; and those firsts' rows, by value."""
    order = np.argsort(records["number"])
    numbers = records["number"][order]
    _, firsts, which = np.unique(records[field][order], return_index=True, return_inverse=True)
    return links_between(numbers[firsts[which]], numbers, kind), order[firsts]


def find_links(fingerprints: Array, names: Array | None = None) -> Array:
    """LINK records, sorted: about one for each image that is related to another."""
    names = np.zeros(len(fingerprints), NAME) if names is None else names
    cells = cells_of(Prints(fingerprints, names, len(fingerprints)))
    return links_from(link_cell(cell, records.tobytes()).tobytes() for cell, records in cells)


def links_from(blobs: Iterable[bytes]) -> Array:
    """The links of all cells, each once."""
    links = np.frombuffer(b"".join(blobs), LINK)
    links = links[np.lexsort([links[name] for name in ("kind", "second", "first")])]
    is_new = np.ones(len(links), bool)
    is_new[1:] = links[1:] != links[:-1]
    return links[is_new]
