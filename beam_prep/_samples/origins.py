"""A sample is decoded as its own input states it, and then takes the merged dataset's classes."""

import cv2
import numpy as np
from msgspec.structs import replace

from .._errors import BadSample
from .._model.reference import Dataset, Reference
from ..transforms._sample import IGNORE, Array, Sample


def conventions(dataset: Dataset, reference: Reference) -> Dataset:
    """How the reference's objects are stated: in its origin's way, with the merged classes."""
    own = dataset.listed_as(reference)
    return replace(
        own,
        # Objects are in the merged list and masks still in the origin's, and both must pass.
        classes=max(dataset.classes, own.classes, key=len),
        boxes="corners" if reference.is_in_pixels else own.boxes,
        mask_values=own.mask_values if reference.mask_positions is None else "ids",
        keypoint_names=dataset.keypoint_names,
        flip_order=dataset.flip_order,
        is_multi_label=dataset.is_multi_label,
    )


def needs_of(dataset: Dataset, reference: Reference, needs: frozenset[str]) -> frozenset[str]:
    """A recipe that takes whatever labels there are may find some only in other origins."""
    origin = dataset.origins[reference.origin]
    if origin.draws_masks or origin.dataset.labels == dataset.labels:
        return needs
    has = {"mask": reference.mask is not None, "label": reference.label >= 0}
    elsewhere = has.keys() & set(dataset.labels).difference(origin.dataset.labels)
    return needs - {kind for kind in elsewhere if not has[kind]}


def with_merged_classes(sample: Sample, dataset: Dataset, reference: Reference) -> Sample:
    """Its mask; and its objects, if the mask was drawn from them."""
    origin = dataset.origins[reference.origin]
    own = origin.positions if reference.mask_positions is None else reference.mask_positions
    if not own or own == tuple(range(len(dataset.classes))) or (mask := sample.mask) is None:
        return sample
    known, positions = len(own), np.array(own)
    name = f"mask {reference.mask.path}" if reference.mask else "its mask"
    if mask.max() >= known and len(unknown := mask[(mask >= known) & (mask != IGNORE)]):
        fact = f"holds the id {unknown[0]}, but only 0 to {known - 1} and {IGNORE} are known"
        raise BadSample("unknown_class", f"{name} {fact}")
    dtype = np.uint8 if positions.max() < 256 else np.uint16
    table: Array = np.full(max(known, 256), IGNORE, dtype)
    table[:known] = np.where(positions < 0, IGNORE, positions)
    table[IGNORE] = IGNORE
    ids = cv2.LUT(mask, table[:256]) if mask.dtype == np.uint8 else table[mask]
    if positions.min() < 0:
        ignored = np.count_nonzero(ids == IGNORE) - np.count_nonzero(mask == IGNORE)
        if ignored:
            detail = f"{ignored:,} pixels of {name} are of classes that are not kept; ignored"
            sample = sample.note("class_ignored", detail)
    objects = sample.objects
    if reference.mask is None and len(objects):
        objects = objects.replace(classes=positions[objects.classes])
        objects = objects[objects.classes >= 0]
    return sample.replace(mask=ids, objects=objects)
