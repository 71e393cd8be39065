"""What a summary says of merged and edited outputs, from each one's record of its edits."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from .._check.classes import similar_classes
from .._dataset.ledger import History
from .phrases import counted, first_few

Records = Mapping[str, Mapping[str, Any]]
"""Each output's `edits`, by its split."""

ASKED_FOR = ("class_dropped", "duplicate", "empty_tile", "excluded")
"""Reasons to skip that an option asks for, and that are no cause for a warning."""
_SHOWN_CLASSES = 100


def describe(records: Records) -> str:
    """What came from where, and each class's count in each split. Empty if nothing was edited."""
    if not any(records.values()):
        return ""
    origins = _counts({split: _by_origin(record) for split, record in records.items()})
    classes = _counts({split: record["class_counts"] for split, record in records.items()})
    found = [row for row in classes if set(row[1:]) != {"0"}]
    rows = [["samples from", *records], *origins]
    if classes:
        rows += [[""], ["class", *records], *_commonest_and_rarest(found)]
    if absent := len(classes) - len(found):
        rows.append([f"({counted(absent, 'class')} with none in any)"])
    widths = [max(len(row[n]) for row in rows if len(row) > 1) for n in range(1 + len(records))]
    lines = (
        "  ".join(["", name.ljust(widths[0]), *map(str.rjust, counts, widths[1:])]).rstrip()
        for name, *counts in rows
    )
    return "\n".join(lines)


def describe_history(history: History | None) -> str:
    """Empty for a first version."""
    if history is None or not (earlier := history.kept + history.moved):
        return ""
    if history.is_afresh:
        fate = f"made afresh: {history.moved:,} of {counted(earlier, 'earlier sample')} moved"
    elif history.moved:
        fate = f"{history.kept:,} stayed where they were, {history.moved:,} moved (see split_moved)"
    else:
        fate = f"all {counted(earlier, 'earlier sample')} stayed where they were"
    return f"{fate}; {history.new:,} new"


def _by_origin(record: Mapping[str, Any]) -> Counter[str]:
    kept = Counter[str]()
    for origin in record["inputs"]:
        split = "" if origin["split"] == "data" else f", {origin['split']}"
        kept[f"{origin['name']} ({origin['source']}{split})"] += origin["kept"]
    return kept


def _counts(by_split: Mapping[str, Mapping[str, int]]) -> list[list[str]]:
    names = dict.fromkeys(name for counts in by_split.values() for name in counts)
    return [
        [_printable(name), *(f"{counts.get(name, 0):,}" for counts in by_split.values())]
        for name in names
    ]


def _printable(name: str) -> str:
    return name if name.isprintable() and name == name.strip() else repr(name)


def _commonest_and_rarest(rows: list[list[str]]) -> list[list[str]]:
    if len(rows) <= _SHOWN_CLASSES:
        return rows
    half = _SHOWN_CLASSES // 2
    rows = sorted(rows, key=lambda row: -sum(int(count.replace(",", "")) for count in row[1:]))
    gap = [f"({len(rows) - 2 * half:,} more, in each manifest)"]
    return [*rows[:half], gap, *rows[-half:]]


def warnings(records: Records) -> Iterator[str]:
    counts = {split: record["class_counts"] for split, record in records.items() if record}
    present = [*dict.fromkeys(name for own in counts.values() for name in own if own[name])]
    for split, own in counts.items():
        if lacking := [name for name in present if not own.get(name)]:
            yield f"{split} has nothing of these classes: {first_few(lacking)}"
    inputs = {origin["name"] for one in records.values() for origin in one.get("inputs", ())}
    if len(inputs) > 1:
        for problem in similar_classes(present):
            yield f"the classes {problem.detail}, and stay apart; --class-map joins them"
