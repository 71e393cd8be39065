"""Which columns of a Hugging Face table are labels, and what a row of them says."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..._errors import DataError
from ..common.base import Request, numeric_id, stated_size
from ..common.named_labels import NamedSample
from . import object_columns

_LABELS = ("label", "labels", "class", "cls", "category", "class_name", "class_id", "target")
_TEXTS = ("text", "caption", "transcription", "txt", "sentence", "word")


class Columns(NamedTuple):
    """Their names; "" for those that the table lacks."""

    key: str
    image_id: str
    height: str
    width: str
    label: str
    text: str
    objects: str


def label_columns(
    request: Request, path: str, kinds: Mapping[str, str], class_labels: Sequence[str] = ()
) -> Columns:
    """`kinds` says which columns are `plain` or `nested`; `class_labels` are typed as classes."""

    def first(names: Sequence[str], kind: str = "plain") -> str:
        present = {name.lower(): name for name in kinds if kinds[name] == kind}
        return next((present[name] for name in names if name in present), "")

    label, text = first(_LABELS), first(_TEXTS)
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
        first(("objects", "annotations"), "nested"),
    )


def add_labels(
    request: Request, sample: NamedSample, row: Mapping[str, Any], columns: Columns
) -> None:
    key, image_id, height, width, label, text, objects = (
        row.get(name) if name else None for name in columns
    )
    reference = sample.reference
    reference.key = reference.key if key is None else str(key)
    reference.image_id = numeric_id(str(image_id))
    reference.text = "" if text is None else str(text)
    if isinstance(height, int | float) and isinstance(width, int | float):
        reference.stated_size = stated_size(height, width)
    if (name := object_columns.to_name(label)) is not None:
        sample.tags = [name]
    if columns.objects:
        object_columns.add_objects(sample, objects, "segments" in request.needs)
