"""A CSV or TSV table, or a list, that gives each image a class or a text."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..._errors import DataError, UsageError
from ..._model import split_names
from ..._model.reference import Reference, Skip
from ..._storage import paths
from ..common import class_lists, class_numbers, outside, picture_tables, probing, splits, tag_lists
from ..common.base import Listing, Request, unpaired
from ..common.class_files import ClassFile
from ..common.named_labels import warn_of_multi_label
from ..common.picture_tables import Row, Table
from ..text import label_list
from . import class_folders

SUPPLIES = frozenset({"label", "text"})
OPTIONS = frozenset({"images", "classes"})

_FEW_ROWS = 20


class _Labelled(NamedTuple):
    table: Table
    kind: str | None
    """`label`, `text`, or `values` for only metadata. None for a table of images alone, as
    competitions have for their test split."""
    column: int | None = None
    flags: Sequence[int] = ()
    """In place of `column`, one for each class."""
    split_cell: Callable[[str], list[str]] | None = None

    def values(self, row: Row) -> list[str]:
        if self.column is None:
            marked = (n for n in self.flags if picture_tables.flag_in(row.cell(n)) == 1)
            return [self.table.header[n] for n in marked]
        if not (cell := row.cell(self.column)) or self.kind == "text":
            return [cell] if cell else []
        cell = unicodedata.normalize("NFC", cell)
        return self.split_cell(cell) if self.split_cell else [cell]

    def classes(self) -> set[str]:
        if self.column is None:
            return {self.table.header[n] for n in self.flags}
        return {value for row in self.table.rows for value in self.values(row)}


def _tables(request: Request) -> list[_Labelled]:
    if request.is_guessed and not (request.needs & SUPPLIES or request.columns):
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
    first = probing.first_line(request, path)
    return paths.suffix(path) != ".csv" and bool(label_list.LINE.search(first))


def _labelled(request: Request, table: Table) -> _Labelled:
    kind = next(iter(sorted(request.required & SUPPLIES)), None) or _likeliest_kind(table)
    if kind == "text" and request.is_guessed and _is_label_list(request, table.path):
        return _Labelled(table, None)
    if kind == "label" and (flags := table.flag_columns()):
        return _Labelled(table, kind, flags=flags)
    column = table.label_column(kind)
    if column is None:
        has_values = any(map(table.holds_measurements, table.others)) or not request.is_guessed
        return _Labelled(
            table, "values" if has_values and table.others and kind == "label" else None
        )
    if kind == "text":
        return _Labelled(table, kind, column)
    split_cell = tag_lists.splitter(table.name(column), table.values(column))
    # `1,2` may be two classes, or one number.
    if table.holds_measurements(column) and not (split_cell and table.named("label")):
        return _Labelled(table, "values")
    return _Labelled(table, kind, column, (), split_cell)


def _likeliest_kind(table: Table) -> str:
    """For a recipe that takes either. Classes repeat, and texts hardly do."""
    if table.flag_columns():
        return "label"
    if table.named("text") and not table.named("label"):
        return "text"
    if (column := table.label_column("label")) is None:
        return "label"
    values = table.values(column)
    is_named_so = bool(table.named("label")) and len(values) < _FEW_ROWS
    is_numbered = all(re.fullmatch(r"0|[1-9]\d{0,3}", value) for value in values)
    is_counted = is_numbered and ("0" in values or (table.header and max(map(len, values)) < 4))
    if is_named_so or is_counted or table.holds_measurements(column):
        return "label"
    if split_cell := tag_lists.splitter(table.name(column), values):
        tags = [tag for value in values for tag in split_cell(value)]
        if len(set(tags)) <= 0.75 * len(tags) and (table.header or len(tags) > 1.5 * len(values)):
            return "label"
    return "label" if 2 * len(set(values)) <= len(values) else "text"


def fits(request: Request) -> bool:
    found = _tables(request)
    if not any(one.kind in ("label", "values") for one in found) or not class_folders.has_classes(
        request
    ):
        return bool(found)
    for one in (one for one in found if one.kind == "label"):
        pairs = {(_folder_of(request, row), tuple(one.values(row))) for row in one.table.rows}
        folders, labels = ({pair[side] for pair in pairs} for side in (0, 1))
        if len(folders) == 1 and len(labels) > 1:
            return True
        if len(pairs) > min(len(folders), len(labels)) and one.table.named("label"):
            raise UsageError(
                f"the folders in {request.root} and the table {request.relative(one.table.path)} "
                "give the images different classes; choose with --source class-folders or "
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
                f"{request.relative(path)} names images, but which of its columns labels them "
                f"is not clear: give that one the header `{wanted}`"
            )
    return None


def read(request: Request) -> Listing:
    if not (found := _tables(request)):
        reason = missing(request) or "Check --input"
        raise DataError(f"{request.input} holds no table of images with labels. {reason}")
    if "label" in request.required and not request.columns:
        _refuse_measurements(request, found)
    by_split = _by_split(request, found)
    split, chosen = splits.choose(request, by_split)
    request.used.add(*(one.table.path for one in found))
    for one in (one for one in by_split.values() if not any(one is own for own in chosen)):
        for row in one.table.rows:
            request.used.add_file(request.tree.spelt(row.picture) or "")
    outside.name(request, "images", (row.picture for one in chosen for row in one.table.rows))
    classified = [one for one in found if one.kind == "label"]
    classes, positions = _classes(request, classified)
    several = sum(len(one.values(row)) > 1 for one in classified for row in one.table.rows)
    is_multi_label = bool(several) or any(one.split_cell for one in classified)
    if is_multi_label and "label" in request.needs:
        warn_of_multi_label(request, several)
    tables = [one.table for one in found]
    references = (
        reference
        for one in chosen
        for reference in _references(
            request, one, positions, _metadata_reader(one, tables, positions), is_multi_label
        )
    )
    labels = [kind for kind in SUPPLIES if all(one.kind == kind for one in chosen)]
    return Listing(references, classes, split, labels=labels, is_multi_label=is_multi_label)


def _metadata_reader(
    one: _Labelled, tables: Sequence[Table], positions: Mapping[str, int]
) -> Callable[[Row], dict[str, Any]]:
    """Whole numbers become classes. Their values stay at hand, as for ages."""
    labels = [*one.flags, *([] if one.column is None else [one.column])]
    if one.kind == "label" and one.column is not None and not one.split_cell:
        are_numbers = all(re.fullmatch(r"-?\d+(\.0*)?", value) for value in positions)
        are_positions = all(value == str(position) for value, position in positions.items())
        is_only_label = are_positions and (not one.table.header or one.table.named("label"))
        labels = [] if are_numbers and not is_only_label else labels
    return picture_tables.metadata_reader(one.table, tables, labels)


def _refuse_measurements(request: Request, found: Sequence[_Labelled]) -> None:
    for table in (one.table for one in found if one.kind == "values"):
        if names := [table.name(n) for n in table.others if table.holds_measurements(n)]:
            raise DataError(
                f"the recipe needs classes, but {names[0]!r} in {table.path} holds numbers that "
                f"are not whole; pass --columns {names[0]} to have them as a regression target, "
                "or give the column of classes the header `label`"
            )


def _by_split(request: Request, found: Sequence[_Labelled]) -> dict[str, _Labelled]:
    """Each table is a split. A single one may tell them by a column or its images' folders."""
    by_path = {one.table.path: one for one in found}
    named = {name: by_path[path] for name, path in splits.files_by_name(request, by_path).items()}
    [(name, whole), *rest] = named.items()
    column = whole.table.split_column
    if rest or (split_names.is_split(name) and column is None):
        return named
    rows = whole.table.rows
    if column is None:
        groups = _by_split_folder(request, rows)
    else:
        groups = splits.by_column(request, rows, lambda row: row.cell(column))
    return {
        name: whole._replace(table=whole.table._replace(rows=own))
        for name, own in (groups or {"": rows}).items()
    }


