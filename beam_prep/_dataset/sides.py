"""The side of every sample under `--resplit`: where it lay before, or else where it is dealt."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from .._errors import DataError
from .._model.randomness import digest
from .._model.settings import Settings
from .._model.split_names import find
from ..transforms._sample import Array
from .earlier import Earlier
from .grouping import group_samples
from .inputs import evaluation_rank
from .ledger import NONE, History, Ledger, as_fractions, identities
from .splitting import deal, holdings_of
from .survey import Columns

_NOTABLE_SHARE = 0.1
"""How far a split's share may be from the one asked for without a warning."""


class Sides(NamedTuple):
    ledger: Ledger
    """Its first entries are those of the dealt samples, in order."""
    warnings: list[str]


def choose_sides(
    settings: Settings,
    columns: Columns,
    classes: Sequence[str],
    links: Array,
    variants: Array,
    earlier: Earlier | None,
) -> Sides:
    """It depends on the samples' bytes, their classes' names and the seed, and on no order."""
    shares, dealt = as_fractions(settings.shares or {}), columns.dealt
    held = earlier.ledger if earlier and earlier.holds else Ledger([], b"")
    entries = held.look_up(dealt)
    _to_rows_and_name_order(columns, classes)
    leaders, loosened = group_samples(columns, links, variants, entries["side"], [*shares.values()])
    sides = _deal_groups(settings.split_seed, shares, columns, leaders, entries["side"])

    has_moved = (entries["side"] != NONE) & (entries["side"] != sides)
    entries["moved_from"][has_moved] = entries["side"][has_moved]
    entries["key"], entries["content"], entries["side"] = dealt["key"], dealt["content"], sides
    departed = held.entries[~np.isin(identities(held.entries), identities(entries))]
    records = entries.tobytes() + departed.tobytes()
    ledger = Ledger(list(shares), records, shares, settings.split_seed, held.based_on)
    warnings = _share_warnings(shares, sides[dealt["decides"]])
    if loosened:
        warnings.append(
            f"{loosened:,} images show one scene, as under a fixed camera, and are split singly; "
            "if they are frames of a video, keep stretches of it together with --group-by"
        )
    return Sides(replace(ledger, history=_history(ledger, dealt, earlier)), warnings)


def _to_rows_and_name_order(columns: Columns, classes: Sequence[str]) -> None:
    """In place, as the labels are most of what this worker holds."""
    labels = columns.labels
    labels["index"] = np.searchsorted(columns.dealt["index"], labels["index"])
    ids = np.arange(max(len(classes), labels["label"].max(initial=0) + 1), dtype=np.int32)
    ids[: len(classes)] = np.unique(np.array(classes, str), return_inverse=True)[1]
    labels["label"] = ids[labels["label"]]


def _deal_groups(
    seed: int, shares: dict[str, float], columns: Columns, leaders: Array, earlier: Array
) -> Array:
    decides, tickets = columns.dealt["decides"], _tickets(columns.dealt["content"], seed)
    sizes = np.bincount(leaders[decides], minlength=len(leaders)).astype(np.int32)
    _refuse_too_few(sizes, len(shares))
    is_followers = sizes[leaders] == 0
    lowest = np.ones(len(leaders))
    np.minimum.at(lowest, leaders[decides | is_followers], tickets[decides | is_followers])

    # Where a group has been on several sides, the last that is assigned here wins.
    sides = np.full(len(leaders), NONE, np.int8)
    names = list(shares)
    for side in sorted(range(len(names)), key=lambda side: evaluation_rank(names[side])):
        sides[leaders[earlier == side]] = side
    # Samples that only this recipe lists come second, so that they move no other.
    own_sizes = np.bincount(leaders[is_followers], minlength=len(leaders)).astype(np.int32)
    for weights, labels in ((sizes, columns.labels), (own_sizes, columns.labels[:0])):
        groups = np.flatnonzero(weights)
        if (sides[groups] == NONE).any():
            groups = groups[np.argsort(lowest[groups], kind="stable")]
            numbers = np.empty(len(leaders), np.int32)
            numbers[groups] = np.arange(len(groups))
            holdings = holdings_of(numbers[leaders], labels)
            sides[groups] = deal(
                weights[groups], holdings, [*shares.values()], lowest[groups], sides[groups]
            )
    return sides[leaders]


def _tickets(contents: Array, seed: int) -> Array:
    """From 0 to 1, by SplitMix64's finaliser."""
    mixed = contents + np.uint64(int.from_bytes(digest("resplit", seed)[:8]))
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return (mixed >> np.uint64(11)) / 2**53


def _refuse_too_few(sizes: Array, splits: int) -> None:
    if (groups := np.count_nonzero(sizes)) < splits:
        raise DataError(
            f"--resplit asks for {splits} splits, but the {sizes.sum():,} samples make only "
            f"{groups}, as duplicates, groups and the frames of a video stay together; ask for "
            "fewer, or say with --group-by what belongs together, "
            r"as '(.*)\d\d' does for 100 frames each"
        )


def _history(ledger: Ledger, dealt: Array, earlier: Earlier | None) -> History:
    if earlier is None:
        return History(new=int(np.count_nonzero(dealt["decides"])))
    old = earlier.ledger
    if earlier.is_own and earlier.holds and old.records == ledger.records:
        return old.history  # The same job again, which may be resuming.
    found = [find(name, ledger.splits) for name in old.splits]
    same = np.array(
        [*(ledger.splits.index(one[0]) if one else len(ledger.splits) for one in found), NONE]
    )
    before = same[old.look_up(dealt)["side"]][dealt["decides"]]
    now = ledger.entries["side"][: len(dealt)][dealt["decides"]]
    kept, new = (int(np.count_nonzero(before == sides)) for sides in (now, NONE))
    return History(kept, len(now) - kept - new, new, is_afresh=not earlier.holds)


def _share_warnings(shares: dict[str, float], sides: Array) -> list[str]:
    counts = np.bincount(sides, minlength=len(shares)).tolist()
    return [
        f"{name} has {count / len(sides):.0%} of the images instead of {share:.0%}, because "
        "related images stay together, and those of an earlier version where they were"
        for (name, share), count in zip(shares.items(), counts, strict=True)
        if abs(count - len(sides) * share) > max(1, len(sides) * _NOTABLE_SHARE)
    ]
