"""Samples in a user's pipeline: decoded from references, and made references again.

A sample remembers its reference. What a step left alone is still read from its file; only what the
step changed travels, encoded.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace
from pycocotools import mask as coco_mask

from .._errors import UsageError
from .._model.reference import Annotation, Change, Dataset, File, Origin, Reference
from .._storage import paths
from ..transforms._deferred import is_same
from ..transforms._kernels.encoding import encode_image, encode_png
from ..transforms._labels import kinds_in
from ..transforms._sample import Array, Objects, Sample, Segment
from .decoding import Fetched, decode_sample, fetch


class _Listed(NamedTuple):
    reference: Reference
    decoded: Sample

    def reduce(self, sample: Sample) -> tuple[Callable[..., Sample], tuple[Any, ...]]:
        """For pickle, and so for any shuffle."""
        return _restored, (as_reference(sample),)


def _restored(reference: Reference) -> Sample:
    return decode_listed(fetch_listed(reference))


def fetch_listed(reference: Reference) -> Fetched:
    return fetch(reference, frozenset({"mask"}))


def decode_listed(fetched: Fetched) -> Sample:
    """With all of its pixels and labels. Raises `BadSample` if it cannot be used."""
    reference = fetched.reference
    dataset = _dataset_for(reference)
    needs = kinds_in(reference) | set(dataset.labels) - {"label", "mask"}
    if dataset.origins[reference.origin].draws_masks:
        needs.add("mask")
    if isinstance(reference.label, str):  # Its position is known only when all names are.
        needs.discard("label")
    sample = decode_sample(fetched, dataset, frozenset(needs))
    # A change in place could not be noticed, and would be lost.
    for array in (sample.image, sample.mask, *vars(sample.objects).values()):
        if array is not None:
            array.setflags(write=False)
    return sample.replace(metadata=dict(sample.metadata), _listed=_Listed(reference, sample))


def _dataset_for(reference: Reference) -> Dataset:
    """Until they are merged, references of a user's own have only themselves to go by."""
    dataset = reference.dataset or Dataset()
    labels = [reference.label, *reference.labels, *(one.label for one in reference.objects)]
    if any(isinstance(one.label, str) for one in reference.objects):
        raise UsageError(
            f"the objects of {reference.key!r} have their classes by name, but a sample needs "
            "positions; put Merge(job) before DecodeSamples, or make the references with FromRows"
        )
    if not dataset.classes:
        count = 1 + max(one for one in (*labels, -1) if not isinstance(one, str))
        dataset = replace(dataset, classes=("",) * (max(count, 2**16) if reference.mask else count))
    if not dataset.keypoint_names:
        points = max((len(one.keypoints) // 3 for one in reference.objects), default=0)
        dataset = replace(dataset, keypoint_names=("",) * points)
    if reference.labels:
        dataset = replace(dataset, is_multi_label=True)
    return dataset if dataset.origins else replace(dataset, origins=(Origin("", dataset),))


def as_reference(element: Any) -> Reference:
    if isinstance(element, Reference):
        return element
    if not isinstance(element, Sample):
        raise UsageError(
            f"expected a beam_prep.Reference or Sample, got {type(element).__name__}; "
            "FromRows makes references of rows"
        )
    sample, listed = element, element._listed
    before = listed.decoded if listed else None
    reference = replace(
        listed.reference if listed else Reference(sample.key, File("")),
        key=sample.key,
        label=sample.label,
        labels=sample.labels,
        text=sample.text,
        metadata=dict(sample.metadata),
    )
    if sample.image_id != (before.image_id if before else 0):
        reference.image_id = sample.image_id
    has_new_pixels = before is None or not is_same(before._picture, sample._picture)
    if has_new_pixels:
        reference = _with_pixels(reference, sample)
    has_new_objects = has_new_pixels or before is None or sample.objects is not before.objects
    is_drawn = sample.mask is not None and reference.mask is None
    if (
        has_new_pixels
        or before is None
        or sample.mask is not before.mask
        or (is_drawn and has_new_objects)
    ):
        reference, has_new_objects = _with_mask(reference, sample), has_new_objects or is_drawn
    if has_new_objects:
        reference.objects, reference.is_in_pixels = tuple(annotations_of(sample.objects)), True
        reference.stated_size = None
        # Decoding made these repairs, and will not see their cause again.
        reference.changes += tuple(
            Change(*note) for note in sample.notes if note.reason != "no_outline"
        )
    return reference


def _with_pixels(reference: Reference, sample: Sample) -> Reference:
    image = sample.image
    if image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
        raise UsageError(
            f"the image of {sample.key!r} is {image.dtype} of shape {image.shape}; keep it "
            "(height, width, 3) uint8, and normalise in the recipe's `image` section"
        )
    name = paths.stem(sample.file_name or sample.key) + ".png"
    way_back = sample.to_original
    return replace(
        reference,
        image=File.holding(encode_image(image, "png"), name),  # Lossless, so no runner differs.
        record=0,
        window=None,
        inspection=None,
        original_size=None if way_back is None else sample.original_size,
        to_original=() if way_back is None else tuple(way_back.ravel().tolist()),
    )


def _with_mask(reference: Reference, sample: Sample) -> Reference:
    mask = (
        None
        if sample.mask is None
        else File.holding(
            _encoded_mask(sample, sample.mask), sample.mask_path or f"{sample.key}.mask.png"
        )
    )
    count = len(reference.dataset.classes) if reference.dataset else 0
    if reference.window and mask:  # A tile's mask is cut from a scene's, which this is not.
        reference = _with_pixels(reference, sample)
    return replace(
        reference,
        mask=mask,
        cityscapes_ids=False,
        mask_classes=(),
        mask_positions=tuple(range(count)),
        inspection=None,
    )


def _encoded_mask(sample: Sample, mask: Array) -> bytes:
    if mask.ndim != 2 or mask.dtype.kind not in "biu" or not 0 <= mask.min() <= mask.max() < 2**16:
        raise UsageError(
            f"the mask of {sample.key!r} is {mask.dtype} of shape {mask.shape}; give "
            "(height, width) whole numbers from 0 to 65,535"
        )
    return encode_png(mask.astype(np.uint8 if mask.max() < 256 else np.uint16))


def annotations_of(objects: Objects) -> list[Annotation]:
    """In pixels of the image that they are on."""
    count = len(objects)
    keypoints, corners = (
        [()] * count if column is None else map(tuple, column.reshape(count, -1).tolist())
        for column in (objects.keypoints, objects.corners)
    )
    columns = (
        map(tuple, objects.boxes.tolist()),
        objects.classes.tolist(),
        np.where(np.isnan(objects.areas), None, objects.areas).tolist(),  # type: ignore[call-overload]
        objects.crowd.tolist(),
        map(_segmentation, objects.segments),
        objects.difficult.tolist(),
        objects.truncated.tolist(),
        objects.poses.tolist(),
        keypoints,
        corners,
        map(
            _attributes,
            [{}] * count if objects.attributes is None else objects.attributes,
            objects.scores.tolist(),
        ),
    )
    return [Annotation(*row) for row in zip(*columns, strict=True)]


def _attributes(own: Mapping[str, Any], score: float) -> dict[str, Any]:
    return dict(own) if score == 1 else {**own, "score": score}


def _segmentation(segment: Segment) -> list[list[float]] | bytes:
    if isinstance(segment, tuple):
        return [polygon.ravel().tolist() for polygon in segment] or b""
    runs = coco_mask.encode(np.asfortranarray(segment))
    return msgspec.json.encode({"size": runs["size"], "counts": runs["counts"].decode()})
