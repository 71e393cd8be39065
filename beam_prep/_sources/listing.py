"""From an input to its dataset's facts, and its samples in parts.

One worker names the samples, and many complete them.
"""

import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import msgspec
from msgspec.structs import replace

from .._errors import DataError
from .._model import split_names
from .._model.classes import ids_from_one, renumbered
from .._model.reference import Dataset, File, Reference, Skip
from .._model.settings import Settings
from .._output.formats import holds_masks
from .._storage import paths
from .._storage.folder_files import Folders
from .._storage.tree import Tree
from ..transforms._labels import in_words
from . import class_views, custom, label_frames, unread_labels
from .autodetect import LAST_RESORTS, Reading, detect, is_doubtful_guess, locate, refuse_partial
from .common import split_lists, unused_files
from .common.base import Listing, Part, Request
from .common.box_classes import under_mask_classes
from .common.class_files import read_classes
from .common.keypoints import flip_order
from .common.outputs import outputs_within
from .common.splits import SplitsKnown
from .common.usage import Usage
from .registry import SOURCES, named_reader, refuse_ignored_options
from .segmentation.mask_values import settle_mask_values
from .unfinished import refuse_unfinished
from .unread_labels import Tally

_REFERENCES_IN_PART = 256


@dataclasses.dataclass(frozen=True)
class Query:
    """What a job asks of one input."""

    input: str
    settings: Settings
    """With this input's own options, and the one split that is to be read."""
    needs: frozenset[str] = frozenset()
    """The kinds of label that it must have."""
    wants: frozenset[str] = frozenset()
    """Further kinds to read, if it has them."""
    implied_split: str | None = None
    output: str | None = None
    falls_back_to_masks: bool = False
    """As the recipe's."""


def open_listing(
    query: Query,
    walked: Mapping[str, Folders] | None = None,
    parsed: Mapping[str, Any] | None = None,
) -> tuple[Dataset, Iterator[tuple[int, Part]]]:
    """The dataset's facts, and its parts, each with the index of its first sample."""
    settings = query.settings
    source, request = reading = reading_of(query, request_of(query, walked, parsed))
    refuse_ignored_options(source, request, settings)
    listing = named_reader(source, query.needs)(request)
    if source not in SOURCES:
        listing = custom.checked(source, listing, request)
    tally = Tally(listing.complete is not list, counts_classes=not is_doubtful_guess(reading))
    if request.columns and "label" in request.required:
        listing = class_views.for_regression(request, listing)
    if "boxes" in request.needs and not listing._parts:
        listing = label_frames.settle(listing, settings.label_frame)
    dataset = _dataset(reading, listing, settings)
    references: Iterable[Reference] = islice(_of_split(reading, listing), settings.limit)
    if "mask" in request.needs and "mask" in dataset.labels:
        values = settings.mask_values or ("ids" if listing._has_mask_ids else None)
        dataset, references = settle_mask_values(request, values, dataset, references)
        if dataset.box_classes and not listing._parts:
            dataset, references = under_mask_classes(request, dataset, references)
    dataset = replace(dataset, class_ids=tuple(listing._class_ids) or ids_from_one(dataset.classes))
    parts = listing._parts or _parts_of(_accounted(request, references, tally), listing.complete)
    if query.falls_back_to_masks and {"segments", "label"} & {*dataset.labels} == {"segments"}:
        request = dataclasses.replace(request, required=request.required | {"mask"})
    dataset, positions = class_views.for_recipe(request, dataset)
    if positions is not None:
        parts = (part.followed_by(partial(renumbered, positions=positions)) for part in parts)
    dataset = replace(dataset, warnings=tuple(request.notes.warnings))
    return dataset, _numbered(query, reading, parts, tally)


def input_splits(query: Query) -> tuple[str, ...]:
    """The input's splits, as `Dataset.splits` gives them, without reading any."""
    request = dataclasses.replace(request_of(query), split=None, only_splits=True)
    source, request = reading_of(query, request)
    if source in SOURCES:
        with suppress(SplitsKnown):
            SOURCES[source].read(request)
    return split_names.without_overlaps(request.notes.splits)


def reading_of(query: Query, request: Request) -> Reading:
    named = query.settings.source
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
    missing = request.required - labels - {"boxes", "segments", "corners"}
    missing -= {"mask"} if "segments" in labels else set()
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
        splits=split_names.without_overlaps(request.notes.splits),
        image_bits=settings.image_bits or listing._image_bits,
        max_pixels=settings.max_pixels,
        box_classes=tuple(listing._box_classes),
        mask_colours=tuple(listing._mask_ids.items()),
        is_multi_label=listing.is_multi_label,
        class_info=tuple(
            (name, msgspec.json.encode(info, order="sorted").decode())
            for name, info in listing.class_info.items()
            if info
        ),
        left_out=tuple(listing.left_out),
    )


