"""Findings about groups of pictures: leaks, duplicates and conflicting labels."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from .._duplicates.groups import COPIES, RELATIVES, Groups, Kind, group
from .._model.split_names import standard_name
from ..transforms._kernels.boxes import box_iou
from ..transforms._sample import Array
from .boxes import SAME_IOU
from .problems import Problem
from .records import Labels, Seen

_ROUNDING = 1.5
"""In pixels: what converting a box to another format can move it by."""


def suspect_copies(
    links: Array, seen: Mapping[int, Seen], classes: Sequence[str]
) -> Iterator[Problem]:
    """`seen` holds every sample that is linked."""
    equal, copies = group(links, [Kind.EQUAL]), group(links, COPIES)
    yield from _leaks(group(links, RELATIVES), copies, equal, seen)
    for numbers in equal.members():
        members = [seen[number] for number in numbers.tolist()]
        for within in _by_split(members):
            yield _problem("duplicate", within, f"{len(within):,} pictures have the same pixels")
        yield from _conflict(members, classes)
    for numbers in copies.members():
        for within in _by_split([seen[number] for number in numbers.tolist()]):
            if len(set(equal.first_of([one.number for one in within]))) > 1:
                detail = f"{len(within):,} pictures are near-equal"
                yield _problem("near_duplicate", within, detail)


def _leaks(
    relatives: Groups, copies: Groups, equal: Groups, seen: Mapping[int, Seen]
) -> list[Problem]:
    """The surest first. The key is the evaluation copy's."""
    same, near, named = [], [], []
    for numbers in relatives.members():
        members = [seen[number] for number in numbers.tolist()]
        if len(splits := Counter(one.split for one in members)) == 1:
            continue
        members.sort(key=lambda one: standard_name(one.split) == "train")
        places = " and ".join(name if n == 1 else f"{name} ({n:,})" for name, n in splits.items())
        # Each split's first member leads, so that a view of the first few shows the leak.
        leaders = {one.split: one for one in reversed(members)}
        members.sort(key=lambda one: one is not leaders[one.split])
        if len(set(equal.first_of(numbers))) == 1:
            same.append(_problem("split_leak", members, f"the same picture is in {places}"))
        elif len(set(copies.first_of(numbers))) == 1:
            near.append(_problem("split_leak", members, f"near-equal pictures are in {places}"))
        else:
            detail = f"Roboflow's copies of one original are in {places}"
            named.append(_problem("split_leak", members, detail))
    return same + near + named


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


def _conflict(members: Sequence[Seen], classes: Sequence[str]) -> Iterator[Problem]:
    # A test split may have no labels at all, which contradicts nothing.
    labelled = [one for one in members if one.labels != Labels(-1, "", None, None)]
    for other in labelled[1:]:
        if difference := _difference(labelled[0].labels, other.labels, classes):
            rest = [one for one in labelled[1:] if one is not other]
            detail = f"equal pictures have {difference}"
            yield _problem("conflicting_labels", [labelled[0], other, *rest], detail)
            return


def _difference(one: Labels, other: Labels, classes: Sequence[str]) -> str:
    """In a kind of label that both have."""
    if one.label != other.label and min(one.label, other.label) >= 0:
        return f"the classes {classes[one.label]} and {classes[other.label]}"
    if one.text != other.text and one.text and other.text:
        return f"the texts {one.text!r} and {other.text!r}"
    if one.mask != other.mask and None not in (one.mask, other.mask):
        return "different masks"
    if one.objects is None or other.objects is None or one.objects == other.objects:
        return ""
    ours, theirs = (
        np.frombuffer(rows, np.float32).reshape(-1, 5) for rows in (one.objects, other.objects)
    )
    if _all_match(ours, theirs) and _all_match(theirs, ours):
        return ""
    if len(ours) != len(theirs):
        return f"{len(ours):,} and {len(theirs):,} boxes"
    is_same_classes = sorted(ours[:, 0]) == sorted(theirs[:, 0])
    return "boxes in different places" if is_same_classes else "boxes of different classes"


def _all_match(ours: Array, theirs: Array) -> bool:
    for row in ours:
        boxes = theirs[theirs[:, 0] == row[0], 1:]
        is_near = np.abs(boxes - row[1:]).max(axis=1) <= _ROUNDING
        if not is_near.any() and not (box_iou(row[None, 1:], boxes) >= SAME_IOU).any():
            return False
    return True
