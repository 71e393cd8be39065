"""Findings about the class list: names that nearly match, and classes that a split lacks."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from .problems import Problem
from .records import Tally

# A sign, as in "A-" or "-1", and a dash between digits mean something.
_SPACING = re.compile(r"\s+|(?<=[^\W\d_])[_-]+(?=[^\W_])|(?<=\d)[_-]+(?=[^\W\d_])")


def class_name(classes: Sequence[str], number: int) -> str:
    if number < 0:
        return "object"
    return classes[number] if number < len(classes) else f"id {number}"


def similar_classes(classes: Sequence[str]) -> Iterator[Problem]:
    spellings = defaultdict(list)
    for name in classes:
        spellings[_plain(name)].append(name)
    for first, *others in spellings.values():
        if others:
            # Escapes show the difference between two names that print alike.
            names = [first, *others]
            look_alike = len({unicodedata.normalize("NFKC", name) for name in names}) < len(names)
            quoted = " and ".join(map(ascii if look_alike else repr, names))
            fact = "differ only in case, spacing or Unicode form"
            detail = f"{quoted} {fact if len(set(names)) > 1 else 'are the same name'}"
            yield Problem("suspect", "similar_classes", "", first, detail, tuple(others))


def _plain(name: str) -> str:
    visible = "".join(c for c in name if unicodedata.category(c) != "Cf")
    joined = _SPACING.sub("", unicodedata.normalize("NFKC", visible))
    return joined if len(joined) == 1 else joined.casefold()  # "a" and "A" are two letters.


def missing_classes(classes: Sequence[str], tallies: Mapping[str, Tally]) -> Iterator[Problem]:
    """Only those that another split has. A split without any label lacks nothing."""
    labelled = {split: tally.classes for split, tally in tallies.items() if tally.classes}
    present = set[int]().union(*labelled.values())
    for split, counts in labelled.items():
        for number in sorted(present - counts.keys()):
            elsewhere = (f"{c[number]:,} in {name}" for name, c in labelled.items() if number in c)
            detail = f"none in {split}, but {' and '.join(elsewhere)}"
            yield Problem("suspect", "missing_class", split, class_name(classes, number), detail)
