"""What the formats with a file for each picture share. The index lists those files."""

from collections.abc import Iterator
from typing import ClassVar

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from ..._codecs.images import SUFFIXES
from ..._errors import UsageError
from ..._model.reference import Dataset
from ..._storage import paths
from ..._storage.tree import is_litter
from ...transforms._record import NO_POLYGONS, Record
from .base import FileEntry, Files, Target
from .names import stem_of, suffix_of
from .packs import Packed, PackFormat, PackWriter, records_name

IMAGES = "images"


class FolderFormat(PackFormat):
    name: ClassVar[str]

    def object_labels(self, labels: frozenset[str]) -> frozenset[str]:
        """Which of these it writes, given that there are boxes."""
        raise NotImplementedError

    def holding(self, dataset: Dataset) -> Dataset:
        labels = tuple(sorted(self._held_labels(frozenset(dataset.labels))))
        return replace(dataset, labels=labels, metadata=(), attributes=(), class_info=())

    def _held_labels(self, labels: frozenset[str]) -> frozenset[str]:
        if "boxes" in labels:
            return self.object_labels(labels)
        if labels:
            raise UsageError(
                f"--format {self.name} holds only objects, so it would lose every label of this "
                f"input ({', '.join(sorted(labels))}); use --format parquet or webdataset, or "
                "--set labels=[] for the pictures alone"
            )
        return labels

    def shard_files(self, target: Target, shard: int) -> list[str]:
        return [records_name(shard), self.table_name(shard)]

    def is_sample_file(self, name: str) -> bool:
        return is_file_in(name, IMAGES) and paths.suffix(name) in SUFFIXES

    def sample_files(self, target: Target, files: Files) -> Iterator[FileEntry]:
        for index in self.indexes(target, files):
            for member in (one for name, one in index.members.items() if name != "json"):
                for path, (_, length, crc) in zip(member.files, member.rows.tolist(), strict=True):
                    yield FileEntry(path, length, crc)


def is_file_in(name: str, folder: str) -> bool:
    parent, _, own = name.rpartition("/")
    return parent == folder and not is_litter(own)


def file_stem(target: Target, record: Record, epoch: int, number: int) -> str:
    """The picture's own name; with a number in front, if any two would otherwise share one."""
    stem = stem_of(record.key)
    if not target.dataset.has_distinct_names:
        return f"{number:09d}_{stem}"
    return f"{stem}_{epoch}" if target.layout.epochs > 1 else stem


class FolderWriter(PackWriter):
    def write_picture(self, sample: Packed) -> str:
        """With its record, less the labels that the format leaves out. Returns the file's stem."""
        record = self._with_held_labels(sample.record)
        stem = file_stem(self.target, record, sample.epoch, sample.number)
        self.index.add(record)
        self.keep_record(msgspec.json.encode(record))
        suffix = suffix_of(record.format, record.file_name)
        self.write_member("image", f"{IMAGES}/{stem}{suffix}", sample.image)
        return stem

    def write_member(self, member: str, name: str, data: bytes) -> None:
        self.index.place(member, name, 0, data)
        self.put(name, [data])

    def _with_held_labels(self, record: Record) -> Record:
        objects, count = record.objects, len(record.objects.boxes)
        if "segments" not in self.labels:
            objects = replace(objects, polygons=[NO_POLYGONS] * count, rles=[""] * count)
        if "keypoints" not in self.labels:
            objects = replace(objects, keypoints=[])
        if "corners" not in self.labels:
            objects = replace(objects, corners=[])
        objects = replace(objects, attributes=UNSET)
        return replace(
            record, label=-1, labels=UNSET, text="", mask_path="", metadata=UNSET, objects=objects
        )
