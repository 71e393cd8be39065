"""From a mask's file to class ids, in the way that its dataset stores them."""

from functools import lru_cache

import cv2
import numpy as np

from .._codecs.images import Decoded
from .._codecs.mask_images import decode_mask, decode_mask_colours
from .._errors import BadSample
from .._model.reference import Dataset, Reference
from .._sources.segmentation.cityscapes import LABEL_ID_COUNT, TRAIN_IDS
from .._sources.segmentation.colour_tables import colour_codes, describe_colour
from ..transforms._kernels.geometry import turn_pixels
from ..transforms._sample import IGNORE, Array, Note, Size

_MOST_HARD_LEVELS = 16
"""A binary mask with more levels than this has soft edges."""
_NOISE = 64
"""What compression may add to the black of a mask."""


def mask_rules(reference: Reference, dataset: Dataset) -> tuple[object, ...]:
    """All that `read_mask` takes from these two, but for the mask's name."""
    values = dataset.mask_values, dataset.mask_colours, reference.cityscapes_ids
    return *values, len(dataset.classes), dataset.max_pixels


def read_mask(
    reference: Reference, dataset: Dataset, stored_size: Size, orientation: int, data: bytes
) -> Decoded:
    """Positions in the class list, or `IGNORE`, and what was repaired.

    It is turned upright with its image, which is stored at that size and EXIF orientation.
    """
    path = reference.mask.path if reference.mask else ""
    if dataset.mask_values == "colours":
        mask = _by_colour(data, path, dataset)
    elif dataset.mask_values == "binary":
        mask = _binary(data, path, dataset)
    else:
        mask = decode_mask(data, path, dataset.max_pixels)
    ids = _upright(mask, path, stored_size, orientation)
    if dataset.mask_values == "zero-ignored":
        ids = _without_zero(ids)
    elif dataset.mask_values == "ids" and dataset.mask_colours:
        ids = _mapped(ids, dataset.mask_colours)
    if reference.cityscapes_ids and dataset.mask_values == "ids":
        _check_ids(ids, path, LABEL_ID_COUNT, "")
        return mask._replace(picture=cv2.LUT(ids, TRAIN_IDS), orientation=1)
    remedy = " (--classes names other classes, and --mask-values reads masks another way)"
    _check_ids(ids, path, len(dataset.classes), remedy)
    return mask._replace(picture=ids, orientation=1)


def _upright(mask: Decoded, path: str, stored_size: Size, orientation: int) -> Array:
    upright = stored_size[::-1] if orientation > 4 else stored_size
    ids = turn_pixels(mask.pixels, mask.orientation)
    if ids.shape == upright:
        return ids
    if ids.shape == stored_size:  # It was drawn on the image as stored.
        return turn_pixels(ids, orientation)
    found, wanted = (f"{width}x{height}" for height, width in (ids.shape, upright))
    raise BadSample("size_mismatch", f"mask {path} is {found} but the image is {wanted}")


def _check_ids(ids: Array, path: str, known: int, remedy: str) -> None:
    if not known or ids.max() < known:
        return
    if len(unknown := ids[(ids >= known) & (ids != IGNORE)]):
        raise BadSample(
            "unknown_class",
            f"mask {path} holds the id {unknown[0]}, but only 0 to {known - 1} and {IGNORE} "
            f"are known{remedy}",
        )


def _without_zero(ids: Array) -> Array:
    """ADE20K's rule: 0 is unlabelled, and the classes count from 1."""
    lowered: Array = ids - 1
    lowered[(ids == 0) | (ids == IGNORE)] = IGNORE
    return lowered


def _mapped(ids: Array, mapping: tuple[tuple[int, int], ...]) -> Array:
    """An id that `mapping` lacks stands for itself."""
    table = np.arange(np.iinfo(ids.dtype).max + 1, dtype=ids.dtype)
    for stored, position in mapping:
        table[stored : stored + 1] = position
    mapped: Array = table[ids]
    return mapped


def _binary(data: bytes, path: str, dataset: Dataset) -> Decoded:
    mask, is_lossy, _ = decode_mask_colours(data, path, dataset.max_pixels)
    levels = mask.pixels.max(axis=2)
    is_soft = is_lossy or np.count_nonzero(np.bincount(levels.ravel())) > _MOST_HARD_LEVELS
    threshold = max(_NOISE, (int(levels.max()) + 1) // 2) if is_soft else 1
    return mask._replace(picture=(levels >= threshold).astype(np.uint8))


def _by_colour(data: bytes, path: str, dataset: Dataset) -> Decoded:
    mask, is_lossy, _ = decode_mask_colours(data, path, dataset.max_pixels)
    if is_lossy:
        raise BadSample("bad_mask", f"{path} is in a format that blurs colours; save masks as PNG")
    codes = colour_codes(mask.pixels)
    ids = _lookup(dataset.mask_colours).take(codes)
    if not len(unknown := codes[ids == IGNORE]):
        return mask._replace(picture=ids)
    colours, counts = np.unique(unknown, return_counts=True)
    detail = (
        f"{len(unknown):,} pixels of {path} have colours that the table lacks, most often "
        f"{describe_colour(colours[counts.argmax()])}; they are ignored"
    )
    return mask._replace(picture=ids, notes=(Note("unknown_colour", detail),))


@lru_cache(maxsize=2)
def _lookup(table: tuple[tuple[int, int], ...]) -> Array:
    """The class of every one of the 16 million colours."""
    classes = np.full(1 << 24, IGNORE, np.uint8)
    for code, label in table:
        classes[code] = label
    return classes
