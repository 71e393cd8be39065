"""PaddleDetection's nine arrangements: the fields that follow the image, in its order.

Dtypes are those that its models declare. `first_class` is 1 for models with a background class.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from .._affine import determinant, map_points, scaling
from .._checks import MOST_OF_A_KIND, check_positive
from .._kernels.boxes import corners_of
from .._kernels.points import bounds
from .._kernels.segments import segment_polygons
from .._sample import Array, Objects, Sample, Size, box_corners
from .._scene import Scene, in_pixels
from .base import Arrangement, Columns, Context, Field, Need, note_unknown_way_back, value_at

_Row = dict[str, Any]
_Mode = Literal["train", "eval", "test"]


def arrange_rcnn_train(
    sample: Sample, im_info: Sequence[float], *, masks: bool = False, first_class: int = 1
) -> _Row:
    """`im_info` is the tensor's height and width, and the factor it was resized by."""
    row = {
        "im_info": np.array(im_info, np.float32),
        "im_id": _image_id(sample),
        "gt_bbox": sample.objects.boxes.astype(np.float32),
        "gt_class": _column(sample.objects.classes + first_class),
        "is_crowd": _column(sample.objects.crowd),
    }
    return row | {"gt_masks": _polygons(sample)} if masks else row


def arrange_rcnn_eval(sample: Sample, im_info: Sequence[float], *, first_class: int = 1) -> _Row:
    """Boxes are corners in the original image's pixels."""
    return arrange_rcnn_test(sample, im_info) | {
        "gt_bbox": _original_boxes(sample, sample.original_size),
        "gt_class": _column(sample.objects.classes + first_class),
        "difficult": _column(sample.objects.difficult),
    }


def arrange_rcnn_test(sample: Sample, im_info: Sequence[float]) -> _Row:
    return {
        "im_info": np.array(im_info, np.float32),
        "im_id": _image_id(sample),
        "im_shape": np.array((*sample.original_size, 1), np.float32),
    }


def arrange_ssd_train(sample: Sample, *, first_class: int = 1) -> _Row:
    """Boxes are corners, as fractions of the image."""
    return {
        "gt_bbox": _boxes_in(sample, (1, 1)),
        "gt_class": _column(sample.objects.classes + first_class),
    }


def arrange_ssd_eval(sample: Sample, *, first_class: int = 1) -> _Row:
    """Boxes are corners, as fractions of the original image."""
    return {
        "im_shape": np.array(sample.original_size, np.float32),
        "im_id": _image_id(sample),
        "gt_bbox": _original_boxes(sample, (1, 1)),
        "gt_class": _column(sample.objects.classes + first_class),
        "difficult": _column(sample.objects.difficult),
    }


def arrange_ssd_test(sample: Sample) -> _Row:
    return {"im_id": _image_id(sample), "im_shape": np.array(sample.original_size, np.float32)}


def arrange_yolo_train(sample: Sample, *, max_boxes: int = 50) -> _Row:
    """Boxes are centre and size, as fractions of the image. Padding has the score 0."""
    boxes = _padded(_boxes_in(sample, (1, 1)), max_boxes, np.float32)
    sides = boxes[:, 2:] - boxes[:, :2]
    return {
        "gt_bbox": np.hstack([boxes[:, :2] + sides / 2, sides]),
        "gt_class": _padded(sample.objects.classes, max_boxes, np.int32),
        "gt_score": _padded(sample.objects.scores, max_boxes, np.float32),
    }


def arrange_yolo_eval(sample: Sample, *, max_boxes: int = 50) -> _Row:
    """Boxes are corners, in the original image's pixels."""
    return arrange_yolo_test(sample) | {
        "gt_bbox": _padded(_original_boxes(sample, sample.original_size), max_boxes, np.float32),
        "gt_class": _padded(sample.objects.classes, max_boxes, np.int32),
        "difficult": _padded(sample.objects.difficult, max_boxes, np.int32),
    }


def arrange_yolo_test(sample: Sample) -> _Row:
    return {"im_shape": np.array(sample.original_size, np.int32), "im_id": _image_id(sample)}


