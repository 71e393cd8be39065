"""From stored fields back to scenes: the inverse of each arrangement.

It needs only the recipe as the manifest holds it, so none of a user's code is imported.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from .._codecs.images import decode_image, decode_mask
from ..transforms._arrangements.tensor import ImageTensor
from ..transforms._sample import Array, Objects
from ..transforms._scene import Scene

_Fields = Mapping[str, Any]
_CORNERS = [f"image/object/bbox/{name}" for name in ("xmin", "ymin", "xmax", "ymax")]


class Unpacker:
    """Turns batches, as `read` gives them, into scenes. Padding slots are passed over."""

    def __init__(
        self, recipe: Mapping[str, Any], classes: Sequence[str], class_ids: Sequence[int]
    ) -> None:
        [(self.arrangement, self.options)] = recipe["arrangement"].items()
        self.tensor = msgspec.convert(recipe["image"], ImageTensor)
        self._sources: dict[str, str] = recipe["fields"]
        self._by_id = {number: position for position, number in enumerate(class_ids)}
        self._by_name = {name: position for position, name in enumerate(classes)}
        labellers: dict[str, Callable[[Scene, _Fields, int], Scene]] = {
            "classification": self._classification,
            "ctc_labels": self._ctc_labels,
            "paddle_rcnn": self._paddle_rcnn,
            "paddle_ssd": self._paddle_ssd,
            "paddle_yolo": self._paddle_yolo,
            "segmentation": self._segmentation,
            "tf_classification": self._tf_classification,
            "tf_detection": self._tf_detection,
            "tf_segmentation": self._tf_segmentation,
            "yolo_grids": self._yolo_grids,
        }
        self._label = labellers.get(self.arrangement)

    def scenes(self, batch: _Fields) -> Iterator[Scene]:
        fields = {source: batch[name] for name, source in self._sources.items()}
        for slot, key in enumerate(batch["key"]):
            if key:
                scene = self._picture(key, fields, slot)
                yield self._label(scene, fields, slot) if self._label else scene

    def _picture(self, key: str, fields: _Fields, slot: int) -> Scene:
        if (tensor := fields.get("image", fields.get("images"))) is not None:
            return Scene(key, self.tensor.pictures(tensor[slot : slot + 1])[0])
        if "image/encoded" in fields:
            return Scene(key, decode_image(fields["image/encoded"][slot], key).pixels)
        if "input_shape" in fields:
            height, width = fields["input_shape"]
        elif "im_info" in fields:
            height, width = fields["im_info"][slot][:2]
        elif "image/height" in fields and "image/width" in fields:
            height, width = fields["image/height"][slot], fields["image/width"][slot]
        else:
            return Scene(key, None)
        return Scene(key, None, stated_size=(int(height), int(width)))

    def _classification(self, scene: Scene, fields: _Fields, slot: int) -> Scene:
        return replace(scene, label=int(_at(fields, "label", slot, -1)))

    def _segmentation(self, scene: Scene, fields: _Fields, slot: int) -> Scene:
        return replace(scene, mask=_at(fields, "label", slot))

    def _ctc_labels(self, scene: Scene, fields: _Fields, slot: int) -> Scene:
        if "labels" in fields and "label_indices" in fields:
            codes = fields["labels"][fields["label_indices"][:, 0] == slot]
        elif "labels" in fields and "label_lengths" in fields:
            lengths = fields["label_lengths"]
            codes = fields["labels"][lengths[:slot].sum() :][: lengths[slot]]
        else:
            return scene
        return replace(scene, text="".join(self.options["alphabet"][code] for code in codes))

    def _yolo_grids(self, scene: Scene, fields: _Fields, slot: int) -> Scene:
        grids = [fields[name][slot] for name in fields if name.startswith("bbox_true")]
        if not grids:
            return scene
        cells = np.concatenate([grid[grid[..., 4] > 0] for grid in grids])
        boxes = _in_pixels(_corners(cells[:, :4]), scene)
        return replace(scene, objects=Objects.of(boxes, cells[:, 5:].argmax(axis=1)))

    def _paddle_rcnn(self, scene: Scene, fields: _Fields, slot: int) -> Scene:
        # These boxes stay in the pixels of the picture as it was before the tensor resized it.
        if "im_info" in fields:
            factor = fields["im_info"][slot][2]
        elif "im_shape" in fields:
            factor = self.tensor.zoom(tuple(fields["im_shape"][slot][:2].tolist()))[0]
        elif self.tensor.short_side or self.tensor.long_side:
            return scene
        else:
            factor = 1
        if "gt_bbox" not in fields:
            return scene
        segments = [
            tuple(polygon * factor for polygon in polygons if len(polygon) > 2)
            for polygons in _at(fields, "gt_masks", slot, ())
        ]
        boxes, classes = fields["gt_bbox"][slot] * factor, self._paddle_classes(fields, slot)
        return replace(scene, objects=Objects.of(boxes, classes, segments=segments or None))

    def _paddle_ssd(self, scene: Scene, fields: _Fields, slot: int) -> Scene:
        if "gt_bbox" not in fields:
            return scene
        boxes = _in_pixels(fields["gt_bbox"][slot], scene)
        return replace(scene, objects=Objects.of(boxes, self._paddle_classes(fields, slot)))

    def _paddle_yolo(self, scene: Scene, fields: _Fields, slot: int) -> Scene:
        if (stored := _at(fields, "gt_bbox", slot)) is None:
            return scene
        if self.options["mode"] == "train":
            fractions = _corners(stored)
        elif "im_shape" in fields:
            fractions = stored / np.tile(fields["im_shape"][slot][::-1], 2)
        else:
            return scene
        objects = Objects.of(
            _in_pixels(fractions, scene),
            self._paddle_classes(fields, slot),
            scores=_at(fields, "gt_score", slot, 1.0),
        )
        return replace(scene, objects=objects[stored.any(axis=1)])

    def _paddle_classes(self, fields: _Fields, slot: int) -> Any:
        if "gt_class" not in fields:
            return -1
        return fields["gt_class"][slot].ravel() - self.options.get("background", False)

    def _tf_detection(self, scene: Scene, fields: _Fields, slot: int) -> Scene:
        if not all(name in fields for name in _CORNERS):
            return scene
        boxes = _in_pixels(np.stack([fields[name][slot] for name in _CORNERS], axis=1), scene)
        numbers, names = (
            _at(fields, f"image/object/class/{n}", slot, ()) for n in ("label", "text")
        )
        classes = [self._by_id[n] for n in numbers] or [self._by_name[name] for name in names]
        masks = _at(fields, "image/object/mask", slot, ())
        bitmaps = [decode_mask(data, scene.key).pixels for data in masks]
        return replace(scene, objects=Objects.of(boxes, classes or -1, segments=bitmaps or None))

    def _tf_segmentation(self, scene: Scene, fields: _Fields, slot: int) -> Scene:
        data = _at(fields, "image/segmentation/class/encoded", slot)
        return scene if data is None else replace(scene, mask=decode_mask(data, scene.key).pixels)

    def _tf_classification(self, scene: Scene, fields: _Fields, slot: int) -> Scene:
        if "image/class/label" in fields:
            return replace(scene, label=int(fields["image/class/label"][slot]) - 1)
        return replace(scene, label=self._by_name.get(_at(fields, "image/class/text", slot), -1))


def _at(fields: _Fields, name: str, slot: int, default: Any = None) -> Any:
    return fields[name][slot] if name in fields else default


def _corners(centres_and_sides: Array) -> Array:
    centres, sides = centres_and_sides[:, :2], centres_and_sides[:, 2:]
    return np.hstack([centres - sides / 2, centres + sides / 2])


def _in_pixels(fractions: Array, scene: Scene) -> Array:
    return np.asarray(fractions * (scene.frame[::-1] * 2))