def _by_split_folder(request: Request, rows: Sequence[Row]) -> dict[str, list[Row]] | None:
    groups, by_folder = defaultdict(list), dict[str, str]()
    for row in rows:
        if (folder := paths.parent(row.picture)) not in by_folder:
            way = paths.relative(folder, request.root).split("/")
            by_folder[folder] = next(filter(split_names.is_split, way), "")
        groups[by_folder[folder]].append(row)
    return None if "" in groups else groups


def _classes(request: Request, found: Sequence[_Labelled]) -> tuple[Sequence[str], dict[str, int]]:
    """The class list, and the position in it of each value in the tables."""
    values = {value for one in found for value in one.classes()}
    rows = sum(len(one.table.rows) for one in found)
    if rows >= _FEW_ROWS and len(values) > 0.9 * rows:
        request.warn(f"{len(values):,} classes for {rows:,} images: are those labels classes?")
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
    request: Request,
    one: _Labelled,
    positions: Mapping[str, int],
    metadata_of: Callable[[Row], dict[str, Any]],
    is_multi_label: bool,
) -> Iterator[Reference]:
    table = one.table
    width = len(table.header) or min(len(row.cells) for row in table.rows if len(row.cells) > 1)
    for row in table.rows:
        image = request.tree.file(row.picture)
        reference = Reference(request.relative(image.path), image, metadata=metadata_of(row))
        values, place = one.values(row), f"{table.path} line {row.line}"
        if not image.exists:
            detail = f"{place} names {request.relative(image.path)!r}, which is no image's file"
            reference.key = (
                reference.key if row.picture != request.root else place.rpartition("/")[2]
            )
            reference.skip = Skip("missing_file", detail)
        elif one.kind not in (*request.needs, "values"):
            pass
        elif any(row.cells[width:]):
            fact = f"has {len(row.cells)} cells, not {width}; put quotes around a label with commas"
            reference.skip = Skip("bad_annotation", f"{place} {fact}")
        elif one.kind == "label":
            reference = _with_classes(reference, one, values, positions, place, is_multi_label)
        elif one.kind == "text":
            reference.text = "".join(values)
            reference = reference if values else unpaired(reference.key, image, "text")
        yield reference


def _with_classes(
    reference: Reference,
    one: _Labelled,
    names: Sequence[str],
    positions: Mapping[str, int],
    place: str,
    is_multi_label: bool,
) -> Reference:
    if unknown := [name for name in names if name not in positions]:
        reference.skip = Skip("unknown_class", f"{place}: {unknown[0]!r} is not in the class list")
    elif is_multi_label:
        reference.labels = tuple(sorted({positions[name] for name in names}))
    elif names:
        reference.label = positions[names[0]]
    elif one.flags:
        reference.skip = Skip("bad_annotation", f"{place} must mark a class with 1")
    else:
        return unpaired(reference.key, reference.image, "label")
    return reference
