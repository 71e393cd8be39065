"""CSV and TSV files, as programs and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from .._errors import BadSample
from .._model.reference import File
from . import documents

_SEPARATORS = ",\t;|"
_PROBED_LINES = 20


def rows(file: File, data: bytes) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, with their line numbers. Cells are stripped."""
    return text_rows(file.path, documents.parse_text(file, data))


def text_rows(name: str, text: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(text, newline=None), delimiter=_separator(text), skipinitialspace=True
    )
    try:
        for row in reader:
            cells = [cell.strip().strip("\ufeff") for cell in row]
            is_hint = reader.line_num == 1 and re.fullmatch(r"sep=.?", "".join(cells))
            if any(cells) and not is_hint:
                yield reader.line_num, cells
    except csv.Error as error:
        fact = f"cannot be read as a table ({error}); look for a quote that is not closed"
        raise BadSample("bad_annotation", f"{name} line {reader.line_num}: {fact}") from None


def _separator(text: str) -> str:
    """The one that is in the most lines, outside quotes; of several, the commonest in the first."""
    start = re.sub(r'"[^"]*"', "", text[: 1 << 16])
    lines = list(islice(filter(str.strip, start.splitlines()), _PROBED_LINES))

    def evidence(separator: str) -> tuple[int, int]:
        counts = [line.count(separator) for line in lines if separator in line]
        return len(counts), counts[0] if counts else 0

    return max(_SEPARATORS, key=evidence)
