"""manifest.json: written last, so its presence is what makes a folder a dataset."""

from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from .. import _storage
from .._errors import DataError
from .._model.layout import Layout
from .._model.reference import Column, Dataset
from .._storage import paths
from .._storage.tree import Tree
from ..transforms._arrangements.base import Field
from .formats import formats_for, mixes_classes
from .formats.base import FileEntry, Format, Target

FORMAT_VERSION = 3
"""The newest that can be read. An output states the oldest that describes it."""
MANIFEST = "manifest.json"
FINDINGS = "findings.jsonl"


class FieldEntry(Struct):
    dtype: str
    shape: list[int | None]
    """Of the batch's array; with nesting, of each array in the lists. null varies."""
    nesting: int


class Counts(Struct):
    """Summed over epochs. Always, listed = written + skipped."""

    listed: int
    written: int
    skipped: int
    padded: int
    batches: int


class FindingCounts(Struct):
    """By reason."""

    skipped: dict[str, int]
    repaired: dict[str, int]
    foreign_characters: dict[str, int]
    """The commonest, with the number of labels that hold each."""


class PackFacts(Struct, omit_defaults=True):
    """What a pack must know, beside its samples, to stand for the dataset that it came from."""

    labels: list[str]
    """The kinds of label that it holds."""
    corner_boxes: bool
    """Whether the source gave boxes by two corners, which some recipes count pixels by."""
    keypoint_names: list[str]
    flip_order: list[int]
    image_bits: int | None
    sample_files: int
    """How many files belong to single samples. The indexes list them, and `files` does not."""
    sample_bytes: int
    box_classes: list[str] = []
    """The classes for a recipe that reads no masks, if the source numbered the two apart."""
    is_multi_label: bool = False
    class_info: dict[str, dict[str, Any]] = {}
    """By a class's name: what else its source said of it."""
    metadata: list[Column] = []
    attributes: list[Column] = []
    has_cut_pictures: bool = False


class Manifest(Struct, omit_defaults=True, kw_only=True):
    format_version: int
    recipe: dict[str, Any]
    settings: dict[str, Any]
    libraries: dict[str, str]
    source: str
    split: str
    classes: list[str]
    class_ids: list[int]
    pack: PackFacts | None = None
    edits: dict[str, Any] = {}
    warnings: list[str] = []
    left_out: list[str] = []
    """What the source has and the output lacks: kinds of label, `metadata:NAME` and the like."""
    records: str
    """What one TFRecord record holds: a `batch` or a `sample`."""
    fields: dict[str, FieldEntry]
    layout: Layout
    counts: Counts
    findings: FindingCounts
    files: list[FileEntry]

    @property
    def format(self) -> Format:
        return formats_for(bool(self.pack))[self.settings["format"]]

    @property
    def files_by_path(self) -> dict[str, FileEntry]:
        return {entry.path: entry for entry in self.files}

    @property
    def total_bytes(self) -> int:
        unlisted = self.pack.sample_bytes if self.pack else 0
        return sum(entry.bytes for entry in self.files) + unlisted

    def target(self, folder: str) -> Target:
        fields = {n: Field(f.dtype, tuple(f.shape), f.nesting) for n, f in self.fields.items()}
        dataset = Dataset(self.source, self.split, "", tuple(self.classes), tuple(self.class_ids))
        if pack := self.pack:
            dataset = replace(
                dataset,
                labels=tuple(pack.labels),
                keypoint_names=tuple(pack.keypoint_names),
                flip_order=tuple(pack.flip_order),
                is_multi_label=pack.is_multi_label,
                metadata=tuple(pack.metadata),
                attributes=tuple(pack.attributes),
                has_cut_pictures=pack.has_cut_pictures,
            )
        per_sample = self.records == "sample"
        return describe_target(
            folder, dataset, self.layout, fields, per_sample, self.recipe, self.settings
        )


def describe_target(
    folder: str,
    dataset: Dataset,
    layout: Layout,
    fields: dict[str, Field],
    is_per_sample: bool,
    recipe: dict[str, Any],
    settings: dict[str, Any],
) -> Target:
    is_gzip, has_index = settings["compression"] == "gzip", settings["dali_index"]
    is_mixed = mixes_classes(settings["shuffle"], settings["format"], dataset.labels)
    names = recipe["bin_names"]
    return Target(
        folder, dataset, layout, fields, is_per_sample, is_gzip, has_index, names, is_mixed
    )


class _Version(Struct):
    format_version: int


def outputs_in(folder: str) -> list[str]:
    """The names of the outputs, finished or not, in a folder that is not one itself."""
    if _storage.stat(f"{folder}/{MANIFEST}").exists:
        return []
    tree = Tree()
    begun = tree.outputs(folder)
    found = (f for f in tree.all_folders(folder) if f in begun or tree.spelt(f"{f}/{MANIFEST}"))
    return list(map(paths.name, found))


def load_manifest(folder: str) -> Manifest:
    if (data := _storage.read_if_present(f"{folder}/{MANIFEST}")) is None:
        if names := outputs_in(folder):
            raise DataError(
                f"{folder} is not one output, but holds {', '.join(names)}; "
                f"name one of them, such as {folder}/{names[0]}"
            )
        raise DataError(
            f"{folder} has no {MANIFEST}, so it is not a finished output; "
            "if a run was cut short, run the same command again"
        )
    return parse_manifest(folder, data)


def parse_manifest(folder: str, data: bytes) -> Manifest:
    try:
        _refuse_newer(
            folder, msgspec.json.decode(data, type=_Version).format_version, FORMAT_VERSION
        )
        manifest = msgspec.json.decode(data, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise damaged(folder, f"{MANIFEST} cannot be read ({error})") from None
    if outside := [file.path for file in manifest.files if not paths.stays_inside(file.path)]:
        raise damaged(folder, f"{MANIFEST} names {outside[0]!r}, which lies outside the output")
    if (format := str(manifest.settings.get("format"))) not in formats_for(bool(manifest.pack)):
        raise damaged(folder, f"{MANIFEST} names the unknown format {format!r}")
    _refuse_newer(folder, manifest.format_version, manifest.format.version)
    return manifest


def _refuse_newer(folder: str, version: int, newest: int) -> None:
    if version > newest:
        raise DataError(
            f"{folder}/{MANIFEST} has format version {version}, but this beam_prep reads such "
            f"outputs up to {newest}; upgrade beam_prep"
        )


def damaged(folder: str, fact: object) -> DataError:
    return DataError(
        f"{folder} is damaged: {fact}. Run the command that made it again to repair it."
    )
