"""A pack's samples as columns, from which references are made only when they are needed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from msgspec.structs import replace

from ... import _storage
from ..._errors import BadSample
from ..._model.metadata import Schema, typed
from ..._model.reference import Annotation, Column, File, Reference
from ..._output.formats.index import COUNT, FACTS, PLACE, ShardIndex
from ..._storage import paths
from ...transforms._record import (
    Record,
    coco_segmentation,
    decode_record,
    has_outline,
    with_turned_boxes_outlined,
)
from ...transforms._sample import Array
from ..common.base import rejected

_MEMBERS = ("image", "mask", "json")
_ROW = np.dtype([("shard", "<u4"), *FACTS.descr, *((name, PLACE) for name in _MEMBERS)])


class _Strings(NamedTuple):
    """Texts in two arrays, which processes can share. As objects, each would need its own copy."""

    data: Array
    bounds: Array

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        encoded = [text.encode() for text in texts]
        lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
        return cls(np.frombuffer(b"".join(encoded), np.uint8), _bounds(lengths))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        lengths = np.concatenate([np.diff(part.bounds) for part in parts])
        return cls(np.concatenate([part.data for part in parts]), _bounds(lengths))

    def take(self, rows: Array) -> "_Strings":
        starts = self.bounds[rows]
        lengths = self.bounds[rows + 1] - starts
        bounds = _bounds(lengths)
        places = np.repeat(starts - bounds[:-1], lengths) + np.arange(bounds[-1])
        return _Strings(self.data[places], bounds)

    def tolist(self) -> list[str]:
        data = self.data.tobytes()
        return [data[start:end].decode() for start, end in pairwise(self.bounds.tolist())]


def _bounds(lengths: Array) -> Array:
    return np.concatenate([[0], lengths.cumsum()])


class _Schema(NamedTuple):
    metadata: tuple[Column, ...]
    attributes: tuple[Column, ...]
    has_cut_pictures: bool


@dataclass(frozen=True)
class Rows:
    """Some samples of a pack: what planning asks about them, and where the rest is."""

    _keys: _Strings
    _texts: _Strings
    _table: Array
    _containers: Mapping[int, Mapping[str, File]]
    """By shard, the file that holds each member."""
    _schemas: Mapping[int, _Schema]
    read_later: Callable[[File], Callable[[], bytes]] = field(default=_storage.read_later)
    """For the records. A loader reads them through its cache."""

    @classmethod
    def of(
        cls,
        shard: int,
        index: ShardIndex,
        keys: Sequence[str],
        containers: Mapping[str, File],
        reads_points: bool,
    ) -> Self:
        table = np.zeros(len(keys), _ROW)
        table["shard"] = shard
        table["label"], table["objects"] = index.rows["label"], index.rows["objects"]
        if index.single_points and not reads_points:
            table["objects"] -= np.frombuffer(index.single_points, COUNT)
        for name, member in index.members.items():
            table[name] = member.rows
        texts = _Strings.of(index.texts or [""] * len(keys))
        schema = _Schema(index.metadata, index.attributes, index.has_cut_pictures)
        return cls(_Strings.of(keys), texts, table, {shard: containers}, {shard: schema})

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            _Strings.join([part._keys for part in parts]),
            _Strings.join([part._texts for part in parts]),
            np.concatenate([part._table for part in parts]),
            {shard: files for part in parts for shard, files in part._containers.items()},
            {shard: schema for part in parts for shard, schema in part._schemas.items()},
        )

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, chosen: slice | Sequence[int] | Array) -> "Rows":
        is_run = isinstance(chosen, slice)
        rows = np.arange(*chosen.indices(len(self))) if is_run else np.asarray(chosen, np.int64)  # type: ignore[union-attr]
        table = self._table[rows]
        containers = {shard: self._containers[shard] for shard in set(table["shard"].tolist())}
        schemas = {shard: self._schemas[shard] for shard in containers}
        return Rows(self._keys.take(rows), self._texts.take(rows), table, containers, schemas)

    def schema(self) -> Schema:
        whole = Schema()
        for one in set(self._schemas.values()):
            whole.merge(Schema.known(*one))
        return whole

    def with_masks(self) -> "Rows":
        return self[np.flatnonzero(self._table["mask"]["length"])]

    @property
    def keys(self) -> list[str]:
        return self._keys.tolist()

    @property
    def texts(self) -> list[str]:
        return self._texts.tolist()

    @property
    def labels(self) -> Array:
        """-1 where there is none."""
        return self._table["label"]

    @property
    def objects(self) -> Array:
        """How many of each sample's objects the recipe sees, crowds apart."""
        return self._table["objects"]

    @property
    def image_bytes(self) -> int:
        return int(self._table["image"]["length"].sum())

    def locations(self) -> Iterator["_Location"]:
        for row in self._table.tolist():
            shard, *_, image, mask, record = row
            files = self._containers[shard]
            yield _Location(
                _storage.member(files["image"], "image", *image),
                _storage.member(files["mask"], "mask", *mask) if mask[1] else None,
                _storage.member(files["json"], "json", *record),
                self._schemas[shard],
            )


