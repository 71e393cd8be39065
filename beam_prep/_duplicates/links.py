"""From fingerprints to the links between copies, one cell at a time.

Copies share a cell, so each cell can go to another worker. `find_links` is the same in a loop.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from ..transforms._sample import Array
from .groups import LINK, Kind, group, links_between
from .neighbours import MARGIN, close_pairs
from .similarity import IS_SYMMETRIC, are_copies, features, unmirrored

_CUTS = np.flatnonzero(IS_SYMMETRIC)[[0, 3, 4, 1, 7, 5]]
"""The signs of these features, the lowest frequencies that mirrors keep, number a cell."""
_CELLS = 2 ** len(_CUTS)
_PLAIN_CELLS, _NAME_CELLS = _CELLS, 2 * _CELLS


def cells_of(fingerprints: Array) -> Iterator[tuple[int, Array]]:
    """Each cell's number, with the positions of the fingerprints that belong in it."""
    vectors = features(fingerprints)
    is_plain, values = np.asarray(~vectors.any(axis=1)), vectors[:, _CUTS]
    home = (values > 0) @ (1 << np.arange(len(_CUTS)))
    by_digest = _PLAIN_CELLS + (fingerprints["digest"] % _CELLS).astype(np.int64)
    by_name = _NAME_CELLS + (fingerprints["original"] % _CELLS).astype(np.int64)
    choices = [
        (np.where(is_plain, by_digest, home), np.ones(len(home), bool)),
        (by_name, fingerprints["original"] != 0),
    ]
    # A fingerprint also goes across the two nearest cuts, if it lies close to them.
    nearest = np.argsort(np.abs(values), axis=1, kind="stable")[:, :2]
    is_near = (np.take_along_axis(np.abs(values), nearest, axis=1) < MARGIN) & ~is_plain[:, None]
    for cuts in ([0], [1], [0, 1]):
        choices.append((home ^ (1 << nearest[:, cuts]).sum(axis=1), is_near[:, cuts].all(axis=1)))

    cells = np.concatenate([cell[is_chosen] for cell, is_chosen in choices])
    positions = np.concatenate([np.flatnonzero(is_chosen) for _, is_chosen in choices])
    return ((cell, positions[cells == cell]) for cell in np.unique(cells).tolist())


def link_cell(cell: int, fingerprints: Array) -> Array:
    """The links within one cell, whatever the order of its fingerprints."""
    order = np.argsort(fingerprints["number"])
    numbers = fingerprints["number"][order]
    if cell >= _NAME_CELLS:
        return _link_same(numbers, fingerprints["original"][order], Kind.NAMED)[0]
    equal, distinct = _link_same(numbers, fingerprints["digest"][order], Kind.EQUAL)
    vectors, rows = features(fingerprints), order[distinct]
    near = np.empty(0, LINK)
    for candidates in close_pairs(unmirrored(vectors[rows])):
        pairs = rows[candidates]
        firsts = group(near, [Kind.NEAR]).first_of(fingerprints["number"][pairs])
        is_apart = firsts[:, 0] != firsts[:, 1]
        copies = firsts[is_apart][are_copies(fingerprints, vectors, pairs[is_apart])]
        near = np.concatenate([near, links_between(copies[:, 0], copies[:, 1], Kind.NEAR)])
    joined = group(near, [Kind.NEAR])
    return np.concatenate([equal, links_between(joined.firsts, joined.numbers, Kind.NEAR)])


def _link_same(numbers: Array, values: Array, kind: Kind) -> tuple[Array, Array]:
    """A link to each picture from the first with its value; and the positions of those firsts."""
    _, firsts, which = np.unique(values, return_index=True, return_inverse=True)
    return links_between(numbers[firsts[which]], numbers, kind), np.sort(firsts)


def find_links(fingerprints: Array) -> Array:
    """LINK records, sorted: about one for each picture that is a copy of another."""
    cells = cells_of(fingerprints)
    return links_from(link_cell(cell, fingerprints[rows]).tobytes() for cell, rows in cells)


def links_from(blobs: Iterable[bytes]) -> Array:
    """The links of all cells, each once."""
    links = np.frombuffer(b"".join(blobs), LINK)
    links = links[np.lexsort([links[name] for name in ("kind", "second", "first")])]
    is_new = np.ones(len(links), bool)
    is_new[1:] = links[1:] != links[:-1]
    return links[is_new]
