"""The options of a job. Each is also a command-line flag of the same name."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

LOCATIONS = ("images", "classes", "index", "mask_values")
"""Where things are. They stay out of the manifest, so a moved dataset gives the same bytes."""
MASK_RULES = ("ids", "binary", "zero-ignored")
PERMISSIONS = ("max_rejected", "max_pixels", "overwrite")
"""They decide whether a job goes ahead, never what it writes."""


_MOST = {"epochs": 10_000, "replicas": 100_000, "batch_size": 1_000_000}
"""Far above any real job. Past them, planning would take all the memory before it could object."""

PathLike = str | os.PathLike[str]
Format = Literal["tfrecord", "bin", "webdataset", "parquet", "coco", "yolo"]
Compression = Literal["none", "gzip"]
StoredImages = Literal["default", "uint8", "jpeg", "png"]
Remainder = Literal["keep", "drop", "pad"]


class Options(TypedDict, total=False):
    """`Settings` as keyword arguments, for editors and type checkers. None is the default."""

    split: str | None
    source: str | None
    images: PathLike | None
    classes: PathLike | None
    index: PathLike | None
    limit: int | None
    format: Format | None
    compression: Compression | None
    dali_index: bool | None
    store_images: StoredImages | None
    jpeg_quality: int | None
    batch_size: int | None
    remainder: Remainder | None
    shards: int | None
    shuffle: bool | None
    seed: int | None
    epochs: int | None
    replicas: int | None
    label_total: int | Literal["mean"] | None
    max_rejected: int | str | None
    overwrite: bool | None
    mask_values: PathLike | None
    image_bits: int | None
    max_pixels: int | None
    class_map: PathLike | Mapping[str, str | None] | None
    keep_classes: str | Sequence[str] | None
    keep_empty: float | None
    min_box: float | None
    drop_duplicates: bool | None
    all_splits: bool | None
    resplit: str | Mapping[str, float] | None
    group_by: str | None
    tile: int | None
    tile_overlap: int | None
    tile_min_visible: float | None
    tile_keep_empty: float | None


@dataclass(frozen=True)
class Settings:
    """A job's options, with the recipe's defaults filled in."""

    split: str | None = None
    source: str | None = None
    images: str | None = None
    classes: str | None = None
    index: str | None = None
    limit: int | None = None
    format: Format = "tfrecord"
    compression: Compression = "none"
    dali_index: bool = False
    store_images: StoredImages = "default"
    jpeg_quality: int = 95
    batch_size: int = 1
    remainder: Remainder = "keep"
    shards: int | None = None
    shuffle: bool = False
    seed: int = 0
    epochs: int = 1
    replicas: int = 1
    label_total: int | Literal["mean"] | None = None
    max_rejected: int | str = 0
    overwrite: bool = False
    mask_values: str | None = None
    """One of `MASK_RULES`, or the path of a table."""
    image_bits: int | None = None
    max_pixels: int | None = None
    class_map: dict[str, str | None] | None = None
    keep_classes: list[str] | None = None
    keep_empty: float = 1.0
    min_box: float = 0.0
    drop_duplicates: bool = False
    all_splits: bool = False
    resplit: dict[str, float] | None = None
    group_by: str | None = None
    tile: int | None = None
    tile_overlap: int | None = None
    tile_min_visible: float = 0.1
    tile_keep_empty: float = 1.0

    def __post_init__(self) -> None:
        counts = (
            "limit",
            "batch_size",
            "shards",
            "epochs",
            "replicas",
            "label_total",
            "max_pixels",
        )
        for name in counts:
            if isinstance(value := getattr(self, name), int) and value < 1:
                raise ValueError(f"{flag(name)} must be at least 1, got {value}")
        for name, most in _MOST.items():
            if isinstance(value := getattr(self, name), int) and value > most:
                raise ValueError(f"{flag(name)} may be up to {most:,}, got {value:,}")
        rules = {
            "--image-bits must be from 8 to 16": self.image_bits in (None, *range(8, 17)),
            "--seed must be from 0 to 2**63 - 1": 0 <= self.seed < 2**63,
            "--jpeg-quality must be from 1 to 100": 1 <= self.jpeg_quality <= 100,
            "--max-rejected must be a count or a percentage, such as 10 or 0.5%": bool(
                re.fullmatch(r"\d+|(\d+\.?\d*|\.\d+)%", str(self.max_rejected))
            ),
            "--shards must be at least --replicas, since each rank has files of its own": (
                (self.shards or self.replicas) >= self.replicas
            ),
            "--label-total needs full batches; add --remainder drop": (
                not self.label_total or self.remainder == "drop"
            ),
            "--label-total would reorder the entries of --index; use one of them": (
                not (self.label_total and self.index)
            ),
        }
        for rule, holds in rules.items():
            if not holds:
                raise ValueError(rule)

    @property
    def locations(self) -> dict[str, str]:
        """The options that are paths, by name."""
        values = {name: getattr(self, name) for name in LOCATIONS}
        return {name: value for name, value in values.items() if is_location(name, value)}

    @property
    def tolerates_bad_samples(self) -> bool:
        return float(str(self.max_rejected).rstrip("%")) > 0

    def rejections_allowed(self, listed: int) -> int:
        text = str(self.max_rejected)
        return int(float(text[:-1]) * listed / 100 + 1e-9) if text.endswith("%") else int(text)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def is_location(name: str, value: object) -> bool:
    is_rule = name == "mask_values" and value in MASK_RULES
    return name in LOCATIONS and value is not None and not is_rule
