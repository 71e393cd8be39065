"""The per-sample records that TensorFlow's model repositories read."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, ClassVar

import numpy as np

from .._kernels.boxes import box_areas
from .._kernels.encoding import decode_png_mask, encode_image, encode_png
from .._kernels.segments import segment_bitmap
from .._sample import Objects, Sample
from .._scene import Scene, in_pixels
from .base import Arrangement, Columns, Context, Field, Need, value_at

_BYTES, _TEXT, _INT = Field("bytes", nesting=1), Field("str", nesting=1), Field("int64")
_FLOATS, _INTS = Field("float32", (None,), nesting=1), Field("int64", (None,), nesting=1)
_PICTURE = {
    "image/encoded": _BYTES,
    "image/format": _TEXT,
    "image/filename": _TEXT,
    "image/height": _INT,
    "image/width": _INT,
}
_CORNERS = tuple(f"image/object/bbox/{name}" for name in ("xmin", "ymin", "xmax", "ymax"))
_KEYPOINT_VALUES = tuple(f"image/object/keypoint/{name}" for name in ("x", "y", "visibility"))
_KEYPOINTS = {
    **dict(zip(_KEYPOINT_VALUES, (_FLOATS, _FLOATS, _INTS), strict=True)),
    "image/object/keypoint/num": _INTS,
    "image/object/keypoint/text": Field("str", nesting=2),
}


class _Examples(Arrangement):
    image_field: ClassVar[None] = None
    encoded_field: ClassVar[str] = "image/encoded"

    def _row(self, sample: Sample, context: Context) -> dict[str, Any]:
        raise NotImplementedError

    def __call__(self, samples: Sequence[Sample], context: Context) -> Columns:
        return self._collate([self._row(sample, context) for sample in samples])

    def to_scene(self, scene: Scene, columns: Columns, slot: int, context: Context) -> Scene:
        if "image/height" in columns and "image/width" in columns:
            size = int(columns["image/height"][slot]), int(columns["image/width"][slot])
            scene = scene.replace(stated_size=size)
        return self._with_labels(scene, columns, slot, context)

    def _with_labels(self, scene: Scene, columns: Columns, slot: int, context: Context) -> Scene:
        raise NotImplementedError


def _picture(sample: Sample, format: str | None, quality: int) -> dict[str, Any]:
    """The file's own bytes where nothing changed them; otherwise JPEG for a JPEG, else PNG."""
    original = sample.original
    format = format or ("jpeg" if original and original.format == "jpeg" else "png")
    if original and sample.is_untouched and original.format == format and original.data:
        data = original.data
    else:
        data = encode_image(sample.image, format, quality)
    return {
        "image/encoded": data,
        "image/format": format,
        "image/filename": sample.file_name,
        "image/height": sample.size[0],
        "image/width": sample.size[1],
    }


@dataclass(frozen=True)
class TfDetection(_Examples):
    """The Object Detection API's and Model Garden's keys; with `masks`, a PNG for each object."""

    masks: bool = False
    keypoints: bool = False

    def needs(self) -> frozenset[Need]:
        needs: frozenset[Need] = frozenset(("boxes", "segments") if self.masks else ("boxes",))
        return needs | {"keypoints"} if self.keypoints else needs

    def fields(self) -> dict[str, Field]:
        return {
            **_PICTURE,
            "image/source_id": _TEXT,
            "image/key/sha256": _TEXT,
            **dict.fromkeys(_CORNERS, _FLOATS),
            "image/object/class/label": _INTS,
            "image/object/class/text": Field("str", nesting=2),
            "image/object/is_crowd": _INTS,
            "image/object/area": _FLOATS,
            "image/object/difficult": _INTS,
            "image/object/truncated": _INTS,
            "image/object/view": Field("str", nesting=2),
            **({"image/object/mask": Field("bytes", nesting=2)} if self.masks else {}),
            **(_KEYPOINTS if self.keypoints else {}),
        }

    def _row(self, sample: Sample, context: Context) -> dict[str, Any]:
        objects = sample.objects
        classes = objects.classes.tolist()
        picture = _picture(sample, context.image_format, context.jpeg_quality)
        corners = (objects.boxes / (sample.size[::-1] * 2)).astype(np.float32)
        areas = np.where(np.isnan(objects.areas), box_areas(objects.boxes), objects.areas)
        segments = objects.segments if self.masks else ()
        return {
            **picture,
            "image/source_id": str(sample.image_id),
            "image/key/sha256": hashlib.sha256(picture["image/encoded"]).hexdigest(),
            **dict(zip(_CORNERS, corners.T, strict=True)),
            "image/object/class/label": np.array([context.class_ids[c] for c in classes], np.int64),
            "image/object/class/text": [context.classes[c] for c in classes],
            "image/object/is_crowd": objects.crowd.astype(np.int64),
            "image/object/area": areas.astype(np.float32),
            "image/object/difficult": objects.difficult.astype(np.int64),
            "image/object/truncated": objects.truncated.astype(np.int64),
            "image/object/view": [pose or "Unspecified" for pose in objects.poses],
            "image/object/mask": [encode_png(segment_bitmap(s, sample.size)) for s in segments],
            **(_keypoints(sample, context.keypoint_names) if self.keypoints else {}),
        }

    def _with_labels(self, scene: Scene, columns: Columns, slot: int, context: Context) -> Scene:
        if not all(name in columns for name in _CORNERS):
            return scene
        boxes = in_pixels(np.stack([columns[name][slot] for name in _CORNERS], axis=1), scene)
        if "image/object/class/label" in columns:
            numbers = columns["image/object/class/label"][slot]
            classes = [context.class_ids.index(number) for number in numbers]
        else:
            names = value_at(columns, "image/object/class/text", slot, ())
            classes = [context.classes.index(name) for name in names]
        masks = value_at(columns, "image/object/mask", slot, ())
        bitmaps = [decode_png_mask(data) for data in masks]
        keypoints = None
        if len(boxes) and all(name in columns for name in _KEYPOINT_VALUES):
            values = np.stack([columns[name][slot] for name in _KEYPOINT_VALUES], axis=1)
            keypoints = values.reshape(len(boxes), -1, 3) * (*scene.frame[::-1], 1)
        objects = Objects.of(boxes, classes or -1, segments=bitmaps or None, keypoints=keypoints)
        return scene.replace(objects=objects)

    def side_files(self, context: Context) -> dict[str, bytes]:
        items = (
            f"item {{\n  id: {number}\n  name: {_text_proto_string(name)}\n}}\n"
            for number, name in zip(context.class_ids, context.classes, strict=True)
        )
        return {"label_map.pbtxt": "".join(items).encode()}


