"""A job's edits in their order: splits, classes, small boxes, duplicates, empty images, cutting."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec
import numpy as np
from msgspec.structs import replace

from .._errors import BadSample, UsageError
from .._job.job import Job
from .._model.reference import Change, Dataset, Inspection, Reference, Skip
from .._model.settings import Settings, flag
from ..transforms._kernels.boxes import describe_box
from .chunks import Chunk
from .classes import ClassEditor
from .cropping import Cropper
from .decisions import DUPLICATE, EMPTY, PAST_LIMIT, Fates
from .earlier import MOVED
from .headers import header_of
from .ledger import NONE
from .merging import COMPARED_ONLY
from .survey import takes_part
from .tiling import Tiler

_SEEN = Inspection()
"""All that later steps need to know of an inspection."""
_SURPLUS = Skip("no_objects", "it has no object, and is not among those kept", bad=False)
_SHUFFLED_WINDOWS = (
    "shuffled {} each decode their whole image; `run pack {}` does that once, "
    "and any recipe can then read the pack"
)


def compares_pictures(settings: Settings) -> bool:
    return bool(settings.drop_duplicates or settings.shares)


def needs_fates(settings: Settings) -> bool:
    """Whether some choice needs a look at the whole dataset."""
    filters = settings.drop_duplicates or settings.keep_empty < 1 or settings.limits_last
    return bool(settings.resplit or filters)


def is_still_to_edit(job: Job, dataset: Dataset) -> bool:
    """Whether the job has edits that the dataset has not been through."""
    edits = job.settings.edits
    for origin in dataset.origins:
        if missed := set(origin.pending_edits).difference(edits):
            raise UsageError(
                f"the job that lists {origin.input} has {flag(min(missed))}, which this one "
                "lacks; put Edit(job) after that ReadListing"
            )
    are_made = {_described(job.settings) in origin.edits for origin in dataset.origins}
    if edits and len(are_made) > 1:
        raise UsageError(
            "only some of these references have been through the job's edits; edit all of them "
            "before they are flattened, or none"
        )
    return bool(edits) and True not in are_made


def _described(settings: Settings) -> str:
    return msgspec.json.encode(settings.edits).decode()


class Editor:
    """Edits the references of one merged dataset."""

    def __init__(self, job: Job, merged: Dataset) -> None:
        self._recipe, self._settings = recipe, settings = job.recipe, job.settings
        self._classes = None
        if settings.class_map or settings.keep_classes:
            self._classes = ClassEditor(recipe, settings, merged)
        dataset = self._classes.dataset if self._classes else merged
        origins = tuple(
            replace(origin, edits=(*origin.edits, _described(settings)), pending_edits=())
            for origin in dataset.origins
        )
        if settings.resplit:
            facts = {"is_resplit": bool(settings.shares), "knows_output": job.output is not None}
            origins = tuple(replace(origin, **facts) for origin in origins)
        self.dataset = replace(dataset, origins=origins, outputs=_outputs(settings, dataset))
        if settings.keep_empty < 1 and "boxes" not in recipe.labels_from(merged):
            raise UsageError("the input has no objects for --keep-empty to go by; leave it out")
        self._cutter: Tiler | Cropper | None = None
        if settings.tiling:
            positions = self._classes.positions if self._classes else None
            self._cutter = Tiler(recipe, settings, settings.tiling, self.dataset, positions)
        elif settings.crop_objects:
            self._cutter = Cropper(recipe, settings, self.dataset)

    def edit(self, references: Iterable[Reference], fates: Fates | None) -> list[Chunk]:
        """What becomes of each: itself, its tiles, its crops or its skip, by split."""
        splits = defaultdict(list)
        for reference in references:
            for split, edited in self._select(self.relabel(reference), fates):
                splits[split].append(edited)
        warnings = self.dataset.warnings + (fates.warnings if fates else ())
        if self._cutter and self._settings.shuffle:
            words = ("tiles", "--tile") if self._settings.tile else ("crops", "--crop-objects")
            warnings += (_SHUFFLED_WINDOWS.format(*words),)
        outputs = (fates and fates.outputs) or self.dataset.outputs
        cut = self._cutter.dataset if self._cutter else self.dataset
        dataset = replace(cut, warnings=warnings, outputs=outputs)
        return [Chunk(replace(dataset, split=split), own) for split, own in splits.items()]

    def relabel(self, reference: Reference) -> Reference:
        if self._classes:
            reference = self._classes.edit(reference)
        if self._settings.min_box and reference.objects and takes_part(reference):
            reference = self._without_small_boxes(reference)
        return reference

    def _select(self, reference: Reference, fates: Fates | None) -> Iterator[tuple[str, Reference]]:
        split = self.dataset.origins[reference.origin].split
        if split == COMPARED_ONLY:
            return
        side, moved_from, fate = fates.by_index.item(reference.index) if fates else (0, NONE, 0)
        if fate == PAST_LIMIT:
            return
        if fates and fates.outputs:
            split = fates.outputs[side]
        elif not (self._settings.all_splits and split):
            split = self.dataset.split
        if fates and moved_from != NONE:
            detail = (
                f"it was in {fates.outputs[moved_from]}, but newer data ties it to a sample of "
                f"{split}; evaluation wins, so it moved there"
            )
            reference = replace(reference, changes=(*reference.changes, Change(MOVED, detail)))
        if fates and fate == DUPLICATE:
            detail = f"it is a duplicate of {fates.kept_copy(reference.index)}, which stays"
            reference = replace(reference, skip=Skip("duplicate", detail, bad=False))
        elif fate == EMPTY:
            reference = replace(reference, skip=_SURPLUS)
        for one in self._cutter.cut(reference) if self._cutter else [reference]:
            yield split, replace(one, inspection=one.inspection and _SEEN)

    def _without_small_boxes(self, reference: Reference) -> Reference:
        boxes = np.array([one.box for one in reference.objects], float)
        if self.dataset.listed_as(reference).boxes == "fractions" and not reference.is_in_pixels:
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


def _outputs(settings: Settings, dataset: Dataset) -> tuple[str, ...]:
    if settings.all_splits and not dataset.outputs:
        return tuple(dict.fromkeys(origin.split or dataset.split for origin in dataset.origins))
    return dataset.outputs
