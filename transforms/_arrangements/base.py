"""What every arrangement of output fields has in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from .._kernels.boxes import describe_box
from .._kernels.geometry import Placement, reframe
from .._labels import Kind
from .._sample import Array, Note, Objects, Sample, Size
from .._scene import Scene
from .tensor import ImageTensor

Need = Kind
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


class Objection(NamedTuple):
    """Why a sample cannot be arranged. It is skipped and named, but does not count as bad."""

    reason: str
    detail: str
    characters: str = ""
    """Those of its text that are at fault, for the summary to count."""


class Listed(Protocol):
    """A sample before any pixel is read. In a job it is a `beam_prep.Reference`."""

    key: str
    text: str
    label: int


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
    keypoint_names: Sequence[str] = ()
    is_multi_label: bool = False
    metadata: Sequence[str] = ()
    attributes: Sequence[str] = ()
    """The names that samples and objects of the dataset have values for."""
    has_cut_pictures: bool = False
    arranged: Sequence[Sample] = ()
    """An arrangement that drops objects leaves its samples here, for their attributes to follow."""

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
    """Turns a batch of finished samples into the output fields that follow the image tensor.

    To write one, subclass this as a frozen dataclass, whose fields are its parameters, and name it
    in a recipe as `module:Class`. Every method has a default.
    """

    image_field: ClassVar[str | None] = "image"
    """The name of the image tensor; None where each sample is a record with its own image."""
    encoded_field: ClassVar[str | None] = None
    """In such a record, the field that holds the image as a file's bytes."""
    _keeps_cut_boxes: ClassVar[bool] = False
    """Whether it follows a program that only clips the boxes that a crop has cut."""

    def needs(self) -> frozenset[Need]:
        """The labels that the source must supply."""
        return frozenset()

    def wants(self) -> frozenset[Need]:
        """Further labels to decode, if the source has them."""
        return frozenset()

    def for_several_labels(self) -> "Arrangement":
        """Its form for samples that have several classes, as mixed and multi-label ones do.

        Each sample's `label_weights` has them. Raise `ValueError` if there is no such form.
        """
        return self

    def objection(self, listed: Listed) -> Objection | None:
        """Why a sample cannot be arranged. It is asked before planning, so batches stay full."""
        return None

    def label_length(self, text: str) -> int:
        """What a text label adds to a batch's `--label-total`."""
        return len(text)

    def fields(self) -> dict[str, Field]:
        """The name and form of each column that a call returns."""
        return {}

    def __call__(self, samples: Sequence[Sample], context: Context) -> Columns:
        return {}

    def side_files(self, context: Context) -> dict[str, bytes]:
        """Files that belong beside the shards, by name."""
        return {}

    def to_scene(self, scene: Scene, columns: Columns, slot: int, context: Context) -> Scene:
        """`scene`, which has the image, with the labels that `columns` hold for sample `slot`.

        The preview and the report draw it. A recipe may have left out any of the columns.
        """
        return scene

    def _collate(self, rows: Sequence[Mapping[str, Any]]) -> Columns:
        columns = {}
        for name, form in self.fields().items():
            values = [row[name] for row in rows]
            columns[name] = values if form.nesting else as_field(values, form.dtype, name)
        return columns


def as_field(values: Any, dtype: Any, name: str) -> Array:
    """As `np.asarray`, which would store 0.7 in a field of integers as 0."""
    given = np.asarray(values)
    if given.dtype == dtype or np.dtype(dtype).kind == "f":
        return np.asarray(given, dtype)
    with np.errstate(invalid="ignore"):
        stored: Array = given.astype(dtype)
    if (is_changed := stored != given).any():
        raise ValueError(
            f"the field {name!r} is {np.dtype(dtype).name}, which cannot hold "
            f"{given[is_changed][0]}; round the values, or give the field another type"
        )
    return stored


ORIGIN_FIELDS = {
    "image_id": Field("int64"),
    "original_size": Field("int64"),
    "to_original": Field("float64"),
}
"""They lead from a place in the tensor to the source's image."""


def origin_of(sample: Sample, context: Context) -> dict[str, Any]:
    """A sample's values for `ORIGIN_FIELDS`. It has been resized as the tensor is."""
    if (to_original := sample._way_back) is None:
        note_unknown_way_back(sample, context, "to_original is NaN")
    return {
        "image_id": sample.image_id,
        "original_size": sample.original_size,
        "to_original": to_original or np.full((2, 3), np.nan),
    }


def origin_columns(samples: Sequence[Sample], context: Context) -> Columns:
    rows = [origin_of(zoomed(sample, context), context) for sample in samples]
    return {
        name: np.array([row[name] for row in rows], form.dtype)
        for name, form in ORIGIN_FIELDS.items()
    }


def zoomed(sample: Sample, context: Context) -> Sample:
    """Resized as the `image` section resizes it."""
    size = context.tensor.zoom(sample.size)[1]
    return sample if size == sample.size else reframe(sample, Placement(size, size), filter="fast")


def note_unknown_way_back(sample: Sample, context: Context, consequence: str) -> None:
    detail = f"an operation did not say where it moved the pixels, so {consequence}"
    context.note(sample, "way_back_unknown", detail)


def value_at(columns: Columns, name: str, slot: int, default: Any = None) -> Any:
    """One sample's value, or `default` if the recipe left that field out."""
    return columns[name][slot] if name in columns else default
