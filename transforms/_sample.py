"""The one element that every operation takes and returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Size = tuple[int, int]
"""Height, then width."""
Segment = tuple[Array, ...] | Array
"""An object's outline: (points, 2) polygons in pixels, or a bitmap of the image's size."""

IGNORE = 255
"""The mask value of pixels that belong to no class."""


class Note(NamedTuple):
    """Something that was changed or taken out of a sample. It becomes a finding."""

    reason: str
    detail: str


class Original(NamedTuple):
    """The file that `pixels` came from. `data` is None if it needed converting."""

    pixels: Array
    format: str
    data: bytes | None


class Replaceable:
    """For frozen dataclasses that are copied at every step of every sample."""

    def replace(self, **changes: Any) -> Self:
        """A copy with some attributes changed."""
        # `dataclasses.replace` takes five times as long.
        copy, values = object.__new__(type(self)), vars(self)
        if unknown := changes.keys() - values.keys():
            raise TypeError(f"{type(self).__name__} has no attribute {min(unknown)!r}")
        vars(copy).update(values, **changes)
        return copy


@dataclass(frozen=True, eq=False)
class Objects(Replaceable):
    """The objects of one image, as columns of equal length.

    Boxes are x1, y1, x2, y2 in pixels of the current image, measured from its top left corner:
    a box around the whole image is (0, 0, width, height). Classes are positions in the
    dataset's class list. An area is NaN where the dataset states none.
    """

    boxes: Array
    classes: Array
    scores: Array
    crowd: Array
    difficult: Array
    truncated: Array
    poses: Array
    areas: Array
    segments: Array

    @classmethod
    def of(
        cls,
        boxes: ArrayLike = (),
        classes: ArrayLike = 0,
        *,
        scores: ArrayLike = 1.0,
        crowd: ArrayLike = False,
        difficult: ArrayLike = False,
        truncated: ArrayLike = False,
        poses: ArrayLike = "",
        areas: ArrayLike = np.nan,
        segments: Sequence[Segment] | None = None,
    ) -> Self:
        """Build the columns from lists; a single value stands for every object."""
        corners = np.asarray(boxes, np.float64).reshape(-1, 4)
        count = len(corners)
        return cls(
            corners,
            np.full(count, classes, np.int64),
            np.full(count, scores, np.float64),
            np.full(count, crowd, bool),
            np.full(count, difficult, bool),
            np.full(count, truncated, bool),
            np.full(count, poses, object),
            np.full(count, areas, np.float64),
            segment_column([()] * count if segments is None else segments),
        )

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: Array | slice) -> Self:
        """Select or reorder objects, keeping every column aligned."""
        return type(self)(*(column[rows] for column in self._columns()))

    def __add__(self, other: Self) -> Self:
        pairs = zip(self._columns(), other._columns(), strict=True)
        return type(self)(*map(np.concatenate, pairs))

    def _columns(self) -> list[Array]:
        return list(vars(self).values())


def segment_column(segments: Sequence[Segment]) -> Array:
    # np.array would merge segments of equal shape into one block.
    return np.fromiter(segments, object, len(segments))


NO_OBJECTS = Objects.of()


@dataclass(frozen=True, eq=False)
class Sample(Replaceable):
    """An image with its labels. Operations return a changed copy and never write to an array.

    >>> sample = Sample("cat", np.zeros((48, 64, 3), np.uint8), objects=Objects.of([2, 4, 9, 8]))
    >>> sample.size, len(sample.objects)
    ((48, 64), 1)
    """

    key: str
    image: Array
    """(height, width, 3) uint8 RGB, upright."""
    mask: Array | None = None
    """(height, width) class ids."""
    objects: Objects = NO_OBJECTS
    text: str = ""
    label: int = -1
    """The whole image's position in the class list."""
    image_id: int = 0
    file_name: str = ""
    mask_path: str = ""
    corner_boxes: bool = False
    """Whether the dataset gave each box as two corners rather than with a width and height."""
    original: Original | None = None
    partner: "Sample | None" = None
    """A second sample, present only until `Mixup` has blended it in."""
    notes: tuple[Note, ...] = ()

    @property
    def size(self) -> Size:
        return self.image.shape[0], self.image.shape[1]

    @property
    def original_size(self) -> Size:
        """The size before any operation."""
        pixels = self.original.pixels if self.original else self.image
        return pixels.shape[0], pixels.shape[1]

    def note(self, reason: str, detail: str) -> Self:
        """A copy that reports a repair in the findings."""
        return self.replace(notes=(*self.notes, Note(reason, detail)))
