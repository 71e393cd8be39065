"""Findings about groups of images: leaks, duplicates and conflicting labels."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from .._dataset.grouping import FIRM, MANY_PARTS
from .._dataset.inputs import evaluation_rank
from .._duplicates.fingerprints import FINGERPRINT
from .._duplicates.groups import COPIES, Groups, Kind, group, links_between
from .._duplicates.labels import Copies, Labels
from ..transforms._sample import Array
from .problems import Problem
from .records import Seen, Tally

_LEAKS = {
    (Kind.EQUAL,): "the same image is",
    COPIES: "near-equal images are",
    (*COPIES, Kind.NAMED): "Roboflow's copies of one original are",
    tuple(Kind): "frames of one video or scene are",
}
"""The surest first."""


def suspect_copies(
    links: Array, seen: Mapping[int, Seen], classes: Sequence[str], tallies: Collection[Tally]
) -> Iterator[Problem]:
    """`seen` holds every sample that is linked."""
    equal, alike = group(links, [Kind.EQUAL]), [links[:0]]
    for numbers in equal.members():
        for within in _by_split([seen[number] for number in numbers.tolist()]):
            yield _problem("duplicate", within, f"{len(within):,} images have the same pixels")
    for numbers in group(links, COPIES).members():
        members = [seen[number] for number in numbers.tolist()]
        fingerprints = np.frombuffer(b"".join(one.fingerprint for one in members), FINGERPRINT)
        copies = Copies(fingerprints, [one.labels for one in members])
        leaders = copies.variants()
        yield from _conflict(members, copies, leaders, equal, classes)
        alike.append(links_between(numbers[leaders], numbers, Kind.NAMED))
    for numbers in group(variants := np.concatenate(alike), [Kind.NAMED]).members():
        for within in _by_split([seen[number] for number in numbers.tolist()]):
            if not _are_one(equal, within):
                detail = f"{len(within):,} images are near-equal"
                yield _problem("near_duplicate", within, detail)
    yield from _leaks(links, group(np.concatenate([links, variants]), FIRM), seen, tallies)


def _are_one(groups: Groups, members: Sequence[Seen]) -> bool:
    return len(set(groups.first_of([one.number for one in members]).tolist())) == 1


def _leaks(
    links: Array, parts: Groups, seen: Mapping[int, Seen], tallies: Collection[Tally]
) -> list[Problem]:
    """The key is the evaluation copy's."""
    kinds, found = [group(links, own) for own in _LEAKS], defaultdict(list)
    for members in _related(kinds[-1], parts, seen, tallies):
        if len(splits := Counter(one.split for one in members)) == 1:
            continue
        members.sort(key=lambda one: -evaluation_rank(one.split))
        places = " and ".join(name if n == 1 else f"{name} ({n:,})" for name, n in splits.items())
        # Each split's first member leads, so that a view of the first few shows the leak.
        leaders = {one.split: one for one in reversed(members)}
        members.sort(key=lambda one: one is not leaders[one.split])
        words = next(
            words
            for words, groups in zip(_LEAKS.values(), kinds, strict=True)
            if _are_one(groups, members)
        )
        found[words].append(_problem("split_leak", members, f"{words} in {places}"))
    return [problem for words in _LEAKS.values() for problem in found[words]]


def _related(
    scenes: Groups, parts: Groups, seen: Mapping[int, Seen], tallies: Collection[Tally]
) -> Iterator[list[Seen]]:
    """What `--resplit` would keep together: a scene, unless it makes up the set or a class."""
    sizes = [tally.samples for tally in tallies]
    share = max(sizes, default=0) / max(1, sum(sizes))
    totals = sum((Counter(tally.classes) for tally in tallies), Counter[int]())
    for numbers in scenes.members():
        members, by_part = [seen[number] for number in numbers.tolist()], defaultdict(list)
        for first, member in zip(parts.first_of(numbers).tolist(), members, strict=True):
            by_part[first].append(member)
        is_whole = True
        if len(by_part) >= MANY_PARTS:
            counts = Counter(label for one in members for label in one.classes).items()
            is_a_class = any(
                n > max(share * totals[label], len(members) / 2) for label, n in counts
            )
            is_whole = not is_a_class and len(members) <= max(sizes)
        yield from [members] if is_whole else by_part.values()


def _by_split(members: Sequence[Seen]) -> list[list[Seen]]:
    """Where a split has several."""
    found = defaultdict(list)
    for one in members:
        found[one.split].append(one)
    return [within for within in found.values() if len(within) > 1]


def _problem(reason: str, members: Sequence[Seen], detail: str) -> Problem:
    first, *others = members
    return Problem(
        "suspect",
        reason,
        first.split,
        first.key,
        detail,
        others=tuple(one.key for one in others),
        other_splits=tuple(one.split for one in others),
        samples=tuple(one.number for one in members),
    )


def _conflict(
    members: list[Seen], copies: Copies, leaders: list[int], equal: Groups, classes: Sequence[str]
) -> Iterator[Problem]:
    # A test split may have no labels at all, which contradicts nothing.
    rows = [row for row, one in enumerate(members) if one.labels != Labels()]
    for row in rows:
        if leaders[row] != leaders[rows[0]] and (what := copies.difference(rows[0], row, classes)):
            pair = [members[rows[0]], members[row]]
            detail = f"{'equal' if _are_one(equal, pair) else 'near-equal'} images have {what}"
            rest = (members[other] for other in rows[1:] if other != row)
            yield _problem("conflicting_labels", [*pair, *rest], detail)
            return
