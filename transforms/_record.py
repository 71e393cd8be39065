"""A packed sample's labels as JSON.

Every record has every field, in one type, since Hugging Face `datasets` takes a table's types from
its first rows. Those that may be unset are in all records of a dataset or in none. Numbers
keep all their digits, so that a recipe reads what the source gave.
"""

import math
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from msgspec import UNSET, Raw, Struct, UnsetType
from pycocotools import mask as coco_mask

from ._kernels.segments import decode_runs
from ._sample import Array, Objects, Segment, box_corners

NO_POLYGONS = Raw(b"[]")
decode_polygons = msgspec.json.Decoder(list[list[float]]).decode


class ObjectColumns(Struct):
    """A value for each object, in pixels of the upright image.

    `keypoints` and `corners` are empty if the dataset has none.
    """

    boxes: list[tuple[float, float, float, float]] = []
    """x1, y1, x2, y2."""
    labels: list[int] = []
    areas: list[float | None] = []
    crowd: list[bool] = []
    difficult: list[bool] = []
    truncated: list[bool] = []
    poses: list[str] = []
    polygons: list[Raw] = []
    """Lists of x, y, x, y, ... They are most of a record, and stay text until they are needed."""
    rles: list[str] = []
    """COCO's compressed run lengths, for an outline that is a bitmap."""
    keypoints: list[list[tuple[float, float, float]]] = []
    corners: list[list[tuple[float, float]]] = []
    attributes: dict[str, list[Any]] | UnsetType = UNSET

    def take(self, rows: list[int]) -> "ObjectColumns":
        def taken(column: Any) -> Any:
            if isinstance(column, dict):
                return {name: taken(values) for name, values in column.items()}
            return column and [column[row] for row in rows]

        return ObjectColumns(*map(taken, msgspec.structs.astuple(self)))

    def attributes_of(self, row: int) -> dict[str, Any]:
        columns = (self.attributes or {}).items()
        return {name: values[row] for name, values in columns if values[row] is not None}


class Record(Struct, kw_only=True):
    key: str
    file_name: str
    image_id: int
    format: str
    """Of the image's bytes, such as `jpeg`."""
    width: int
    height: int
    source_width: int
    source_height: int
    """Of the photo, where the image is a smaller copy of it."""
    label: int
    text: str
    mask_path: str
    objects: ObjectColumns
    empty_boxes: int
    """How many boxes were taken out for having no area."""
    labels: list[int] | UnsetType = UNSET
    """In a multi-label dataset."""
    metadata: dict[str, Any] | UnsetType = UNSET
    to_original: list[float] | UnsetType = UNSET
    """The affine map to the photo, row by row, where images are parts of theirs."""


decode_record = msgspec.json.Decoder(Record).decode


encode_record = msgspec.json.Encoder(enc_hook=lambda value: value.tolist()).encode


def object_columns(objects: Objects, attributes: Sequence[str] = ()) -> ObjectColumns:
    own = [{}] * len(objects) if objects.attributes is None else objects.attributes.tolist()
    return ObjectColumns(
        boxes=objects.boxes.tolist(),
        labels=objects.classes.tolist(),
        areas=[None if math.isnan(area) else area for area in objects.areas.tolist()],
        crowd=objects.crowd.tolist(),
        difficult=objects.difficult.tolist(),
        truncated=objects.truncated.tolist(),
        poses=objects.poses.tolist(),
        polygons=[
            _polygons(one) if isinstance(one, tuple) else NO_POLYGONS for one in objects.segments
        ],
        rles=["" if isinstance(one, tuple) else _run_lengths(one) for one in objects.segments],
        keypoints=[] if objects.keypoints is None else objects.keypoints.tolist(),
        corners=[] if objects.corners is None else objects.corners.tolist(),
        attributes={name: [one.get(name) for one in own] for name in attributes} or UNSET,
    )


def _polygons(polygons: tuple[Array, ...]) -> Raw:
    return Raw(msgspec.json.encode([polygon.ravel().tolist() for polygon in polygons]))


def _run_lengths(bitmap: Array) -> str:
    return str(coco_mask.encode(np.asfortranarray(bitmap, np.uint8))["counts"], "ascii")


def objects_of(record: Record) -> Objects:
    columns = record.objects
    return Objects.of(
        columns.boxes,
        columns.labels,
        crowd=columns.crowd,
        difficult=columns.difficult,
        truncated=columns.truncated,
        poses=columns.poses,
        areas=np.array(columns.areas, float),  # None becomes NaN.
        segments=[segment_of(record, row) for row in range(len(columns.boxes))],
        keypoints=columns.keypoints or None,
        corners=columns.corners or None,
        attributes=[columns.attributes_of(row) for row in range(len(columns.boxes))],
    )


def has_outline(objects: ObjectColumns, row: int) -> bool:
    return bool(objects.rles[row]) or objects.polygons[row] != NO_POLYGONS


def with_turned_boxes_outlined(objects: ObjectColumns, *, upright: bool = False) -> ObjectColumns:
    """An oriented box without an outline gets its corners as one.

    Among polygons an upright one is a plain box, which has none. With `upright` it gets one too.
    """
    if not objects.corners:
        return objects
    corners, polygons = np.array(objects.corners), list(objects.polygons)
    is_turned = (corners != box_corners(np.array(objects.boxes))).any(axis=(1, 2))
    for row in np.flatnonzero(is_turned | upright).tolist():
        if not has_outline(objects, row):
            polygons[row] = _polygons((corners[row],))
    return msgspec.structs.replace(objects, polygons=polygons)


def segment_of(record: Record, row: int) -> Segment:
    if record.objects.rles[row]:
        return decode_runs(coco_runs(record, row))
    polygons = decode_polygons(record.objects.polygons[row])
    return tuple(np.array(polygon).reshape(-1, 2) for polygon in polygons)


def coco_runs(record: Record, row: int) -> dict[str, object]:
    return {"size": [record.height, record.width], "counts": record.objects.rles[row]}


def coco_segmentation(record: Record, row: int) -> Raw:
    """An object's outline as COCO's JSON has it."""
    if record.objects.rles[row]:
        return Raw(msgspec.json.encode(coco_runs(record, row)))
    return record.objects.polygons[row]
