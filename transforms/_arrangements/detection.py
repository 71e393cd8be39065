"""The fields that today's detectors take: torchvision's, DETR and its kin, and the YOLOs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .._kernels.boxes import box_areas, corners_of, is_within, take_out
from .._kernels.memory import empty_field, zeroed_field
from .._kernels.points import as_rectangles
from .._kernels.segments import segment_bitmap
from .._sample import Array, Objects, Sample, Size, box_corners
from .._scene import Scene
from .base import (
    ORIGIN_FIELDS,
    Arrangement,
    Columns,
    Context,
    Field,
    Need,
    origin_of,
    value_at,
    zoomed,
)

BoxFormat = Literal["xyxy", "xywh", "cxcywh", "cxcywh_normalised"]


@dataclass(frozen=True)
class Detection(Arrangement):
    """`image`, where it came from, and each sample's objects in the tensor's pixels.

    `cxcywh_normalised`, which DETR takes, is in fractions of the image without its padding. With
    `background`, labels count from 1, since torchvision's detectors keep 0 for the background.
    Without `labels`, it takes images that have none, and gives no objects.
    """

    box_format: BoxFormat = "xyxy"
    masks: bool = False
    keypoints: bool = False
    oriented: bool = False
    background: bool = False
    labels: bool = True

    def needs(self) -> frozenset[Need]:
        asked: dict[Need, bool] = {
            "boxes": True,
            "segments": self.masks,
            "keypoints": self.keypoints,
            "corners": self.oriented,
        }
        return frozenset(need for need, is_asked in asked.items() if is_asked and self.labels)

    def fields(self) -> dict[str, Field]:
        fields = {"pixel_mask": Field("uint8"), **ORIGIN_FIELDS}
        if not self.labels:
            return fields
        fields |= {
            "boxes": Field("float32", (None, 4), nesting=1),
            "labels": Field("int64", (None,), nesting=1),
            "crowd": Field("int64", (None,), nesting=1),
            "area": Field("float32", (None,), nesting=1),
        }
        if self.masks:
            fields["masks"] = Field("uint8", (None, None, None), nesting=1)
        if self.keypoints:
            fields["keypoints"] = Field("float32", (None, None, 3), nesting=1)
        if self.oriented:
            fields["corners"] = Field("float32", (None, 4, 2), nesting=1)
        return fields

    def __call__(self, samples: Sequence[Sample], context: Context) -> Columns:
        samples = context.arranged = [_as_in_tensor(sample, context) for sample in samples]
        columns = self._collate([self._row(one, context) | {"pixel_mask": 0} for one in samples])
        if context.tensor.stacked:
            columns["pixel_mask"] = empty_field((len(samples), *context.canvas), np.uint8)
            for sample, shown in zip(samples, columns["pixel_mask"], strict=True):
                height, width = sample.size
                shown[:height, :width] = bool(sample.key)
                shown[height:] = shown[:, width:] = 0
        return columns

    def _row(self, sample: Sample, context: Context) -> dict[str, Any]:
        objects = sample.objects
        areas = np.where(np.isnan(objects.areas), box_areas(objects.boxes), objects.areas)
        row = origin_of(sample, context) | {
            "boxes": _from_corners(objects.boxes, self.box_format, sample.size).astype(np.float32),
            "labels": objects.classes + int(self.background),
            "crowd": objects.crowd.astype(np.int64),
            "area": areas.astype(np.float32),
        }
        if self.masks:
            row["masks"] = _bitmaps(
                sample, context.canvas if context.tensor.stacked else sample.size
            )
        if self.keypoints:
            unlabelled = np.zeros((len(objects), len(context.keypoint_names), 3))
            keypoints = unlabelled if objects.keypoints is None else objects.keypoints
            row["keypoints"] = keypoints.astype(np.float32)
        if self.oriented:
            corners = box_corners(objects.boxes) if objects.corners is None else objects.corners
            row["corners"] = as_rectangles(corners).astype(np.float32)
        return row

    def to_scene(self, scene: Scene, columns: Columns, slot: int, context: Context) -> Scene:
        size = scene.frame
        if (shown := value_at(columns, "pixel_mask", slot)) is not None:
            scene = scene.replace(stated_size=shown.shape)
            size = int(shown[:, 0].sum()), int(shown[0].sum())
        if "boxes" not in columns:
            return scene
        labels, masks = value_at(columns, "labels", slot), value_at(columns, "masks", slot)
        objects = Objects.of(
            _to_corners(columns["boxes"][slot], self.box_format, size),
            -1 if labels is None else labels - int(self.background),
            crowd=value_at(columns, "crowd", slot, False),
            areas=value_at(columns, "area", slot, np.nan),
            segments=None if masks is None else list(masks),
            keypoints=value_at(columns, "keypoints", slot),
            corners=value_at(columns, "corners", slot),
        )
        return scene.replace(objects=objects)


def _as_in_tensor(sample: Sample, context: Context) -> Sample:
    """Resized as the `image` section resizes it, and without boxes that float32 makes empty."""
    sample = zoomed(sample, context).replace(notes=())
    is_empty = is_within(sample.objects.boxes.astype(np.float32), 0)
    sample = take_out(sample, is_empty, "empty_box", "shrank to nothing; taken out")
    for note in sample.notes:
        context.note(sample, *note)
    return sample


def _bitmaps(sample: Sample, canvas: Size) -> Array:
    height, width = sample.size
    bitmaps = zeroed_field((len(sample.objects), *canvas), np.uint8)
    for bitmap, segment in zip(bitmaps, sample.objects.segments, strict=True):
        bitmap[:height, :width] = segment_bitmap(segment, sample.size)
    return bitmaps


def _from_corners(boxes: Array, box_format: BoxFormat, size: Size) -> Array:
    if box_format == "xyxy":
        return boxes
    low, sides = boxes[:, :2], boxes[:, 2:] - boxes[:, :2]
    if box_format == "xywh":
        return np.hstack([low, sides])
    centred = np.hstack([low + sides / 2, sides])
    return centred if box_format == "cxcywh" else np.asarray(centred / (size[::-1] * 2))


def _to_corners(boxes: Array, box_format: BoxFormat, size: Size) -> Array:
    if box_format == "xyxy":
        return boxes
    if box_format == "xywh":
        return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
    return corners_of(boxes if box_format == "cxcywh" else boxes * (size[::-1] * 2))
