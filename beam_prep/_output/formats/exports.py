"""What the exports share: formats that other tools define, and that hold only some labels.

People go on to edit an export, so as an input it is read by its own files and not by its index.
"""

from collections.abc import Iterator, Mapping
from typing import ClassVar

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from ..._codecs.images import SUFFIXES
from ..._errors import UsageError
from ..._model.label_counts import LabelCounts, Trait
from ..._model.reference import Dataset
from ..._storage import paths
from ..._storage.tree import is_litter
from ...transforms._labels import in_words
from ...transforms._record import NO_POLYGONS, ObjectColumns, Record
from .base import FileEntry, Files, Target
from .names import stem_of, suffix_of
from .packs import Packed, PackFormat, PackWriter, records_name

IMAGES = "images"

_FLAG_LOSSES: Mapping[Trait, str] = {
    "crowd": "crowds",
    "difficult": "attribute:difficult",
    "truncated": "attribute:truncated",
    "posture": "attribute:pose",
}


class Export(PackFormat):
    name: ClassVar[str]
    holds: ClassVar[frozenset[str]]
    """The kinds of label that it can hold, though perhaps not all at once."""
    follows_exif: ClassVar[bool] = False
    """Whether its readers turn a JPEG upright."""

    def choose_labels(
        self, dataset: Dataset, read: frozenset[str], asked: frozenset[str], counts: LabelCounts
    ) -> frozenset[str]:
        """Which of the kinds that are `read` it writes. `asked` are those that the user named."""
        return read & self.holds

    def settled(
        self, dataset: Dataset, read: frozenset[str], asked: frozenset[str], counts: LabelCounts
    ) -> Dataset:
        """With all that follows from the counts. Raises `UsageError` if the format does not fit."""
        if read and read.isdisjoint(self.holds):
            crops = "--crop-objects for a sample of each object, " if "boxes" in read else ""
            raise UsageError(
                f"--format {self.name} would lose every label of this input, which has "
                f"{in_words(read)}; use {crops}--format parquet or webdataset, or "
                "--set labels=[] for the images alone"
            )
        held = self.choose_labels(dataset, read, asked, counts)
        return replace(
            dataset,
            exported_labels=tuple(sorted(held)),
            left_out=(*dataset.left_out, *(self.lost_flags(counts) if "boxes" in held else ())),
        )

    def lost_flags(self, counts: LabelCounts) -> list[str]:
        return [loss for trait, loss in _FLAG_LOSSES.items() if counts[trait]]

    def holding(self, dataset: Dataset) -> Dataset:
        labels = dataset.exported_labels
        return replace(dataset, labels=labels, metadata=(), attributes=(), class_info=())


class FileExport(Export):
    """It has a file for each image. The index lists those files."""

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


class ExportWriter(PackWriter):
    def write_record(self, record: Record) -> None:
        """Less what the format leaves out."""
        dataset, labels = self.target.dataset, self.labels
        held = replace(
            record,
            label=record.label if "label" in labels else -1,
            labels=UNSET,
            text=record.text if "text" in labels else "",
            mask_path=record.mask_path if "mask" in labels else "",
            metadata={one.name: (record.metadata or {})[one.name] for one in dataset.metadata}
            or UNSET,
            objects=self._held(record.objects) if "boxes" in labels else ObjectColumns(),
        )
        self.index.add(held)
        self.keep_record(msgspec.json.encode(held))

    def write_picture(self, sample: Packed, folder: str = IMAGES) -> str:
        """With its record. Returns the file's stem."""
        record, stem = sample.record, self._stem(sample)
        self.write_record(record)
        suffix = suffix_of(record.format, record.file_name)
        self.write_member("image", f"{folder}/{stem}{suffix}", sample.image)
        return stem

    def write_member(self, member: str, name: str, data: bytes) -> None:
        self.index.place(member, name, 0, data)
        self.put(name, [data])

    def _stem(self, sample: Packed) -> str:
        """The image's own name; with a number in front, if any two would otherwise share one."""
        stem = stem_of(sample.record.key)
        if not self.target.dataset.has_distinct_names:
            return f"{sample.number:09d}_{stem}"
        return f"{stem}_{sample.epoch}" if self.target.layout.epochs > 1 else stem

    def _held(self, objects: ObjectColumns) -> ObjectColumns:
        count = len(objects.boxes)
        if self.labels.isdisjoint({"segments", "corners"}):
            objects = replace(objects, polygons=[NO_POLYGONS] * count, rles=[""] * count)
        if "keypoints" not in self.labels:
            objects = replace(objects, keypoints=[])
        if "corners" not in self.labels:
            objects = replace(objects, corners=[])
        return objects if self.target.dataset.attributes else replace(objects, attributes=UNSET)
