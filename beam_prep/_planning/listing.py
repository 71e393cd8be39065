"""From an input to references: one worker names the samples, and many complete them."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from msgspec.structs import replace

from .._errors import DataError
from .._formats import holds_masks
from .._job.job import Job
from .._model.reference import Dataset, File, Reference, Skip
from .._model.settings import Settings
from .._recipes.recipe import Recipe
from .._sources import SOURCES, in_words, leftovers, named_reader, own, split_lists, splits
from .._sources.base import Listing, Part, Request, SplitsKnown
from .._sources.box_classes import under_mask_classes
from .._sources.class_files import BACKGROUND, UNLABELLED, read_classes
from .._sources.detection import Reading, detect, locate, refuse_partial
from .._sources.keypoints import flip_order
from .._sources.mask_values import settle_mask_values
from .._sources.outputs import outputs_within
from .._storage.folder_files import Folders
from .._storage.tree import Tree

_REFERENCES_IN_PART = 256


def open_listing(
    job: Job, walked: Mapping[str, Folders] | None = None, parsed: Mapping[str, Any] | None = None
) -> tuple[Dataset, Iterator[tuple[int, Part]]]:
    """The dataset's facts, and its parts, each with the index of its first sample."""
    settings = job.settings
    source, request = reading = reading_of(job, request_of(job, walked, parsed))
    listing = named_reader(source, job.recipe.needs)(request)
    if source not in SOURCES:
        listing = own.checked(source, listing, request)
    dataset = _dataset(reading, listing, settings)
    references: Iterable[Reference] = islice(_of_split(reading, listing), settings.limit)
    if "mask" in request.needs and "mask" in dataset.labels:
        references, classes, values, colours = settle_mask_values(
            request, settings.mask_values, references, dataset.classes
        )
        dataset = replace(dataset, classes=classes, mask_values=values, mask_colours=colours)
        if dataset.box_classes and not listing._parts:
            dataset, references = under_mask_classes(request, dataset, references)
    parts = listing._parts or _parts_of(_accounted(request, references), listing.complete)
    class_ids = listing._class_ids
    is_drawn = "mask" in request.required and "mask" not in dataset.labels
    if is_drawn and not (
        dataset.classes and dataset.classes[0].lower() in (*BACKGROUND, UNLABELLED)
    ):
        dataset, class_ids = replace(dataset, classes=("background", *dataset.classes)), ()
        parts = (Part(part.items, partial(_after_background, part.load)) for part in parts)
    dataset = replace(
        dataset,
        class_ids=tuple(class_ids or range(1, len(dataset.classes) + 1)),
        warnings=tuple(request.notes.warnings),
    )
    return dataset, _numbered(job, reading, parts)


def input_splits(job: Job) -> tuple[str, ...]:
    """The input's splits, as `Dataset.splits` gives them, without reading any."""
    request = dataclasses.replace(request_of(job), split=None, only_splits=True)
    source, request = reading_of(job, request)
    if source in SOURCES:
        with suppress(SplitsKnown):
            SOURCES[source].read(request)
    return splits.without_overlaps(request.notes.splits)


def reading_of(job: Job, request: Request) -> Reading:
    named = job.settings.source
    source, request = locate(named, request) if named else detect(request)
    if "mask" in request.required and source in SOURCES:  # It may be drawn from outlines.
        outlines = SOURCES[source].SUPPLIES & {"boxes", "segments"}
        if "segments" in outlines:
            request = dataclasses.replace(request, needs=request.needs | outlines)
    return Reading(source, request)


def _dataset(reading: Reading, listing: Listing, settings: Settings) -> Dataset:
    source, request = reading
    labels = frozenset(SOURCES[source].SUPPLIES if listing.labels is None else listing.labels)
    # A set without a box is judged once all its samples are counted.
    missing = request.required - labels - {"boxes"} - ({"mask"} if "segments" in labels else set())
    # An empty input lacks every label, and is better told that it is empty.
    if (lacking := in_words(missing)) and (listing._parts or any(True for _ in listing.references)):
        raise DataError(
            f"the recipe needs {lacking}, but {request.input}, read as {source}, has none; "
            "choose another recipe, --split or --source"
        )
    return Dataset(
        source,
        safe_split(listing.split or request.split),
        request.root,
        tuple(listing.classes or request.classes or ()),
        boxes=listing.boxes,
        labels=tuple(sorted(labels)),
        keypoint_names=tuple(listing.keypoint_names),
        flip_order=tuple(listing.flip_order) or flip_order(listing.keypoint_names),
        splits=splits.without_overlaps(request.notes.splits),
        image_bits=settings.image_bits or listing._image_bits,
        max_pixels=settings.max_pixels,
        box_classes=tuple(listing._box_classes),
    )


def own_dataset(input: str, settings: Settings) -> Dataset:
    """For references that a user's pipeline made itself."""
    classes = _given_classes(settings, Tree()) or ()
    split = safe_split(settings.split)
    return Dataset("custom", split, input, classes, tuple(range(1, len(classes) + 1)))


def safe_split(split: str | None) -> str:
    # The split starts file names, so nothing in it may lead out of the output folder.
    return re.sub(r"[^\w-]+", "_", split or "").strip("_")[:50] or "data"


def _given_classes(
    settings: Settings, tree: Tree, *, for_masks: bool = False
) -> tuple[str, ...] | None:
    path = settings.classes
    return None if path is None else read_classes(tree.given(path), for_masks=for_masks)


