"""What a source says about a dataset and its samples, before any pixel is read."""

from typing import Any, Literal

from msgspec import Struct

MaskValues = Literal["ids", "binary", "zero-ignored", "colours"]
BoxForm = Literal["corners", "stored_corners", "extents", "stored_extents", "fractions"]


class Extent(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """Where a member's bytes lie in a larger file, such as a tar or a zip."""

    container: str
    offset: int
    length: int
    encoding: str = "stored"
    checksum: int | None = None
    """As its container states it: the CRC-32 of a zip, or the CRC-32C of a pack's index."""
    outer: "File | None" = None
    """The container, if it is itself a member or compressed, as a TFRecord file in a zip is."""


class File(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """A file as it was listed. A change of size or time makes a rerun redo its shard."""

    path: str
    size: int = -1
    modified: int = 0
    extent: Extent | None = None
    """Set for a member of another file. `path` is then only its name."""
    data: bytes | None = None
    """Set for a file that lies nowhere, and so travels with its reference."""

    @classmethod
    def holding(cls, data: bytes, name: str) -> "File":
        return cls(name, len(data), data=data)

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
    keypoints: tuple[float, ...] = ()
    """x, y and visibility of each of the dataset's points: 0 unlabelled, 1 hidden, 2 visible."""
    corners: tuple[float, ...] = ()
    """x and y of an oriented box's four corners, in order around it."""
    attributes: dict[str, Any] = {}
    """Further values by name, such as `score`, `track_id` or `text`: as `Reference.metadata`."""


class Skip(Struct, frozen=True, array_like=True, gc=False):
    """Why a sample will not be written. Only `bad` ones count against `--max-rejected`."""

    reason: str
    detail: str
    bad: bool = True
    characters: str = ""


class Window(Struct, frozen=True, array_like=True, gc=False):
    """The part of an upright image that a tile or an object's crop shows, in pixels."""

    left: int
    top: int
    width: int
    height: int
    number: int = 0
    """For a crop: which of the image's objects it shows, from 1."""
    corners: tuple[float, ...] = ()
    """In place of `left` and `top`: a quadrilateral, from its top left, that is straightened."""

    @property
    def pixels(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)


class Change(Struct, frozen=True, array_like=True, gc=False):
    """What an edit did to a sample's labels. It becomes a finding."""

    reason: str
    detail: str


class Inspection(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """What decoding a sample ahead of planning showed. Classes are those of the merged dataset."""

    fault: Skip | None = None
    size: tuple[int, int] | None = None
    fingerprint: bytes = b""
    mask_classes: tuple[int, ...] = ()
    tile_classes: tuple[tuple[int, ...], ...] = ()
    """The classes in each tile's part of the mask."""
    content: int = 0
    """Its file's size and checksum."""


class Column(Struct, frozen=True):
    """The type of one name's values, in samples' metadata or in objects' attributes."""

    name: str
    dtype: str
    """A NumPy name, or `str`, `date`, `time` or `utc_time`."""
    shape: tuple[int | None, ...] = ()
    """None is a size that varies."""
    is_complete: bool = True
    """Whether every sample, or every object, has a value."""

    @property
    def is_number(self) -> bool:
        return self.dtype not in ("str", "date", "time", "utc_time")


class Origin(Struct, frozen=True):
    """One split of one input. Every dataset has at least one."""

    name: str
    """The input's short name."""
    dataset: "Dataset"
    """As it was listed: its box convention, root, classes and mask mapping."""
    positions: tuple[int, ...] = ()
    """Where each of its classes is in the edited list; -1 if it was dropped."""
    split: str = ""
    """The split that it joins."""
    prefix: str = ""
    """What its samples' keys start with."""
    samples: int = 0
    """How many it lists."""
    draws_masks: bool = False
    """Whether its masks are drawn from outlines. Its objects keep their own labels until then."""
    input: str = ""
    """As it was given."""
    edits: tuple[str, ...] = ()
    """Each set of edits that its references have been through, as JSON."""
    pending_edits: tuple[str, ...] = ()
    """The options of the job that listed it, if they are edits that are still to be made."""
    basis_samples: int = 0
    """If the split goes by another listing of the inputs: how many samples that has."""
    is_cropped: bool = False
    """Whether its references have become the crops of its objects."""
    is_resplit: bool = False
    knows_output: bool = False
    """Whether the step that split it had an output, whose samples it kept in their splits."""


class Dataset(Struct, frozen=True):
    """The facts that hold for all samples of a listing."""

    source: str = "custom"
    split: str = "data"
    root: str = ""
    classes: tuple[str, ...] = ()
    class_ids: tuple[int, ...] = ()
    boxes: BoxForm = "corners"
    """How boxes were stated: by two corners, or by one with a width and height, on the upright or
    the stored image; or in fractions. Outlines, keypoints and corners are stated alike."""
    labels: tuple[str, ...] = ()
    """The kinds of label that it has, sorted: those that an arrangement can need."""
    keypoint_names: tuple[str, ...] = ()
    flip_order: tuple[int, ...] = ()
    """The point that each keypoint becomes in a mirror. Empty if the pairs are unknown."""
    splits: tuple[str, ...] = ()
    """Every split that the input holds, by the names that `--split` takes."""
    warnings: tuple[str, ...] = ()
    """What looks wrong with the input as a whole. The summary and the manifest repeat them."""
    mask_values: MaskValues = "ids"
    mask_colours: tuple[tuple[int, int], ...] = ()
    """For `colours`: each colour as 0xRRGGBB, and its position in the class list. For `ids`: each
    stored id that does not stand for itself, and its position."""
    image_bits: int | None = None
    """How many bits its 16-bit images really use."""
    max_pixels: int | None = None
    """In one image, if the user has set the limit."""
    origins: tuple[Origin, ...] = ()
    """Empty only in an origin's own dataset."""
    outputs: tuple[str, ...] = ()
    """The splits that are written side by side, if `split` is one of several."""
    metadata: tuple[Column, ...] = ()
    attributes: tuple[Column, ...] = ()
    """What its samples and its objects carry, by name. Known once all are listed."""
    has_cut_pictures: bool = False
    """Whether some are parts of their originals, as tiles are. Known once all are listed."""
    has_distinct_names: bool = False
    """Whether each sample can have a file named after it. Known once all are listed."""
    exported_labels: tuple[str, ...] = ()
    """The kinds of label that an export holds. Known once all are listed."""
    classes_elsewhere: tuple[int, ...] = ()
    """For class folders: the classes that only the job's other splits have images of."""
    box_classes: tuple[str, ...] = ()
    """The boxes' own list, where `classes` is that of masks, which not all samples need have."""
    is_multi_label: bool = False
    """Whether its samples have `labels`, any number of them, in place of one `label`."""
    class_info: tuple[tuple[str, str], ...] = ()
    """A class's name, and a JSON object of what else is known of it, such as `supercategory`."""
    left_out: tuple[str, ...] = ()
    """What the input holds and no sample carries, in a few words each, such as `polylines`."""

    def listed_as(self, reference: "Reference") -> "Dataset":
        """The dataset whose root, box convention and mask mapping hold for `reference`."""
        return self.origins[reference.origin].dataset

    @property
    def is_edited(self) -> bool:
        """Whether it is anything but one input's listing."""
        return len(self.origins) > 1 or any(origin.edits for origin in self.origins)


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
    metadata: dict[str, Any] = {}
    """Further values by name: text, numbers, booleans, times, or NumPy arrays of numbers."""
    labels: tuple[int, ...] = ()
    """In a multi-label dataset: the positions of all its classes, sorted."""
    origin: int = 0
    """Its place in `Dataset.origins`."""
    window: Window | None = None
    """Set for a tile or a crop. Its objects are then in the window's own pixels."""
    changes: tuple[Change, ...] = ()
    mask_classes: tuple[int, ...] = ()
    """The classes in its mask, if an edit has looked."""
    original_size: tuple[int, int] | None = None
    """The photo's height and width, if the image is a smaller copy, as in a pack with `size`."""
    to_original: tuple[float, ...] = ()
    """The affine map to that photo, row by row, if the image is not just a smaller copy."""
    is_in_pixels: bool = False
    """Whether its objects are in pixels of the upright image, however its origin states them."""
    mask_positions: tuple[int, ...] | None = None
    """In place of its origin's, for a mask that was made from a decoded sample."""
    inspection: Inspection | None = None


class Finding(Struct, frozen=True, omit_defaults=True):
    """One line of findings.jsonl."""

    key: str
    action: Literal["skipped", "repaired"]
    reason: str
    detail: str
    epoch: int
    characters: str = ""
