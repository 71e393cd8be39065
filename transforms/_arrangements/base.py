"""What every arrangement of output fields has in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from .._kernels.boxes import describe_box
from .._sample import Note, Objects, Sample, Size
from .tensor import ImageTensor

Need = Literal["mask", "boxes", "segments", "text", "label"]
Columns = dict[str, Any]
"""A batch's fields by name, each in the form that its `Field` describes."""


class Field(NamedTuple):
    """The form of one output field: `nesting` levels of lists around values of `dtype`.

    With no nesting it is one array for the whole batch; with one level, a list with an entry for
    each sample. `dtype` is a NumPy name, `bytes` or `str`. None in `shape` is a size that varies.
    """

    dtype: str
    shape: tuple[int | None, ...] = ()
    nesting: int = 0


@dataclass
class Context:
    """What an arrangement may know about the dataset and the batch, and where it leaves notes."""

    classes: Sequence[str] = ()
    class_ids: Sequence[int] = ()
    """Each class's id in TensorFlow records."""
    tensor: ImageTensor = field(default_factory=ImageTensor)
    canvas: Size = (0, 0)
    image_format: str | None = None
    jpeg_quality: int = 95
    notes: list[tuple[str, Note]] = field(default_factory=list)

    def note(self, sample: Sample, reason: str, detail: str) -> None:
        self.notes.append((sample.key, Note(reason, detail)))

    def first_objects(self, sample: Sample, limit: int) -> Objects:
        """A sample's first `limit` objects. Each of the others gets a note."""
        for box in sample.objects.boxes[limit:]:
            self.note(
                sample, "box_limit", f"{describe_box(box)} is past the limit of {limit} boxes"
            )
        return sample.objects[:limit]


class Arrangement:
    """Turns a batch of finished samples into the output fields that follow the image tensor."""

    image_field: ClassVar[str | None] = "image"
    """The name of the image tensor; None where each sample is a record with its own picture."""

    def needs(self) -> frozenset[Need]:
        """The labels that the source must supply."""
        return frozenset()

    def fields(self) -> dict[str, Field]:
        return {}

    def __call__(self, samples: Sequence[Sample], context: Context) -> Columns:
        return {}

    def side_files(self, context: Context) -> dict[str, bytes]:
        """Files that belong beside the shards, by name."""
        return {}

    def _collate(self, rows: Sequence[Mapping[str, Any]]) -> Columns:
        columns = {}
        for name, form in self.fields().items():
            values = [row[name] for row in rows]
            columns[name] = values if form.nesting else np.array(values, form.dtype)
        return columns
