"""Which columns of a Hugging Face table are labels, and what a row of them says."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..._errors import DataError
from ..common import tag_lists
from ..common.base import Request, numeric_id, stated_size
from ..common.fields import flattened
from ..common.named_labels import NamedSample, NamedSet
from . import object_columns

_LABELS = ("label", "labels", "class", "cls", "category", "class_name", "class_id", "target")
_TEXTS = ("text", "caption", "transcription", "txt", "sentence", "word")

LabelCells = dict[str, list[tuple[NamedSample, Any]]]
"""By the name of a label column: each sample, with its value there."""


class ClassName(str):
    """One that a schema declares, and that is no list, whatever separators it holds."""


@dataclass(frozen=True)
class Columns:
    """Their names; "" for those that the table lacks."""

    key: str
    image_id: str
    height: str
    width: str
    label: str
    text: str
    objects: str
    object_lists: tuple[str, ...] = ()
    """In place of `objects`: columns such as `bboxes`, with a value for each object."""

    @property
    def names(self) -> list[str]:
        plain = self.key, self.image_id, self.height, self.width, self.label, self.text
        return list(filter(None, (*plain, self.objects, *self.object_lists)))


def label_columns(
    request: Request, path: str, kinds: Mapping[str, str], class_labels: Sequence[str] = ()
) -> Columns:
    """`kinds` says which columns are `plain` or `nested`; `class_labels` are typed as classes."""

    def first(names: Sequence[str], kind: str = "plain") -> str:
        present = {name.lower(): name for name in kinds if kinds[name] == kind}
        return next((present[name] for name in names if name in present), "")

    objects = first(("objects", "annotations"), "nested")
    lists = (
        () if objects or not first(object_columns.BOXES, "nested") else object_columns.FIELD_NAMES
    )
    object_lists = tuple(name for name in kinds if kinds[name] == "nested" and name in lists)
    tag_list = first((*_LABELS, "classes", "categories", "tags"), "nested")
    label = first(_LABELS) or ("" if tag_list in object_lists else tag_list)
    text = first(_TEXTS)
    if class_labels and label not in class_labels:
        if len(class_labels) > 1 and "label" in request.required:
            raise DataError(
                f"{path} has several columns of classes ({', '.join(class_labels)}); "
                "call the one to read `label`"
            )
        label = class_labels[0] if len(class_labels) == 1 else ""
    if "text" in request.required and not text and not class_labels:
        label, text = "", label  # Text recognition sets call their words labels.
    return Columns(
        first(("key", "__key__")),
        first(("image_id",)),
        first(("height",)),
        first(("width",)),
        label,
        text,
        objects,
        object_lists,
    )


def add_labels(
    request: Request,
    sample: NamedSample,
    row: Mapping[str, Any],
    columns: Columns,
    cells: LabelCells,
) -> None:
    """The class is left to `add_classes`."""
    row = {name: value for name, value in row.items() if name}
    key, text, objects = row.get(columns.key), row.get(columns.text), row.get(columns.objects)
    height, width = row.get(columns.height), row.get(columns.width)
    reference = sample.reference
    reference.key = reference.key if key is None else str(key)
    reference.image_id = numeric_id(str(row.get(columns.image_id)))
    reference.text = "" if text is None else str(text)
    if isinstance(height, int | float) and isinstance(width, int | float):
        reference.stated_size = stated_size(height, width)
    reference.metadata = flattened(row, columns.names)
    if reference.image_id is None and columns.image_id:
        reference.metadata |= flattened({columns.image_id: row.get(columns.image_id)})
    if columns.object_lists:
        objects = {name: row.get(name) for name in columns.object_lists}
    if columns.objects or columns.object_lists:
        object_columns.add_objects(sample, objects, "segments" in request.needs)
    if columns.label:
        cells.setdefault(columns.label, []).append((sample, row.get(columns.label)))


def add_classes(found: NamedSet, cells: LabelCells) -> None:
    """Only a whole column shows whether it holds classes, lists of them, or measurements."""
    for header, own in cells.items():
        _add_column(found, header, own)


def _add_column(found: NamedSet, header: str, cells: Sequence[tuple[NamedSample, Any]]) -> None:
    values = [value for _, value in cells if value is not None]
    lists = [value for value in values if isinstance(value, list)]
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    are_classes = not any(map(_is_no_class, items))
    split_cell = tag_lists.splitter(header, [one for one in values if type(one) is str])
    is_multi_hot = _are_multi_hot(lists)
    found.is_multi_label |= are_classes and bool(lists or split_cell)
    for sample, value in cells:
        if not are_classes or (header.lower() == "target" and isinstance(value, int | float)):
            sample.reference.metadata |= flattened({header: value})
        if not are_classes:
            continue
        own = value if isinstance(value, list) else [value]
        if is_multi_hot:
            own = [position for position, flag in enumerate(own) if flag]
        elif split_cell and isinstance(value, str):
            own = split_cell(value)
        sample.tags = [name for name in map(object_columns.to_name, own) if name is not None]


def _is_no_class(item: Any) -> bool:
    is_measurement = isinstance(item, float) and item == item and not item.is_integer()
    return is_measurement or isinstance(item, list | dict)


def _are_multi_hot(lists: Sequence[list[Any]]) -> bool:
    """A list of classes repeats none, and does not always have one length."""
    flags = all(item in (0, 1) for own in lists for item in own)
    return (
        flags and len(set(map(len, lists))) == 1 and any(len(set(own)) < len(own) for own in lists)
    )
