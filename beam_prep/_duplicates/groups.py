"""Groups of images: the connected components of their links."""

from collections.abc import Collection, Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..transforms._sample import Array

LINK = np.dtype([("first", "<i8"), ("second", "<i8"), ("kind", "u1")])


class Kind(IntEnum):
    EQUAL = 0
    NEAR = 1
    NAMED = 2
    """Their names say that they come from one original."""
    MOVING = 3
    """Neighbouring frames of a video."""
    STILL = 4
    """Neighbours that show one scene, which does not drift: a video, or parts under a camera."""


COPIES = (Kind.EQUAL, Kind.NEAR)


class Groups(NamedTuple):
    """The images that are in a group, in order, and the lowest number in the group of each."""

    numbers: Array
    firsts: Array

    def first_of(self, numbers: ArrayLike) -> Array:
        """An image that is in no group stands for itself."""
        numbers = np.asarray(numbers, np.int64)
        if not len(self.numbers):
            return numbers
        places = np.searchsorted(self.numbers, numbers).clip(max=len(self.numbers) - 1)
        return np.where(self.numbers[places] == numbers, self.firsts[places], numbers)

    def has(self, numbers: ArrayLike) -> Array:
        ends = (np.searchsorted(self.numbers, numbers, side) for side in ("left", "right"))
        return np.not_equal(*ends)

    def members(self) -> Iterator[Array]:
        order = np.argsort(self.firsts, kind="stable")
        if len(order):
            yield from np.split(
                self.numbers[order], np.flatnonzero(np.diff(self.firsts[order])) + 1
            )


def links_between(firsts: ArrayLike, seconds: ArrayLike, kind: Kind) -> Array:
    """LINK records. That of an image with itself is left out."""
    links: Array = np.empty(np.size(firsts), LINK)
    links["first"], links["second"], links["kind"] = firsts, seconds, kind
    return links.compress(links["first"] != links["second"])


def group(links: Array, kinds: Collection[Kind]) -> Groups:
    chosen = links[np.isin(links["kind"], list(kinds))]
    return _components(chosen["first"], chosen["second"])


def _components(firsts: Array, seconds: Array) -> Groups:
    """Union-find on whole arrays: hang each root under a lower one, then flatten the trees."""
    numbers, places = np.unique(np.concatenate([firsts, seconds]), return_inverse=True)
    ends, roots = places.reshape(2, -1), np.arange(len(numbers))
    while ends.size:
        np.minimum.at(roots, ends.max(axis=0), ends.min(axis=0))
        while (roots[roots] != roots).any():
            roots = roots[roots]
        ends = roots[ends]
        ends = ends[:, ends[0] != ends[1]]
    return Groups(numbers, numbers[roots])
