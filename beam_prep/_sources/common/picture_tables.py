"""Tables with a row for each image: which column names the image, and which its label."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ..._codecs import documents, tables
from ..._errors import BadSample, UsageError
from ..._model import split_names
from ..._storage import paths
from . import fields, image_lookup, probing, splits
from .base import Request
from .class_files import is_class_file
from .list_lines import IMAGE_SUFFIX, list_folders, split_path
from .probing import probes

SUFFIXES = (".csv", ".tsv", ".txt")

_PICTURE_NAME = re.compile(rf".+{IMAGE_SUFFIX}")
_PICTURE_WORDS = frozenset(
    "file filename fname filepath path image img imageid id name picture".split()
)
_CLASS_WORDS = frozenset(
    "label labels class classes classname classid category target species breed dx".split()
)
_TEXT_WORDS = frozenset(
    "text texts word words transcription transcript identity caption string gt plate".split()
)
_SPLIT_HEADERS = frozenset({"split", "subset", "set", "data set", "dataset", "partition", "usage"})
_NO_LABELS = frozenset({"index", "idx", "id", "width", "height", "size", "fold", "kfold"})
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
_TITLE_ROWS = 20
_BOX_HEADER = re.compile(r"x_?min|x_?1|bbox.*|x_?cent(er|re)|left", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[str]
    picture: str
    """Its path, whether it exists or not."""

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class Table(NamedTuple):
    path: str
    header: list[str]
    """Empty if it has none."""
    rows: list[Row]
    others: list[int]
    """The columns that may hold labels."""
    split_column: int | None
    picture_column: int = 0

    def values(self, column: int) -> list[str]:
        return [row.cell(column) for row in self.rows]

    def named(self, kind: str) -> list[int]:
        """The columns whose header says that they hold a `label` or a `text`."""
        known = _CLASS_WORDS if kind == "label" else _TEXT_WORDS
        named = [
            n for n in self.others if self.header and known & set(split_names.words(self.header[n]))
        ]
        return [n for n in named if self.header[n].lower() in known] or named

    @property
    def has_boxes(self) -> bool:
        if self.header:
            return any(_BOX_HEADER.fullmatch(name) for name in self.header)
        numbers = re.findall(r"(?<![^\s,])[-+.\d]+(?![^\s,])", " ".join(self.rows[0].cells))
        return len(numbers) >= 4 and (len(self.others) >= 4 or "," in self.rows[0].cells[-1])

    @property
    def width(self) -> int:
        return len(self.header or self.rows[0].cells)

    def name(self, column: int) -> str:
        return self.header[column] if self.header else f"column_{column + 1}"

    def flag_columns(self) -> list[int]:
        """A column for each class, with 1 in those of the image; if that is what it has."""
        if not self.header or any(self.header[n].lower() in _CLASS_WORDS for n in self.others):
            return []
        cells = {n: set(map(flag_in, set(self.values(n)))) for n in self.others}
        filled = {n: own for n, own in cells.items() if any(self.values(n))}
        flags = [n for n, own in filled.items() if own <= {0, 1} or own <= {-1, 1}]
        return flags if len(flags) > max(1, len(self.others) - len(flags)) else []

    def holds_measurements(self, column: int) -> bool:
        """Whether it is mostly numbers, and not only whole ones, and so cannot hold classes."""
        cells = set(self.values(column)) - {""}
        numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
        is_whole = all(float(cell.replace(",", ".")).is_integer() for cell in numbers)
        return 2 * len(numbers) > len(cells) and not is_whole

    def label_column(self, kind: str) -> int | None:
        named = self.named(kind) or (self.named("label") if kind == "text" else [])
        if len(named) > 1:
            named = _names_of_ids(self, named)
        if len(named) > 1:
            names = " and ".join(repr(self.header[n]) for n in named)
            raise UsageError(f"{self.path} has labels in both {names}; keep one of the columns")
        return next(iter(named or self.others)) if named or len(self.others) == 1 else None


def flag_in(cell: str) -> float | None:
    """1 or 0, however it is written. A blank is 0, and other text None."""
    if _NUMBER.fullmatch(cell):
        return float(cell.replace(",", "."))
    return {"true": 1, "false": 0, "": 0}.get(cell.lower())


def _names_of_ids(table: Table, columns: list[int]) -> list[int]:
    """Of `class_id` and `class_name`, the names: if the two say the same."""
    pairs = set(zip(*map(table.values, columns), strict=True))
    if any(len(set(table.values(column))) != len(pairs) for column in columns):
        return columns
    named = [n for n in columns if not all(map(str.isdecimal, table.values(n)))]
    return (named or columns)[:1]


def candidates(request: Request, folders: Collection[str] = ()) -> list[str]:
    """The files that may be tables, in `folders` or else near the root."""
    found = [path for folder in folders for path in request.tree.files(folder, SUFFIXES)[:32]]
    return [
        path
        for path in (found if folders else probing.candidates(request, *SUFFIXES))
        if path == request.input
        or not (
            re.search("submission|readme|licen[cs]e", paths.name(path).lower())
            or (is_class_file(path) and not re.search(IMAGE_SUFFIX, probing.head(request, path)))
        )
    ]


def read(request: Request, path: str, split: str | None = None) -> Table | None:
    """None unless one of its columns names images that are there."""
    try:
        rows = _without_title(list(_rows(request, path)))
    except BadSample:
        if path == request.input or re.search(IMAGE_SUFFIX, probing.head(request, path)):
            raise
        return None
    split = splits.of_file(request, path) if split is None else split
    folders = list_folders(request, path)
    for column in _picture_columns(rows):
        names = [cells[column] if column < len(cells) else "" for _, cells in rows]
        has_header = _is_header(rows[0][1], column)
        place = image_lookup.placer(request, names[1:] if has_header else names, folders, split)
        some = probes(names[1:] if has_header else names)
        found = [name for name in some if name and _is_picture(request, place(name))]
        if 2 * len(found) >= max(len(some), 1):
            has_header = has_header and not _is_picture(request, place(names[0]))
            placed = [Row(*row, place(name)) for row, name in zip(rows, names, strict=True)]
            return _table(path, placed, column, has_header)
    return None


def _is_picture(request: Request, path: str) -> bool:
    return bool(_PICTURE_NAME.fullmatch(path) and request.tree.spelt(path))


def _rows(request: Request, path: str) -> Iterator[tuple[int, list[str]]]:
    file = request.tree.file(path)
    first = probing.first_line(request, path)
    if paths.suffix(path) != ".txt" or re.search(
        rf"\t|^\S+?{IMAGE_SUFFIX}[,;]|^[\w,;]+[,;]\w+$", first
    ):
        return tables.rows(file, documents.read_bytes(file))
    if not re.search(IMAGE_SUFFIX, first):
        return iter(())
    return ((number, list(split_path(line))) for number, line in documents.read_lines(file))


def _without_title(rows: list[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    """Less the rows above the header, which is the last one before the first file name."""
    named = (n for n, (_, cells) in enumerate(rows) if any(map(_PICTURE_NAME.fullmatch, cells)))
    first = next(named, 0)
    headed = (
        n for n in range(min(first, _TITLE_ROWS)) if _may_be_header(rows[n][1], rows[first][1])
    )
    return rows[next(headed, 0) :]


def _may_be_header(cells: Sequence[str], below: Sequence[str]) -> bool:
    words = {word for cell in cells for word in split_names.words(cell)}
    is_known = not words.isdisjoint(_PICTURE_WORDS | _CLASS_WORDS | _TEXT_WORDS)
    return is_known and sum(map(bool, cells)) > 1 and len(cells) >= len(below)


def _picture_columns(rows: Sequence[tuple[int, list[str]]]) -> list[int]:
    """Those with file names; or else with ids, by their header or by being the first."""
    if not rows:
        return []
    first, last = rows[0][1], rows[-1][1]
    if named := [n for n, cell in enumerate(last) if _PICTURE_NAME.fullmatch(cell)]:
        return named[:2]
    headed = [n for n, cell in enumerate(first) if _PICTURE_WORDS & set(split_names.words(cell))]
    return headed[:2] or [0]


def _is_header(cells: Sequence[str], column: int) -> bool:
    return column < len(cells) and not _PICTURE_NAME.fullmatch(cells[column])


def _table(path: str, rows: list[Row], column: int, has_header: bool) -> Table:
    header = rows.pop(0).cells if has_header else []
    table = Table(path, header, rows, [], None, column)
    for number in range(table.width):
        name = header[number].lower() if header else "?"
        values = {row.cell(number) for row in probes(rows)}
        is_no_label = not name or name.startswith("unnamed") or name in _NO_LABELS
        is_split = name == "split" or any(map(split_names.is_split, values))
        if name in _SPLIT_HEADERS and is_split:
            table = table._replace(split_column=number)
        elif number != column and not is_no_label and (header or any(values)):
            table.others.append(number)
    return table


def metadata_reader(
    table: Table, tables: Iterable[Table], labels: Collection[int]
) -> Callable[[Row], dict[str, Any]]:
    """For the columns but `labels`. Their types hold for all `tables`, so that splits agree."""
    cells = defaultdict(set)
    for one in tables:
        for column in range(one.width):
            if column != one.picture_column:
                cells[one.name(column)].update(one.values(column))
    types = {
        column: fields.column_type(cells[name])
        for column in range(table.width)
        if column not in (*labels, table.picture_column)
        if (name := table.name(column)) and not name.lower().startswith("unnamed")
    }

    def read_row(row: Row) -> dict[str, Any]:
        values = ((table.name(n), convert(row.cell(n))) for n, convert in types.items())
        return {name: value for name, value in values if value is not None}

    return read_row
