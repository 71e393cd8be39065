"""The one pass over the pixels: all that can be found in a sample by itself."""

import math
from collections import defaultdict
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from .. import _storage
from .._dataset import stage
from .._dataset.chunks import Chunk, references_in
from .._dataset.executor import Executor, Values
from .._dataset.linking import link, prints_of
from .._duplicates.fingerprints import fingerprint
from .._duplicates.labels import labels_of
from .._duplicates.links import Prints
from .._duplicates.masks import Regions, regions_of
from .._errors import BadSample
from .._job.job import Job, output_of
from .._model import metadata
from .._model.reference import Dataset, Reference, Skip
from .._recipes.recipe import Recipe
from .._samples.decoding import Fetched, decode_sample, fetch
from ..transforms._sample import IGNORE, Array, Sample
from .boxes import box_sides, suspect_boxes
from .locations import suspect_location
from .pixels import suspect_mask, suspect_picture
from .problems import UNUSED_FILE, Kind, Problem, Suspicion
from .records import ROW_BITS, Examined, Records, Seen, Tally

_LABEL_FILE_IS_OPTIONAL = ("ultralytics", "darknet")
"""In other layouts, an image without one is no sample, and the listing names it."""


def examine_dataset(run: Executor, job: Job) -> Values:
    """The job's output is a scratch folder, which gets the `Records`."""
    chunks = stage.dataset(run, job, for_pixels=True)
    prints = run.map("Examine", _examine, chunks, is_slow=True)
    return run.map("Record", _record_links, link(run, job, prints))


def _examine(job: Job, chunk: Chunk) -> Iterator[Prints]:
    """Record the findings of one chunk, and yield its fingerprints."""
    records, references = Records(output_of(job)), references_in(chunk)
    records.check_shared()
    records.add_dataset(chunk.dataset)
    group, needs = _Group(job.recipe, references[0].index), job.recipe.labels_from(chunk.dataset)
    started = (None if one.skip else fetch(one, needs) for one in references)
    for reference, fetched in zip(references, _storage.ahead(started), strict=True):
        group.add(reference, fetched)
    records.add_group(group.examined)
    seen = group.examined.seen
    prints = prints_of(chunk.dataset, group.decoded, b"".join(one.fingerprint for one in seen))
    prints.fingerprints["number"] = [one.number for one in seen]
    yield prints


def _record_links(job: Job, links: bytes) -> list[None]:
    Records(output_of(job)).add_links(links)
    return []


def _dataset(reference: Reference) -> Dataset:
    assert reference.dataset, "a listing gives each reference its dataset"
    return reference.dataset


class _Group:
    def __init__(self, recipe: Recipe, number: int) -> None:
        self._recipe = recipe
        self.examined = Examined(number, defaultdict(Tally), [], [])
        self.decoded: list[Reference] = []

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
        record = fingerprint(sample.image, number)
        regions = None if sample.mask is None else regions_of(sample.mask)
        in_mask = regions.classes.tolist() if regions else []
        classes = _count(examined.tallies[split], sample, regions)
        labels = labels_of(sample, needs.intersection(dataset.listed_as(reference).labels), regions)
        packed = msgspec.Raw(metadata.encode(replace(reference, dataset=None, inspection=None)))
        seen = Seen(number, split, key, sample.size, classes, labels, record.tobytes(), packed)
        examined.seen.append(seen)
        self.decoded.append(reference)
        examined.problems += (
            Problem("repaired", reason, split, key, detail, samples=(number,))
            for reason, detail in sample.notes
        )
        examined.problems += (
            Problem("suspect", reason, split, key, detail, boxes=boxes, samples=(number,))
            for reason, detail, boxes in _suspicions(reference, sample, record, in_mask, needs)
        )


def _suspicions(
    reference: Reference,
    sample: Sample,
    record: Array,
    in_mask: list[int],
    needs: frozenset[str],
) -> Iterator[Suspicion]:
    yield from suspect_picture(sample.image, record["grey"])
    if sample.original and not reference.window:
        yield from suspect_location(sample.original.file, sample.original.format)
    if in_mask:
        yield from suspect_mask(in_mask)
    dataset = _dataset(reference)
    if len(sample.objects):
        yield from suspect_boxes(sample.objects, dataset.classes)
    may_lack_file = dataset.listed_as(reference).source in _LABEL_FILE_IS_OPTIONAL
    if "boxes" in needs and may_lack_file and reference.annotation is None:
        yield Suspicion("no_label_file", "it has no label file, so it is taken to hold no object")


def _count(tally: Tally, sample: Sample, regions: Regions | None) -> list[int]:
    """Returns the classes that it has counted."""
    pixels = (
        dict(zip(regions.classes.tolist(), regions.pixels.tolist(), strict=True)) if regions else {}
    )
    classes: list[int] = sample.objects.classes.tolist() or [one for one in pixels if one != IGNORE]
    classes += [sample.label] if sample.label >= 0 else sample.labels
    for number in classes:
        tally.classes[number] += 1
    for number, count in pixels.items():
        tally.mask_pixels[number] += count
    for width, height in box_sides(sample.objects).tolist():
        tally.box_sizes[int(math.log2(max(1, width * height))) // 2] += 1
    if sample.text:
        tally.text_lengths[len(sample.text)] += 1
    return classes
