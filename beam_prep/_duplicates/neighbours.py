"""Pairs of close vectors, without comparing all pairs: a k-d tree whose halves overlap."""

from collections.abc import Iterator

import numpy as np

from ..transforms._sample import Array
from .similarity import LEAST_CROP_CORRELATION, UNIT

MARGIN = 35
"""Vectors this near to a cut go to both sides of it, as a copy may have fallen on the other."""
_LARGEST_OVERLAP = 0.08
"""Of a node, on each side of its cut. It bounds the work when all images are alike."""
_LEAF = 1024
_NEAREST = 3
_ROWS_AT_ONCE = 128
"""Of a leaf. Their products with the others stay in the processor's cache."""
_IS_EARLIER = np.tri(_ROWS_AT_ONCE, k=-1, dtype=np.float32)


def close_pairs(vectors: Array) -> list[Array]:
    """(N, 2) positions: each vector with the nearest earlier one, then with the second nearest...

    Pairs with earlier vectors only are enough to join a cluster, however large it is.
    """
    pieces = (pairs for leaf in _leaves(vectors) for pairs in _pairs_in(vectors, leaf))
    found = np.concatenate([np.empty((0, 3), np.int32), *pieces])
    found = found[np.lexsort(found.T)]
    found = found[np.diff(found, axis=0, prepend=-1).any(axis=1)]  # Leaves overlap.
    earlier, _, later = found.T
    ranks = np.arange(len(later)) - np.searchsorted(later, later)
    pairs = np.column_stack([earlier, later])
    return [pairs[ranks.clip(max=_NEAREST - 1) == rank] for rank in range(_NEAREST)]


def _leaves(vectors: Array) -> Iterator[Array]:
    nodes = [np.flatnonzero(vectors.any(axis=1))]
    while nodes:
        node = nodes.pop()
        if len(node) <= _LEAF:
            yield node
            continue
        axis = vectors[node[:: len(node) // 256]].var(axis=0).argmax()
        values = vectors[node, axis]
        order = np.argsort(values, kind="stable")
        values, middle, most = values[order], len(node) // 2, int(len(node) * _LARGEST_OVERLAP)
        low, high = np.searchsorted(values, [values[middle] - MARGIN, values[middle] + MARGIN])
        nodes.append(np.sort(node[order[: min(high, middle + most)]]))
        nodes.append(np.sort(node[order[max(low, middle - most) :]]))


def _pairs_in(vectors: Array, leaf: Array) -> Iterator[Array]:
    """Rows of an earlier position, a distance, and a later position."""
    points = vectors[leaf].astype(np.float32)
    for start in range(0, len(leaf), _ROWS_AT_ONCE):
        own = points[start : start + _ROWS_AT_ONCE]
        products, rows = own @ points[: start + len(own)].T, np.arange(len(own))
        products[:, start:] *= _IS_EARLIER[: len(own), : len(own)]
        for _ in range(_NEAREST):
            nearest = rows, products.argmax(axis=1)
            found = np.column_stack(
                [leaf[nearest[1]], UNIT**2 - products[nearest], leaf[start + rows]]
            )
            yield found[products[nearest] >= LEAST_CROP_CORRELATION * UNIT**2].astype(np.int32)
            products[nearest] = 0
