"""Pairs of close vectors, without comparing all pairs: a k-d tree whose halves overlap."""

from collections.abc import Iterator

import numpy as np

from ..transforms._sample import Array
from .likeness import LEAST_CORRELATION, UNIT

MARGIN = 20
"""Vectors this near to a cut go to both sides of it, as a copy may have fallen on the other."""
_LARGEST_OVERLAP = 0.08
"""Of a node, on each side of its cut. It bounds the work when all pictures are alike."""
_LEAF = 512
_NEAREST = 3
_IS_EARLIER = np.tri(_LEAF, k=-1, dtype=bool)


def close_pairs(vectors: Array) -> Array:
    """(N, 2) positions: each vector with its few nearest earlier ones, which joins a cluster."""
    count = len(vectors)
    codes = [_pairs_in(vectors, leaf) @ (count, 1) for leaf in _leaves(vectors)]
    return np.column_stack(np.divmod(np.unique(np.concatenate(codes)), max(1, count)))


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


def _pairs_in(vectors: Array, leaf: Array) -> Array:
    points = vectors[leaf].astype(np.float32)
    products = points @ points.T
    is_close = (products >= LEAST_CORRELATION * UNIT**2) & _IS_EARLIER[: len(leaf), : len(leaf)]
    later = np.flatnonzero(is_close.any(axis=1))
    scores = products[later] * is_close[later]
    pairs = [np.empty((0, 2), np.int64)]
    for _ in range(_NEAREST if len(later) else 0):
        nearest = np.arange(len(later)), scores.argmax(axis=1)
        pairs.append(np.column_stack([leaf[nearest[1]], leaf[later]])[scores[nearest] > 0])
        scores[nearest] = 0
    return np.concatenate(pairs)
