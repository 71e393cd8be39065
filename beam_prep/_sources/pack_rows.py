"""A pack's samples as columns, from which references are made only when they are needed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from .. import _storage
from .._errors import BadSample
from .._formats.index import FACTS, PLACE, ShardIndex
from .._model.reference import Annotation, File, Reference, Skip
from .._storage.staged import crc32c
from ..transforms._record import NO_POLYGONS, Record, coco_segmentation, decode_record
from ..transforms._sample import Array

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


@dataclass(frozen=True)
class Rows:
    """Some samples of a pack: what planning asks about them, and where the rest is."""

    _keys: _Strings
    _texts: _Strings
    _table: Array
    _containers: Mapping[int, Mapping[str, File]]
    """By shard, the file that holds each member."""

    @classmethod
    def of(
        cls, shard: int, index: ShardIndex, keys: Sequence[str], containers: Mapping[str, File]
    ) -> Self:
        table = np.zeros(len(keys), _ROW)
        table["shard"] = shard
        table["label"], table["objects"] = index.rows["label"], index.rows["objects"]
        for name, member in index.members.items():
            table[name] = member.rows
        texts = _Strings.of(index.texts or [""] * len(keys))
        return cls(_Strings.of(keys), texts, table, {shard: containers})

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            _Strings.join([part._keys for part in parts]),
            _Strings.join([part._texts for part in parts]),
            np.concatenate([part._table for part in parts]),
            {shard: files for part in parts for shard, files in part._containers.items()},
        )

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, chosen: slice | Sequence[int] | Array) -> "Rows":
        is_run = isinstance(chosen, slice)
        rows = np.arange(*chosen.indices(len(self))) if is_run else np.asarray(chosen, np.int64)  # type: ignore[union-attr]
        table = self._table[rows]
        containers = {shard: self._containers[shard] for shard in set(table["shard"].tolist())}
        return Rows(self._keys.take(rows), self._texts.take(rows), table, containers)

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
        """How many of each sample's objects are no crowd."""
        return self._table["objects"]

    @property
    def image_bytes(self) -> Array:
        return self._table["image"]["length"]

    def files(self, member: str) -> list[File | None]:
        places = zip(self._table["shard"].tolist(), self._table[member].tolist(), strict=True)
        return [
            _storage.member(container, member, offset, length) if container else None
            for shard, (offset, length, _) in places
            for container in [self._containers[shard].get(member)]
        ]

    def checksums(self, member: str) -> list[int]:
        return list(self._table[member]["crc32c"].tolist())


def references_of(root: str, needs: frozenset[str], rows: Rows) -> Iterator[Reference]:
    """Starts reading every record at once. Iterating waits for them."""
    records = [file for file in rows.files("json") if file]
    readers = [_storage.read_later(file) for file in records]

    def references() -> Iterator[Reference]:
        columns = rows.keys, records, readers, rows.checksums("json")
        for key, file, read, checksum, image, mask in zip(
            *columns, rows.files("image"), rows.files("mask"), strict=True
        ):
            try:
                if crc32c(data := read()) != checksum:
                    fact = "fails its checksum; copy the pack again, or run its command again"
                    raise BadSample("damaged_file", f"{file.path} {fact}")
            except BadSample as problem:
                yield Reference(key, image, skip=Skip(problem.reason, problem.detail))
            else:
                yield _reference(key, decode_record(data), image, mask, root, needs)

    return references()


def _reference(
    key: str, record: Record, image: File, mask: File | None, root: str, needs: frozenset[str]
) -> Reference:
    # Decoding takes a sample's `file_name` and `mask_path` from its files' names.
    container = image.path.removesuffix("/image")
    source_size = record.source_height, record.source_width
    return Reference(
        key,
        _named(image, f"{container}/{record.file_name}"),
        text=record.text,
        label=record.label,
        mask=mask and _named(mask, f"{root}/{record.mask_path}"),
        objects=annotations_of(record, needs) if "boxes" in needs else (),
        image_id=record.image_id,
        original_size=None if source_size == (record.height, record.width) else source_size,
    )


def _named(file: File, path: str) -> File:
    return File(path, file.size, file.modified, file.extent)


def annotations_of(record: Record, needs: frozenset[str]) -> tuple[Annotation, ...]:
    """In pixels of the upright picture."""
    objects = record.objects

    def outline(row: int) -> bytes:
        found = coco_segmentation(record, row) if "segments" in needs else NO_POLYGONS
        return b"" if found == NO_POLYGONS else bytes(found)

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
        )
        for row, box in enumerate(objects.boxes)
    )
    if record.empty_boxes and all(objects.crowd):
        # A recipe that skips samples without objects kept this one, and took the box out later.
        return (*annotations, Annotation((0, 0, 0, 0), 0))
    return annotations
