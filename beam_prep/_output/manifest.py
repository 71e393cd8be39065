"""manifest.json: written last, so its presence is what makes a folder a dataset."""

from typing import Any

import msgspec
from msgspec import Struct

from .. import _storage
from .._errors import DataError
from .._formats.base import FileEntry, Target
from .._model.layout import Layout
from .._storage import paths
from ..transforms._arrangements.base import Field

FORMAT_VERSION = 1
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


class Manifest(Struct):
    format_version: int
    recipe: dict[str, Any]
    settings: dict[str, Any]
    libraries: dict[str, str]
    source: str
    split: str
    classes: list[str]
    class_ids: list[int]
    records: str
    """What one TFRecord record holds: a `batch` or a `sample`."""
    fields: dict[str, FieldEntry]
    layout: Layout
    counts: Counts
    findings: FindingCounts
    files: list[FileEntry]

    def target(self, folder: str) -> Target:
        fields = {n: Field(f.dtype, tuple(f.shape), f.nesting) for n, f in self.fields.items()}
        per_sample = self.records == "sample"
        return describe_target(
            folder, self.split, self.layout, fields, per_sample, self.recipe, self.settings
        )


def describe_target(
    folder: str,
    split: str,
    layout: Layout,
    fields: dict[str, Field],
    is_per_sample: bool,
    recipe: dict[str, Any],
    settings: dict[str, Any],
) -> Target:
    is_gzip, has_index = settings["compression"] == "gzip", settings["dali_index"]
    return Target(
        folder, split, layout, fields, is_per_sample, is_gzip, has_index, recipe["bin_names"]
    )


class _Version(Struct):
    format_version: int


def load_manifest(folder: str) -> Manifest:
    path = f"{folder}/{MANIFEST}"
    if (data := _storage.read_if_present(path)) is None:
        raise DataError(
            f"{folder} has no {MANIFEST}, so it is not a finished output; "
            "if a run was cut short, run the same command again"
        )
    try:
        if (version := msgspec.json.decode(data, type=_Version).format_version) > FORMAT_VERSION:
            raise DataError(
                f"{path} has format version {version}, but this beam_prep reads up to "
                f"{FORMAT_VERSION}; upgrade beam_prep"
            )
        manifest = msgspec.json.decode(data, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise damaged(folder, f"{MANIFEST} cannot be read ({error})") from None
    if outside := [file.path for file in manifest.files if not paths.stays_inside(file.path)]:
        raise damaged(folder, f"{MANIFEST} names {outside[0]!r}, which lies outside the output")
    return manifest


def damaged(folder: str, fact: object) -> DataError:
    return DataError(
        f"{folder} is damaged: {fact}. Run the command that made it again to repair it."
    )
