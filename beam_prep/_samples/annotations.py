"""Bringing a sample's annotations into the frame of its decoded image."""

import numpy as np

from .._codecs.images import Decoded
from .._errors import BadSample
from .._model.label_counts import SINGLE_POINT
from .._model.reference import Annotation, Dataset, Reference
from ..transforms._deferred import size_of
from ..transforms._kernels.boxes import box_areas, describe_box, repair_boxes
from ..transforms._kernels.geometry import turn_objects
from ..transforms._kernels.segments import class_mask
from ..transforms._sample import (
    NO_OBJECTS,
    Array,
    Objects,
    Sample,
    Size,
    box_corners,
    segment_column,
)
from .outlines import read_outline

_ROUNDING = 2
"""Pixels by which a box may pass an edge."""


def with_annotations(
    sample: Sample, reference: Reference, dataset: Dataset, stored: Decoded, needs: frozenset[str]
) -> Sample:
    """With the objects that are needed. Where there is no mask file, outlines are drawn as one."""
    if "mask" in needs and reference.mask is None and "segments" in dataset.labels:
        sample = _with_objects(sample, reference, dataset, stored, needs | {"segments"})
        objects = sample.objects if "boxes" in needs else NO_OBJECTS
        mask = class_mask(_without_points(sample.objects), sample.size)
        return sample.replace(mask=mask, objects=objects)
    return _with_objects(sample, reference, dataset, stored, needs) if "boxes" in needs else sample


def _without_points(objects: Objects) -> Objects:
    if objects.attributes is None:
        return objects
    return objects[np.array([not one.get(SINGLE_POINT) for one in objects.attributes], bool)]


def _with_objects(
    sample: Sample,
    reference: Reference,
    dataset: Dataset,
    stored: Decoded,
    needs: frozenset[str],
) -> Sample:
    outlined = "segments" in needs
    name = (reference.annotation or reference.image).path
    stored_size = size_of(stored.picture)
    is_turned = stored.orientation != 1 and _is_on_stored(
        reference, dataset, stored_size, sample.size
    )
    frame = stored_size if is_turned else sample.size
    scale = frame[::-1] if dataset.boxes == "fractions" else (1, 1)
    objects = _objects(reference.objects, scale)
    if scale != (1, 1):
        objects = objects.replace(areas=_in_pixels(objects, scale[0] * scale[1]))
    if not np.isfinite(objects.boxes).all():
        raise BadSample("bad_annotation", f"a box of {name} is not finite")
    if not all(0 <= one.label < len(dataset.classes) for one in reference.objects):
        raise BadSample("unknown_class", f"an object of {name} has a label that is no class")
    if outlined:
        segments = [
            read_outline(one, frame, scale, name, reference.stated_size)
            for one in reference.objects
        ]
        objects = objects.replace(segments=segment_column(segments))
    if "keypoints" in needs:
        count = len(dataset.keypoint_names)
        objects = objects.replace(keypoints=_keypoints(reference.objects, count, scale, name))
        sample = sample.replace(flip_order=dataset.flip_order)
    if "corners" in needs:
        objects = objects.replace(corners=_corners(reference.objects, scale, name))
    if is_turned:
        # Turning sorts the corners, which would hide an inverted box.
        is_inverted = (objects.boxes[:, 2:] < objects.boxes[:, :2]).any(axis=1, keepdims=True)
        objects = turn_objects(objects, stored.orientation, sample.size, sample.flip_order)
        objects = objects.replace(
            boxes=np.where(is_inverted, objects.boxes[:, [2, 3, 0, 1]], objects.boxes)
        )
        sample = sample.note(
            "boxes_turned", "boxes were on the stored image; turned with it, as EXIF says"
        )
    elif reference.stated_size not in (None, sample.size) and reference.stated_size:
        stated, real = ("{1}x{0}".format(*size) for size in (reference.stated_size, sample.size))
        if dataset.boxes != "fractions" and _was_resized(
            objects, reference.stated_size, sample.size
        ):
            raise BadSample(
                "size_mismatch",
                f"{reference.image.path} is {real} but was annotated as {stated}; if it was "
                "resized after labelling, --label-frame stated scales the labels, and if they fit "
                "it as it is, pass --label-frame image",
            )
        sample = sample.note(
            "wrong_size", f"annotated as {stated} but is {real}; the pixels are trusted"
        )
    sample = repair_boxes(sample.replace(objects=objects))
    if not outlined:
        return sample
    for box, segment in zip(sample.objects.boxes, sample.objects.segments, strict=True):
        if not len(segment):
            sample = sample.note(
                "no_outline", f"{describe_box(box)} has no polygon; its mask is empty"
            )
    return sample


