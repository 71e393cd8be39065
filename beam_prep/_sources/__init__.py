"""The sources by name.

A source is a module with `SUPPLIES`, the labels it can give; `fits(request)`; and
`read(request)`, which returns a `Listing`. It may have `missing(request)`, a sentence on why
an input that comes near its layout does not fit.
"""

from collections.abc import Callable
from typing import Protocol

from .._errors import UsageError, unknown_name
from .._recipes.plugins import import_named
from . import (
    cityscapes,
    class_folders,
    coco,
    darknet,
    images,
    keras_yolo,
    label_list,
    label_table,
    mask_folders,
    paired_lists,
    text_lmdb,
    ultralytics,
    voc,
    voc_masks,
)
from .base import Listing, Request


class Source(Protocol):
    @property
    def SUPPLIES(self) -> frozenset[str]: ...
    def fits(self, request: Request) -> bool: ...
    def read(self, request: Request) -> Listing: ...


SOURCES: dict[str, Source] = {
    "cityscapes": cityscapes,
    "paired-lists": paired_lists,
    "voc-masks": voc_masks,
    "mask-folders": mask_folders,
    "coco": coco,
    "voc": voc,
    "keras-yolo": keras_yolo,
    "ultralytics": ultralytics,
    "darknet": darknet,
    "lmdb": text_lmdb,
    "label-list": label_list,
    "label-table": label_table,
    "class-folders": class_folders,
    "images": images,
}

# Layouts that occur within a more particular one, which then is what the user means.
YIELDS_TO = {
    "cityscapes": {"paired-lists"},
    "voc-masks": {"voc"},
    "mask-folders": set(SOURCES) - {"mask-folders", "label-list", "label-table"},
    "darknet": {"ultralytics"},
    "label-list": set(SOURCES) - {"label-list", "lmdb"},
    "label-table": set(SOURCES) - {"label-table", "label-list", "lmdb"},
}
LABEL_WORDS = {
    "mask": "masks",
    "boxes": "boxes",
    "keypoints": "keypoints",
    "text": "text labels",
    "label": "image classes",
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


def can_outline(source: str) -> bool:
    """Whether it can give outlines, from which a class mask can be drawn."""
    return "segments" in SOURCES[source].SUPPLIES


def lacking(source: str, needs: frozenset[str]) -> str:
    return in_words(needs - SOURCES[source].SUPPLIES)


def in_words(kinds: frozenset[str]) -> str:
    return " and ".join(words for kind, words in LABEL_WORDS.items() if kind in kinds)
