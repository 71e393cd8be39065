"""What a source says about a dataset and its samples, before any pixel is read."""

from typing import Literal

from msgspec import Struct


class File(Struct, frozen=True, array_like=True, gc=False):
    """A file as it was listed. A change of size or time makes a rerun redo its shard."""

    path: str
    size: int = -1
    modified: int = 0

    @property
    def exists(self) -> bool:
        return self.size >= 0


class Annotation(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """One object: its corners x1, y1, x2, y2, and its position in the class list."""

    box: tuple[float, float, float, float]
    label: int
    area: float | None = None
    crowd: bool = False
    segmentation: list[list[float]] | bytes = b""
    """Polygons as x, y, x, y, ...; or a COCO `segmentation` value as JSON."""
    difficult: bool = False
    truncated: bool = False
    pose: str = ""


class Skip(Struct, frozen=True, array_like=True, gc=False):
    """Why a sample will not be written. Only `bad` ones count against `--max-rejected`."""

    reason: str
    detail: str
    bad: bool = True
    characters: str = ""


class Dataset(Struct, frozen=True):
    """The facts that hold for all samples of a listing."""

    source: str = "custom"
    split: str = "data"
    root: str = ""
    classes: tuple[str, ...] = ()
    class_ids: tuple[int, ...] = ()
    boxes: Literal["corners", "stored_corners", "extents", "fractions"] = "corners"
    """How boxes were stated: corners on the upright or the stored picture, a corner with a width
    and height, or fractions of the picture."""


class Reference(Struct, array_like=True, omit_defaults=True, gc=False):
    """One sample: a unique key, where its bytes are, and its labels."""

    key: str
    image: File
    index: int = 0
    """The place in the listing. Unshuffled output is ordered by it, then by key."""
    record: int = 0
    """The record's number, when `image` is an LMDB."""
    text: str = ""
    skip: Skip | None = None
    label: int = -1
    mask: File | None = None
    cityscapes_ids: bool = False
    """Whether the mask holds Cityscapes label ids, still to be mapped to train ids."""
    objects: tuple[Annotation, ...] = ()
    annotation: File | None = None
    image_id: int | None = None
    stated_size: tuple[int, int] | None = None
    """The height and width that the annotation claims."""
    dataset: Dataset | None = None


class Finding(Struct, frozen=True, omit_defaults=True):
    """One line of findings.jsonl."""

    key: str
    action: Literal["skipped", "repaired"]
    reason: str
    detail: str
    epoch: int
    characters: str = ""
