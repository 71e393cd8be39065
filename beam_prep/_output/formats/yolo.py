"""Ultralytics' folders: images/, a file of lines for each image in labels/, and data.yaml."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
import yaml
from msgspec.structs import replace

from ..._model.label_counts import LabelCounts
from ..._model.reference import Dataset
from ..._model.split_names import standard_name
from ...transforms._kernels.boxes import clip_polygon, describe_box
from ...transforms._kernels.points import bounds, cut_rectangles, keypoints_within
from ...transforms._kernels.segments import edge_polygons
from ...transforms._record import Record, has_outline, segment_of, with_turned_boxes_outlined
from ...transforms._sample import Array, box_corners
from .base import Content, Files, ShardWriter, Target
from .cards import TIE_MARK
from .exports import IMAGES, ExportWriter, FileExport, is_file_in
from .packs import Packed, Split
from .yolo_tasks import TASKS, task_label

DESCRIPTION = "data.yaml"
_LABELS = "labels"
_NEEDED_KEYS = ("train", "val")
_JPEG_END = b"\xff\xd9"
_SHORTEST_SIDE = 10
_DECIMALS = 6


class Yolo(FileExport):
    name = "yolo"
    holds = frozenset(TASKS)
    follows_exif = True
    tie_name = DESCRIPTION

    def choose_labels(
        self, dataset: Dataset, read: frozenset[str], asked: frozenset[str], counts: LabelCounts
    ) -> frozenset[str]:
        return frozenset({"boxes", task_label(read, asked, counts)}) if read else read

    def settled(
        self, dataset: Dataset, read: frozenset[str], asked: frozenset[str], counts: LabelCounts
    ) -> Dataset:
        dataset = super().settled(dataset, read, asked, counts)
        keys = _split_keys(dataset.outputs or [dataset.split]).values()
        if not (empty := [f"`{key}`" for key in _NEEDED_KEYS if key not in keys]):
            return dataset
        warning = (
            f"{DESCRIPTION} leaves {' and '.join(empty)} empty, and Ultralytics trains only with "
            "both `train` and `val`; --all-splits writes every split of the input, and "
            "--resplit train=80,val=20 makes new ones"
        )
        return replace(dataset, warnings=(*dataset.warnings, warning))

    def is_sample_file(self, name: str) -> bool:
        return super().is_sample_file(name) or (is_file_in(name, _LABELS) and name.endswith(".txt"))

    def writer(self, target: Target, shard: int) -> ShardWriter:
        return _Writer(self, target, shard)

    def final_files(self, target: Target) -> Sequence[str]:
        return [DESCRIPTION]

    def finish(self, target: Target, files: Files) -> Mapping[str, Content]:
        return {DESCRIPTION: lambda: [self.tie([Split("", target, files)])]}

    def tie(self, splits: Sequence[Split]) -> bytes:
        """It has no `path`, so the folders are found from the file, wherever that is moved."""
        dataset, names = splits[0].target.dataset, [one.target.dataset.split for one in splits]
        keys = _split_keys(dataset.outputs or names)
        document: dict[str, Any] = dict.fromkeys(_NEEDED_KEYS)
        document |= {
            keys[name]: one.prefix + IMAGES for name, one in zip(names, splits, strict=True)
        }
        document["task"] = next((TASKS[kind] for kind in TASKS if kind in dataset.labels), "detect")
        document["names"] = dict(enumerate(dataset.classes))
        if "keypoints" in dataset.labels:
            points = dataset.keypoint_names
            document["kpt_shape"] = [len(points), 3]
            if dataset.flip_order:
                document["flip_idx"] = list(dataset.flip_order)
            document["kpt_names"] = {number: list(points) for number in document["names"]}
        return f"{TIE_MARK}\n{yaml.safe_dump(document, sort_keys=False)}".encode()


def _split_keys(splits: Sequence[str]) -> dict[str, str]:
    """Each split's key in the YAML file. What no one has set aside for evaluation is `train`."""
    keys: dict[str, str] = {}
    for split in splits:
        key = standard_name(split)
        if key not in ("val", "test") and (len(splits) == 1 or key == "trainval"):
            key = "train"
        is_taken = key in keys.values() or (key != split and key in splits)
        keys[split] = split if is_taken else key
    return keys


