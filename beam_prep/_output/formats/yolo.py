"""Ultralytics' folders: images/, a file of lines for each picture in labels/, and data.yaml."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
import yaml
from msgspec.structs import replace

from ..._codecs.images import decode_image
from ...transforms._kernels.boxes import clip_polygon, describe_box
from ...transforms._kernels.encoding import encode_image
from ...transforms._kernels.geometry import turn_pixels
from ...transforms._kernels.points import bounds, cut_rectangles, keypoints_within
from ...transforms._kernels.segments import segment_polygons
from ...transforms._record import Record, segment_of
from ...transforms._sample import Array, box_corners
from .base import Content, Files, ShardWriter, Target
from .cards import TIE_MARK
from .folders import IMAGES, FolderFormat, FolderWriter, is_file_in
from .packs import Packed, Split

DESCRIPTION = "data.yaml"
_LABELS = "labels"
_TASKS = {"keypoints": "pose", "corners": "obb", "segments": "segment", "boxes": "detect"}
"""A folder serves one task: the first of these that its dataset has the labels for."""
_READABLE = ("jpeg", "png", "webp", "bmp", "tiff")
_JPEG_END = b"\xff\xd9"
_SHORTEST_SIDE = 10
_DECIMALS = 6


def _task_label(labels: frozenset[str]) -> str:
    return next((kind for kind in _TASKS if kind in labels), "boxes")


class Yolo(FolderFormat):
    name = "yolo"
    final_names = (DESCRIPTION,)
    tie_name = DESCRIPTION

    def object_labels(self, labels: frozenset[str]) -> frozenset[str]:
        return frozenset({"boxes", _task_label(labels)})

    def is_sample_file(self, name: str) -> bool:
        return super().is_sample_file(name) or (is_file_in(name, _LABELS) and name.endswith(".txt"))

    def writer(self, target: Target, shard: int) -> ShardWriter:
        return _Writer(self, target, shard)

    def finish(self, target: Target, files: Files) -> Mapping[str, Content]:
        return {DESCRIPTION: lambda: [self.tie([Split("", "train", target, files)])]}

    def tie(self, splits: Sequence[Split]) -> bytes:
        """It has no `path`, so the folders are found from the file, wherever that is moved."""
        folders = {split.role: split.prefix + IMAGES for split in splits}
        remarks = [TIE_MARK]
        for needed in ("train", "val"):
            if needed not in folders:
                folders[needed] = folders.get("test") or next(iter(folders.values()))
                remarks.append(f"# Ultralytics needs `{needed}`, so it repeats another split.")
        datasets = [split.target.dataset for split in splits]
        dataset, labels = datasets[0], frozenset(kind for one in datasets for kind in one.labels)
        document: dict[str, Any] = {**folders, "task": _TASKS[_task_label(labels)]}
        document["names"] = dict(enumerate(dataset.classes))
        if "keypoints" in labels:
            names = dataset.keypoint_names
            document["kpt_shape"] = [len(names), 3]
            if dataset.flip_order:
                document["flip_idx"] = list(dataset.flip_order)
            document["kpt_names"] = {number: list(names) for number in document["names"]}
        return "\n".join([*remarks, yaml.safe_dump(document, sort_keys=False)]).encode()


class _Writer(FolderWriter):
    """Ultralytics discards a whole picture for one value out of range, so none is written."""

    def write(self, sample: Packed) -> None:
        sample = _readable(sample._replace(record=self._without_crowds(sample.record)))
        record = sample.record
        if min(record.width, record.height) < _SHORTEST_SIDE:
            detail = f"Ultralytics passes over pictures with a side under {_SHORTEST_SIDE} pixels"
            self.note(record, "too_small_for_yolo", detail)
        stem = self.write_picture(sample)
        rows = zip(record.objects.labels, self._coordinates(record), strict=True)
        # A JSON list has the very digits, and is many times quicker than formatting each number.
        lines = (msgspec.json.encode([label, *values])[1:-1] + b"\n" for label, values in rows)
        self.write_member("labels", f"{_LABELS}/{stem}.txt", b"".join(lines).replace(b",", b" "))

    def _without_crowds(self, record: Record) -> Record:
        objects = record.objects
        if not any(objects.crowd):
            return record
        for box in np.array(objects.boxes)[objects.crowd]:
            self.note(record, "crowd_left_out", f"{describe_box(box)} is a crowd; YOLO has none")
        single = [row for row, is_crowd in enumerate(objects.crowd) if not is_crowd]
        return replace(record, objects=objects.take(single))

    def _coordinates(self, record: Record) -> list[list[float]]:
        """What follows the class on each line, in fractions of the picture."""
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
        parts = (_inside(part, size) for part in segment_polygons(segment_of(record, row)))
        if polygons := [part for part in parts if len(part) >= 3]:
            return _joined(polygons)
        box = np.array(record.objects.boxes[row])
        self.note(record, "no_outline", f"{describe_box(box)} has no outline; its box stands in")
        return np.asarray(box_corners(box[None])[0])


def _readable(sample: Packed) -> Packed:
    """With a picture that Ultralytics reads, and does not rewrite."""
    record = sample.record
    if record.format == "jpeg" and not sample.image.endswith(_JPEG_END):
        return sample._replace(image=sample.image + _JPEG_END)
    if record.format in _READABLE:
        return sample
    stored = decode_image(sample.image, record.key)
    image = encode_image(turn_pixels(stored.pixels, stored.orientation), "png")
    return sample._replace(image=image, record=replace(record, format="png"))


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
