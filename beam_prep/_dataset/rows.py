"""From the rows of a table to references."""

import dataclasses
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec
import numpy as np

from .._errors import BadSample, UsageError, unknown_name
from .._model.reference import Annotation, File, Reference, Skip
from .._storage import paths

_CLASS_FIELDS = "label", "category", "class", "category_id"
_OWN_FIELDS = "area", "crowd", "segmentation", "keypoints", "corners", "difficult", "truncated"


class RowColumns(NamedTuple):
    """The name of the column for each part of a reference."""

    image: str
    key: str | None = None
    label: str | None = None
    objects: str | None = None
    mask: str | None = None
    text: str | None = None


def reference_of(row: Any, columns: RowColumns, folder: str) -> Reference:
    """Still to be normalised, and with classes by name. Relative paths start from `folder`."""
    values = _fields_of(row)
    for name in filter(None, columns):
        if name not in values:
            raise UsageError(f"FromRows: {unknown_name('column', name, map(str, values))}")
    own: Any = RowColumns._make(name and _given(values[name]) for name in columns)
    image, mask = _picture(own.image, folder), _picture(own.mask, folder)
    key = _default_key(own.image, values) if own.key is None else str(own.key)
    metadata = {name: value for name, value in values.items() if name not in columns}
    reference = Reference(key, image, mask=mask, metadata=metadata)
    try:
        if image is None:
            raise BadSample("missing_file", f"its column {columns.image!r} is empty")
        if columns.key and own.key is None:
            raise BadSample("bad_annotation", f"its column {columns.key!r} is empty")
        if columns.text and own.text is not None:
            reference.text = str(own.text)
        if _is_list(own.label):
            reference.labels = tuple(own.label)
        elif own.label is not None:
            reference.label = own.label
        reference.objects = tuple(map(_annotation, _objects_in(own.objects)))
    except BadSample as problem:
        return Reference(key, File(key), skip=Skip(problem.reason, problem.detail))
    return reference


def _fields_of(row: Any) -> Mapping[str, Any]:
    if isinstance(row, Mapping):
        return row
    if hasattr(row, "_asdict"):  # Named tuples, and beam.Row.
        return dict(row._asdict())
    if dataclasses.is_dataclass(row):
        return vars(row)
    raise UsageError(
        f"FromRows takes beam.Row, named tuples or dictionaries, not {type(row).__name__}"
    )


def _given(value: Any) -> Any:
    """None for an empty cell, which pandas fills with NaN."""
    is_empty = (isinstance(value, float) and math.isnan(value)) or (
        isinstance(value, str) and not value
    )
    return None if is_empty else value


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | set) or getattr(value, "ndim", 0) > 0


def _picture(value: Any, folder: str) -> Any:
    if value is None:
        return None
    if isinstance(value, Mapping):  # As Hugging Face `datasets` keeps one.
        value = value.get("bytes") or value.get("path")
    if isinstance(value, str | os.PathLike):
        path = os.fspath(value)
        return path if path[:1] == "/" or "://" in path else paths.join(folder, path)
    return value


def _default_key(image: Any, values: Mapping[str, Any]) -> str:
    """Its path; or a digest of the row, since rows come in no order."""
    if isinstance(image, Mapping) and not image.get("bytes"):
        image = image.get("path")
    if isinstance(image, str | os.PathLike):
        return os.fspath(image)
    return blake2b(repr(sorted(values.items())).encode(), digest_size=12).hexdigest()


def _objects_in(cell: Any) -> Iterable[Any]:
    """A list of objects, or the lists of their fields, as `datasets` has them."""
    if cell is None:
        return ()
    if _is_list(cell) and not hasattr(cell, "_asdict"):
        return list(cell)
    if isinstance(cell, str):
        raise BadSample("bad_annotation", "its objects are text; parse them into a list first")
    lists = _fields_of(cell)
    if len({len(values) for values in lists.values()}) > 1:
        raise BadSample("bad_annotation", "the lists of its objects differ in length")
    return [dict(zip(lists, one, strict=True)) for one in zip(*lists.values(), strict=True)]


def _annotation(given: Any) -> Annotation:
    if isinstance(given, Annotation):
        return given
    values = {name: value for name, value in _fields_of(given).items() if value is not None}
    label = next((values.pop(name) for name in _CLASS_FIELDS if name in values), None)
    if label is None or not values.keys() & {"box", "bbox"}:
        raise BadSample(
            "bad_annotation",
            f"an object has only {', '.join(_fields_of(given))}; each needs a `label`, and `box` "
            "as x1, y1, x2, y2 or `bbox` as x, y, width, height",
        )
    try:
        x, y, right, bottom = map(float, values.pop(name := "box" if "box" in values else "bbox"))
        own = _own_fields(values)
    except (TypeError, ValueError) as error:
        raise BadSample("bad_annotation", f"an object cannot be read: {error}") from None
    box = (x, y, right, bottom) if name == "box" else (x, y, x + right, y + bottom)
    return Annotation(box, label, **own, attributes=values)


def _own_fields(values: dict[str, Any]) -> dict[str, Any]:
    """Takes them out of `values`."""
    if "iscrowd" in values:
        values["crowd"] = values.pop("iscrowd")
    forms: dict[str, Any] = {
        "area": float,
        "segmentation": _outline,
        "keypoints": _numbers,
        "corners": _numbers,
    }
    return {name: forms.get(name, bool)(values.pop(name)) for name in _OWN_FIELDS if name in values}


def _numbers(values: Any) -> tuple[float, ...]:
    return tuple(np.ravel(values).astype(float).tolist())


def _outline(given: Mapping[str, Any] | Sequence[Any]) -> bytes:
    return msgspec.json.encode(given, enc_hook=np.ndarray.tolist)
