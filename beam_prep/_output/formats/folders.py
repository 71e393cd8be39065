"""Plain folders: images/<class>/ for image classes, or images/ beside masks/ for class masks."""

from collections.abc import Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from ..._codecs.images import SUFFIXES
from ..._errors import UsageError
from ..._model.label_counts import LabelCounts, Trait
from ..._model.reference import Dataset
from ..._storage import paths
from ..._storage.folder_cache import folded
from ..._storage.tree import is_litter
from .base import Content, Files, Format, ShardWriter, Target
from .exports import IMAGES, ExportWriter, FileExport, is_file_in
from .names import distinct_names, safe_name
from .packs import Packed

MASKS = "masks"
CLASS_FILE = "classes.txt"

_HOLDER = ".keep"
"""An empty file, since neither a bucket nor git has empty folders."""
_EMPTY_FOLDERS = (
    "a class that a split lacks has an empty folder there, so that all splits number their folders "
    "alike; torchvision's ImageFolder needs allow_empty=True for that"
)
_MISSING_FOLDERS = (
    "a class without images has no folder, so a reader may number another split's folders "
    "differently; --all-splits gives every split the same"
)


class Folders(FileExport):
    name = "folders"
    holds = frozenset({"label", "mask"})

    def version_for(self, target: Target) -> int:
        return 3

    def choose_labels(
        self, dataset: Dataset, read: frozenset[str], asked: frozenset[str], counts: LabelCounts
    ) -> frozenset[str]:
        if "mask" in read:
            if not any(origin.draws_masks for origin in dataset.origins):
                _refuse_lacking(counts, "no_mask", "a class mask", "--set labels=[mask] or ")
            return frozenset({"mask"})
        if "label" in read and dataset.is_multi_label:
            raise UsageError(
                "an image can lie in only one class folder, but this dataset is multi-label; "
                "use --format parquet or webdataset"
            )
        if "label" in read:
            _refuse_lacking(counts, "no_label", "a class")
        return read & self.holds

    def settled(
        self, dataset: Dataset, read: frozenset[str], asked: frozenset[str], counts: LabelCounts
    ) -> Dataset:
        """Readers number the folders that they find, so all splits must have the same."""
        dataset = super().settled(dataset, read, asked, counts)
        if "label" not in dataset.exported_labels:
            return dataset
        own = {label for split, label in counts.image_classes if split == dataset.split}
        elsewhere = tuple(sorted({label for _, label in counts.image_classes} - own))
        warnings = [_EMPTY_FOLDERS] if elsewhere else []
        if not dataset.outputs and len(dataset.splits) > 1 and len(own) < len(dataset.classes):
            warnings.append(_MISSING_FOLDERS)
        return replace(
            dataset, classes_elsewhere=elsewhere, warnings=(*dataset.warnings, *warnings)
        )

    def final_files(self, target: Target) -> Sequence[str]:
        dataset, folders = target.dataset, class_folders(target.dataset.classes)
        holders = (f"{IMAGES}/{folders[label]}/{_HOLDER}" for label in dataset.classes_elsewhere)
        return [CLASS_FILE, *holders] if dataset.classes else []

    def is_sample_file(self, name: str) -> bool:
        folder = paths.parent(name) if name.count("/") == 2 else ""
        if is_file_in(folder, IMAGES):
            return paths.suffix(name) in SUFFIXES and not is_litter(paths.name(name))
        return super().is_sample_file(name) or (is_file_in(name, MASKS) and name.endswith(".png"))

    def writer(self, target: Target, shard: int) -> ShardWriter:
        return _Writer(self, target, shard)

    def finish(self, target: Target, files: Files) -> Mapping[str, Content]:
        classes, names = class_file(target.dataset), self.final_files(target)
        return {name: partial(iter, [classes] if name == CLASS_FILE else []) for name in names}


def _refuse_lacking(counts: LabelCounts, trait: Trait, what: str, remedy: str = "") -> None:
    if counts[trait]:
        raise UsageError(
            f"--format folders needs {what} for every image, but {counts[trait]:,} of "
            f"{counts['sample']:,} have none, such as {counts.examples[trait]}; use {remedy}"
            "--format parquet or webdataset"
        )


def class_folders(classes: Sequence[str]) -> list[str]:
    """Each class's folder. They differ even on a disk that ignores case."""
    names = (safe_name(name).rstrip(". ") or "_" for name in classes)
    return distinct_names([f"{name}_" if is_litter(name) else name for name in names], folded)


def class_file(dataset: Dataset) -> bytes:
    names = class_folders(dataset.classes) if "label" in dataset.labels else dataset.classes
    return "".join(" ".join(name.splitlines()) + "\n" for name in names).encode()


class _Writer(ExportWriter):
    def __init__(self, format: Format, target: Target, shard: int) -> None:
        super().__init__(format, target, shard)
        self._folders = class_folders(target.dataset.classes)

    def write(self, sample: Packed) -> None:
        if "label" in self.labels:
            self.write_picture(sample, f"{IMAGES}/{self._folders[sample.record.label]}")
            return
        stem = self.write_picture(sample)
        if "mask" in self.labels:
            self.write_member("mask", f"{MASKS}/{stem}.png", sample.mask)
