"""Which sample of the new version is which of the old, when keys may be spelt in other ways."""

import numpy as np

from ..transforms._sample import Array

NONE = -1

_LIKENESSES = (
    ("split", "key", "content"),
    ("key", "content"),
    ("path", "content"),
    ("split", "key"),
    ("key",),
    ("content",),
    ("split", "path"),
    ("path",),
)
"""The surest first."""
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def match(old: Array, new: Array) -> Array:
    """(N, 2) rows of each version's entries, or `NONE`: the new in order, and then the removed."""
    partners = np.full(len(new), NONE)
    is_free = np.ones(len(old), bool)

    def pair(fields: tuple[str, ...], may_old: Array, may_new: Array) -> None:
        ours, theirs = (
            np.flatnonzero(is_free & may_old),
            np.flatnonzero((partners == NONE) & may_new),
        )
        digests = _digests(old[ours], fields), _digests(new[theirs], fields)
        _, first, second = np.intersect1d(*digests, return_indices=True)
        partners[theirs[second]], is_free[ours[first]] = ours[first], False

    for fields in _LIKENESSES:
        is_by_bytes = fields == ("content",)  # Files that cannot be read have none to share.
        pair(fields, *((one["content"] != 0) | (not is_by_bytes) for one in (old, new)))
    pair(("name",), _is_unique(old["name"]), _is_unique(new["name"]))
    removed = np.flatnonzero(is_free)
    rows = [*partners, *removed], [*range(len(new)), *[NONE] * len(removed)]
    return np.array(rows, np.int64).T


def _digests(entries: Array, fields: tuple[str, ...]) -> Array:
    """Those that are alike in all the fields are told apart by their order."""
    digests = np.zeros(len(entries), np.uint64)
    for name in fields:
        digests = (digests ^ entries[name]) * _MIXER
    order = np.argsort(digests, kind="stable")
    ranks = np.arange(len(order)) - np.searchsorted(digests[order], digests[order])
    digests[order] += ranks.astype(np.uint64)
    return digests


def _is_unique(values: Array) -> Array:
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    is_unique: Array = counts[which] == 1
    return is_unique
