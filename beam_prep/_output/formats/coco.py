"""COCO: the workers write images/ and their records, which are joined in annotations.json."""

import datetime
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from pycocotools import mask as coco_mask

from ..._model.label_counts import SINGLE_POINT, LabelCounts
from ..._model.metadata import typed
from ..._model.reference import Column, Dataset
from ..._storage import paths
from ...transforms._record import (
    Record,
    coco_runs,
    coco_segmentation,
    segment_of,
    with_turned_boxes_outlined,
)
from ...transforms._sample import Array
from .base import Content, Files, ShardWriter, Target
from .exports import ExportWriter, FileExport
from .packs import Packed, records_name

ANNOTATIONS = "annotations.json"
IMAGE_KEYS = frozenset({"id", "file_name", "filename", "height", "width"})
"""Metadata of these names would pass for COCO's own."""

_OUTER_ATTRIBUTES = ("score", "track_id", "rotation")
"""The others are within `attributes`, where a `rotation` would turn the box, as it does in CVAT."""
# Enough to give back the source's own numbers, without the noise of subtracting them.
_DECIMALS = 6


class _Picture(Struct):
    """The part of a `Record` that `images` needs."""

    image_id: int
    width: int
    height: int
    metadata: dict[str, Any] = {}


class Coco(FileExport):
    name = "coco"
    holds = frozenset({"boxes", "segments", "keypoints", "corners"})

    def lost_flags(self, counts: LabelCounts) -> list[str]:
        return []

    def holding(self, dataset: Dataset) -> Dataset:
        metadata = tuple(one for one in dataset.metadata if one.name not in IMAGE_KEYS)
        return replace(dataset, labels=dataset.exported_labels, metadata=metadata)

    def writer(self, target: Target, shard: int) -> ShardWriter:
        return _Writer(self, target, shard)

    def final_files(self, target: Target) -> Sequence[str]:
        return [ANNOTATIONS]

    def finish(self, target: Target, files: Files) -> Mapping[str, Content]:
        return {ANNOTATIONS: lambda: self._document(target, files)}

    def _document(self, target: Target, files: Files) -> Iterator[bytes]:
        """A shard at a time, since the annotations of all may not fit in memory."""
        images = self._images(target, files)
        start = {
            "info": {"description": f"{target.dataset.split}, written by beam_prep"},
            "licenses": _take_licences(images),
            "categories": _categories(target.dataset),
            "images": images,
        }
        yield msgspec.json.encode(start)[:-1] + b',"annotations":['
        image_ids, ids, separator = (image["id"] for image in images), count(1), b""
        for records in _records(target, files, Record):
            annotations = [
                {"id": next(ids), "image_id": image_id, **_annotation(record, row, target.dataset)}
                for record, image_id in zip(records, image_ids, strict=False)
                for row in range(len(record.objects.boxes))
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
                **_metadata(one.metadata, target.dataset.metadata),
            }
            for number, (one, name) in enumerate(zip(pictures, names, strict=True), 1)
        ]


def _records(target: Target, files: Files, form: type) -> Iterator[list[Any]]:
    decoder: msgspec.json.Decoder[Any] = msgspec.json.Decoder(form)
    for shard in range(target.layout.shards):
        yield decoder.decode_lines(target.read(files[records_name(shard)]))


def _metadata(values: Mapping[str, Any], columns: Sequence[Column]) -> dict[str, Any]:
    present = {name: value for name, value in values.items() if value is not None}
    for column in columns:
        if column.dtype == "time" and column.name in present:  # As COCO has `date_captured`.
            time: datetime.datetime = typed(present[column.name], column)
            present[column.name] = time.isoformat(" ")
    return present


def _take_licences(images: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The list of licences. Each image is left with the id of its own in place of the name."""
    ids: dict[tuple[str, str], int] = {}
    for image in (one for one in images if one.get("license") is not None):
        licence = str(image["license"]), str(image.pop("license_url", ""))
        image["license"] = ids.setdefault(licence, len(ids) + 1)
    return [{"id": number, "name": name, "url": url} for (name, url), number in ids.items()]


def _categories(dataset: Dataset) -> list[dict[str, Any]]:
    known = dict(dataset.class_info)
    categories = []
    for number, name in zip(dataset.class_ids, dataset.classes, strict=True):
        info = msgspec.json.decode(known.get(name, "{}"))
        if "keypoints" in dataset.labels:
            points = list(dataset.keypoint_names)
            info |= {"keypoints": points, "skeleton": _skeleton(info, points)}
        own = {"id": number, "name": name}
        categories.append(own | info | own)
    return categories


def _skeleton(info: Mapping[str, Any], points: list[str]) -> Any:
    """A category's limbs, among the points of all categories, which is what each object has."""
    own, limbs = info.get("keypoints", points), info.get("skeleton", [])
    if own == points:
        return limbs
    try:
        first = 0 if any(0 in limb for limb in limbs) else 1
        return [[points.index(own[end - first]) + first for end in limb] for limb in limbs]
    except (TypeError, LookupError, ValueError):  # It was no skeleton of those points before.
        return limbs


def _annotation(record: Record, row: int, dataset: Dataset) -> dict[str, Any]:
    objects = record.objects
    annotation: dict[str, Any] = {
        "category_id": dataset.class_ids[objects.labels[row]],
        "bbox": extent_of(objects.boxes[row]),
        "area": objects.areas[row],
        "iscrowd": int(objects.crowd[row]),
        "segmentation": coco_segmentation(record, row),
    }
    attributes = objects.attributes_of(row)
    if objects.keypoints:
        points = objects.keypoints[row]
        annotation["keypoints"] = [n for x, y, seen in points for n in (x, y, int(seen))]
        annotation["num_keypoints"] = len(placed := [(x, y) for x, y, seen in points if seen])
        if placed and attributes.get(SINGLE_POINT):  # Detectors pass over a box of no size.
            annotation |= {"bbox": [*placed[0], 0, 0], "area": 0}
    further = {
        "corners": np.ravel(objects.corners[row]).tolist() if objects.corners else None,
        "difficult": int(objects.difficult[row]),
        "truncated": int(objects.truncated[row]),
        "pose": objects.poses[row],
    }
    annotation |= {name: value for name, value in further.items() if value}
    annotation |= {name: attributes.pop(name) for name in _OUTER_ATTRIBUTES if name in attributes}
    return annotation | {"attributes": attributes} if attributes else annotation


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


class _Writer(ExportWriter):
    def write(self, sample: Packed) -> None:
        # COCO has no oriented boxes, but a polygon of four points says the same.
        is_all_boxes = "segments" not in self.labels
        objects = with_turned_boxes_outlined(sample.record.objects, upright=is_all_boxes)
        record = replace(sample.record, objects=objects)
        areas = [area_of(record, row) for row in range(len(objects.boxes))]
        record = replace(record, objects=replace(objects, areas=areas))
        self.write_picture(sample._replace(record=record))
