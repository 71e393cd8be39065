"""Cells that hold several classes, such as `cat;dog`."""

import re
from collections.abc import Callable, Collection

from ..._model.split_names import words

_PLURALS = frozenset(
    "tags labels classes categories genres targets ids attributes findings".split()
)
_BRACKETS = re.compile(r"\[(.*)\]")
_QUOTED_OR_BARE = re.compile(r"""'([^']*)'|"([^"]*)"|([^,\s][^,]*)""")


def splitter(header: str, cells: Collection[str]) -> Callable[[str], list[str]] | None:
    """What turns a cell of this column into its classes. None if each is one class."""
    filled = set(filter(None, cells))
    if filled and all(map(_BRACKETS.fullmatch, filled)):
        return _items
    for separator in ";|, ":
        if _separates(separator, header, filled):
            return lambda cell: list(filter(None, map(str.strip, cell.split(separator))))
    return None


def _items(cell: str) -> list[str]:
    """Of a list as Python or JSON writes it."""
    return ["".join(item).strip() for item in _QUOTED_OR_BARE.findall(cell[1:-1])]


def _separates(separator: str, header: str, cells: set[str]) -> bool:
    """Names hold commas and spaces too: `tench, Tinca tinca`, `golden retriever`."""
    lists = [[tag.strip() for tag in cell.split(separator)] for cell in cells if separator in cell]
    if not lists or separator in ";|":
        return bool(lists)
    is_plural = not _PLURALS.isdisjoint(words(header))
    is_reordered = len(set(map(frozenset, lists))) < len(set(map(tuple, lists)))
    is_composed = any(cells.issuperset(tags) for tags in lists)
    if separator == ",":
        tags = [tag.strip() for cell in cells for tag in cell.split(separator)]
        shares_a_tag = len(set(tags)) < len(tags)
        return is_reordered or is_composed or (is_plural and shares_a_tag)
    are_numbers = all(tag.isdecimal() for tags in lists for tag in tags)
    return header.lower() == "tags" or are_numbers or (is_plural and (is_reordered or is_composed))
