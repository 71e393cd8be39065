"""The label files that Ultralytics and Darknet share: one for each image, in fractions."""

import heapq
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import NamedTuple

from msgspec.structs import replace

from ... import _storage
from ..._codecs import documents
from ..._codecs.images import SUFFIXES
from ..._errors import BadSample, DataError
from ..._model.reference import Change, File, Reference, Skip
from ..._storage import paths
from ..common import image_lookup, outside, splits, unused_files
from ..common.base import Listing, Request, rejected, unpaired
from ..common.class_files import is_class_file
from ..common.probing import probes
from . import label_lines
from .label_lines import LineForm, Stated

SUPPLIES = frozenset({"boxes", "segments", "keypoints", "corners"})

_LAST_IMAGES = re.compile(r"^(.*)/images/", re.IGNORECASE | re.DOTALL)
_SAMPLED_FILES = 48
_SAMPLED_LINES = 50


class Entry(NamedTuple):
    """A folder of images, or a file that lists images."""

    path: str
    labels: str | None = None
    """The folder of their label files, where that is not the usual one."""
    positions: tuple[int, ...] | None = None
    """Where the classes of its own class file are in the dataset's list."""


class _Found(NamedTuple):
    entry: Entry
    images: list[File]
    labels: list[File | None]


def listing(
    request: Request,
    entries: Sequence[Entry],
    others: Iterable[str],
    classes: Sequence[str],
    split: str,
    stated: Stated | None = None,
) -> Listing:
    """The samples of `entries`. `others` are the folders and lists of the other splits."""
    found = [_find(request, entry) for entry in entries]
    references = _references(request, found, others)
    files = [file for one in found for file in one.labels if file]
    form = label_lines.decide(_some_lines(files), stated or Stated())
    labels = form.labels if files else set()
    if "boxes" not in request.needs:
        return Listing(references, classes, split, labels=labels)
    if form.has_confidence or form.has_track_id:
        columns = "a confidence and a track id" if form.has_track_id else "a confidence"
        request.warn(f"label lines end in {columns}, as a model's predictions do")
    own = {f"{entry.path}/": entry.positions for entry in entries if entry.positions is not None}
    if form.is_oriented and request.required & {"segments", "mask"}:
        labels |= {"segments"}  # Four corners are an outline too.
    needs = request.required | (request.needs & labels)
    complete = partial(_with_labels, form, len(classes), own, needs)
    names = [str(number) for number in range(form.points)]
    return Listing(references, classes, split, "fractions", complete, labels, names)


def images_of(request: Request, place: str) -> list[File]:
    """`place` is a folder or a list."""
    tree = request.tree
    if folder := tree.folder(place):
        images = [tree.file(path) for path in tree.files_below(folder, SUFFIXES)]
        outside.name(request, "images", (image.path for image in images))
        return images
    request.used.add(place)
    outside.name(request, "lists", [place])
    names, folders = _listed(request, place)
    return list(
        map(image_lookup.locator(request, names, folders, splits.of_file(request, place)), names)
    )


def _find(request: Request, entry: Entry) -> _Found:
    entry = entry._replace(path=request.tree.folder(entry.path) or entry.path)
    images = images_of(request, entry.path)
    labels = [label_file(request, image.path, entry) for image in images]
    if images and "boxes" in request.required and not any(labels):
        expected = next(_places(images[0].path, entry))
        raise DataError(f"no image in {entry.path} has a label file; expected, for one, {expected}")
    if "boxes" in request.needs and any(labels):
        _doubt_missing_labels(request, images, labels)
        outside.name(request, "labels", (label.path for label in labels if label))
    return _Found(entry, images, labels)


def _doubt_missing_labels(
    request: Request, images: Sequence[File], labels: Sequence[File | None]
) -> None:
    """An image without a label file has no objects. Of very many, that is hard to believe."""
    bare = [image.path for image, label in zip(images, labels, strict=True) if label is None]
    if not bare:
        return
    folders = {paths.parent(path) for path in bare}
    folders -= {paths.parent(one.path) for one, label in zip(images, labels, strict=True) if label}
    if folders or 2 * len(bare) > len(images):
        example = next((path for path in bare if paths.parent(path) in folders), bare[0])
        request.warn(
            f"{len(bare):,} of {len(images):,} images, such as {request.relative(example)}, have "
            "no label file, and are taken to show no object"
        )


def _listed(request: Request, path: str) -> tuple[list[str], list[str]]:
    """The names in a list, and the folders from which they may start."""
    names = [line for _, line in documents.read_lines(request.tree.file(path))]
    return names, [request.images] if request.images else [paths.parent(path), request.root]


