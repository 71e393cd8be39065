"""The groups of samples that a split keeps together.

Firm links always hold: equal pixels, copies that are labelled alike, names, and moving video.
Loose links join images of one scene whose labels differ or which do not drift. Those may be a
video too, or different parts under a fixed camera, so they hold unless the dataset is made of them.
"""

from typing import NamedTuple

import numpy as np

from .._duplicates.groups import Kind, group, links_between
from ..transforms._sample import Array
from .ledger import NONE
from .splitting import holdings_of
from .survey import Columns

MANY_PARTS = 5
FIRM = Kind.EQUAL, Kind.NAMED, Kind.MOVING


class Grouping(NamedTuple):
    leaders: Array
    """For each dealt sample: the row of the first in its group."""
    loosened: int
    """The samples of the scenes that were broken up."""


def group_samples(
    columns: Columns, links: Array, variants: Array, earlier: Array, shares: list[float]
) -> Grouping:
    """`earlier` has each dealt sample's side, and the labels of `columns` name rows of `dealt`."""
    indexes = columns.dealt["index"]
    is_named = np.isin(links["first"], named := columns.groups["index"])
    is_named |= np.isin(links["second"], named)
    is_guess = np.isin(links["kind"], [Kind.MOVING, Kind.STILL]) & is_named
    links = np.concatenate(
        [
            links[~is_guess],  # The user's own groups take the place of sequences.
            links_between(variants["leader"], variants["index"], Kind.NAMED),
            *map(_links_by_name, (columns.groups, columns.pictures)),
        ]
    )
    parts, scenes = (
        np.searchsorted(indexes, group(links, kinds).first_of(indexes)).astype(np.int32)
        for kinds in (FIRM, tuple(Kind))
    )
    if (parts == scenes).all():
        return Grouping(parts, 0)
    is_broken = _cannot_stay_whole(columns, parts, scenes, earlier, shares)[scenes]
    loosened = np.count_nonzero(is_broken & columns.dealt["decides"])
    return Grouping(np.where(is_broken, parts, scenes), int(loosened))


def _links_by_name(named: Array) -> Array:
    _, firsts, which = np.unique(named["value"], return_index=True, return_inverse=True)
    return links_between(named["index"][firsts[which]], named["index"], Kind.NAMED)


def _cannot_stay_whole(
    columns: Columns, parts: Array, scenes: Array, earlier: Array, shares: list[float]
) -> Array:
    """By a scene's first row."""
    count, decides = len(scenes), columns.dealt["decides"]
    part_counts = np.bincount(scenes[np.unique(parts[decides])], minlength=count)
    sizes = np.bincount(scenes[decides], minlength=count)
    fits_no_split = sizes > max(shares) * sizes.sum()

    held = holdings_of(scenes, columns.labels)
    is_most = held.samples > max(shares) * np.bincount(held.classes, held.samples)[held.classes]
    is_a_class = np.isin(
        np.arange(count), held.groups[is_most & (2 * held.samples > sizes[held.groups])]
    )

    known = np.unique(np.column_stack([scenes, earlier])[earlier != NONE], axis=0)
    was_broken = np.bincount(known[:, 0], minlength=count) > 1
    is_large = (part_counts >= MANY_PARTS) & (is_a_class | was_broken)
    broken: Array = is_large | (fits_no_split & (part_counts >= max(2, len(shares))))
    return broken
