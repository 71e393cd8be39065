"""A source's further fields, as a sample's metadata or an object's attributes."""

import datetime
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from ..._model.metadata import plain_values

_INTEGER = re.compile(r"[-+]?(0|[1-9]\d{0,17})")
_FLOAT = re.compile(r"[-+]?((0|[1-9]\d{0,17})([.,]\d*)?|\.\d+)([eE][-+]?\d{1,3})?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
_BOOLEANS = {"true": True, "false": False}
_MISSING = frozenset({"", "nan", "NaN", "NA", "N/A", "n/a", "null", "NULL", "#N/A", "#DIV/0!"})


def flattened(values: Mapping[str, Any], known: Collection[str] = ()) -> dict[str, Any]:
    """Those that are not `known`. `{"a": {"b": 1}}` gives `a_b`, and empty values are left out."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        if name in known or (isinstance(value, str | list) and not value):
            continue
        if isinstance(value, str):
            flat[name] = str(value)
        elif isinstance(value, dict):
            flat |= flattened({f"{name}_{inner}": one for inner, one in value.items()})
        elif isinstance(value, list) and any(isinstance(one, list) for one in value):
            # Its rows may be of one length here and not in the next sample.
            flat[name] = msgspec.json.encode(value, enc_hook=str).decode()
        else:
            flat |= plain_values({name: value})
    return flat


def column_type(cells: Collection[str]) -> Callable[[str], Any]:
    """What turns each of a text column's `cells` into its value. A missing one becomes None."""
    present = set(cells) - _MISSING
    if not present:
        return _text
    if all(map(_INTEGER.fullmatch, present)):
        return _missing_or(int)
    # 1,024 may be a thousand, or one and a bit.
    if all(map(_FLOAT.fullmatch, present)) and not _may_be_thousands(present):
        return _missing_or(lambda cell: float(cell.replace(",", ".")))
    if all(cell.lower() in _BOOLEANS for cell in present):
        return _missing_or(lambda cell: _BOOLEANS[cell.lower()])
    if all(map(time_in, present)):
        return _missing_or(time_in)
    return _text


def _may_be_thousands(cells: Collection[str]) -> bool:
    with_commas = [cell for cell in cells if "," in cell]
    return bool(with_commas) and all(map(_THOUSANDS.fullmatch, with_commas))


def _text(cell: str) -> str | None:
    return cell or None


def _missing_or(convert: Callable[[str], Any]) -> Callable[[str], Any]:
    return lambda cell: None if cell in _MISSING else convert(cell)


def time_in(text: str) -> datetime.datetime | None:
    """Only in ISO 8601, as the other ways to write a date can be read in two."""
    with suppress(ValueError):
        return datetime.datetime.fromisoformat(text) if _TIME.fullmatch(text) else None
    return None


def value_of(text: str) -> Any:
    """A value from XML, where no column shows its type."""
    return column_type([text])(text) if text else None
