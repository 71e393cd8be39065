"""Tables with a box in each row: TensorFlow's and RetinaNet's CSV, and Open Images'."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from ..._codecs import documents, tables
from ..._codecs.images import SUFFIXES
from ..._errors import BadSample, DataError
from ..._model.reference import Annotation, File, Reference
from ..._storage import paths
from ..common import class_lists, class_numbers, probing, shapes, splits
from ..common.base import Listing, Request, numeric_id, stated_size, unpaired
from ..common.class_numbers import by_number
from ..common.fields import column_type, flattened
from ..common.image_lookup import locator
from ..common.named_labels import NamedObject, NamedSample, NamedSet, to_listing

SUPPLIES = frozenset({"boxes"})
OPTIONS = frozenset({"images", "classes", "label_frame"})

_CORNERS = ("x1", "y1", "x2", "y2")
# The names that a column goes by, in lower case and without punctuation, the likeliest first.
_HEADERS = {
    "file": "filename imagename imagepath filepath image file path imgpath img frame imageid",
    "name": "classname class labelname label categoryname category name classid",
    "x1": "xmin x1 left",
    "y1": "ymin y1 top",
    "x2": "xmax x2 right",
    "y2": "ymax y2 bottom",
    "width": "imagewidth width",
    "height": "imageheight height",
    "crowd": "isgroupof iscrowd",
    "truncated": "istruncated truncated",
    "difficult": "difficult",
}
_RETINANET = {"file": 0, "x1": 1, "y1": 2, "x2": 3, "y2": 4, "name": 5}
_FLAGS = ("crowd", "truncated", "difficult")
_NOISE = re.compile(r"|unnamed.*|index|(box_?|annotation_?)?id|class_?id", re.IGNORECASE)
_RENAMED = {"confidence": "score", "conf": "score"}
_OF_THE_IMAGE = ("split", "fold")
_ONLY_CLASS = "object"
_TITLE_ROWS = 10
_FORMS = (
    "one has the columns filename, class, xmin, ymin, xmax and ymax, "
    "or no header and the rows `file,x1,y1,x2,y2,class`"
)


class _Form(NamedTuple):
    columns: Mapping[str, int]
    header_rows: int
    header: Sequence[str]
    """A name for each cell of a row."""
    is_open_images: bool = False

    @property
    def further(self) -> list[int]:
        """The columns that have no role."""
        used = self.columns.values()
        return [
            n for n, name in enumerate(self.header) if n not in used and not _NOISE.fullmatch(name)
        ]


def _form(request: Request, path: str) -> _Form | None:
    try:
        # The head has lost its carriage returns, so rows are counted here and not lines.
        start = list(islice(tables.text_rows(path, probing.head(request, path)), _TITLE_ROWS))
    except BadSample:
        return None
    for number, (_, cells) in enumerate(start):
        names = [re.sub(r"[^a-z\d]", "", cell.lower()) for cell in cells]
        columns = {
            role: names.index(known[0])
            for role, spellings in _HEADERS.items()
            if (known := [name for name in spellings.split() if name in names])
        }
        if columns.keys() >= {"file", *_CORNERS}:
            return _Form(columns, number + 1, cells, {"imageid", "labelname"} <= set(names))
    named = [n for n, (_, cells) in enumerate(start) if paths.suffix(cells[0]) in SUFFIXES]
    if not any(_is_retinanet(start[number][1]) for number in named):
        return None
    # A title may stand above the rows. A header that was not understood may mean other columns.
    if any(sum(map(bool, cells)) >= len(_RETINANET) for _, cells in start[: named[0]]):
        return None
    return _Form(_RETINANET, named[0], list(_RETINANET))


def _is_retinanet(cells: Sequence[str]) -> bool:
    numbers = (re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", cell) for cell in cells[1:5])
    return len(cells) >= len(_RETINANET) and all(numbers) and bool(cells[5]) and not any(cells[6:])


def _tables(request: Request) -> dict[str, _Form]:
    forms = {path: _form(request, path) for path in probing.candidates(request, ".csv", ".tsv")}
    return {path: form for path, form in forms.items() if form}


def fits(request: Request) -> bool:
    return splits.describes_root(request, list(_tables(request)))


def missing(request: Request) -> str | None:
    if "boxes" in request.required and (found := probing.candidates(request, ".csv", ".tsv")):
        return f"{request.relative(found[0])} is no box table: {_FORMS}"
    return None


def read(request: Request) -> Listing:
    if not (forms := _tables(request)):
        raise DataError(f"{request.input} holds no box table; {_FORMS}")
    files = splits.files_by_name(request, forms)
    files = {"": files["annotations"]} if list(files) == ["annotations"] else files
    has_column = len(files) == 1 and any(
        n.lower() == "split" for f in forms.values() for n in f.header
    )
    if not has_column:
        splits.choose_names(request, files)  # Before the tables are read, as it may stop.
    request.used.add(*forms)
    folders = [*dict.fromkeys(map(paths.parent, forms)), request.root]
    is_open_images = any(form.is_open_images for form in forms.values())
    described = _descriptions(request, folders) if is_open_images else {}
    found = NamedSet(kinds=SUPPLIES)
    for name, path in files.items():
        samples = _samples(request.tree.file(path), forms[path], described)
        found.by_split[name] = _with_pictures(request, path, name, samples, is_open_images)
    found.divide_by_column(request)
    split, chosen = splits.choose_names(request, found.by_split)
    _settle_classes(request, found, folders)
    found.boxes = "fractions" if is_open_images else "corners"
    return to_listing(request, found, split, chosen)


def _descriptions(request: Request, folders: Sequence[str]) -> dict[str, str]:
    """Open Images' names by their codes. Two classes of one name keep their codes too."""
    names: dict[str, str] = {}
    for path in (path for folder in folders for path in request.tree.files(folder, (".csv",))):
        if re.search(r"class-?descriptions|^classes\.csv", paths.name(path)):
            request.used.add(path)
            file = request.tree.file(path)
            rows = tables.rows(file, documents.read_bytes(file))
            names |= {cells[0]: cells[1] for _, cells in rows if len(cells) > 1}
    first = {name: code for code, name in reversed(names.items())}
    return {code: name if first[name] == code else f"{name} {code}" for code, name in names.items()}


