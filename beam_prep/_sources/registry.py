"""The sources by name.

A source is a module with `SUPPLIES`, the labels it can give; `OPTIONS`, the input options that it
follows; `fits(request)`; and `read(request)`, which returns a `Listing`. It may have
`missing(request)`, a sentence on why an input that comes near its layout does not fit.
"""

from collections.abc import Callable
from typing import Protocol

from .._errors import UsageError, unknown_name
from .._model.settings import Settings, flag
from .._recipes.plugins import import_named
from ..transforms._labels import in_words
from .annotation_tools import box_table, createml, cvat, dota, kitti, label_studio, labelme, via
from .classification import class_folders, images, label_table
from .coco import panoptic
from .coco import reader as coco
from .common.base import Listing, Request
from .segmentation import cityscapes, mask_folders, paired_lists
from .shards import imagefolder, pack, parquet_tables, tfrecords, webdataset
from .text import icdar, label_list, paddleocr, text_lmdb
from .voc import boxes as voc
from .voc import masks as voc_masks
from .yolo import darknet, keras_yolo, semantic, ultralytics


class Source(Protocol):
    @property
    def SUPPLIES(self) -> frozenset[str]: ...
    @property
    def OPTIONS(self) -> frozenset[str]: ...
    def fits(self, request: Request) -> bool: ...
    def read(self, request: Request) -> Listing: ...


_LAYOUTS: dict[str, Source] = {
    "cityscapes": cityscapes,
    "paired-lists": paired_lists,
    "voc-masks": voc_masks,
    "coco": coco,
    "coco-panoptic": panoptic,
    "voc": voc,
    "keras-yolo": keras_yolo,
    "ultralytics": ultralytics,
    "ultralytics-masks": semantic,
    "darknet": darknet,
    "lmdb": text_lmdb,
}
EXPORTS: dict[str, Source] = {
    "labelme": labelme,
    "cvat": cvat,
    "via": via,
    "label-studio": label_studio,
    "createml": createml,
    "box-table": box_table,
    "dota": dota,
    "kitti": kitti,
    "icdar": icdar,
    "paddleocr": paddleocr,
    "imagefolder": imagefolder,
    "webdataset": webdataset,
    "parquet": parquet_tables,
    "tfrecord": tfrecords,
}
"""What annotation tools and other pipelines write. It is often kept beside its conversion."""
SOURCES: dict[str, Source] = {
    "pack": pack,
    **_LAYOUTS,
    **EXPORTS,
    "mask-folders": mask_folders,
    "label-list": label_list,
    "label-table": label_table,
    "class-folders": class_folders,
    "images": images,
}

# Layouts that occur within a more particular one, which then is what the user means.
YIELDS_TO = {name: set(_LAYOUTS) for name in EXPORTS} | {
    "cityscapes": {"paired-lists"},
    "voc-masks": {"voc"},
    "coco-panoptic": {"coco"},
    "ultralytics": {"dota", "ultralytics-masks"},
    "darknet": {"ultralytics", "ultralytics-masks", "dota", "icdar"},
    "dota": {*_LAYOUTS, "icdar"} - {"ultralytics", "darknet"},
    "icdar": {*_LAYOUTS, "paddleocr"} - {"darknet"},
    "box-table": {*_LAYOUTS, "tfrecord", "labelme", "cvat", "via", "label-studio", "createml"},
    "mask-folders": {*_LAYOUTS, *EXPORTS},
    "label-table": {*_LAYOUTS, *EXPORTS, "mask-folders"},
    "label-list": {*_LAYOUTS, *EXPORTS, "mask-folders", "label-table"} - {"lmdb"},
}


def named_reader(name: str, needs: frozenset[str]) -> Callable[[Request], Listing]:
    """The source that `--source` names: one of ours, or `module:function`."""
    if ":" in name:
        function: Callable[[Request], Listing] = import_named(name)
        return function
    if name not in SOURCES:
        raise UsageError(unknown_name("source", name, SOURCES))
    if missing := lacking(name, needs - {"mask"} if can_outline(name) else needs):
        raise UsageError(f"the recipe needs {missing}, which a {name} source does not supply")
    return SOURCES[name].read


def refuse_ignored_options(name: str, request: Request, settings: Settings) -> None:
    """What a user's own source follows is not known."""
    options = frozenset().union(*(source.OPTIONS for source in SOURCES.values()))
    for option in sorted(options - SOURCES[name].OPTIONS) if name in SOURCES else ():
        if settings.is_set(option):
            raise UsageError(
                f"{request.input} is read as {name}, which has no use for {flag(option)}; "
                "leave it out, or name another --source"
            )


def can_outline(source: str) -> bool:
    """Whether it can give outlines, from which a class mask can be drawn."""
    return "segments" in SOURCES[source].SUPPLIES


def lacking(source: str, needs: frozenset[str]) -> str:
    """Polygons and oriented boxes can be made from boxes, so no source lacks them."""
    return in_words(needs - SOURCES[source].SUPPLIES - {"segments", "corners"})