class _Location(NamedTuple):
    image: File
    mask: File | None
    record: File
    schema: _Schema


def references_of(
    root: str, needs: frozenset[str], has_polygons: bool, rows: Rows
) -> Iterator[Reference]:
    """Starts reading every record at once. Iterating waits for them."""
    started = [(one, rows.read_later(one.record)) for one in rows.locations()]
    load = partial(_loaded, root, needs, has_polygons)
    return (load(key, *one) for key, one in zip(rows.keys, started, strict=True))


def _loaded(
    root: str,
    needs: frozenset[str],
    has_polygons: bool,
    key: str,
    location: _Location,
    read: Callable[[], bytes],
) -> Reference:
    image, mask = location.image, location.mask
    container = paths.parent(image.path)
    try:
        record = decode_record(read())
    except BadSample as problem:
        return rejected(Reference(key, image), problem)
    if "segments" in needs:  # As in the sources that have them, an oriented box is an outline too.
        record.objects = with_turned_boxes_outlined(record.objects, upright=not has_polygons)
    source_size = record.source_height, record.source_width
    # Decoding takes a sample's `file_name` and `mask_path` from its files' names.
    return Reference(
        key,
        replace(image, path=f"{container}/{record.file_name}"),
        text=record.text,
        label=record.label,
        mask=mask and replace(mask, path=f"{root}/{record.mask_path}"),
        objects=annotations_of(record, needs, location.schema.attributes)
        if "boxes" in needs
        else (),
        image_id=record.image_id,
        metadata=_typed(record.metadata or {}, location.schema.metadata),
        labels=tuple(record.labels or ()),
        original_size=None if source_size == (record.height, record.width) else source_size,
        to_original=tuple(record.to_original or ()),
    )


def _typed(values: Mapping[str, Any], columns: Sequence[Column]) -> dict[str, Any]:
    given = (column for column in columns if values.get(column.name) is not None)
    return {column.name: typed(values[column.name], column) for column in given}


def annotations_of(
    record: Record, needs: frozenset[str], attributes: Sequence[Column]
) -> tuple[Annotation, ...]:
    """In pixels of the upright image."""
    objects = record.objects

    def outline(row: int) -> bytes:
        is_read = "segments" in needs and has_outline(objects, row)
        return bytes(coco_segmentation(record, row)) if is_read else b""

    def flat(column: Sequence[Sequence[Sequence[float]]], row: int) -> tuple[float, ...]:
        return tuple(value for point in column[row] for value in point) if column else ()

    annotations = tuple(
        Annotation(
            box,
            objects.labels[row],
            objects.areas[row],
            objects.crowd[row],
            outline(row),
            objects.difficult[row],
            objects.truncated[row],
            objects.poses[row],
            flat(objects.keypoints, row),
            flat(objects.corners, row),
            _typed(objects.attributes_of(row), attributes) if attributes else {},
        )
        for row, box in enumerate(objects.boxes)
    )
    if record.empty_boxes and all(objects.crowd):
        # A recipe that skips samples without objects kept this one, and took the box out later.
        return (*annotations, Annotation((0, 0, 0, 0), 0))
    return annotations
