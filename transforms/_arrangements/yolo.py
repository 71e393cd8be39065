"""YOLOv3's training targets, as keras-yolo3 and KubeEdge Sedna build them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from .._checks import MOST_OF_A_KIND, as_size, check_positive
from .._kernels.boxes import corners_of, describe_box
from .._kernels.memory import zeroed_field
from .._sample import Array, Objects, Sample, Size
from .._scene import Scene, in_pixels
from .base import Arrangement, Columns, Context, Field, Need

_STRIDES = {"bbox_true_13": 32, "bbox_true_26": 16, "bbox_true_52": 8}


@dataclass(frozen=True)
class YoloGrids(Arrangement):
    """`images`, one target grid for each three `anchors`, and `input_shape`.

    Anchors are six or nine (width, height) pairs, smallest first, nested or flat. A cell holds the
    centre and size as fractions of the image, 1, and the class as one-hot. Of two boxes in one
    cell the later wins. `input_shape`, if given, is checked before the job starts.
    """

    anchors: tuple[Any, ...]
    max_boxes: int = 50
    input_shape: int | Size | None = None

    image_field: ClassVar[str] = "images"
    _keeps_cut_boxes: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_positive(MOST_OF_A_KIND, max_boxes=self.max_boxes)
        anchors = np.array(self.anchors, np.float64)
        if anchors.size not in (12, 18) or not ((anchors > 0) & np.isfinite(anchors)).all():
            raise ValueError(
                f"anchors must be 6 or 9 pairs of positive numbers, got {anchors.size} numbers"
            )
        if self.input_shape is not None:
            _check_strides(as_size(self.input_shape, "input_shape"))

    def needs(self) -> frozenset[Need]:
        return frozenset({"boxes"})

    def _strides(self) -> dict[str, int]:
        return dict(list(_STRIDES.items())[: np.size(self.anchors) // 6])

    def fields(self) -> dict[str, Field]:
        return dict.fromkeys(self._strides(), Field("float32")) | {"input_shape": Field("int32")}

    def __call__(self, samples: Sequence[Sample], context: Context) -> Columns:
        height, width = context.canvas
        _check_strides(context.canvas)
        cell = (3, 5 + len(context.classes))
        grids = {
            name: zeroed_field((len(samples), height // stride, width // stride, *cell), np.float32)
            for name, stride in self._strides().items()
        }
        for slot, sample in enumerate(samples):
            self._mark(sample, [grid[slot] for grid in reversed(grids.values())], context)
        return grids | {"input_shape": np.array(context.canvas, np.int32)}

    def to_scene(self, scene: Scene, columns: Columns, slot: int, context: Context) -> Scene:
        if scene.image is None and "input_shape" in columns:
            scene = scene.replace(stated_size=tuple(columns["input_shape"].tolist()))
        grids = [columns[name][slot] for name in columns if name in _STRIDES]
        if not grids:
            return scene
        cells = np.concatenate([grid[grid[..., 4] > 0] for grid in grids])
        boxes = in_pixels(corners_of(cells[:, :4]), scene)
        return scene.replace(objects=Objects.of(boxes, cells[:, 5:].argmax(axis=1)))

    def _mark(self, sample: Sample, fine_to_coarse: list[Array], context: Context) -> None:
        objects = context.first_objects(sample, self.max_boxes)
        boxes = (objects.boxes * context.tensor.zoom(sample.size)[0]).astype(np.float32)
        sides = boxes[:, 2:] - boxes[:, :2]
        centres = (boxes[:, :2] + boxes[:, 2:]) // 2
        fractions = (np.hstack([centres, sides]) / (context.canvas[::-1] * 2)).astype(np.float32)
        taken: dict[tuple[int, ...], Array] = {}
        for box, row, anchor, label in zip(
            boxes, fractions.tolist(), self._best_anchors(sides), objects.classes, strict=True
        ):
            if row[2] <= 0:
                context.note(sample, "empty_box", f"{describe_box(box)} shrank to no width")
                continue
            layer, member = divmod(anchor, 3)
            grid = fine_to_coarse[layer]
            # The cell comes from the float32 centre, so one on a border may land a cell early.
            y, x = (min(int(row[1 - a] * grid.shape[a]), grid.shape[a] - 1) for a in (0, 1))
            if (loser := taken.get((anchor, y, x))) is not None:
                detail = f"{describe_box(loser)} lost its cell to {describe_box(box)}"
                context.note(sample, "grid_collision", detail)
                grid[y, x, member] = 0
            taken[anchor, y, x] = box
            grid[y, x, member, :5] = *row, 1
            grid[y, x, member, 5 + label] = 1

    def _best_anchors(self, sides: Array) -> list[int]:
        anchors = np.array(self.anchors, np.float64).reshape(-1, 2)
        shared = np.minimum(sides[:, None], anchors).prod(axis=-1)
        iou = shared / (sides.prod(axis=-1)[:, None] + anchors.prod(axis=-1) - shared)
        best: list[int] = iou.argmax(axis=1).tolist()
        return best


def _check_strides(size: Size) -> None:
    if size[0] % 32 or size[1] % 32:
        raise ValueError(f"YOLOv3's input sides must be multiples of 32, got {list(size)}")