class _Writer(ExportWriter):
    """Ultralytics discards a whole image for one value out of range, so none is written."""

    def write(self, sample: Packed) -> None:
        record, image = self._with_objects_that_fit(sample.record), sample.image
        if record.format == "jpeg" and not image.endswith(_JPEG_END):
            image += _JPEG_END  # Or Ultralytics would rewrite the file.
        if min(record.width, record.height) < _SHORTEST_SIDE:
            detail = f"Ultralytics passes over images with a side under {_SHORTEST_SIDE} pixels"
            self.note(record, "too_small_for_yolo", detail)
        stem = self.write_picture(sample._replace(record=record, image=image))
        rows = zip(record.objects.labels, self._coordinates(record), strict=True)
        # A JSON list has the very digits, and is many times quicker than formatting each number.
        lines = (msgspec.json.encode([label, *values])[1:-1] + b"\n" for label, values in rows)
        self.write_member("labels", f"{_LABELS}/{stem}.txt", b"".join(lines).replace(b",", b" "))

    def _with_objects_that_fit(self, record: Record) -> Record:
        is_segment = "segments" in self.labels
        objects, kept = record.objects, []
        if is_segment:
            objects = with_turned_boxes_outlined(objects)
        for row, box in enumerate(objects.boxes):
            if objects.crowd[row]:
                reason, fact = "crowd_left_out", "is a crowd; YOLO has none"
            elif is_segment and not has_outline(objects, row):
                reason, fact = "box_left_out", "has no polygon; left out"
            else:
                kept.append(row)
                continue
            self.note(record, reason, f"{describe_box(np.array(box))} {fact}")
        return replace(record, objects=objects.take(kept))

    def _coordinates(self, record: Record) -> list[list[float]]:
        """What follows the class on each line, in fractions of the image."""
        if not (count := len(record.objects.boxes)):
            return []
        size = np.array([record.width, record.height])
        if "segments" in self.labels:
            rings = (self._ring(record, row) / size for row in range(count))
            return [ring.round(_DECIMALS).ravel().tolist() for ring in rings]
        if "corners" in self.labels:
            table = self._corners(record) / size
        else:
            low, high = np.array(record.objects.boxes).reshape(-1, 2, 2).swapaxes(0, 1) / size
            parts = [(low + high) / 2, high - low]
            if "keypoints" in self.labels:
                parts.append((self._keypoints(record) / (*size, 1)).reshape(count, -1))
            table = np.concatenate(parts, axis=1)
        return list(table.round(_DECIMALS).reshape(count, -1).tolist())

    def _keypoints(self, record: Record) -> Array:
        unlabelled = np.zeros(
            (len(record.objects.boxes), len(self.target.dataset.keypoint_names), 3)
        )
        given = np.array(record.objects.keypoints or unlabelled)
        kept = keypoints_within(given, (record.height, record.width))
        if lost := np.count_nonzero(given[..., 2] != kept[..., 2]):
            self.note(record, "keypoint_outside", f"{lost} past the edge; written as unlabelled")
        return kept

    def _corners(self, record: Record) -> Array:
        """Corners may pass the edge. What Ultralytics checks is the centre and the extent."""
        corners = np.array(record.objects.corners or box_corners(np.array(record.objects.boxes)))
        size = record.width, record.height
        for row in np.flatnonzero(_is_out_of_range(corners, size)):
            box = describe_box(np.array(record.objects.boxes[row]))
            self.note(record, "box_clipped", f"the oriented {box} lies too far outside; shortened")
            cut, _ = cut_rectangles(corners[row, None], size[::-1])
            corners[row] = np.clip(cut[0], 0, size) if _is_out_of_range(cut, size)[0] else cut[0]
        return corners

    def _ring(self, record: Record, row: int) -> Array:
        size = record.height, record.width
        parts = (_inside(part, size) for part in edge_polygons(segment_of(record, row)))
        if polygons := [part for part in parts if len(part) >= 3]:
            return _joined(polygons)
        box = np.array(record.objects.boxes[row])
        detail = f"the polygon of {describe_box(box)} has no area to trace; its box stands in"
        self.note(record, "no_outline", detail)
        return np.asarray(box_corners(box[None])[0])


def _is_out_of_range(corners: Array, size: tuple[int, int]) -> Array:
    low, high = np.split(bounds(corners), 2, axis=1)
    centres = (low + high) / 2
    return np.asarray(((centres < 0) | (centres > size) | (high - low > size)).any(axis=1))


def _inside(polygon: Array, size: tuple[int, int]) -> Array:
    is_inside = polygon.min() >= 0 and (polygon <= size[::-1]).all()
    return polygon if is_inside else clip_polygon(polygon, size)


def _joined(polygons: Sequence[Array]) -> Array:
    """One ring, which goes to each further part and back along a bridge of no width."""
    ring = polygons[0]
    for part in polygons[1:]:
        # Among a spread of the points, since an outline may have very many.
        steps = [-(-len(points) // 256) for points in (ring, part)]
        gaps = np.square(ring[:: steps[0], None] - part[:: steps[1]]).sum(axis=-1)
        here, there = np.multiply(np.unravel_index(gaps.argmin(), gaps.shape), steps)
        ring = np.concatenate([ring[: here + 1], part[there:], part[: there + 1], ring[here:]])
    return ring