def _some_lines(files: Sequence[File]) -> list[str]:
    """From all over the set, and from the largest files, where any outlines would be."""
    filled = [file for file in files if file.size > 0]
    largest = heapq.nlargest(_SAMPLED_FILES, filled, key=lambda file: file.size)
    chosen = list(dict.fromkeys((*probes(filled, _SAMPLED_FILES), *largest)))
    lines: list[str] = []
    for file, content in zip(
        chosen, _storage.ahead(map(documents.read_later, chosen)), strict=True
    ):
        with suppress(BadSample):  # It is named when its turn comes.
            own = [line for _, line in documents.parse_lines(file, content())]
            lines += probes(own, _SAMPLED_LINES) + ([max(own, key=len)] if own else [])
    return lines


def _references(
    request: Request, found: Sequence[_Found], others: Iterable[str]
) -> Iterator[Reference]:
    for entry, images, labels in found:
        for image, label in zip(images, labels, strict=True):
            key = paths.without_suffix(request.relative(image.path))
            skip = None
            if label and not label.exists and "boxes" in request.needs:
                skip = Skip("missing_file", f"{label.path} is a link to a file that is not there")
            yield Reference(key, image, annotation=label, skip=skip)
        if "boxes" in request.needs and request.tree.folder(entry.path):
            used = {label.path for label in labels if label}
            lists = {one.path for one in request.notes.lists.values()}
            spare = request.tree.files_below(label_folder(request, entry), (".txt",))
            for path in unused_files.data_files(path for path in spare if path not in used):
                if not is_class_file(path) and path not in lists:
                    yield unpaired(request.relative(path), request.tree.file(path), "image")
    own = [f"{one.entry.path}/" for one in found]
    for path in others:
        if not any(mine.startswith(f"{path}/") for mine in own):
            _use_other_split(request, path)


def _use_other_split(request: Request, path: str) -> None:
    if request.is_file or not path.startswith(f"{request.top}/"):
        return
    request.used.add(path)
    if request.tree.folder(path):
        request.used.add(label_folder(request, Entry(path)))
    else:
        with suppress(BadSample):  # It is refused when that split is read.
            image_lookup.use_listed(request, *_listed(request, path), _places)


def label_folder(request: Request, entry: Entry) -> str:
    usual = _in_labels(entry.path)
    return entry.labels or request.tree.folder(usual) or entry.path


@lru_cache(maxsize=64)
def _in_labels(folder: str) -> str:
    return _LAST_IMAGES.sub(r"\1/labels/", f"{folder}/", count=1).rstrip("/")


def _places(image: str, entry: Entry | None = None) -> Iterator[str]:
    folder, _, name = image.rpartition("/")
    name = f"{name.rpartition('.')[0] or name}.txt"
    if entry and entry.labels:
        yield f"{entry.labels}{folder.removeprefix(entry.path)}/{name}"
        return
    yield f"{_in_labels(folder)}/{name}"
    yield f"{folder}/{name}"
    if "/JPEGImages/" in image:
        yield f"{folder}/{name}".replace("/JPEGImages/", "/labels/")
    yield f"{_in_labels(folder)}/{paths.name(image)}.txt"


def label_file(request: Request, image: str, entry: Entry | None = None) -> File | None:
    """It does not exist if it is a link that leads nowhere, as DVC and git-annex leave them."""
    for place in _places(image, entry):
        if path := request.tree.spelt(place):
            return request.tree.file(path)
    return None


def _with_labels(
    form: LineForm,
    class_count: int,
    own_positions: dict[str, tuple[int, ...]],
    needs: frozenset[str],
    references: list[Reference],
) -> Iterator[Reference]:
    files = [reference.annotation or File("") for reference in references]
    contents = _storage.ahead(map(documents.read_later, files))
    for reference, file, content in zip(references, files, contents, strict=True):
        if reference.skip or not file.exists:  # No label file means no objects.
            yield reference
            continue
        own = (p for folder, p in own_positions.items() if reference.image.path.startswith(folder))
        positions = next(own, range(class_count))
        try:
            lines = list(documents.parse_lines(file, content()))
            objects = tuple(
                label_lines.annotation(line, f"{file.path} line {number}", form, positions, needs)
                for number, line in lines
            )
        except BadSample as problem:
            yield rejected(reference, problem)
        else:
            changes = _doubts(file, lines) if form.is_open else ()
            yield replace(reference, objects=objects, changes=changes)


def _doubts(file: File, lines: Iterable[tuple[int, str]]) -> tuple[Change, ...]:
    fact = (
        "was read as a box with a confidence and a track id, but could be a triangle; "
        "say which with `task: detect` or `task: segment` in a dataset YAML file"
    )
    return tuple(
        Change("ambiguous_line", f"{file.path} line {number} {fact}")
        for number, line in lines
        if len(line.split()) == 7
    )