def _keypoints(sample: Sample, names: Sequence[str]) -> dict[str, Any]:
    """Every point of every object in a row, with x and y as fractions."""
    keypoints = sample.objects.keypoints
    if keypoints is None:
        keypoints = np.zeros((len(sample.objects), len(names), 3))
    x, y, visibility = (keypoints / (*sample.size[::-1], 1)).reshape(-1, 3).T
    values = x.astype(np.float32), y.astype(np.float32), visibility.astype(np.int64)
    return {
        **dict(zip(_KEYPOINT_VALUES, values, strict=True)),
        "image/object/keypoint/num": np.count_nonzero(keypoints[..., 2], axis=1).astype(np.int64),
        "image/object/keypoint/text": [*names] * len(keypoints),
    }


def _text_proto_string(text: str) -> str:
    # The text format reads JSON's escapes.
    return json.dumps(text, ensure_ascii=False)


@dataclass(frozen=True)
class TfSegmentation(_Examples):
    """DeepLab's keys, with the mask as an 8-bit grey PNG."""

    def needs(self) -> frozenset[Need]:
        return frozenset({"mask"})

    def fields(self) -> dict[str, Field]:
        return _PICTURE | {
            "image/channels": _INT,
            "image/segmentation/class/encoded": _BYTES,
            "image/segmentation/class/format": _TEXT,
        }

    def _row(self, sample: Sample, context: Context) -> dict[str, Any]:
        if sample.mask is None or sample.mask.max() > 255:
            raise ValueError("DeepLab's records need a mask whose ids are below 256")
        return _picture(sample, context.image_format, context.jpeg_quality) | {
            "image/filename": PurePosixPath(sample.file_name).stem.removesuffix("_leftImg8bit"),
            "image/channels": 3,
            "image/segmentation/class/encoded": encode_png(sample.mask.astype(np.uint8)),
            "image/segmentation/class/format": "png",
        }

    def _with_labels(self, scene: Scene, columns: Columns, slot: int, context: Context) -> Scene:
        data = value_at(columns, "image/segmentation/class/encoded", slot)
        return scene if data is None else scene.replace(mask=decode_png_mask(data))


@dataclass(frozen=True)
class TfClassification(_Examples):
    """The ImageNet keys: an RGB JPEG, the class's name, and its number from 1."""

    def needs(self) -> frozenset[Need]:
        return frozenset({"label"})

    def for_several_labels(self) -> Arrangement:
        raise ValueError("the ImageNet keys hold one class for each image")

    def fields(self) -> dict[str, Field]:
        return _PICTURE | {
            "image/colorspace": _TEXT,
            "image/channels": _INT,
            "image/class/label": _INT,
            "image/class/synset": _TEXT,
            "image/class/text": _TEXT,
        }

    def _row(self, sample: Sample, context: Context) -> dict[str, Any]:
        format = context.image_format or "jpeg"
        name = context.classes[sample.label] if sample.label >= 0 else ""
        return _picture(sample, format, context.jpeg_quality) | {
            "image/format": format.upper(),
            "image/filename": PurePosixPath(sample.file_name).name,
            "image/colorspace": "RGB",
            "image/channels": 3,
            "image/class/label": sample.label + 1,
            "image/class/synset": name,
            "image/class/text": name,
        }

    def _with_labels(self, scene: Scene, columns: Columns, slot: int, context: Context) -> Scene:
        if "image/class/label" in columns:
            return scene.replace(label=int(columns["image/class/label"][slot]) - 1)
        name = value_at(columns, "image/class/text", slot)
        return scene.replace(label=context.classes.index(name)) if name else scene