def _in_pixels(objects: Objects, pixels: int) -> Array:
    """Beside boxes in fractions, an area may be either. As a fraction, it is within its box."""
    is_fraction = objects.areas * pixels <= 1.05 * box_areas(objects.boxes)
    return np.where(is_fraction, objects.areas * pixels, objects.areas)


def _was_resized(objects: Objects, stated: Size, real: Size) -> bool:
    """Whether the labels may be for the stated size: it has the image's shape, or only it fits."""
    if not len(objects):
        return False
    reach = objects.boxes[:, [3, 2]].max(axis=0) - _ROUNDING
    across, down = stated[1] / real[1], stated[0] / real[0]
    has_same_shape = abs(across / down - 1) < 0.02 and abs(across - 1) > 0.02
    return bool((reach <= stated).all() and (has_same_shape or (reach > real).any()))


def _is_on_stored(reference: Reference, dataset: Dataset, stored: Size, upright: Size) -> bool:
    """Whether boxes were marked by a program that ignores EXIF orientation.

    Some programs state the stored size but draw on the upright image, so where the boxes fit
    only one of the two frames, that one wins.
    """
    if reference.stated_size == upright != stored:
        return False
    if not dataset.boxes.startswith("stored") and not reference.stated_size == stored != upright:
        return False
    if dataset.boxes == "fractions":
        return True

    def fit(size: Size) -> bool:
        return all(one.box[2] <= size[1] and one.box[3] <= size[0] for one in reference.objects)

    return fit(stored) or not fit(upright)


def _objects(annotations: tuple[Annotation, ...], scale: tuple[int, int]) -> Objects:
    attributes = [one.attributes for one in annotations]
    return Objects(
        np.array([one.box for one in annotations], float).reshape(-1, 4) * (scale * 2),
        np.array([one.label for one in annotations], np.int64),
        np.ones(len(annotations)),
        np.array([one.crowd for one in annotations], bool),
        np.array([one.difficult for one in annotations], bool),
        np.array([one.truncated for one in annotations], bool),
        np.array([one.pose for one in annotations], object),
        np.array([one.area for one in annotations], float),  # None becomes NaN.
        segment_column([()] * len(annotations)),
        attributes=np.fromiter(attributes, object) if any(attributes) else None,
    )


def _keypoints(
    annotations: tuple[Annotation, ...], count: int, scale: tuple[int, int], name: str
) -> Array:
    """An object that has none gets `count` unlabelled ones."""
    keypoints = np.zeros((len(annotations), 3 * count))
    for row, one in zip(keypoints, annotations, strict=True):
        if len(one.keypoints) not in (0, 3 * count):
            fact = f"has {len(one.keypoints) / 3:g} keypoints, but the dataset names {count}"
            raise BadSample("bad_annotation", f"an object of {name} {fact}")
        row[:] = one.keypoints or 0
    if not np.isfinite(keypoints).all():
        raise BadSample("bad_annotation", f"a keypoint of {name} is not finite")
    return np.asarray(keypoints.reshape(len(annotations), count, 3) * (*scale, 1))


def _corners(annotations: tuple[Annotation, ...], scale: tuple[int, int], name: str) -> Array:
    """An object that has none gets those of its upright box."""
    corners = box_corners(np.array([one.box for one in annotations], float).reshape(-1, 4))
    for row, one in zip(corners, annotations, strict=True):
        if len(one.corners) not in (0, 8) or not np.isfinite(one.corners).all():
            raise BadSample("bad_annotation", f"an oriented box of {name} is not four points")
        if one.corners:
            row[:] = np.reshape(one.corners, (4, 2))
    return np.asarray(corners * scale)
