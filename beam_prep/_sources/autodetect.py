"""Finding the one reading of an input that its files support."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from .._codecs.images import SUFFIXES
from .._errors import DataError, UsageError
from .._model import split_names
from .._storage import paths
from . import unread_labels
from .classification import class_folders
from .common import splits, unused_files
from .common.base import Request
from .registry import EXPORTS, SOURCES, YIELDS_TO, can_outline, lacking

# Nearly any folder of images fits these, so they are tried when no other source fits.
LAST_RESORTS = ("class-folders", "images")
_WRAPPER_DEPTH = 4
_FOLDERS_IN_WRAPPER = 24
"""A folder with more than these holds samples or classes, not datasets."""
_FEW_PICTURES = 10


class Reading(NamedTuple):
    source: str
    request: Request
    """Its input is the dataset, which may lie below the folder that the user named."""


def detect(request: Request) -> Reading:
    """The source whose layout the input has, and which supplies what the recipe needs."""
    request = _in_zipped_output(request)
    if SOURCES["pack"].fits(request):
        return Reading("pack", request)
    able = [name for name in SOURCES if not lacking(name, request.required)]
    labelled = [name for name in able if name not in LAST_RESORTS]
    if request.required == {"label"} and class_folders.is_evident(request):
        found = _search(request, ["label-table", "imagefolder"], depth=0)
    elif not request.needs and SOURCES["images"].fits(request):
        # With no label to read, an export's own list adds nothing to its images.
        found = _search(request, [name for name in labelled if name not in EXPORTS])
    else:
        found = _search(request, labelled)
    if not found and "mask" in request.required:
        outlined = [name for name in SOURCES if name not in able and can_outline(name)]
        found = _search(request, outlined)
    if len(found) > 1:
        _refuse_several(request, found)
    return found[0] if found else _last_resort(request, able)


def locate(source: str, request: Request) -> Reading:
    """Where in the input a dataset of the source that the user named lies."""
    request = _in_zipped_output(request)
    found = _search(request, [source]) if source in SOURCES else []
    if len(found) > 1:
        _refuse_several(request, found)
    return found[0] if found else Reading(source, request)


def _search(request: Request, names: Sequence[str], depth: int = _WRAPPER_DEPTH) -> list[Reading]:
    """The readings of the input itself, or else those of the folders in it."""
    fitting = [name for name in names if SOURCES[name].fits(request)]
    best = [name for name in fitting if not YIELDS_TO.get(name, set()).intersection(fitting)]
    folders = [] if request.is_file or not depth else request.tree.folders(request.input)
    # Without labels to look for, only a plain wrapper is no part of the dataset.
    may_descend = len(folders) <= _FOLDERS_IN_WRAPPER if request.needs else _sole_folder(request)
    below = []
    if _is_zipped_folder(request, folders) or (may_descend and not best):
        below = [one for f in folders for one in _search(request.within(f), names, depth - 1)]
    return below or [Reading(name, request) for name in best]


def _in_zipped_output(request: Request) -> Request:
    """A search passes over our own outputs, but one that is all that a zip holds is meant."""
    if request.is_file or request.tree.folders(request.input):
        return request
    outputs = request.tree.all_folders(request.input)
    return request.within(outputs[0]) if _is_zipped_folder(request, outputs) else request


def _is_zipped_folder(request: Request, folders: Sequence[str]) -> bool:
    """Zipping a folder wraps it, which must change neither the keys nor the split's name."""
    if paths.suffix(request.input) != ".zip" or len(folders) != 1:
        return False
    files = request.tree.files(request.input, request.tree.suffixes(request.input))
    return not unused_files.data_files(files) and not split_names.is_split(paths.name(folders[0]))


def _sole_folder(request: Request) -> str | None:
    """The one folder that holds all the images, unless it is a split."""
    tree = request.tree
    if request.is_file or tree.files(request.input, SUFFIXES):
        return None
    folders = tree.folders(request.input)
    if len(folders) > 1:
        folders = [folder for folder in folders if tree.has_files(folder, SUFFIXES)]
    if len(folders) != 1 or paths.name(folders[0]) in request.named_splits:
        return None
    return None if split_names.is_split(paths.name(folders[0])) else folders[0]


def _is_wrapper(request: Request, folder: str) -> bool:
    """Rather than a class, which has images of its own, and more than a cover."""
    tree = request.tree
    own = len(tree.files(folder, SUFFIXES))
    return not own or own < sum(tree.has_files(child, SUFFIXES) for child in tree.folders(folder))


def _last_resort(request: Request, able: Sequence[str]) -> Reading:
    inner = request
    while (folder := _sole_folder(inner)) and _is_wrapper(request, folder):
        inner = inner.within(folder)
    wants_classes = "label" in request.needs and "class-folders" in able
    if wants_classes and SOURCES["class-folders"].fits(inner):
        is_odd = request.required and class_folders.has_layout_names(inner)
        if is_odd and _of_other_labels(inner, able):
            _refuse_unknown(request, able)
        return Reading("class-folders", inner)
    if "images" not in able or not SOURCES["images"].fits(request):
        _refuse_unknown(request, able)
    has_splits = list(splits.folders_in(inner, inner.input)) != [""]
    return Reading("images", inner if has_splits else request)


