"""From an input to references: one worker names the samples, and many complete them."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec.structs import replace

from .. import _storage
from .._errors import DataError, UsageError
from .._job.job import Job
from .._model.reference import Dataset, File, Reference, Skip
from .._model.settings import Settings
from .._recipes.recipe import Recipe
from .._sources import SOURCES, detect, named_reader
from .._sources.base import Listing, Part, Request, read_classes
from .._sources.mask_values import settle_mask_values
from .._storage.tree import Tree

_REFERENCES_IN_PART = 256


def open_listing(job: Job) -> tuple[Dataset, Iterator[tuple[int, Part]]]:
    """The dataset's facts, and its parts, each with the index of its first sample."""
    request = _request(job)
    source = job.settings.source or detect(request)
    listing = named_reader(source, job.recipe.needs)(request)
    if not isinstance(listing, Listing):
        raise UsageError(f"{source} returned {type(listing).__name__}, not a beam_prep.Listing")
    classes = tuple(listing.classes or request.classes or ())
    split = _safe_split(listing.split or request.split)
    labels = tuple(sorted(SOURCES[source].SUPPLIES if source in SOURCES else request.needs))
    dataset = Dataset(source, split, request.root, classes, (), listing.boxes, labels)
    references: Iterable[Reference] = islice(listing.references, job.settings.limit)
    if "mask" in job.recipe.labels_from(dataset):
        references, classes, values, colours = settle_mask_values(
            request, job.settings.mask_values, references, classes
        )
        dataset = replace(dataset, classes=classes, mask_values=values, mask_colours=colours)
    class_ids = tuple(listing._class_ids or range(1, len(classes) + 1))
    dataset = replace(dataset, class_ids=class_ids, image_bits=job.settings.image_bits)
    parts = listing._parts or _parts_of(references, listing)
    return dataset, _numbered(job, parts, source)


def own_dataset(input: str, settings: Settings) -> Dataset:
    """For references that a user's pipeline made itself."""
    classes = _given_classes(settings) or ()
    split = _safe_split(settings.split)
    return Dataset("custom", split, input, classes, tuple(range(1, len(classes) + 1)))


def _safe_split(split: str | None) -> str:
    # The split starts file names, so nothing in it may lead out of the output folder.
    return re.sub(r"[^\w-]+", "_", split or "").strip("_")[:50] or "data"


def _given_classes(settings: Settings) -> tuple[str, ...] | None:
    path = settings.classes
    return None if path is None else read_classes(_storage.stat(path))


def _request(job: Job) -> Request:
    settings, tree = job.settings, Tree()
    is_file = _storage.stat(job.input).exists
    for flag, folder in (
        ("--input", None if is_file else job.input),
        ("--images", settings.images),
    ):
        if folder and tree.folder(folder) != folder:
            raise DataError(f"{folder} does not exist or is empty; check {flag}")
    return Request(
        job.input,
        settings.split,
        settings.images,
        _given_classes(settings),
        job.recipe.needs,
        job.recipe.implied_split,
        settings.index,
        is_file,
        tree,
    )


def _parts_of(listed: Iterable[Reference], listing: Listing) -> Iterator[Part]:
    references = _with_unique_keys(listed)
    while run := list(islice(references, _REFERENCES_IN_PART)):
        yield Part(run, listing.complete)


def _with_unique_keys(references: Iterable[Reference]) -> Iterator[Reference]:
    seen: set[str] = set()
    for reference in references:
        key, path = _printable(reference.key), _printable(reference.image.path)
        if (key, path) != (reference.key, reference.image.path):
            skip = Skip("bad_name", f"the name of {path} is not UTF-8; rename it")
            reference = Reference(key, File(path), skip=skip)
        elif key in seen or not key:
            fact = f"has the key {key!r}, as an earlier sample does" if key else "has no key"
            reference = replace(reference, skip=Skip("duplicate_key", f"{path} {fact}"))
        seen.add(key)
        yield reference


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _numbered(job: Job, parts: Iterable[Part], source: str) -> Iterator[tuple[int, Part]]:
    start, limit = 0, job.settings.limit
    for part in parts:
        items = part.items if limit is None else part.items[: limit - start]
        if items:
            yield start, Part(items, part.load)
        start += len(items)
        if start == limit:
            break
    if not start:
        raise DataError(
            f"{job.input} lists no samples as a {source} dataset; check --input and --split"
        )


def load_part(recipe: Recipe, dataset: Dataset, start: int, part: Part) -> Iterator[Reference]:
    """One reference for each item, marked if it is to be skipped."""
    objection = recipe.arrangement.objection
    needs_mask, skips_empty = "mask" in recipe.labels_from(dataset), recipe.skips_empty
    references = list(part.load(part.items))
    if len(references) != len(part.items):
        raise DataError(
            f"the source gave {len(references)} references for {len(part.items)} samples"
        )
    for index, reference in enumerate(references, start):
        reference.index, reference.dataset = index, dataset
        if reference.skip is None:
            reference.skip = _missing_file(reference, needs_mask)
        if reference.skip is None and (found := objection(reference)):
            reference.skip = Skip(found.reason, found.detail, False, found.characters)
        if reference.skip is None and skips_empty and all(one.crowd for one in reference.objects):
            reference.skip = Skip("no_objects", "it has no object to train on", bad=False)
        yield reference


def _missing_file(reference: Reference, needs_mask: bool) -> Skip | None:
    if reference.image.size < 0:
        return Skip("missing_file", f"{reference.image.path} does not exist")
    if needs_mask and reference.mask is None:
        return Skip("missing_file", f"{reference.image.path} has no mask")
    if needs_mask and reference.mask and not reference.mask.exists:
        return Skip("missing_file", f"its mask {reference.mask.path} does not exist")
    return None