def _samples(file: File, form: _Form, described: Mapping[str, str]) -> list[NamedSample]:
    samples: dict[str, NamedSample] = {}
    objects: dict[str, list[NamedObject]] = {}
    rows = tables.rows(file, documents.read_bytes(file))
    header = list(islice(rows, form.header_rows))
    types, empty = _survey(file, form)
    for line, cells in rows:
        if header and cells == header[-1][1]:  # Joining tables repeats it.
            continue
        row = {role: cells[n] if n < len(cells) else "" for role, n in form.columns.items()}
        if "name" in empty or "name" not in row:
            row["name"] = _ONLY_CLASS if any(map(row.get, _CORNERS)) else ""
        further = {
            name: convert(cells[n]) for n, (name, convert) in types.items() if n < len(cells)
        }
        metadata = {key: further.pop(key) for key in list(further) if key.lower() in _OF_THE_IMAGE}
        if not (name := row["file"].replace("\\", "/")):
            raise DataError(f"{file.path} line {line} names no image; correct or remove it")
        if name not in samples:
            objects[name] = []
            reference = Reference(
                name,
                File(name),
                annotation=file,
                stated_size=_size(row),
                metadata=flattened(metadata),
            )
            samples[name] = NamedSample(reference, objects[name])
        try:
            if any(cells[len(form.header) :]):
                raise ValueError
            objects[name] += _objects(row, described, flattened(further))
        except ValueError:
            fact = f"{','.join(cells)[:120]!r} is not one box, of four numbers and a class"
            fault = BadSample("bad_annotation", f"{file.path} line {line}: {fact}")
            samples[name].fault = samples[name].fault or fault
    return list(samples.values())