def _image_id(sample: Sample) -> Array:
    if abs(sample.image_id) >= 2**31:
        raise ValueError(f"image id {sample.image_id} is too large for im_id, which is int32")
    return np.array([sample.image_id], np.int32)


def _column(values: Array) -> Array:
    return values.astype(np.int32)[:, None]


def _boxes_in(sample: Sample, frame: Size) -> Array:
    boxes: Array = sample.objects.boxes / (sample.size[::-1] * 2) * (frame[::-1] * 2)
    return boxes.astype(np.float32)


def _original_boxes(sample: Sample, frame: Size) -> Array:
    """Boxes on the original image, which is stretched to `frame`."""
    if (matrix := sample._way_back) is None or _is_only_stretched(sample):
        return _boxes_in(sample, frame)
    limits = sample.original_size[::-1] * 2
    boxes = np.clip(bounds(map_points(matrix, box_corners(sample.objects.boxes))), 0, limits)
    return np.asarray(boxes / limits * (frame[::-1] * 2), np.float32)


def _is_only_stretched(sample: Sample) -> bool:
    (height, width), original = sample.size, sample.original_size
    stretch = scaling(original[1] / width, original[0] / height)
    return sample.to_original is not None and np.allclose(sample.to_original, stretch, atol=1e-6)


def _scale_of(sample: Sample) -> float:
    """The factor by which the operations resized the image."""
    if sample._way_back is not None:
        return 1 / math.sqrt(abs(determinant(sample._way_back)))
    return math.sqrt(math.prod(sample.size) / math.prod(sample.original_size))


def _padded(values: Array, length: int, dtype: type) -> Array:
    padded: Array = np.zeros((length, *values.shape[1:]), dtype)
    padded[: len(values)] = values[:length]
    return padded


def _polygons(sample: Sample) -> list[list[Array]]:
    return [
        [np.zeros((1, 2), np.float32)]
        if crowd
        else [polygon.astype(np.float32) for polygon in segment_polygons(segment)]
        for segment, crowd in zip(sample.objects.segments, sample.objects.crowd, strict=True)
    ]


@dataclass(frozen=True)
class _Paddle(Arrangement):
    mode: _Mode

    _keeps_cut_boxes: ClassVar[bool] = True

    def needs(self) -> frozenset[Need]:
        return frozenset(() if self.mode == "test" else ("boxes",))

    def _row(self, sample: Sample, context: Context) -> _Row:
        raise NotImplementedError

    def _is_ragged(self, name: str) -> bool:
        return not name.startswith("im_")

    def fields(self) -> dict[str, Field]:
        # The functions above are the one statement of each field's name, dtype and shape.
        row = self._row(Sample("", np.zeros((1, 1, 3), np.uint8)), Context())
        return {name: self._form(name, value) for name, value in row.items()}

    def _form(self, name: str, value: Any) -> Field:
        if name == "gt_masks":
            return Field("float32", (None, 2), nesting=3)
        if self._is_ragged(name):
            return Field(value.dtype.name, (None, *value.shape[1:]), nesting=1)
        return Field(value.dtype.name)

    def _can_undo(self, sample: Sample) -> bool:
        """Whether the model, from these fields, takes its predictions to the original image."""
        return _is_only_stretched(sample)

    def __call__(self, samples: Sequence[Sample], context: Context) -> Columns:
        for sample in samples if self.mode != "train" else ():
            if sample.to_original is None:
                note_unknown_way_back(sample, context, "the image is taken to be only stretched")
            elif not self._can_undo(sample):
                detail = (
                    "the model cannot undo the operations, so take its predictions back yourself"
                )
                context.note(sample, "predictions_displaced", detail)
        return self._collate([self._row(sample, context) for sample in samples])


