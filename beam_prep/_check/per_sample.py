"""The one pass over the pixels: all that can be found in a sample by itself."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np
from msgspec.structs import replace

from .. import _storage
from .._dataset.inspection import group_of
from .._duplicates.fingerprints import FINGERPRINT
from .._duplicates.reading import fingerprint_sample
from .._errors import BadSample
from .._model.reference import Dataset, Reference, Skip
from .._recipes.recipe import Recipe
from .._samples.decoding import Fetched, decode_sample, fetch
from .._storage.staged import crc32c
from ..transforms._sample import IGNORE, Array, Sample
from .boxes import box_sides, suspect_boxes
from .pixels import classes_in_mask, suspect_mask, suspect_picture
from .problems import UNUSED_FILE, Kind, Problem, Suspicion
from .records import ROW_BITS, Examined, Labels, Records, Seen, Tally

_LABEL_FILE_IS_OPTIONAL = ("ultralytics", "darknet")
"""In other layouts, a picture without one is no sample, and the listing names it."""


def examine(recipe: Recipe, references: Sequence[Reference], records: Records) -> Array:
    """Record the findings of one group of neighbours, and return their fingerprints."""
    references = sorted(references, key=lambda one: (one.index, _dataset(one).split, one.key))
    group = _Group(recipe, group_of(references[0]))
    started = (
        None if one.skip else fetch(one, recipe.labels_from(_dataset(one))) for one in references
    )
    for reference, fetched in zip(references, _storage.ahead(started), strict=True):
        records.add_dataset(_dataset(reference))
        group.add(reference, fetched)
    records.add_group(group.examined)
    return np.frombuffer(b"".join(group.fingerprints), FINGERPRINT)


def _dataset(reference: Reference) -> Dataset:
    assert reference.dataset, "a listing gives each reference its dataset"
    return reference.dataset


class _Group:
    def __init__(self, recipe: Recipe, number: int) -> None:
        self._recipe = recipe
        self.examined = Examined(number, defaultdict(Tally), [], [])
        self.fingerprints: list[bytes] = []

    def add(self, reference: Reference, fetched: Fetched | None) -> None:
        dataset, skip = _dataset(reference), reference.skip
        if not skip or skip.reason != UNUSED_FILE:
            self.examined.tallies[dataset.split].samples += 1
        if fetched:
            try:
                self._add_decoded(reference, fetched)
            except BadSample as problem:
                skip = Skip(problem.reason, problem.detail)
        split, key, problems = dataset.split, reference.key, self.examined.problems
        problems += (
            Problem("repaired", change.reason, split, key, change.detail)
            for change in reference.changes
        )
        if skip:
            kind: Kind = "bad" if skip.bad else "skipped"
            problems.append(Problem(kind, skip.reason, split, key, skip.detail))

    def _add_decoded(self, reference: Reference, fetched: Fetched) -> None:
        examined, dataset = self.examined, _dataset(reference)
        needs, split, key = self._recipe.labels_from(dataset), dataset.split, reference.key
        number = (examined.number << ROW_BITS) + len(examined.seen)
        sample = decode_sample(fetched, dataset, needs)
        fingerprint = fingerprint_sample(sample, reference, number)
        self.fingerprints.append(fingerprint.tobytes())

        in_mask = [] if sample.mask is None else classes_in_mask(sample.mask)
        _count(examined.tallies[split], sample, in_mask)
        packed = msgspec.Raw(msgspec.msgpack.encode(replace(reference, dataset=None)))
        examined.seen.append(Seen(number, split, key, sample.size, _labels(sample, needs), packed))
        examined.problems += (
            Problem("repaired", reason, split, key, detail, samples=(number,))
            for reason, detail in sample.notes
        )
        examined.problems += (
            Problem("suspect", reason, split, key, detail, boxes=boxes, samples=(number,))
            for reason, detail, boxes in _suspicions(reference, sample, fingerprint, in_mask, needs)
        )


def _suspicions(
    reference: Reference,
    sample: Sample,
    fingerprint: Array,
    in_mask: list[int],
    needs: frozenset[str],
) -> Iterator[Suspicion]:
    yield from suspect_picture(sample.image, fingerprint["grey"])
    if in_mask:
        yield from suspect_mask(in_mask)
    dataset = _dataset(reference)
    if len(sample.objects):
        yield from suspect_boxes(sample.objects, dataset.classes)
    may_lack_file = dataset.listed_as(reference).source in _LABEL_FILE_IS_OPTIONAL
    if "boxes" in needs and may_lack_file and reference.annotation is None:
        yield Suspicion("no_label_file", "it has no label file, so it is taken to hold no object")


def _count(tally: Tally, sample: Sample, in_mask: list[int]) -> None:
    for number in sample.objects.classes.tolist() or set(in_mask) - {IGNORE}:
        tally.classes[number] += 1
    for width, height in box_sides(sample.objects).tolist():
        tally.box_sizes[int(math.log2(max(1, width * height))) // 2] += 1
    if sample.label >= 0:
        tally.classes[sample.label] += 1
    if sample.text:
        tally.text_lengths[len(sample.text)] += 1


def _labels(sample: Sample, needs: frozenset[str]) -> Labels:
    mask = None if sample.mask is None else crc32c(sample.mask.tobytes())
    rows = np.empty((len(sample.objects), 5), np.float32)
    rows[:, 0], rows[:, 1:] = sample.objects.classes, sample.objects.boxes
    return Labels(sample.label, sample.text, mask, rows.tobytes() if "boxes" in needs else None)
