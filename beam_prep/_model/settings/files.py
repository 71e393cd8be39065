"""The settings that say which files are written."""

from dataclasses import dataclass
from typing import Literal

from .declaration import option

Format = Literal["tfrecord", "bin", "webdataset", "parquet", "coco", "yolo", "folders", "lmdb"]
Compression = Literal["none", "gzip"]
StoredImages = Literal["default", "uint8", "jpeg", "png"]


@dataclass(frozen=True)
class FileSettings:
    format: Format = option(
        "tfrecord", "of the files; pack uses webdataset, and ocrnet bin", recorded="always"
    )
    shards: int | None = option(
        None, "how many to write, in place of about 200 MB each", "N", recorded="always", least=1
    )
    compression: Compression = option("none", "of TFRecord files", recorded="always")
    dali_index: bool = option(
        False, "write an index file for each TFRecord or tar shard", recorded="always"
    )
    store_images: StoredImages = option(
        "default", "store images in place of floats; the reader normalises", recorded="always"
    )
    jpeg_quality: int = option(
        95, "of the JPEGs that are written", "N", recorded="always", least=1, most=100
    )
    overwrite: bool = option(
        False, "replace the output of another job, or one that was edited", recorded="never"
    )
