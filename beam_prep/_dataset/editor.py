"""A job's edits in their order: classes, small boxes, duplicates, empty pictures, splits, tiles."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from .._errors import BadSample, UsageError
from .._job.job import Job
from .._model.reference import Change, Dataset, Reference, Skip
from .._model.settings import Settings
from ..transforms._kernels.boxes import describe_box
from .classes import ClassEditor
from .decisions import DUPLICATE, EMPTY, Fates
from .headers import header_of
from .merging import COMPARED_ONLY
from .survey import takes_part
from .tiling import Tiler

_NO_OBJECTS = Skip("no_objects", "it has no object to train on", bad=False)
_SURPLUS = Skip("no_objects", "it has no object, and is not among those kept", bad=False)
_SHUFFLED_TILES = (
    "shuffled tiles each decode their whole picture; `run pack --tile` does that once, "
    "and any recipe can then read the pack"
)


def compares_pictures(settings: Settings) -> bool:
    return bool(settings.drop_duplicates or settings.resplit)


def needs_fates(settings: Settings) -> bool:
    """Whether some choice needs a look at the whole dataset."""
    return compares_pictures(settings) or settings.keep_empty < 1


class Editor:
    """Edits the references of one merged dataset: `relabel` each, then `select` it."""

    def __init__(self, job: Job, merged: Dataset) -> None:
        self._recipe, self._settings = recipe, settings = job.recipe, job.settings
        self._classes = None
        if settings.class_map or settings.keep_classes:
            self._classes = ClassEditor(recipe, settings, merged)
        self.dataset = self._classes.dataset if self._classes else merged
        if settings.keep_empty < 1 and "boxes" not in recipe.labels_from(merged):
            raise UsageError("the input has no objects for --keep-empty to go by; leave it out")
        self._tiler = None
        if settings.tile:
            self._tiler = Tiler(recipe, settings, settings.tile, self.dataset)
        self._new_splits = list(settings.resplit or ())
        self._split_datasets: dict[str, Dataset] = {}

    def relabel(self, reference: Reference) -> Reference:
        if self._classes:
            reference = self._classes.edit(reference)
        if self._settings.min_box and reference.objects and takes_part(reference):
            reference = self._without_small_boxes(reference)
        return reference

    def select(self, reference: Reference, fates: Fates | None) -> Iterator[Reference]:
        """What becomes of it: itself, its tiles or its skip, each with its split's dataset."""
        split = self.dataset.origins[reference.origin].split or self.dataset.split
        if split == COMPARED_ONLY:
            return
        fate = int(fates.by_index[reference.index]) if fates else 0
        if self._new_splits:
            # What is left out is accounted for in the first split.
            split = self._new_splits[max(fate, 0)]
        if fates and fate == DUPLICATE:
            detail = f"it is a copy of {fates.kept_copy(reference.index)}, which stays"
            reference = replace(reference, skip=Skip("duplicate", detail, bad=False))
        elif fate == EMPTY:
            reference = replace(reference, skip=_SURPLUS)
        dataset = self._dataset_of(split, fates)
        for one in self._tiler.tiles(reference) if self._tiler else [reference]:
            skip = one.skip
            if self._recipe.skips_empty and not skip and all(o.crowd for o in one.objects):
                skip = _NO_OBJECTS
            yield replace(one, skip=skip, dataset=dataset)

    def _dataset_of(self, split: str, fates: Fates | None) -> Dataset:
        if split not in self._split_datasets:
            warnings = self.dataset.warnings + (fates.warnings if fates else ())
            if self._tiler and self._settings.shuffle:
                warnings += (_SHUFFLED_TILES,)
            self._split_datasets[split] = replace(self.dataset, split=split, warnings=warnings)
        return self._split_datasets[split]

    def _without_small_boxes(self, reference: Reference) -> Reference:
        boxes = np.array([one.box for one in reference.objects], float)
        if self.dataset.listed_as(reference).boxes == "fractions" and not reference.window:
            try:
                header = header_of(reference, self._settings.max_pixels)
            except BadSample as problem:
                return replace(reference, skip=Skip(problem.reason, problem.detail))
            is_on_stored = reference.stated_size == header.stored_size
            height, width = header.stored_size if is_on_stored else header.size
            boxes *= width, height, width, height
        # Rounded, so that a side of exactly the limit stays however it was written down.
        sides = (boxes[:, 2:] - boxes[:, :2]).min(axis=1).round(2)
        # An inverted box is a fault, which decoding reports as such.
        is_small = (sides >= 0) & (sides < self._settings.min_box)
        if not is_small.any():
            return reference
        why = f"has a side under {self._settings.min_box:g} pixels; taken out"
        changes = (Change("small_box", f"{describe_box(box)} {why}") for box in boxes[is_small])
        kept = (one for one, small in zip(reference.objects, is_small, strict=True) if not small)
        return replace(reference, objects=tuple(kept), changes=(*reference.changes, *changes))
