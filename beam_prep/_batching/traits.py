"""The few facts about each sample that sampling goes by."""

import math
from collections.abc import Sequence
from contextlib import suppress
from numbers import Real
from typing import NamedTuple

import numpy as np

from .. import _storage
from .._dataset.tiling import classes_in_mask
from .._errors import BadSample, DataError, SampleError, unknown_name
from .._model.census import classes_in
from .._model.randomness import key_digest
from .._model.reference import Dataset, Reference
from .._model.settings import Settings
from .._recipes.recipe import Recipe
from .._samples.decoding import Fetched, fetch, open_sample
from ..transforms._sample import Array

_ROW = np.dtype(
    [("key", "u8"), ("index", "i8"), ("origin", "i4"), ("weight", "f8"), ("aspect", "f4")]
)
_RUN = 1024


class Traits(NamedTuple):
    """Of some usable samples, in any order."""

    rows: Array
    class_counts: Array
    classes: Array
    """The distinct classes of each sample in turn."""


def joined(parts: Sequence[Traits]) -> Traits:
    return Traits(*map(np.concatenate, zip(*parts, strict=True)))


class TraitCollector:
    """An image is opened only if the stage before planning has not left the answer."""

    def __init__(self, recipe: Recipe, settings: Settings) -> None:
        self._recipe, self._is_on = recipe, settings.needs_sampler
        weights = settings.weights or ""
        self._column = weights.removeprefix("column:") if weights.startswith("column:") else None
        self._wants_classes = bool(weights) and self._column is None
        self._wants_size = settings.aspect_window > 0
        self._waiting: list[tuple[Reference, Dataset]] = []
        self._done: list[Traits] = []

    def needs_labels(self, dataset: Dataset) -> bool:
        """Whether it asks more of a reference than its key, its place and its one `label`."""
        is_one_label = "label" in self._recipe.needs and not dataset.is_multi_label
        return self._wants_size or bool(self._column) or (self._wants_classes and not is_one_label)

    def add(self, reference: Reference, dataset: Dataset | None) -> None:
        if self._is_on and reference.skip is None:
            self._waiting.append((reference, dataset or Dataset()))
            if len(self._waiting) == _RUN:
                self._look()

    def take(self) -> list[Traits]:
        """Those of all that were added since it was last asked."""
        if self._waiting:
            self._look()
        done, self._done = self._done, []
        return done

    def _look(self) -> None:
        rows, classes = [], []
        started = ((one, dataset, self._fetch(one)) for one, dataset in self._waiting)
        for reference, dataset, fetched in _storage.ahead(started):
            size, shown = _known_size(reference) or (1, 1), self._classes(reference)
            if fetched:
                with suppress(BadSample, SampleError):  # It is reported when its turn comes.
                    sample = open_sample(fetched, dataset, self._needs(reference))
                    size = sample.size
                    shown = shown if sample.mask is None else classes_in_mask(sample.mask)
            key, weight = key_digest(reference.key), self._weight(reference)
            rows.append((key, reference.index, reference.origin, weight, size[1] / size[0]))
            classes.append(sorted(set(shown)))
        counts = np.fromiter(map(len, classes), np.int32)
        flat = np.array([label for own in classes for label in own], np.int32)
        self._done.append(Traits(np.array(rows, _ROW), counts, flat))
        self._waiting = []

    def _needs(self, reference: Reference) -> frozenset[str]:
        is_unread = reference.mask and not (reference.mask_classes or reference.objects)
        is_wanted = self._wants_classes and "mask" in self._recipe.needs | self._recipe.wants
        return frozenset({"mask"} if is_unread and is_wanted else ())

    def _fetch(self, reference: Reference) -> Fetched | None:
        needs = self._needs(reference)
        lacks_size = self._wants_size and _known_size(reference) is None
        return fetch(reference, needs) if needs or lacks_size else None

    def _classes(self, reference: Reference) -> Sequence[int]:
        if not self._wants_classes:
            return ()
        if "label" in self._recipe.needs:
            return [reference.label] if reference.label >= 0 else reference.labels
        return [label for label in classes_in(reference) if label >= 0]

    def _weight(self, reference: Reference) -> float:
        if (name := self._column) is None:
            return 1
        value = reference.metadata.get(name)
        if isinstance(value, Real | np.bool_) and 0 <= float(value) < math.inf:
            return float(value)
        if name in reference.metadata or not reference.metadata:
            fact = f"its {name!r} is {'missing' if value is None else repr(value)}"
        else:
            fact = unknown_name("column", name, reference.metadata)
        raise DataError(
            f"{reference.key}: --weights needs a number from 0 for each sample, but {fact}"
        )


def _known_size(reference: Reference) -> tuple[int, int] | None:
    if window := reference.window:
        return window.height, window.width
    return reference.inspection.size if reference.inspection else None
