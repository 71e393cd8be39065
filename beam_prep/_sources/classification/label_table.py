"""A CSV or TSV table, or a list, that gives each picture a class or a text."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..._errors import DataError, UsageError
from ..._model import split_names
from ..._model.reference import Reference, Skip
from ..._storage import paths
from ..common import class_lists, class_numbers, picture_tables, probing, splits
from ..common.base import Listing, Request, unpaired
from ..common.class_files import ClassFile
from ..common.picture_tables import Row, Table
from ..text import label_list
from . import class_folders

SUPPLIES = frozenset({"label", "text"})

_FEW_ROWS = 20


class _Labelled(NamedTuple):
    table: Table
    kind: str | None
    """None for a table of pictures alone, as competitions have for their test split."""
    column: int | None = None
    """None with a column for each class."""

    def value(self, row: Row) -> str:
        if self.column is not None:
            cell = row.cell(self.column)
            return unicodedata.normalize("NFC", cell) if self.kind == "label" else cell
        marked = [n for n in self.table.others if row.cell(n) in ("1", "1.0")]
        return self.table.header[marked[0]] if len(marked) == 1 else ""

    def classes(self) -> set[str]:
        if self.column is None:
            return {self.table.header[n] for n in self.table.others} if self.kind else set()
        return set(map(self.value, self.table.rows)) - {""}


def _tables(request: Request) -> list[_Labelled]:
    if request.is_guessed and not request.needs & SUPPLIES:
        return []
    if request.is_guessed and "text" not in request.required and class_folders.has_splits(request):
        return []  # It looks up the labels of a split without class folders itself.
    files = picture_tables.candidates(request)
    if request.is_guessed and "text" in request.required:
        files = [path for path in files if not _is_label_list(request, path)]
    tables = (picture_tables.read(request, path) for path in files)
    found = [_labelled(request, table) for table in tables if table and not table.has_boxes]
    with_labels = [one for one in found if one.kind]
    if not with_labels:
        return []
    named = {splits.of_file(request, one.table.path) for one in with_labels}
    bare = [one for one in found if not one.kind and not one.table.others]
    bare = [one for one in bare if split_names.is_split(splits.of_file(request, one.table.path))]
    if named == {""} and len(bare) > 1:
        return with_labels  # They divide its rows.
    return with_labels + [
        one for one in bare if splits.of_file(request, one.table.path) not in named
    ]


def _is_label_list(request: Request, path: str) -> bool:
    """A line of one is a path and then the text, whatever separators that holds."""
    first = probing.head(request, path).strip().partition("\n")[0]
    return paths.suffix(path) != ".csv" and bool(label_list.LINE.search(first))


def _labelled(request: Request, table: Table) -> _Labelled:
    kind = next(iter(sorted(request.required & SUPPLIES)), None) or _likeliest_kind(table)
    if kind == "text" and request.is_guessed and _is_label_list(request, table.path):
        return _Labelled(table, None)
    if kind == "label" and table.is_one_hot:
        return _Labelled(table, kind)
    column = table.label_column(kind)
    return _Labelled(table, None) if column is None else _Labelled(table, kind, column)


def _likeliest_kind(table: Table) -> str:
    """For a recipe that takes either. Classes repeat, and texts hardly do."""
    if table.is_one_hot:
        return "label"
    if table.named("text") and not table.named("label"):
        return "text"
    if (column := table.label_column("label")) is None:
        return "text"
    values = table.values(column)
    is_named_so = bool(table.named("label")) and len(values) < _FEW_ROWS
    is_numbered = all(value.isdecimal() and len(value) < 5 for value in values) and "0" in values
    return "label" if is_named_so or is_numbered or 2 * len(set(values)) <= len(values) else "text"


def fits(request: Request) -> bool:
    found = _tables(request)
    if not any(one.kind == "label" for one in found) or not class_folders.has_classes(request):
        return bool(found)
    for one in (one for one in found if one.kind):
        pairs = {(_folder_of(request, row), one.value(row)) for row in one.table.rows}
        folders, labels = ({pair[side] for pair in pairs} for side in (0, 1))
        if len(folders) == 1 and len(labels) > 1:
            return True
        if len(pairs) > min(len(folders), len(labels)) and one.table.named("label"):
            raise UsageError(
                f"the folders in {request.root} and the table {request.relative(one.table.path)} "
                "give the pictures different classes; choose with --source class-folders or "
                "--source label-table"
            )
    return False


def _folder_of(request: Request, row: Row) -> str:
    return paths.parent(request.relative(row.picture))


def missing(request: Request) -> str | None:
    if not request.required & SUPPLIES:
        return None
    for path in picture_tables.candidates(request):
        if (table := picture_tables.read(request, path)) and len(table.others) > 1:
            wanted = "text" if "text" in request.required else "label"
            return (
                f"{request.relative(path)} names pictures, but which of its columns labels them "
                f"is not clear: give that one the header `{wanted}`"
            )
    return None


def read(request: Request) -> Listing:
    if not (found := _tables(request)):
        reason = missing(request) or "Check --input"
        raise DataError(f"{request.input} holds no table of pictures with labels. {reason}")
    by_split = _by_split(request, found)
    split, chosen = splits.choose(request, by_split)
    request.used.add(*(one.table.path for one in found))
    for one in (one for one in by_split.values() if not any(one is own for own in chosen)):
        for row in one.table.rows:
            request.used.add_file(request.tree.spelt(row.picture) or "")
    classes, positions = _classes(request, [one for one in found if one.kind == "label"])
    references = (r for one in chosen for r in _references(request, one, positions))
    labels = [kind for kind in SUPPLIES if all(one.kind == kind for one in chosen)]
    return Listing(references, classes, split, labels=labels)


def _by_split(request: Request, found: Sequence[_Labelled]) -> dict[str, _Labelled]:
    """Each table is a split. A single one may tell them by a column or its pictures' folders."""
    by_path = {one.table.path: one for one in found}
    named = {name: by_path[path] for name, path in splits.files_by_name(request, by_path).items()}
    [(name, whole), *rest] = named.items()
    column = whole.table.split_column
    if rest or (split_names.is_split(name) and column is None):
        return named
    groups, by_folder = defaultdict(list), dict[str, str]()
    for row in whole.table.rows:
        if (folder := paths.parent(row.picture)) not in by_folder:
            way = paths.relative(folder, request.root).split("/")
            by_folder[folder] = next(filter(split_names.is_split, way), "")
        groups[by_folder[folder] if column is None else row.cell(column)].append(row)
    if column is None and "" in groups:
        return {"": whole}
    return {
        name or "unassigned": whole._replace(table=whole.table._replace(rows=rows))
        for name, rows in groups.items()
    }


