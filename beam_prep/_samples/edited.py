"""Decoding for a merged or edited dataset: each origin's own conventions, new classes, tiles."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

import cv2
import numpy as np
from msgspec.structs import replace

from .._codecs import documents
from .._codecs.images import Decoded
from .._errors import BadSample
from .._model.reference import Dataset, File, Origin, Reference, Window
from .._storage import paths
from ..transforms._kernels.affine import scaling
from ..transforms._kernels.geometry import way_back
from ..transforms._sample import IGNORE, Array, Original, Sample, Size
from .annotations import with_annotations

if TYPE_CHECKING:
    from .decoding import Fetched

OpenListed = Callable[["Fetched", Dataset, frozenset[str]], Sample]


class _LastPicture(threading.local):
    """The tiles of a picture follow each other unless they are shuffled."""

    source: object = None
    sample: Sample | None = None


_last = _LastPicture()


def read_on_demand(file: File, limit: int) -> Callable[[], bytes]:
    return lambda: documents.read_later(file, limit)()


def blank(size: Size) -> Array:
    """A picture that takes no memory, for when only its size matters."""
    return np.broadcast_to(np.uint8(0), (*size, 3))


def tile_suffix(window: Window) -> str:
    """Padded, so that a picture's tiles sort row by row."""
    return f"_y{window.top:05d}_x{window.left:05d}"


def conventions(dataset: Dataset, reference: Reference) -> Dataset:
    """How the reference's objects are stated: in its origin's way, with the edited classes."""
    own = dataset.listed_as(reference)
    return replace(
        own,
        # Objects are in the edited list and masks still in the origin's, and both must pass.
        classes=max(dataset.classes, own.classes, key=len),
        boxes="corners" if reference.window else own.boxes,
        keypoint_names=dataset.keypoint_names,
        flip_order=dataset.flip_order,
    )


def open_sample(
    fetched: "Fetched", dataset: Dataset, needs: frozenset[str], open_listed: OpenListed
) -> Sample:
    reference = fetched.reference
    origin, own = dataset.origins[reference.origin], conventions(dataset, reference)
    if not origin.draws_masks:
        # A recipe that takes whatever labels there are may find these only in other origins.
        needs -= {"mask", "label"}.intersection(dataset.labels).difference(own.labels)
    if reference.window is None:
        sample = open_listed(fetched, own, needs)
        return _renumbered(sample, origin, reference)
    picture = _picture_of(fetched, own, needs, open_listed)
    tile = _cut(picture, reference, reference.window)
    tile = with_annotations(tile, reference, own, Decoded(tile.image, 1, "", False), needs)
    return _renumbered(tile, origin, reference)


def _picture_of(
    tile: "Fetched", own: Dataset, needs: frozenset[str], open_listed: OpenListed
) -> Sample:
    reference = tile.reference
    needs &= {"label", "mask"} if reference.mask else {"label"}
    source = reference.image, reference.record, reference.mask, own, needs
    if _last.sample is None or _last.source != source:
        _last.sample = None  # Let go of first, so that two scenes are never held.
        _last.source, _last.sample = source, open_listed(tile, own, needs)
    return _last.sample


def _renumbered(sample: Sample, origin: Origin, reference: Reference) -> Sample:
    """Its mask; and its objects, if the mask was drawn from them."""
    mask, known = sample.mask, len(origin.positions)
    if mask is None or not known:
        return sample
    name = f"mask {reference.mask.path}" if reference.mask else "its mask"
    if mask.max() >= known and len(unknown := mask[(mask >= known) & (mask != IGNORE)]):
        fact = f"holds the id {unknown[0]}, but only 0 to {known - 1} and {IGNORE} are known"
        raise BadSample("unknown_class", f"{name} {fact}")
    if origin.positions == tuple(range(known)):
        return sample
    positions = np.array(origin.positions)
    table: Array = np.full(
        max(known, 256), IGNORE, np.uint8 if positions.max() < 256 else np.uint16
    )
    table[:known] = np.where(positions < 0, IGNORE, positions)
    table[IGNORE] = IGNORE
    ids = cv2.LUT(mask, table[:256]) if mask.dtype == np.uint8 else table[mask]
    if positions.min() < 0:
        ignored = np.count_nonzero(ids == IGNORE) - np.count_nonzero(mask == IGNORE)
        if ignored:
            detail = f"{ignored:,} pixels of {name} are of classes that are not kept; ignored"
            sample = sample.note("class_ignored", detail)
    objects = sample.objects
    if origin.draws_masks and len(objects):
        objects = objects.replace(classes=positions[objects.classes])
        objects = objects[objects.classes >= 0]
    return sample.replace(mask=ids, objects=objects)


def _cut(picture: Sample, reference: Reference, window: Window) -> Sample:
    """The pixels are copied, so that a tile does not keep its scene in memory."""
    part = np.s_[window.top : window.top + window.height, window.left : window.left + window.width]
    image = picture.image[part].copy()
    if image.shape[:2] != (window.height, window.width):
        fact = "is not of the size that its header states; save it again"
        raise BadSample("corrupt_image", f"{reference.image.path} {fact}")
    format = picture.original.format if picture.original else ""
    name = paths.name(reference.image.path)
    return picture.replace(
        key=reference.key,
        image=image,
        mask=None if picture.mask is None else picture.mask[part].copy(),
        label=reference.label,
        image_id=reference.image_id,
        file_name=paths.stem(name) + tile_suffix(window) + paths.suffix(name),
        original=Original(blank(picture.original_size), format, b"", is_plain=False),
        to_original=way_back(picture, scaling(1, 1, -window.left, -window.top)),
    )
