"""The splits side by side, laid out for the audit's page."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

from .._check.classes import class_name
from .._check.records import Tally
from ..transforms._sample import IGNORE
from .charts import css_colour

MOST_SPLITS = 6
_MOST_CLASSES = 300
_LONGEST_TEXT = 24


class Cell(NamedTuple):
    number: int
    share: float
    """Of its split."""
    length: float
    """Of its bar, in percent."""


class Row(NamedTuple):
    name: str
    cells: list[Cell]
    colour: str = ""


class Comparison(NamedTuple):
    splits: list[str]
    rows: list[Row]
    left_out: int = 0


def by_class(splits: Mapping[str, Tally], classes: tuple[str, ...]) -> Comparison | None:
    return _by_class({name: tally.classes for name, tally in splits.items()}, classes)


def by_mask_pixels(splits: Mapping[str, Tally], classes: tuple[str, ...]) -> Comparison | None:
    counts = {
        name: {number: count for number, count in tally.mask_pixels.items() if number != IGNORE}
        for name, tally in splits.items()
    }
    return _by_class(counts, classes)


def _by_class(
    counts: Mapping[str, Mapping[int, int]], classes: tuple[str, ...]
) -> Comparison | None:
    totals = sum(map(Counter, counts.values()), Counter[int]())
    order = sorted(totals, key=lambda number: (-totals[number], number))[:_MOST_CLASSES]
    if not (table := _compare(counts, order, lambda number: class_name(classes, number))):
        return None
    rows = [row._replace(colour=css_colour(n)) for n, row in zip(order, table.rows, strict=True)]
    return Comparison(table.splits, rows, len(totals) - len(order))


def by_box_size(splits: Mapping[str, Tally]) -> Comparison | None:
    counts = {name: tally.box_sizes for name, tally in splits.items()}
    return _compare(counts, _span(counts), lambda power: f"{2**power}\N{EN DASH}{2 * 2**power}")


def by_text_length(splits: Mapping[str, Tally]) -> Comparison | None:
    counts = {name: Counter[int]() for name in splits}
    for name, tally in splits.items():
        for length, count in tally.text_lengths.items():
            counts[name][min(length, _LONGEST_TEXT)] += count
    return _compare(counts, _span(counts), lambda n: f"{n}+" if n == _LONGEST_TEXT else str(n))


def _span(counts: Mapping[str, Mapping[int, int]]) -> list[int]:
    values = [value for one in counts.values() for value in one]
    return list(range(min(values), max(values) + 1)) if values else []


def _compare(
    counts: Mapping[str, Mapping[int, int]], order: list[int], name_of: Callable[[int], str]
) -> Comparison | None:
    """As shares, so that a small split can be held against a large one."""
    shown = dict([(name, one) for name, one in counts.items() if one][:MOST_SPLITS])
    if not shown:
        return None
    columns = [(one, sum(one.values())) for one in shown.values()]
    longest = max(max(one.values()) / total for one, total in columns)

    def cell(count: int, total: int) -> Cell:
        return Cell(count, count / total, round(100 * count / total / longest, 1))

    rows = [
        Row(name_of(value), [cell(one.get(value, 0), total) for one, total in columns])
        for value in order
    ]
    return Comparison(list(shown), rows)