def _survey(
    file: File, form: _Form
) -> tuple[dict[int, tuple[str, Callable[[str], Any]]], set[str]]:
    """The name and type of each further column, and the roles whose column is empty."""
    values: dict[int, set[str]] = {n: set() for n in form.further}
    empty = {role for role in ("name", *_CORNERS) if role in form.columns}
    for _, cells in islice(tables.rows(file, documents.read_bytes(file)), form.header_rows, None):
        if not (values or empty):
            break
        if cells != form.header:
            padded = [*cells, *[""] * len(form.header)]
            empty = {role for role in empty if not padded[form.columns[role]]}
            for column, seen in values.items():
                seen.add(padded[column])
    if 0 < len(lacking := [role for role in _CORNERS if role in empty]) < len(_CORNERS):
        name = form.header[form.columns[lacking[0]]]
        raise DataError(f"{file.path}: the column {name!r} is empty in every row; fill it in")
    names = {n: _RENAMED.get(form.header[n].lower(), form.header[n]) for n in values}
    return {n: (names[n], column_type(seen)) for n, seen in values.items()}, empty


def _size(row: Mapping[str, str]) -> tuple[int, int] | None:
    sides = (re.sub(r",0{1,2}$", "", row.get(side, "")) for side in ("height", "width"))
    try:
        return stated_size(*map(float, sides))
    except ValueError:
        return None


def _objects(
    row: Mapping[str, str], described: Mapping[str, str], attributes: dict[str, Any]
) -> Iterator[NamedObject]:
    """None for a row with only an image, which says that it has no object."""
    if not any(row[role] for role in ("name", *_CORNERS)):
        return
    if not row["name"] or any(re.fullmatch(r"[1-9]\d?,\d{3}", row[role]) for role in _CORNERS):
        raise ValueError  # 1,024 may be a thousand, or one and a bit.
    x1, y1, x2, y2 = shapes.checked(float(row[role].replace(",", ".")) for role in _CORNERS)
    crowd, truncated, difficult = (row.get(flag, "").lower() in ("1", "true") for flag in _FLAGS)
    box = Annotation(
        (x1, y1, x2, y2),
        -1,
        crowd=crowd,
        truncated=truncated,
        difficult=difficult,
        attributes=attributes,
    )
    yield NamedObject(described.get(row["name"], row["name"]), box)


def _with_pictures(
    request: Request, table: str, split: str, samples: list[NamedSample], is_open_images: bool
) -> list[NamedSample]:
    beside, root = paths.parent(table), request.root
    below = (split, f"images/{split}", f"{split}/images", f"{split}/data", "images", "data", "")
    folders = [beside, f"{beside}/images", *(paths.join(root, name.strip("/")) for name in below)]
    if request.images:
        folders = [paths.join(request.images, split), request.images]
    suffix = ".jpg" if is_open_images else ""
    names = [sample.reference.key + suffix for sample in samples]
    images = map(locator(request, names, folders, split), names)
    for sample, image in zip(samples, images, strict=True):
        key = request.relative(image.path)
        sample.reference.key, sample.reference.image = key, image
        if is_open_images and not image.exists:  # Hardly anyone has all of its images.
            sample.reference, sample.objects = unpaired(key, request.tree.file(table), "image"), ()
    return samples


def _settle_classes(request: Request, found: NamedSet, folders: Sequence[str]) -> None:
    """A class column of numbers holds ids, unless the class list has those very names."""
    listed = class_lists.class_source(request, folders)
    names = {str(one.name) for one in found.objects()}
    is_numbered = names and all(numeric_id(name) is not None for name in names)
    if is_numbered and not (listed and names <= set(listed.names)):
        for one in found.objects():
            one.name = int(one.name)
        by_number(request, found, listed)
    elif listed:
        found.classes, found.class_ids = listed.names, class_numbers.kept_ids(listed)