@dataclass(frozen=True)
class PaddleRcnn(_Paddle):
    """Faster and Mask R-CNN's fields for `mode`; with `masks`, training adds `gt_masks`."""

    masks: bool = False
    background: bool = True

    def needs(self) -> frozenset[Need]:
        return super().needs() | ({"segments"} if self.masks and self.mode == "train" else set())

    def _can_undo(self, sample: Sample) -> bool:
        scaled = np.multiply(sample.original_size, _scale_of(sample))
        return _is_only_stretched(sample) and np.allclose(scaled, sample.size, rtol=0, atol=2)

    def _row(self, sample: Sample, context: Context) -> _Row:
        factor, size = context.tensor.zoom(sample.size)
        if self.mode == "train":
            first = int(self.background)
            return arrange_rcnn_train(sample, (*size, factor), masks=self.masks, first_class=first)
        # Outside training, PaddleDetection reports the padded size.
        im_info = (*context.canvas, factor * _scale_of(sample))
        if self.mode == "eval":
            return arrange_rcnn_eval(sample, im_info, first_class=int(self.background))
        return arrange_rcnn_test(sample, im_info)

    def to_scene(self, scene: Scene, columns: Columns, slot: int, context: Context) -> Scene:
        # These boxes stay in the pixels of the image as it was before the tensor resized it.
        if "im_info" in columns:
            height, width, factor = columns["im_info"][slot]
            scene = scene.replace(stated_size=(int(height), int(width)))
        elif "im_shape" in columns:
            factor, _ = context.tensor.zoom(tuple(columns["im_shape"][slot][:2].tolist()))
        elif context.tensor.short_side or context.tensor.long_side:
            return scene
        else:
            factor = 1
        if "gt_bbox" not in columns:
            return scene
        segments = [
            tuple(polygon * factor for polygon in polygons if len(polygon) > 2)
            for polygons in value_at(columns, "gt_masks", slot, ())
        ]
        boxes = columns["gt_bbox"][slot] * factor
        classes = _stored_classes(columns, slot, int(self.background))
        return scene.replace(objects=Objects.of(boxes, classes, segments=segments or None))


@dataclass(frozen=True)
class PaddleSsd(_Paddle):
    """SSD's fields for `mode`."""

    background: bool = True

    def _row(self, sample: Sample, context: Context) -> _Row:
        if self.mode == "test":
            return arrange_ssd_test(sample)
        arrange = arrange_ssd_train if self.mode == "train" else arrange_ssd_eval
        return arrange(sample, first_class=int(self.background))

    def to_scene(self, scene: Scene, columns: Columns, slot: int, context: Context) -> Scene:
        if "gt_bbox" not in columns:
            return scene
        boxes = in_pixels(columns["gt_bbox"][slot], scene)
        classes = _stored_classes(columns, slot, int(self.background))
        return scene.replace(objects=Objects.of(boxes, classes))


@dataclass(frozen=True)
class PaddleYolo(_Paddle):
    """YOLOv3's fields for `mode`, cut or padded to `max_boxes`."""

    max_boxes: int = 50

    def __post_init__(self) -> None:
        check_positive(MOST_OF_A_KIND, max_boxes=self.max_boxes)

    def _is_ragged(self, name: str) -> bool:
        return False

    def _row(self, sample: Sample, context: Context) -> _Row:
        if self.mode == "test":
            return arrange_yolo_test(sample)
        sample = sample.replace(objects=context.first_objects(sample, self.max_boxes))
        arrange = arrange_yolo_train if self.mode == "train" else arrange_yolo_eval
        return arrange(sample, max_boxes=self.max_boxes)

    def to_scene(self, scene: Scene, columns: Columns, slot: int, context: Context) -> Scene:
        if (stored := value_at(columns, "gt_bbox", slot)) is None:
            return scene
        if self.mode == "train":
            fractions = corners_of(stored)
        elif "im_shape" in columns:
            fractions = stored / np.tile(columns["im_shape"][slot][::-1], 2)
        else:
            return scene
        objects = Objects.of(
            in_pixels(fractions, scene),
            _stored_classes(columns, slot, 0),
            scores=value_at(columns, "gt_score", slot, 1.0),
        )
        return scene.replace(objects=objects[stored.any(axis=1)])


def _stored_classes(columns: Columns, slot: int, first_class: int) -> Array | int:
    if "gt_class" not in columns:
        return -1
    return np.asarray(columns["gt_class"][slot].ravel() - first_class)
