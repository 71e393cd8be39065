"""The sources, and the choice of one from the input's layout.

A source is a module with `SUPPLIES`, the labels it can give; `fits(request)`; and
`read(request)`, which returns a `Listing`.
"""

from collections.abc import Callable
from typing import Protocol

from .._errors import DataError, UsageError, unknown_name
from .._recipes.plugins import import_named
from . import (
    cityscapes,
    class_folders,
    coco,
    darknet,
    images,
    keras_yolo,
    label_list,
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
    "class-folders": class_folders,
    "images": images,
}

# Layouts that occur within a more particular one, which then is what the user means.
_YIELDS_TO = {
    "cityscapes": {"paired-lists"},
    "voc-masks": {"voc"},
    "mask-folders": set(SOURCES) - {"mask-folders", "class-folders", "images"},
    "darknet": {"ultralytics"},
    "class-folders": set(SOURCES) - {"class-folders"},
    "images": set(SOURCES) - {"images", "class-folders"},
}
_LABELS = {"mask": "masks", "boxes": "boxes", "text": "text labels", "label": "image classes"}


def named_reader(name: str, needs: frozenset[str]) -> Callable[[Request], Listing]:
    """The source that `--source` names: one of ours, or `module:function`."""
    if ":" in name:
        function: Callable[[Request], Listing] = import_named(name)
        return function
    if name not in SOURCES:
        raise UsageError(unknown_name("source", name, SOURCES))
    if lacking := _lacking(name, needs):
        raise UsageError(f"the recipe needs {lacking}, which a {name} source does not supply")
    return SOURCES[name].read


def detect(request: Request) -> str:
    """The one source whose layout the input has and which supplies what the recipe needs."""
    able = [name for name in SOURCES if not _lacking(name, request.needs)]
    fitting = {name for name in able if SOURCES[name].fits(request)}
    chosen = [
        name for name in able if name in fitting and not fitting & _YIELDS_TO.get(name, set())
    ]
    if len(chosen) > 1:
        raise UsageError(f"{request.input} fits {' and '.join(chosen)}; choose one with --source")
    if not chosen:
        wanted = _lacking("images", request.needs) or "images"
        raise DataError(
            f"found no samples with {wanted} in {request.input}; point --input at a dataset "
            f"in one of these layouts: {', '.join(able)}"
        )
    return chosen[0]


def _lacking(source: str, needs: frozenset[str]) -> str:
    missing = needs - SOURCES[source].SUPPLIES
    return " and ".join(words for need, words in _LABELS.items() if need in missing)
