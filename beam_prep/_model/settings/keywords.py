"""Written by scripts/generate.py from the settings, which a type checker cannot do itself."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from .declaration import PathLike


class Options(TypedDict, total=False):
    """`Settings` as keyword arguments. None is the default."""

    split: str | None
    source: str | None
    images: PathLike | None
    classes: PathLike | Sequence[str] | None
    mask_values: PathLike | None
    input_boxes: str | None
    label_frame: str | None
    image_bits: int | None
    max_pixels: int | None
    index: PathLike | None
    limit: int | None
    max_rejected: int | str | None
    include: PathLike | Sequence[str] | None
    exclude: PathLike | Sequence[str] | None
    reasons: str | Sequence[str] | None
    class_map: PathLike | Mapping[str, str | None] | None
    keep_classes: str | Sequence[str] | None
    keep_empty: float | None
    min_box: float | None
    drop_duplicates: bool | None
    all_splits: bool | None
    resplit: str | Mapping[str, float] | None
    split_seed: int | None
    previous: PathLike | None
    group_by: str | None
    tile: int | None
    tile_overlap: int | None
    tile_min_visible: float | None
    tile_keep_empty: float | None
    crop_objects: bool | None
    crop_margin: float | None
    batch_size: int | None
    remainder: Literal["keep", "drop", "pad"] | None
    shuffle: bool | None
    seed: int | None
    epochs: int | None
    replicas: int | None
    columns: str | Sequence[str] | None
    label_total: int | Literal["mean"] | None
    weights: str | None
    repeat_threshold: float | None
    input_weights: str | Sequence[float] | None
    repeats: int | None
    aspect_window: int | None
    format: (
        Literal["tfrecord", "bin", "webdataset", "parquet", "coco", "yolo", "folders", "lmdb"]
        | None
    )
    shards: int | None
    compression: Literal["none", "gzip"] | None
    dali_index: bool | None
    store_images: Literal["default", "uint8", "jpeg", "png"] | None
    jpeg_quality: int | None
    overwrite: bool | None