def _classes(request: Request, found: Sequence[_Labelled]) -> tuple[Sequence[str], dict[str, int]]:
    """The class list, and the position in it of each value in the tables."""
    values = {value for one in found for value in one.classes()}
    rows = sum(len(one.table.rows) for one in found)
    if rows >= _FEW_ROWS and len(values) > 0.9 * rows:
        request.warn(f"{len(values):,} classes for {rows:,} pictures: are those labels classes?")
    spellings: dict[str, str] = {}
    for value in sorted(values):
        spelling = unicodedata.normalize("NFKC", value).casefold().rstrip(".")
        # Single letters are classes in either case.
        if (first_spelling := spellings.setdefault(spelling, value)) != value and len(spelling) > 1:
            request.warn(
                f"{first_spelling!r} and {value!r} are two classes; --class-map joins them"
            )
            break
    are_numbers = bool(values) and all(value.isdecimal() and len(value) < 10 for value in values)
    listed = class_lists.class_file(request, request.root) if found else request.classes
    if listed is None:
        listed = tuple(sorted(values, key=lambda value: (int(value) if are_numbers else 0, value)))
    elif are_numbers and not values <= set(listed):
        plain = ClassFile.plain("the class list", listed)
        if first := class_numbers.first_number(request, set(map(int, values)), plain, habit=0):
            request.warn("the table's class numbers are taken to count from 1")
        ids = {value: int(value) - first for value in values}
        return listed, {value: n for value, n in ids.items() if n < len(listed)}
    return listed, {name: position for position, name in enumerate(listed)}


def _references(
    request: Request, one: _Labelled, positions: Mapping[str, int]
) -> Iterator[Reference]:
    table = one.table
    width = len(table.header) or min(len(row.cells) for row in table.rows if len(row.cells) > 1)
    for row in table.rows:
        image = request.tree.file(row.picture)
        reference = Reference(request.relative(image.path), image)
        value, place = one.value(row), f"{table.path} line {row.line}"
        if not image.exists:
            detail = f"{place} names {request.relative(image.path)!r}, which is no picture's file"
            reference.key = (
                reference.key if row.picture != request.root else place.rpartition("/")[2]
            )
            reference.skip = Skip("missing_file", detail)
        elif one.kind not in request.needs:
            pass
        elif any(row.cells[width:]):
            fact = f"has {len(row.cells)} cells, not {width}; put quotes around a label with commas"
            reference.skip = Skip("bad_annotation", f"{place} {fact}")
        elif not value and one.column is None:
            reference.skip = Skip("bad_annotation", f"{place} must mark exactly one class with 1")
        elif not value:
            reference = unpaired(reference.key, image, str(one.kind))
        elif one.kind == "text":
            reference.text = value
        elif value in positions:
            reference.label = positions[value]
        else:
            reference.skip = Skip("unknown_class", f"{place}: {value!r} is not in the class list")
        yield reference