def safe_split(split: str | None) -> str:
    # The split starts file names, so nothing in it may lead out of the output folder.
    return re.sub(r"[^\w-]+", "_", split or "").strip("_")[:50] or "data"


def given_classes(
    settings: Settings, tree: Tree, *, for_masks: bool = False
) -> tuple[str, ...] | None:
    """The names in `--classes`."""
    if isinstance(settings.classes, str):
        return read_classes(tree.given(settings.classes), for_masks=for_masks)
    return settings.classes


def request_of(
    query: Query,
    walked: Mapping[str, Folders] | None = None,
    parsed: Mapping[str, Any] | None = None,
) -> Request:
    """`walked` and `parsed` are the folders and label files that workers have already read."""
    settings, tree = query.settings, Tree(outputs_within(query.output), walked)
    is_file = tree.given(query.input).exists
    for flag, folder in (
        ("--input", None if is_file else query.input),
        ("--images", settings.images),
    ):
        if folder:
            tree.cache.mount(folder)
            if tree.folder(folder) != folder:
                raise DataError(f"{folder} does not exist or is empty; check {flag}")
    if zipped := [one for one in tree.cache.archives if paths.is_within(query.input, one)]:
        tree.cache.confine(*zipped, *filter(None, [settings.images]))
    request = Request(
        query.input,
        settings.split,
        settings.images,
        given_classes(settings, tree, for_masks="mask" in query.needs),
        query.needs | query.wants,
        is_file,
        tree,
        used=Usage(tree),
        implied_split=query.implied_split,
        index=settings.index,
        input_boxes=settings.input_boxes,
        columns=settings.columns or (),
        parsed=parsed or {},
        required=query.needs,
        is_guessed=not settings.source,
        keeps_masks="mask" in query.needs | query.wants and holds_masks(settings.format),
    )
    refuse_unfinished(request)
    return request


def _of_split(reading: Reading, listing: Listing) -> Iterable[Reference]:
    """The source's references, less those of other splits where it cannot tell them apart."""
    source, request = reading
    notes, wanted = request.notes, request.wanted_split
    if notes.lists and notes.chosen:
        return split_lists.members(request, listing.references)
    # Folders may be classes called `train` and `test`.
    is_whole = not notes.splits and source in SOURCES and source != "class-folders"
    if is_whole and wanted and split_names.standard_name(wanted) in ("train", "val", "test"):
        return split_lists.refusing_mixture(listing.references, request.root, wanted)
    return listing.references


def _accounted(
    request: Request, references: Iterable[Reference], tally: Tally
) -> Iterator[Reference]:
    for reference in references:
        if request.needs:
            tally.add(reference)
        if reference.skip and reference.skip.reason == "no_annotation":
            request.notes.unlabelled.add(reference.image.path)
        else:
            request.used.add_sample(reference)
        yield reference


def _parts_of(
    listed: Iterable[Reference], complete: Callable[[list[Reference]], Iterable[Reference]]
) -> Iterator[Part]:
    references = _with_unique_keys(listed)
    while run := list(islice(references, _REFERENCES_IN_PART)):
        yield Part(run, complete)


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


def _numbered(
    query: Query, reading: Reading, parts: Iterable[Part], tally: Tally
) -> Iterator[tuple[int, Part]]:
    start, limit = 0, query.settings.limit
    for part in parts:
        items = part.items if limit is None else part.items[: limit - start]
        if items:
            yield start, Part(items, part.load)
        start += len(items)
        if start == limit:
            if reading.source in LAST_RESORTS:  # They read no label file, however far they go.
                _left_over(query.settings, reading, tally, is_whole=False)
            return
    if not start:
        raise DataError(
            f"{query.input} lists no samples as a {reading.source} dataset; "
            "check --input and --split"
        )
    unused = _left_over(query.settings, reading, tally, is_whole=True)
    # They come last, so that no sample's index depends on them.
    for part in _parts_of(unused_files.references(reading.request, unused), list):
        yield start, part
        start += len(part.items)


def _left_over(settings: Settings, reading: Reading, tally: Tally, *, is_whole: bool) -> list[str]:
    """The files to report as unused. If the source was only guessed, they may stop the run."""
    source, request = reading
    if request.is_file or source not in SOURCES:  # What a user's own source reads is not known.
        return []
    for path in settings.locations.values():
        request.used.add_file(path)
    left = unused_files.find(request, request.top)
    if request.is_guessed and is_whole:
        refuse_partial(reading, left)
    if request.is_guessed:
        unread_labels.refuse(request, source, tally, left.files)
    return [path for path in left.files if path not in request.notes.unlabelled]
