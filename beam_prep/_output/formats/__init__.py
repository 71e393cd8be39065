"""The output formats. `base.Format` says what one must do."""

from collections.abc import Collection, Mapping

from ..._errors import UsageError
from ..._model.settings import Settings
from ...transforms._arrangements.base import Arrangement
from ...transforms._arrangements.pack import Pack
from .base import Format
from .bins import Bins
from .coco import Coco
from .exports import Export
from .folders import Folders
from .packs import PackFormat
from .parquet import Parquet
from .text_lmdb import TextLmdb
from .tfrecord import TfRecord, TfRecordPack
from .webdataset import WebDataset
from .yolo import Yolo

_TENSOR_FORMATS: dict[str, Format] = {"tfrecord": TfRecord(), "bin": Bins()}
EXPORTS: dict[str, Export] = {one.name: one for one in (Coco(), Yolo(), Folders(), TextLmdb())}
PACK_FORMATS: dict[str, PackFormat] = {
    "webdataset": WebDataset(),
    "tfrecord": TfRecordPack(),
    "parquet": Parquet(),
    **EXPORTS,
}
"""For recipes that keep samples whole."""
FORMATS: dict[str, Format] = {**PACK_FORMATS, **_TENSOR_FORMATS}


def formats_for(is_pack: bool) -> Mapping[str, Format]:
    return PACK_FORMATS if is_pack else _TENSOR_FORMATS


def check_format(settings: Settings, arrangement: Arrangement, fields: Mapping[str, str]) -> None:
    """Raise `UsageError` unless the format can hold the recipe's fields with these options."""
    is_pack = isinstance(arrangement, Pack)
    able = formats_for(is_pack)
    if settings.format not in able:
        fact = (
            "does not keep samples whole"
            if is_pack
            else "is for whole samples, as `pack` keeps them"
        )
        raise UsageError(
            f"--format {settings.format} {fact}; with this recipe choose from {', '.join(able)}"
        )
    if is_pack and fields != {name: name for name in arrangement.fields()}:
        raise UsageError("a pack has all its fields; remove `fields`, and choose with `labels`")
    able[settings.format].check(settings)


def mixes_classes(shuffle: bool | None, format: str, labels: Collection[str]) -> bool:
    """Whether a pack that was not told its order spreads the classes over its shards.

    A reader that streams shards needs that. Ours get the listing's order back from the index.
    """
    return shuffle is None and "label" in labels and format not in EXPORTS


def holds_masks(format: str) -> bool:
    return format not in EXPORTS or "mask" in EXPORTS[format].holds
