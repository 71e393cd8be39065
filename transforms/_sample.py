"""The one element that every operation takes and returns."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._affine import Matrix, as_matrix, scaling
from ._deferred import Deferred, MaskField, Picture, PixelsField, is_same, pixels_of, size_of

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
    """The file that a sample came from, and its upright image."""

    picture: Picture
    format: str
    contents: bytes | Callable[[], bytes]
    """The file, or what reads it."""
    is_plain: bool = True
    """Whether it is an 8-bit RGB JPEG or PNG that needs no turning."""
    source_size: Size | None = None
    """That of the photo, where the file is a smaller copy of it."""

    @property
    def file(self) -> bytes:
        return self.contents() if callable(self.contents) else self.contents

    @property
    def pixels(self) -> Array:
        return pixels_of(self.picture)

    @property
    def data(self) -> bytes | None:
        """The file, if any decoder reads it to these pixels."""
        return self.file if self.is_plain and self.check() else None

    def check(self) -> bool:
        """Raise if the file is damaged. False if it is only irregular."""
        return self.picture.check() if isinstance(self.picture, Deferred) else True


class _Trail(NamedTuple):
    """The way back to the original image. It holds only for the pixels that it was found for."""

    picture: Picture
    to_original: Matrix | None
    original_size: Size


class Share(NamedTuple):
    """A part of a mixed image, and the classes of the sample that it came from."""

    labels: tuple[int, ...]
    opacity: float
    """Negative for a hole in an earlier share."""
    region: Array
    """A convex polygon."""

    @property
    def weight(self) -> float:
        corners = self.region.tolist()
        edges = zip(corners, corners[1:] + corners[:1], strict=True)
        return self.opacity * abs(math.fsum(a * d - b * c for (a, b), (c, d) in edges)) / 2


class Replaceable:
    """For frozen dataclasses that are copied at every step of every sample."""

    def replace(self, **changes: Any) -> Self:
        """A copy with some attributes changed."""
        return self._with(changes)

    def _with(self, changes: dict[str, Any]) -> Self:
        # `dataclasses.replace` takes ten times as long.
        values = self.__dict__ | changes
        if len(values) > len(self.__dict__):
            unknown = changes.keys() - self.__dict__.keys()
            raise TypeError(f"{type(self).__name__} has no attribute {min(unknown)!r}")
        copy = object.__new__(type(self))
        object.__setattr__(copy, "__dict__", values)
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
    keypoints: Array | None = None
    """(N, K, 3): x, y and visibility, which is 0 unlabelled, 1 hidden or 2 visible."""
    corners: Array | None = None
    """(N, 4, 2): the corners of each oriented box, in order around it."""
    attributes: Array | None = None
    """For each object, a mapping of further values, such as `score` or `track_id`."""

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
        keypoints: ArrayLike | None = None,
        corners: ArrayLike | None = None,
        attributes: Sequence[Mapping[str, Any]] | None = None,
    ) -> Self:
        """Build the columns from lists; a single value stands for every object."""
        boxes = np.asarray(boxes, np.float64).reshape(-1, 4)
        count = len(boxes)
        return cls(
            boxes,
            np.full(count, classes, np.int64),
            np.full(count, scores, np.float64),
            np.full(count, crowd, bool),
            np.full(count, difficult, bool),
            np.full(count, truncated, bool),
            np.full(count, poses, object),
            np.full(count, areas, np.float64),
            segment_column([()] * count if segments is None else segments),
            None if keypoints is None else np.asarray(keypoints, np.float64),
            None if corners is None else np.asarray(corners, np.float64).reshape(count, 4, 2),
            np.fromiter(attributes, object, count) if attributes and any(attributes) else None,
        )

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: Array | slice) -> Self:
        """Select or reorder objects, keeping every column aligned."""
        columns = self.__dict__.items()
        return self._with({name: one[rows] for name, one in columns if one is not None})

    def __add__(self, other: Self) -> Self:
        return self._followed_by([other])

    def _followed_by(self, others: Sequence[Self]) -> Self:
        """A column that only some of them have gets empty values for the rest."""
        parts, columns = (self, *others), {}
        for name in self.__dict__:
            pieces = [part.__dict__[name] for part in parts]
            given = [piece for piece in pieces if piece is not None]
            if 0 < len(given) < len(parts):
                given = [part._column_like(name, given[0]) for part in parts]
            if given:
                columns[name] = np.concatenate(given)
        return self._with(columns)

    def _column_like(self, name: str, other: Array) -> Array:
        own: Array | None = getattr(self, name)
        if own is not None:
            return own
        if name == "keypoints":
            return np.zeros((len(self), *other.shape[1:]))
        return box_corners(self.boxes) if name == "corners" else np.full(len(self), {}, object)


def box_corners(boxes: Array) -> Array:
    """(N, 4, 2): the corners of upright boxes, clockwise from the top left."""
    return boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)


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
    image: PixelsField = PixelsField()  # noqa: RUF009
    """(height, width, 3) uint8 RGB, upright. It may be made only when it is first read."""
    mask: MaskField = MaskField()  # noqa: RUF009
    """(height, width) class ids, or None. It too may be made only when it is first read."""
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
    notes: tuple[Note, ...] = ()
    flip_order: tuple[int, ...] = ()
    """The keypoint that each one becomes in a mirror. Empty if the pairs are unknown."""
    partners: "tuple[Sample, ...]" = ()
    """The samples that `Mosaic`, `Mixup`, `CutMix` or `CopyPaste` is to mix into this one."""
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """Further values by name: text, numbers, booleans, times or arrays of numbers."""
    labels: tuple[int, ...] = ()
    """In a multi-label dataset: the positions of all its classes."""
    epoch: int = 0
    """The epoch that it is being augmented for, from 0."""
    _shares: tuple[Share, ...] = field(default=(), repr=False)
    _mixed_with: tuple[str, ...] = field(default=(), repr=False)
    _is_cut: bool = field(default=False, repr=False)
    """Whether an operation may have left little or nothing of some objects."""
    _trail: _Trail | None = field(default=None, repr=False)
    _listed: Any = field(default=None, repr=False)
    """In a user's pipeline: the reference that it was decoded from, which it is pickled as."""
    _picture: Picture = field(init=False, repr=False)
    _mask: Picture | None = field(init=False, repr=False)
    """`image` and `mask`, without making their pixels."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return self._listed.reduce(self) if self._listed else super().__reduce_ex__(protocol)

    def replace(self, **changes: Any) -> Self:
        """A copy with some attributes changed. A new `image` needs `to_original` said anew."""
        if "mask" in changes:
            changes["_mask"] = changes.pop("mask")
        if "image" in changes:
            changes["_picture"] = changes.pop("image")
        if "to_original" in changes:
            matrix = changes.pop("to_original")
            if matrix is not None and not isinstance(matrix, tuple):
                matrix = as_matrix(matrix)
            picture = changes.get("_picture", self._picture)
            changes["_trail"] = _Trail(picture, matrix, self.original_size)
        elif self._trail is None and "_picture" in changes:
            changes["_trail"] = _Trail(self._picture, self._way_back, self.original_size)
        return self._with(changes)

    @property
    def label_weights(self) -> dict[int, float]:
        """Its classes, each with its share of the pixels if samples were mixed, and else with 1."""
        parts = [(share.labels, share.weight) for share in self._shares]
        if (total := math.fsum(weight for _, weight in parts)) <= 0:
            return dict.fromkeys(self._own_labels, 1.0)
        weights: dict[int, float] = {}
        for labels, weight in parts:
            for label in labels:
                weights[label] = weights.get(label, 0) + weight / total
        return {label: min(weight, 1) for label, weight in weights.items() if weight > 1e-9}

    @property
    def _own_labels(self) -> tuple[int, ...]:
        return (self.label,) if self.label >= 0 else self.labels

    @property
    def to_original(self) -> Array | None:
        """The (2, 3) affine map from x, y here to the upright original image; None if unknown."""
        return None if (matrix := self._way_back) is None else np.array(matrix, np.float64)

    @property
    def _way_back(self) -> Matrix | None:
        if (trail := self._trail) is not None:
            return trail.to_original if is_same(trail.picture, self._picture) else None
        if self.original is not None and not self.is_untouched:
            return None
        (height, width), (original_height, original_width) = self.size, self.original_size
        return scaling(original_width / width, original_height / height)

    @property
    def _has_trail(self) -> bool:
        return self._trail is not None and is_same(self._trail.picture, self._picture)

    @property
    def is_untouched(self) -> bool:
        """Whether the image is still that of its file, so that `original.file` stands for it."""
        return self.original is not None and is_same(self.original.picture, self._picture)

    @property
    def size(self) -> Size:
        return size_of(self._picture)

    @property
    def original_size(self) -> Size:
        """The size before any operation."""
        if self.original is None:
            return self._trail.original_size if self._trail else self.size
        return self.original.source_size or size_of(self.original.picture)

    def note(self, reason: str, detail: str) -> Self:
        """A copy that reports a repair in the findings."""
        return self.replace(notes=(*self.notes, Note(reason, detail)))