def request_of(
    job: Job, walked: Mapping[str, Folders] | None = None, parsed: Mapping[str, Any] | None = None
) -> Request:
    """`walked` and `parsed` are the folders and label files that workers have already read."""
    settings, tree = job.settings, Tree(outputs_within(job.output), walked)
    is_file = tree.given(job.input).exists
    for flag, folder in (
        ("--input", None if is_file else job.input),
        ("--images", settings.images),
    ):
        if folder:
            tree.mount(folder)
            if tree.folder(folder) != folder:
                raise DataError(f"{folder} does not exist or is empty; check {flag}")
    return Request(
        job.input,
        settings.split,
        settings.images,
        _given_classes(settings, tree, for_masks="mask" in job.recipe.needs),
        job.recipe.needs | job.recipe.wants,
        job.recipe.implied_split,
        settings.index,
        is_file,
        tree,
        parsed or {},
        required=job.recipe.needs,
        is_guessed=not settings.source,
        keeps_masks="mask" in job.recipe.needs | job.recipe.wants and holds_masks(settings.format),
    )


def _of_split(reading: Reading, listing: Listing) -> Iterable[Reference]:
    """The source's references, less those of other splits where it cannot tell them apart."""
    source, request = reading
    notes, wanted = request.notes, request.wanted_split
    if notes.lists and notes.chosen:
        return split_lists.members(request.tree, listing.references, notes.lists, notes.chosen)
    # Folders may be classes called `train` and `test`.
    is_whole = not notes.splits and source in SOURCES and source != "class-folders"
    if is_whole and wanted and splits.standard_name(wanted) in ("train", "val", "test"):
        return split_lists.refusing_mixture(listing.references, request.root, wanted)
    return listing.references


def _accounted(request: Request, references: Iterable[Reference]) -> Iterator[Reference]:
    for reference in references:
        if reference.skip and reference.skip.reason == "no_annotation":
            request.notes.unlabelled.add(reference.image.path)
        else:
            split_lists.use_files_of(request.tree, reference)
        yield reference


def _parts_of(
    listed: Iterable[Reference], complete: Callable[[list[Reference]], Iterable[Reference]]
) -> Iterator[Part]:
    references = _with_unique_keys(listed)
    while run := list(islice(references, _REFERENCES_IN_PART)):
        yield Part(run, complete)


def _after_background(
    load: Callable[[Any], Iterable[Reference]], items: object
) -> Iterator[Reference]:
    for reference in load(items):
        objects = tuple(replace(one, label=one.label + 1) for one in reference.objects)
        yield replace(reference, objects=objects)


def _with_unique_keys(references: Iterable[Reference]) -> Iterator[Reference]:
    seen: set[str] = set()
    for reference in references:
        key, path = _printable(reference.key), _printable(reference.image.path)
        if (key, path) != (reference.key, reference.image.path):
            skip = Skip("bad_name", f"the name of {path} is not UTF-8; rename it")
            if reference.skip and reference.skip.reason == "unused_file":
                skip = replace(reference.skip, detail=_printable(reference.skip.detail))
            reference = Reference(key, File(path), skip=skip)
        elif key in seen or not key:
            fact = f"has the key {key!r}, as an earlier sample does" if key else "has no key"
            reference = replace(reference, skip=Skip("duplicate_key", f"{path} {fact}"))
        seen.add(key)
        yield reference


def _printable(text: str) -> str:
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _numbered(job: Job, reading: Reading, parts: Iterable[Part]) -> Iterator[tuple[int, Part]]:
    start, limit = 0, job.settings.limit
    for part in parts:
        items = part.items if limit is None else part.items[: limit - start]
        if items:
            yield start, Part(items, part.load)
        start += len(items)
        if start == limit:
            return
    if not start:
        raise DataError(
            f"{job.input} lists no samples as a {reading.source} dataset; check --input and --split"
        )
    # They come last, so that no sample's index depends on them.
    for part in _parts_of(_unused(job.settings, reading), list):
        yield start, part
        start += len(part.items)


def _unused(settings: Settings, reading: Reading) -> Iterator[Reference]:
    source, request = reading
    if request.is_file or source not in SOURCES:  # What a user's own source reads is not known.
        return iter(())
    for path in settings.locations.values():
        request.tree.use_file(path)
    left = leftovers.find(request, request.top)
    if not settings.source:
        refuse_partial(reading, left)
    unnamed = (path for path in left.files if path not in request.notes.unlabelled)
    return leftovers.references(request, unnamed)


def load_part(recipe: Recipe, dataset: Dataset, start: int, part: Part) -> Iterator[Reference]:
    """One reference for each item, marked if it is to be skipped."""
    objection = recipe.arrangement.objection
    needs_mask = "mask" in recipe.labels_from(dataset) and "mask" in dataset.labels
    skips_empty = recipe.skips_empty
    references = list(part.load(part.items))
    if len(references) != len(part.items):
        raise DataError(
            f"the source gave {len(references)} references for {len(part.items)} samples"
        )
    for index, reference in enumerate(references, start):
        reference.index, reference.dataset = index, dataset
        if reference.skip is None:
            may_lack_mask = bool(dataset.box_classes) and reference.mask is None
            reference.skip = _missing_file(reference, needs_mask and not may_lack_mask)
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
