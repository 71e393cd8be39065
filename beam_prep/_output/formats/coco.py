"""COCO: the workers write images/ and their records, which are joined in annotations.json."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw, Struct
from msgspec.structs import replace
from pycocotools import mask as coco_mask

from ..._model.reference import Dataset
from ..._storage import paths
from ...transforms._record import NO_POLYGONS, Record, coco_runs, coco_segmentation, segment_of
from ...transforms._sample import Array
from .base import Content, Files, ShardWriter, Target
from .folders import FolderFormat, FolderWriter
from .packs import Packed, records_name

ANNOTATIONS = "annotations.json"
# Enough to give back the source's own numbers, without the noise of subtracting them.
_DECIMALS = 6


class _Picture(Struct):
    """The start of a `Record`, which is all that `images` needs."""

    image_id: int
    width: int
    height: int


class Coco(FolderFormat):
    name = "coco"
    final_names = (ANNOTATIONS,)

    def object_labels(self, labels: frozenset[str]) -> frozenset[str]:
        # COCO has no oriented boxes, but a polygon of four points says the same.
        outlines = {"segments"} if "corners" in labels else set()
        return labels & {"boxes", "segments", "keypoints"} | outlines

    def writer(self, target: Target, shard: int) -> ShardWriter:
        return _Writer(self, target, shard)

    def finish(self, target: Target, files: Files) -> Mapping[str, Content]:
        return {ANNOTATIONS: lambda: self._document(target, files)}

    def _document(self, target: Target, files: Files) -> Iterator[bytes]:
        """A shard at a time, since the annotations of all may not fit in memory."""
        images = self._images(target, files)
        start = {
            "info": {"description": f"{target.dataset.split}, written by beam_prep"},
            "licenses": [],
            "categories": _categories(target.dataset),
            "images": images,
        }
        yield msgspec.json.encode(start)[:-1] + b',"annotations":['
        image_ids, ids, separator = (image["id"] for image in images), count(1), b""
        for records in _records(target, files, Record):
            annotations = [
                {"id": next(ids), "image_id": image_id, **annotation}
                for record, image_id in zip(records, image_ids, strict=False)
                for annotation in _annotations(record, target.dataset.class_ids)
            ]
            if annotations:
                yield separator + msgspec.json.encode(annotations)[1:-1]
                separator = b","
        yield b"]}\n"

    def _images(self, target: Target, files: Files) -> list[dict[str, Any]]:
        """With the source's ids, unless it gave one twice, as merged inputs and epochs do."""
        names = (n for index in self.indexes(target, files) for n in index.members["image"].files)
        pictures = [one for shard in _records(target, files, _Picture) for one in shard]
        keeps_ids = len({one.image_id for one in pictures}) == len(pictures)
        return [
            {
                "id": one.image_id if keeps_ids else number,
                "file_name": paths.name(name),
                "width": one.width,
                "height": one.height,
            }
            for number, (one, name) in enumerate(zip(pictures, names, strict=True), 1)
        ]


def _records(target: Target, files: Files, form: type) -> Iterator[list[Any]]:
    decoder: msgspec.json.Decoder[Any] = msgspec.json.Decoder(form)
    for shard in range(target.layout.shards):
        yield decoder.decode_lines(target.read(files[records_name(shard)]))


def _categories(dataset: Dataset) -> list[dict[str, Any]]:
    points = {"keypoints": dataset.keypoint_names, "skeleton": []}
    return [
        {"id": number, "name": name, **(points if "keypoints" in dataset.labels else {})}
        for number, name in zip(dataset.class_ids, dataset.classes, strict=True)
    ]


def _annotations(record: Record, class_ids: Sequence[int]) -> Iterator[dict[str, Any]]:
    objects = record.objects
    for row, box in enumerate(objects.boxes):
        annotation = {
            "category_id": class_ids[objects.labels[row]],
            "bbox": extent_of(box),
            "area": objects.areas[row],
            "iscrowd": int(objects.crowd[row]),
            "segmentation": coco_segmentation(record, row),
        }
        if objects.keypoints:
            points = objects.keypoints[row]
            annotation["keypoints"] = [n for x, y, seen in points for n in (x, y, int(seen))]
            annotation["num_keypoints"] = sum(seen > 0 for _, _, seen in points)
        yield annotation


def extent_of(box: Iterable[float]) -> list[float]:
    """x, y, width and height."""
    x1, y1, x2, y2 = box
    return [x1, y1, round(x2 - x1, _DECIMALS), round(y2 - y1, _DECIMALS)]


def area_of(record: Record, row: int) -> float:
    """As the source states it; or else of the outline; or else of the box."""
    objects = record.objects
    if (stated := objects.areas[row]) is not None:
        return stated
    if objects.rles[row]:
        return float(coco_mask.area(coco_runs(record, row)))
    _, _, width, height = extent_of(objects.boxes[row])
    return round(sum(map(_polygon_area, segment_of(record, row))) or width * height, _DECIMALS)


def _polygon_area(points: Array) -> float:
    (x, y), (next_x, next_y) = points.T, np.roll(points, -1, axis=0).T
    return float(abs((x * next_y - next_x * y).sum()) / 2)


class _Writer(FolderWriter):
    def write(self, sample: Packed) -> None:
        objects = sample.record.objects
        for row, corners in enumerate(objects.corners):
            if objects.polygons[row] == NO_POLYGONS and not objects.rles[row]:
                objects.polygons[row] = Raw(msgspec.json.encode([np.ravel(corners).tolist()]))
        areas = [area_of(sample.record, row) for row in range(len(objects.boxes))]
        record = replace(sample.record, objects=replace(objects, areas=areas))
        self.write_picture(sample._replace(record=record))
