"""Counts, sizes and tables as the commands print them."""

from collections import Counter
from collections.abc import Mapping, Sequence

from tqdm import tqdm

_SHOWN_NAMES = 12


def size(count: float) -> str:
    return tqdm.format_sizeof(count, "B")


def counted(number: int, noun: str) -> str:
    plural = "es" if noun.endswith(("ch", "ss", "x")) else "s"
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}{plural}"


def reasons(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in Counter(counts).most_common())


def first_few(names: Sequence[str], most: int = _SHOWN_NAMES) -> str:
    shown, hidden = ", ".join(names[:most]), len(names) - most
    return f"{shown}, and {hidden:,} more" if hidden > 0 else shown


def table(heading: str, rows: Mapping[str, str]) -> str:
    """Rows without text are left out."""
    lines = [f"  {label:9}{text}" for label, text in rows.items() if text]
    return "\n".join([heading, *lines] if heading else lines)
