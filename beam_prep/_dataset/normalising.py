"""References as users write them, brought into the form that sources give."""

import numbers
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from msgspec.structs import replace

from .. import _storage
from .._errors import UsageError, unknown_name
from .._model.metadata import plain_values
from .._model.reference import Annotation, File, Reference, Skip
from .._samples.listed import as_reference
from .._storage import paths

_FILES = "image", "mask", "annotation"
_MOST_CLASSES = 1 << 20


def normalised(references: Sequence[Any]) -> Iterator[Reference]:
    """Paths are looked up, and bytes are taken as files. A label may still be a class's name."""
    references = list(map(as_reference, references))
    images = (one.image.path if isinstance(one.image, File) else one.image for one in references)
    if not any(isinstance(path, str) and not paths.is_local(path) for path in images):
        return map(_normalised, references)
    with ThreadPoolExecutor(_storage.READ_AHEAD) as pool:  # Each look-up is a request.
        return iter(list(pool.map(_normalised, references)))


def _normalised(given: Reference) -> Reference:
    reference = replace(given, key=str(given.key), label=_label(given, given.label))
    if not reference.skip:
        for name in _FILES:
            if (value := getattr(reference, name)) is not None or name == "image":
                setattr(reference, name, _file(reference, name, value))
    if reference.labels:
        reference.labels = tuple(_label(reference, one) for one in reference.labels)
    if reference.metadata:
        reference.metadata = plain_values(reference.metadata)
    if reference.objects:
        reference.objects = tuple(_annotation(reference, one) for one in reference.objects)
    reference.index = int(reference.index)
    return reference


def _file(reference: Reference, name: str, value: object) -> File:
    if isinstance(value, File) and value.exists:
        return value
    if isinstance(value, (File, str, os.PathLike)):
        return _storage.stat(paths.absolute(value.path if isinstance(value, File) else value))
    if isinstance(value, bytes | bytearray | memoryview):
        return File.holding(bytes(value), reference.key)
    raise UsageError(
        f"the {name} of {reference.key!r} is {type(value).__name__}; give a path, a URL or bytes"
    )


def _label(reference: Reference, label: Any) -> Any:
    if type(label) is int or isinstance(label, str):
        return label
    value = label.item() if hasattr(label, "item") else label
    if not isinstance(value, numbers.Real) or value != int(float(value)):
        raise UsageError(
            f"{reference.key!r} has the label {label!r}; give a class's name or its position, and "
            "put other values in its metadata"
        )
    return int(float(value))


def _annotation(reference: Reference, one: Annotation) -> Annotation:
    x1, y1, x2, y2 = map(float, one.box)
    attributes = one.attributes and plain_values(one.attributes)
    return replace(
        one, box=(x1, y1, x2, y2), label=_label(reference, one.label), attributes=attributes
    )


def labels_of(reference: Reference) -> set[Any]:
    """Its classes, by position or by name."""
    return {reference.label, *reference.labels, *(one.label for one in reference.objects)} - {-1}


def class_list(labels: Collection[int | str]) -> tuple[str, ...]:
    """For labels that came with none: their names, sorted, or else their numbers from 0."""
    names = sorted(label for label in labels if isinstance(label, str))
    highest = max((label for label in labels if not isinstance(label, str)), default=-1)
    if (names and highest >= 0) or highest >= _MOST_CLASSES:
        raise UsageError(
            f"no list of classes follows from labels such as {highest}"
            f"{f' and {names[0]!r}' if names else ''}; give the list as `classes`"
        )
    return tuple(names or map(str, range(highest + 1)))


def with_positions(
    references: Iterable[Reference], classes: Sequence[str], shift: int = 0
) -> Iterator[Reference]:
    """Names become positions in `classes`. Positions that were given move up by `shift`."""
    places = {name: position for position, name in reversed(list(enumerate(classes)))}

    def position(label: int | str) -> int:
        return places.get(label, 0) if isinstance(label, str) else label + shift

    for one in references:
        labels = labels_of(one)
        names = sorted(label for label in labels if isinstance(label, str))
        if not (names or (shift and labels) or one.labels):
            yield one
            continue
        unknown = [name for name in names if name not in places]
        skip = (
            Skip("unknown_class", unknown_name("class", unknown[0], classes)) if unknown else None
        )
        yield replace(
            one,
            label=-1 if one.label == -1 else position(one.label),
            labels=tuple(sorted(set(map(position, one.labels)))),
            objects=tuple(replace(other, label=position(other.label)) for other in one.objects),
            skip=one.skip or skip,
        )
