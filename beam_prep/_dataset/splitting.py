"""Dealing groups of samples to splits, so that sizes and classes both follow the shares.

Each class, rarest first, is given a group in every split that has room for one. The other groups
then go, again by their rarest class, to the split that most lacks it. Last, groups are moved or
swapped while that brings the sizes closer to the shares and takes no class out of a split.
"""

from collections.abc import Sequence
from itertools import pairwise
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


def deal(
    sizes: Array, holdings: Holdings, shares: Sequence[float], rng: np.random.Generator
) -> Array:
    """The split of each group. There must be at least as many groups as splits."""
    dealer = _Dealer(sizes, holdings, shares, rng)
    for label in dealer.rarest_first:
        dealer.reach_every_split(label)
    dealer.leave_no_split_empty()
    for label in dealer.rarest_first:
        dealer.spread(*dealer.holders(label))
    unlabelled = rng.permutation(np.flatnonzero(dealer.splits == _UNPLACED))
    dealer.spread(unlabelled, sizes[unlabelled])
    dealer.even_out()
    return dealer.splits


def quotas(total: int, shares: Array) -> list[int]:
    """Whole numbers that add up to `total`, each at least 1, as near to the shares as can be."""
    exact = total * shares
    counts = np.maximum(exact.astype(np.int64), 1)
    while counts.sum() < total:
        counts[np.argmax(exact - counts)] += 1
    while counts.sum() > total:
        counts[np.argmax(np.where(counts > 1, counts - exact, -np.inf))] -= 1
    return list(counts.tolist())


class _Dealer:
    def __init__(
        self, sizes: Array, holdings: Holdings, shares: Sequence[float], rng: np.random.Generator
    ) -> None:
        self._sizes, self._holdings, self._rng = sizes, holdings, rng
        self._shares = np.divide(shares, sum(shares))
        self._quotas = quotas(int(sizes.sum()), self._shares)
        self._room = list(self._quotas)
        self._largest_first = np.argsort(-self._shares, kind="stable").tolist()
        self.splits = np.full(len(sizes), _UNPLACED, np.int8)

        self._group_starts = _starts(np.bincount(holdings.groups, minlength=len(sizes)))
        counts = np.bincount(holdings.classes)
        self._rows_by_class = np.argsort(holdings.classes, kind="stable").astype(np.int32)
        self._class_starts = _starts(counts)
        for start, stop in pairwise(self._class_starts):
            rng.shuffle(self._rows_by_class[start:stop])
        present = rng.permutation(np.flatnonzero(counts))
        self.rarest_first: list[int] = present[np.argsort(counts[present], kind="stable")].tolist()
        # Kept up only while classes are being brought to every split.
        self._reached: list[set[int]] = [set() for _ in counts]
        self._unplaced_holders: list[int] = counts.tolist()
        samples = np.array([self.holders(label)[1].sum() for label in range(len(counts))])
        self._owed = [set(np.flatnonzero(samples * one >= _OWED).tolist()) for one in self._shares]

    def holders(self, label: int) -> tuple[Array, Array]:
        """The groups that show a class, in a random order, and how many samples of each do."""
        rows = self._rows_by_class[self._class_starts[label] : self._class_starts[label + 1]]
        return self._holdings.groups[rows], self._holdings.samples[rows]

    def reach_every_split(self, label: int) -> None:
        groups = self.holders(label)[0]
        for split in self._largest_first:
            if split in self._reached[label]:
                continue
            fits = (self.splits[groups] == _UNPLACED) & (self._sizes[groups] <= self._room[split])
            candidates = groups[fits][:_CANDIDATES].tolist()
            if label not in self._owed[split]:
                candidates = [one for one in candidates if self._leaves_room(one, split)]
            if candidates:
                self._place_first(max(candidates, key=lambda g: self._worth(g, split)), split)

    def _leaves_room(self, group: int, split: int) -> bool:
        """Rare classes must not fill a split before the common ones are in it."""
        owed = self._owed[split]
        still_owed = len(owed) - len(owed.intersection(self._classes_of(group)))
        reserve = min(still_owed, self._quotas[split] // 2)
        return self._room[split] - int(self._sizes[group]) >= reserve

    def _worth(self, group: int, split: int) -> tuple[int, float]:
        """That no other split needs it; then, the classes that it brings for the room it takes."""
        wasted = brought = 0
        for label in self._classes_of(group):
            reached = self._reached[label]
            if split not in reached:
                brought += 1
            elif self._unplaced_holders[label] <= len(self._room) - len(reached):
                wasted += 1
        return -wasted, brought / int(self._sizes[group])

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
                spare = np.flatnonzero(members[self.splits] > 1)
            spare = self._rng.permutation(spare)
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
        for size, weight in zip(self._sizes[groups].data, weights.data, strict=True):
            if roomy := [split for split in every_split if room[split] >= size]:
                split = max(roomy, key=lacking.__getitem__)
            else:
                split = max(every_split, key=room.__getitem__)
            room[split] -= size
            lacking[split] -= weight
            chosen.append(split)
        self.splits[groups] = np.frombuffer(chosen, np.int8)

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
            self._rng.permutation(np.flatnonzero(self.splits == split))[:_TRADERS]
            for split in (giver, taker)
        )
        taken_sizes = [*self._sizes[taken], 0] if len(given) > 1 else self._sizes[taken]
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
