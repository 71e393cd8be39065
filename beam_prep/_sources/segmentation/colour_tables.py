"""Files that say which class each colour or grey level of a mask stands for."""

import csv
import re
from collections.abc import Iterator, Sequence

import numpy as np

from ..._codecs import documents, limits
from ..._errors import DataError
from ..._model.reference import File
from ...transforms._sample import Array

_GAP = r"[\s,;:=\[\]()\"']+"
_RGB = rf"(?P<colour>\d+{_GAP}\d+{_GAP}\d+|#[0-9a-fA-F]{{6}})"
_GREY = r"(?P<colour>\d+)"
_NAME = r"(?P<name>[^,;:\t]+?)"
_LINE_FORMS = [
    re.compile(form)
    for form in (
        r"(?P<name>[^:]+):(?P<colour>\d+,\d+,\d+)(:.*)?",  # CVAT's, with parts and actions.
        rf"({_GAP})?{_RGB}{_GAP}{_NAME}({_GAP})?",  # CamVid's.
        rf"({_GAP})?{_NAME}{_GAP}{_RGB}({_GAP})?",
        rf"({_GAP})?{_GREY}{_GAP}{_NAME}({_GAP})?",
        rf"({_GAP})?{_NAME}{_GAP}{_GREY}({_GAP})?",
    )
]
_NAME_COLUMNS = ("name", "class_name", "class_names", "class", "label")
_RGB_COLUMNS = (("r", "g", "b"), ("red", "green", "blue"))

_Row = tuple[int, str, str]
"""A line's number, its class name, and its colour as written."""


def read_colour_table(file: File) -> dict[int, str]:
    """Each colour, as 0xRRGGBB, with its class name. A grey level is three equal channels."""
    lines = [
        (number, line)
        for number, line in documents.read_lines(file, limits.SAMPLE_ANNOTATION_BYTES)
        if not line.startswith("#") or re.match(r"#[0-9a-fA-F]{6}\b", line)
    ]
    table: dict[int, str] = {}
    for number, name, colour in _rows(file, lines):
        code = _code(colour)
        if code is None or not name:
            raise _bad_line(file, number)
        if table.setdefault(code, name) != name:
            raise DataError(
                f"{file.path} line {number} gives the colour {describe_colour(code)} to both "
                f"{table[code]!r} and {name!r}; give each class its own"
            )
    if not table:
        raise DataError(f"{file.path} names no colour; write lines such as `road,128,64,128`")
    return table


def colour_codes(pixels: Array) -> Array:
    """RGB pixels as 0xRRGGBB."""
    red, green, blue = (pixels[..., channel].astype(np.int32) for channel in range(3))
    codes: Array = (red << 16) | (green << 8) | blue
    return codes


def describe_colour(code: int) -> str:
    return str(tuple(int(code).to_bytes(3)))


def _rows(file: File, lines: Sequence[tuple[int, str]]) -> Iterator[_Row]:
    if broken := [number for number, line in lines if line.count('"') % 2]:
        raise _bad_line(file, broken[0])
    # Titles and headers hold no number.
    start = next((n for n, (_, line) in enumerate(lines) if re.search(r"\d|#", line)), len(lines))
    if start and (rows := _rows_by_header(lines[start - 1][1], lines[start:])):
        yield from rows
        return
    for number, line in lines[start:]:
        if not re.fullmatch(_GAP, line):
            found = next(filter(None, (form.fullmatch(line) for form in _LINE_FORMS)), None)
            if found is None:
                raise _bad_line(file, number)
            yield number, found["name"].strip(), found["colour"]


def _rows_by_header(header: str, lines: Sequence[tuple[int, str]]) -> list[_Row]:
    """Empty, unless the header names a class column and three for the colour."""
    separator = max(",;\t", key=header.count)

    def cells(line: str) -> list[str]:
        [row] = csv.reader([line], delimiter=separator, skipinitialspace=True)
        return [cell.strip() for cell in row]

    columns = [cell.lower() for cell in cells(header)]
    name = next((one for one in _NAME_COLUMNS if one in columns), None)
    channels = next((three for three in _RGB_COLUMNS if set(three) <= set(columns)), None)
    if name is None or channels is None:
        return []
    records = ((number, dict(zip(columns, cells(line), strict=False))) for number, line in lines)
    return [
        (number, record.get(name, ""), ",".join(record.get(one, "") for one in channels))
        for number, record in records
        if any(record.values())
    ]


def _code(colour: str) -> int | None:
    if re.fullmatch(r"#[0-9a-fA-F]{6}", colour):
        return int(colour[1:], 16)
    levels = re.split(_GAP, colour)
    levels = levels * 3 if len(levels) == 1 else levels
    if len(levels) != 3 or not all(re.fullmatch(r"\d{1,3}", level) for level in levels):
        return None
    return int.from_bytes(bytes(map(int, levels))) if max(map(int, levels)) < 256 else None


def _bad_line(file: File, number: int) -> DataError:
    return DataError(
        f"{file.path} line {number} is not a class name with a colour or a grey level from 0 to "
        "255; write lines such as `road,128,64,128` or `128 road`"
    )