def is_doubtful_guess(reading: Reading) -> bool:
    """Whether folders became classes only because no labels were found."""
    source, request = reading
    return source == "class-folders" and (
        not request.required or class_folders.has_layout_names(request)
    )


def _refuse_several(request: Request, found: Sequence[Reading]) -> NoReturn:
    if len({reading.request.input for reading in found}) == 1:
        names = " and ".join(reading.source for reading in found)
        raise UsageError(f"{found[0].request.input} fits {names}; choose one with --source")
    raise UsageError(
        f"{request.top} holds several datasets: {', '.join(map(_describe, found))}; "
        "point --input at one, or give an --input for each"
    )


def _describe(reading: Reading) -> str:
    request = reading.request
    place = paths.relative(f"{request.input}/", request.top) or "the top folder"
    return f"{place} ({reading.source})"


def _refuse_unknown(request: Request, able: Sequence[str]) -> NoReturn:
    """Say what is there, and what the sources that come nearest miss."""
    wanted = lacking("images", request.required) or "images"
    lines = [f"found no samples with {wanted} in {request.input}"]
    if files := unused_files.all_files(request):
        lines.append(f"It holds {unused_files.describe(request, files)}")
    if zips := [path for path in files if paths.suffix(path) == ".zip"]:
        lines.append(f"To read {request.relative(zips[0])}, give the zip itself as --input")
    hints = (getattr(SOURCES[name], "missing", lambda _: None)(request) for name in able)
    fitting = _of_other_labels(request, able)
    if not fitting and (known := unread_labels.explanation(request, files, only_foreign=True)):
        lines.append(known)
    else:
        lines += filter(None, hints)
    if fitting:
        lines.append(f"It fits {fitting[0].source}, which has no {wanted}: choose another recipe")
    lines.append(f"Point --input at a dataset in one of these layouts: {', '.join(able)}")
    raise DataError(". ".join(lines))


def _of_other_labels(request: Request, able: Sequence[str]) -> list[Reading]:
    """The readings whose labels the recipe cannot use."""
    others = [name for name in SOURCES if name not in (*able, *LAST_RESORTS)]
    try:
        return _search(request, others)
    except (DataError, UsageError):
        return []


def refuse_partial(reading: Reading, left: unused_files.Leftovers) -> None:
    """Stop a guessed reading that leaves a second dataset, or most of the images, over."""
    request = reading.request
    remedy = (
        "point --input at the part that you mean, or give an --input for each; "
        f"--source {reading.source} goes on without the rest"
    )
    able = [name for name in SOURCES if not lacking(name, request.required)]
    labelled = [name for name in able if name not in LAST_RESORTS]
    # A split that the dataset does not describe, such as COCO's test2017/, is no sign of that.
    folders = [folder for folder in left.folders if not split_names.is_split(paths.name(folder))]
    for folder in folders[:_FOLDERS_IN_WRAPPER]:
        if not request.needs or not request.tree.has_files(folder, SUFFIXES):
            continue
        rest = dataclasses.replace(request.within(folder), images=None)
        if others := _search(rest, labelled, _WRAPPER_DEPTH - 1):
            used = unused_files.describe(request, _used_pictures(request, left), most=2)
            raise UsageError(
                f"{request.top} holds several datasets: the {reading.source} one"
                f"{f' of {used}' if used else ''}, and "
                f"{', '.join(map(_describe, others))}; {remedy}"
            )
    strays = [path for folder in folders for path in request.tree.files_below(folder, SUFFIXES)]
    if len(strays) < _FEW_PICTURES:
        return
    used_pictures = _used_pictures(request, left)
    # Nor are depth maps, masks and thumbnails, which are named after their images.
    stems = {stem for path in used_pictures for stem in _stems(path)}
    strays = [path for path in strays if stems.isdisjoint(_stems(path))]
    if len(strays) > max(len(used_pictures), _FEW_PICTURES - 1):
        raise UsageError(
            f"read as {reading.source}, {request.top} has {len(used_pictures):,} images, and "
            f"more are left over: {unused_files.describe(request, strays)}; {remedy}"
        )


def _used_pictures(request: Request, left: unused_files.Leftovers) -> list[str]:
    unused = set(left.files)
    return [path for path in request.tree.files_below(request.top, SUFFIXES) if path not in unused]


def _stems(path: str) -> list[str]:
    """A name, and what is left of a longer one without its last word."""
    stem = paths.stem(path)
    start, _, ending = stem.rpartition("_")
    return [stem, start] if start and not ending.isdecimal() else [stem]
