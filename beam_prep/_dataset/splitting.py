"""Dealing groups of samples to splits, so that sizes and classes both follow the shares.

Each class, rarest first, is given a group in every split that has room for one. The other groups
then go, again by their rarest class, to the split that most lacks it. Last, groups are moved or
swapped while that brings the sizes closer to the shares and takes no class out of a split.

Every group has a ticket, a hash between 0 and 1, and each split has its share of that range.
Wherever there is a choice, a split takes the groups whose tickets are nearest to its range, so a
dataset that grows is dealt much as it was.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..transforms._sample import Array

_UNPLACED = -1
_CANDIDATES = 16
"""Groups compared when a split is given its first of a class."""
_OWED = 2
"""A split keeps room for a class if its share of that class comes to this many samples."""
_TRADERS = 200
"""Groups of each split that are tried in a swap."""
_MOST_TRADES = 200
_NUDGE = 0.4
"""In samples: too little to unsettle a class that divides evenly."""


class Holdings(NamedTuple):
    """How many samples of a group show a class: a row for each pair that occurs, by group."""

    groups: Array
    classes: Array
    samples: Array


def holdings_of(groups: Array, labels: Array) -> Holdings:
    """`labels` name positions in `groups`.

    Each group and class is one number, sorted in place: `np.unique` takes twice the memory.
    """
    width = int(labels["label"].max(initial=0)) + 1
    is_small = width * len(groups) < 2**31
    cells = groups[labels["index"]].astype(np.int32 if is_small else np.int64)
    cells *= width
    cells += labels["label"]
    cells.sort()
    is_start = np.ones(len(cells) + 1, bool)
    is_start[1:-1] = cells[1:] != cells[:-1]
    counts = np.diff(np.flatnonzero(is_start).astype(np.int32))
    holders, classes = np.divmod(cells[is_start[:-1]], width)
    return Holdings(holders.astype(np.int32), classes.astype(np.min_scalar_type(width)), counts)


def deal(
    sizes: Array, holdings: Holdings, shares: Sequence[float], tickets: Array, fixed: Array
) -> Array:
    """The split of each group. They are in the order of their tickets.

    `fixed` has the split of those that are to stay where they are, and -1 for the others.
    """
    dealer = _Dealer(sizes, holdings, shares, tickets, fixed)
    for label in dealer.rarest_first:
        dealer.reach_every_split(label)
    dealer.leave_no_split_empty()
    for label in dealer.rarest_first:
        dealer.spread(*dealer.holders(label))
    unlabelled = np.flatnonzero(dealer.splits == _UNPLACED)
    dealer.spread(unlabelled, sizes[unlabelled])
    dealer.even_out()
    return dealer.splits


def quotas(total: int, shares: Array) -> list[int]:
    """Whole numbers that add up to `total`, each at least 1, as near to the shares as can be."""
    exact = total * shares
    counts = np.maximum(exact.astype(np.int64), 1)
    while counts.sum() < total:
        counts[np.argmax(exact - counts)] += 1
    while counts.sum() > max(total, len(shares)):
        counts[np.argmax(np.where(counts > 1, counts - exact, -np.inf))] -= 1
    return list(counts.tolist())


class _Dealer:
    def __init__(
        self,
        sizes: Array,
        holdings: Holdings,
        shares: Sequence[float],
        tickets: Array,
        fixed: Array,
    ) -> None:
        self._sizes, self._holdings, self._tickets = sizes, holdings, tickets
        self._shares = np.divide(shares, sum(shares))
        self._ends = self._shares.cumsum()
        self._homes = self._ends - self._shares / 2
        self._homes[[0, -1]] = 0, 1
        self._quotas = quotas(int(sizes.sum()), self._shares)
        self._largest_first = np.argsort(-self._shares, kind="stable").tolist()
        self.splits, self._is_free = fixed.astype(np.int8), fixed == _UNPLACED
        taken = np.bincount(fixed[~self._is_free], sizes[~self._is_free], len(shares))
        self._room: list[int] = (self._quotas - taken.astype(np.int64)).tolist()

        self._group_starts = _starts(np.bincount(holdings.groups, minlength=len(sizes)))
        counts = np.bincount(holdings.classes)
        self._rows_by_class = np.argsort(holdings.classes, kind="stable").astype(np.int32)
        self._class_starts = _starts(counts)
        present = np.flatnonzero(counts)
        self.rarest_first: list[int] = present[np.argsort(counts[present], kind="stable")].tolist()
        # Kept up only while classes are being brought to every split.
        self._reached: list[set[int]] = []
        self._unplaced_holders: list[int] = []
        self._owed: list[set[int]] = [set() for _ in shares]
        for label in range(len(counts)):
            groups, samples = self.holders(label)
            self._reached.append(set(np.unique(self.splits[groups]).tolist()) - {_UNPLACED})
            self._unplaced_holders.append(int(np.count_nonzero(self._is_free[groups])))
            for split in np.flatnonzero(samples.sum() * self._shares >= _OWED).tolist():
                if split not in self._reached[label]:
                    self._owed[split].add(label)

    def holders(self, label: int) -> tuple[Array, Array]:
        """The groups that show a class, in order, and how many samples of each do."""
        rows = self._rows_by_class[self._class_starts[label] : self._class_starts[label + 1]]
        return self._holdings.groups[rows], self._holdings.samples[rows]

    def reach_every_split(self, label: int) -> None:
        groups = self.holders(label)[0]
        for split in self._largest_first:
            if split in self._reached[label]:
                continue
            fits = (self.splits[groups] == _UNPLACED) & (self._sizes[groups] <= self._room[split])
            candidates = self._nearest(groups[fits], split)[:_CANDIDATES].tolist()
            if label not in self._owed[split]:
                candidates = [one for one in candidates if self._leaves_room(one, split)]
            if candidates:
                self._place_first(max(candidates, key=lambda g: self._worth(g, split)), split)

    def _nearest(self, groups: Array, split: int) -> Array:
        """In the order in which the split takes them."""
        distances = np.abs(self._tickets[groups] - self._homes[split])
        return groups[np.argsort(distances, kind="stable")]

    def _natural(self, groups: Array) -> Array:
        """The split in whose range each one's ticket lies."""
        return np.searchsorted(self._ends[:-1], self._tickets[groups], "right")

    def _leaves_room(self, group: int, split: int) -> bool:
        """Rare classes must not fill a split before the common ones are in it."""
        owed = self._owed[split]
        still_owed = len(owed) - len(owed.intersection(self._classes_of(group)))
        reserve = min(still_owed, self._quotas[split] // 2)
        return self._room[split] - int(self._sizes[group]) >= reserve

    def _worth(self, group: int, split: int) -> tuple[int, bool, float]:
        """That no other split needs it; its ticket; the classes it brings for the room it takes."""
        wasted = brought = 0
        for label in self._classes_of(group):
            reached = self._reached[label]
            if split not in reached:
                brought += 1
            elif self._unplaced_holders[label] <= len(self._room) - len(reached):
                wasted += 1
        is_at_home = 0 < self._ends[split] - self._tickets[group] <= self._shares[split]
        return -wasted, is_at_home, brought / int(self._sizes[group])

    def _place_first(self, group: int, split: int) -> None:
        self._move(group, split)
        for label in self._classes_of(group):
            self._reached[label].add(split)
            self._owed[split].discard(label)
            self._unplaced_holders[label] -= 1

    def leave_no_split_empty(self) -> None:
        """Even if every group is larger than its share."""
        for split in self._largest_first:
            members = np.bincount(self.splits[self.splits >= 0], minlength=len(self._room))
            if members[split]:
                continue
            spare = np.flatnonzero(self.splits == _UNPLACED)
            if not len(spare):
                spare = np.flatnonzero(self._is_free & (members[self.splits] > 1))
            if not len(spare := self._nearest(spare, split)):
                continue
            excess = np.maximum(self._sizes[spare] - self._room[split], 0)
            self._move(int(spare[excess.argmin()]), split)

    def spread(self, groups: Array, weights: Array) -> None:
        """Place those that are not yet, the largest first, each where its kind is most lacking."""
        room, splits = self._room, self.splits[groups]
        is_free = splits == _UNPLACED
        if not is_free.any():
            return
        held = np.bincount(splits[~is_free], weights[~is_free], len(room))
        # Where a class does not divide evenly, the odd sample goes to the split that is behind.
        behind = (np.array(room) - self._shares * sum(room)).clip(-_NUDGE, _NUDGE)
        lacking = (self._shares * weights.sum() - held + behind).tolist()
        order = np.argsort(-self._sizes[groups[is_free]], kind="stable")
        groups, weights = groups[is_free][order], weights[is_free][order]
        chosen, every_split = bytearray(), range(len(room))
        sizes, naturals = self._sizes[groups], self._natural(groups)
        for size, weight, split in zip(sizes.data, weights.data, naturals.data, strict=True):
            if size == 1 or room[split] < size or lacking[split] < weight:
                roomy = [one for one in every_split if room[one] >= size]
                split = max(roomy or every_split, key=(lacking if roomy else room).__getitem__)
            room[split] -= size
            lacking[split] -= weight
            chosen.append(split)
        # Among groups that count alike, the splits are handed out in the order of the tickets.
        splits = np.frombuffer(chosen, np.int8)
        by_ticket, by_split = (np.lexsort((key, weights, sizes)) for key in (groups, splits))
        self.splits[groups[by_ticket]] = splits[by_split]

    def even_out(self) -> None:
        """Only groups of several samples can have left a split too full."""
        for _ in range(_MOST_TRADES):
            full = [split for split, room in enumerate(self._room) if room < 0]
            short = [split for split, room in enumerate(self._room) if room > 0]
            if not any(self._trade(giver, taker) for giver in full for taker in short):
                return

    def _trade(self, giver: int, taker: int) -> bool:
        """Move a group, or swap two, if that brings both sizes closer to their quotas."""
        given, taken = (
            self._nearest(np.flatnonzero(self._is_free & (self.splits == split)), to)[:_TRADERS]
            for split, to in ((giver, taker), (taker, giver))
        )
        taken_sizes = self._sizes[taken]
        if np.count_nonzero(self.splits == giver) > 1:  # It may also give, and take nothing.
            taken_sizes = np.append(taken_sizes, 0)
        flows = np.subtract.outer(self._sizes[given], taken_sizes)
        gap = self._room[taker] - self._room[giver]
        gains = flows * (gap - flows)  # Half of what the squared errors fall by.
        holders = self._holders_by_split()
        for place in np.argsort(-gains, axis=None, kind="stable")[: np.count_nonzero(gains > 0)]:
            row, column = divmod(int(place), gains.shape[1])
            moves = [(int(given[row]), taker), *((int(g), giver) for g in taken[column:][:1])]
            if self._keeps_classes(moves, holders):
                for group, split in moves:
                    self._move(group, split)
                return True
        return False

    def _holders_by_split(self) -> Array:
        """(classes, splits): how many groups."""
        count = len(self._room)
        cells = self._holdings.classes.astype(np.int64) * count + self.splits[self._holdings.groups]
        return np.bincount(cells, minlength=len(self._reached) * count).reshape(-1, count)

    def _keeps_classes(self, moves: list[tuple[int, int]], holders: Array) -> bool:
        for group, _ in moves:
            others = (other for other, _ in moves if other != group)
            arriving = {label for other in others for label in self._classes_of(other)}
            leaving = set(self._classes_of(group)) - arriving
            if any(holders[label, self.splits[group]] == 1 for label in leaving):
                return False
        return True

    def _classes_of(self, group: int) -> list[int]:
        rows = slice(self._group_starts[group], self._group_starts[group + 1])
        return list(self._holdings.classes[rows].tolist())

    def _move(self, group: int, split: int) -> None:
        size = int(self._sizes[group])
        if self.splits[group] != _UNPLACED:
            self._room[self.splits[group]] += size
        self._room[split] -= size
        self.splits[group] = split


def _starts(counts: Array) -> Array:
    return np.concatenate([[0], np.cumsum(counts)], dtype=np.int32, casting="same_kind")
