"""Ultralytics folders, described by their YAML file."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ..._codecs import documents
from ..._codecs.images import SUFFIXES
from ..._errors import DataError, RunError, UsageError
from ..._model import split_names
from ..._storage import paths
from ..common import class_lists, probing, splits
from ..common.base import Listing, Request
from . import label_files
from .label_files import Entry
from .label_lines import Stated

SUPPLIES = label_files.SUPPLIES
OPTIONS = frozenset({"images", "classes"})

_SUFFIXES = (".yaml", ".yml")
_CLASS_KEYS = re.compile(r"""^\W*(names|nc)["']?\s*:""", re.MULTILINE)
_SPLIT_KEYS = re.compile(r"""^\W*(train|val|test)\w*["']?\s*:""", re.MULTILINE)
_NOTHING = ("", "null", "~", "None")
_MOST_POINTS = 10_000


def _descriptions(request: Request) -> list[str]:
    if request.is_file:
        return probing.given(request, *_SUFFIXES)
    tree = request.tree
    heads = {path: probing.head(request, path) for path in probing.candidates(request, *_SUFFIXES)}
    with_classes = [path for path, head in heads.items() if _CLASS_KEYS.search(head)]
    # A model's file has `nc` too.
    with_splits = [path for path in with_classes if _SPLIT_KEYS.search(heads[path])]
    own = [path for path in with_splits if paths.parent(path) == request.root]
    # One that lies with images describes its own folder; one in configs/ describes ours.
    apart = [path for path in with_splits if not tree.has_files(paths.parent(path), SUFFIXES)]
    return own or apart or [path for path in with_classes if paths.parent(path) == request.root]


def fits(request: Request) -> bool:
    return bool(_descriptions(request))


class Description(NamedTuple):
    path: str
    document: dict[str, Any]
    entries: dict[str, list[str]]
    """The folders or lists of each split, as they are written."""

    def locate(self, request: Request, split: str) -> list[str]:
        base = str(self.document.get("path", ""))
        return [_locate(request, self.path, base, one) for one in self.entries[split]]

    def places(self, request: Request, splits: Iterable[str]) -> list[str]:
        """Those of the entries that exist."""
        base = str(self.document.get("path", ""))
        entries = (one for split in splits for one in self.entries[split])
        return [p for one in entries if (p := next(_places(request, self.path, base, one), None))]

    def classes(self, request: Request) -> Sequence[str]:
        classes = request.classes or _classes(self.document, self.path)
        if "" in classes:
            request.warn(f"class {classes.index('')} has no name in {paths.name(self.path)}")
        return classes


def describe(request: Request) -> Description:
    found = _descriptions(request)
    if len(found) != 1:
        listed = f" ({', '.join(map(request.relative, found))})" if found else ""
        raise UsageError(
            f"{request.input} holds {len(found)} dataset YAML files{listed}; point --input at one"
        )
    [path] = found
    document = documents.read_yaml(request.tree.file(path), typed=False)
    if not isinstance(document, dict):
        raise DataError(f"{path} must be a mapping with `train`, `val` and `names`")
    named = {*split_names.splits_among(document), *request.named_splits}
    entries = {
        name: list(map(str, value if isinstance(value, list) else [value]))
        for name, value in document.items()
        if name in named and value and value not in _NOTHING
    }
    if not entries:
        raise DataError(f"{path} names no split; add `train:` or `val:` with a folder")
    _refuse_unsupported(document, path)
    is_one_place = all(places == next(iter(entries.values())) for places in entries.values())
    if is_one_place and not (request.wanted_split or request.only_splits):
        # Ultralytics needs a `val`, so a dataset without one names its only folder twice.
        entries = dict([next(iter(entries.items()))])
    return Description(path, document, entries)


def _refuse_unsupported(document: dict[str, Any], path: str) -> None:
    if (bands := str(document.get("channels", ""))) not in (*_NOTHING, "1", "3"):
        raise DataError(
            f"{path} says that its images have {bands} channels; only grey and RGB are supported, "
            "not more than three bands"
        )
    if {"depth_scale", "max_depth"} & document.keys() or document.get("task") == "depth":
        raise DataError(f"{path} describes depth maps, which are not supported")


def read(request: Request) -> Listing:
    path, document, entries = description = describe(request)
    split, chosen = splits.choose_names(request, entries)
    request.used.add(path)
    # A small dataset may give one folder as both `train` and `val`.
    places = (place for name in chosen for place in description.locate(request, name))
    own = [Entry(place) for place in dict.fromkeys(places)]
    others = description.places(request, (name for name in entries if name not in chosen))
    classes = description.classes(request)
    _compare_class_files(request, path, own, tuple(classes))
    stated = _stated(document, path)
    listing = label_files.listing(request, own, others, classes, split, stated)
    if not stated.points:
        return listing
    names = _point_names(document, stated.points) or listing.keypoint_names
    order = _flip_order(document, path, stated.points) if "keypoints" in request.needs else ()
    return dataclasses.replace(
        listing, keypoint_names=names or [*map(str, range(stated.points))], flip_order=order
    )


def _locate(request: Request, description: str, base: str, entry: str) -> str:
    found = list(dict.fromkeys(_places(request, description, base, entry)))
    if not found:
        expected = paths.join(request.root, "/".join(_parts(entry)))
        raise DataError(
            f"{description} names {entry!r}, but {expected} does not exist; correct the path"
        )
    inside = [place for place in found if place.startswith(f"{request.root}/")]
    if inside and found[0] != inside[0] and inside[0].endswith("/".join(_parts(entry))):
        request.warn(
            f"{paths.name(description)} leads out of the dataset with {entry!r}, and is followed, "
            f"as Ultralytics does; {request.relative(inside[0])} is not read"
        )
    return found[0]


def _parts(entry: str) -> list[str]:
    return [part for part in entry.replace("\\", "/").split("/") if part not in ("", ".", "..")]


def _places(request: Request, description: str, base: str, entry: str) -> Iterator[str]:
    """Where an entry exists: first as Ultralytics looks for it, then below the YAML file.

    That is the stated path, and then the same without a leading `../`. `path` and the entries often
    describe another machine.
    """
    tree, parts = request.tree, _parts(entry)
    start = paths.join(paths.parent(description), "" if base in _NOTHING else base)
    stated = [paths.join(start, entry), paths.join(start, entry.removeprefix("../"))]
    if not paths.is_local(request.root):
        bucket = "/".join(request.root.split("/")[:3])
        stated = [place for place in stated if place.startswith(f"{bucket}/")]
    # Never cut down to `images`, or `train/images` could become any other split's.
    shortest = 2 if parts and parts[-1].lower() == "images" else 1
    tails = (parts[first:] for first in range(max(1, len(parts) - shortest + 1)))
    # The end of a `path` that is gone may still be there, as `data` of `/Users/me/project/data`.
    way = _parts("" if base in _NOTHING else base)
    ends = ([*way[first:], *parts] for first in reversed(range(len(way))))
    for place in (
        *stated,
        *(paths.join(request.root, "/".join(one)) for one in (parts, *ends, *tails)),
    ):
        try:
            if tree.folder(place) or tree.file(place).exists:
                yield place
        except RunError:  # Another's home, perhaps.
            if place.startswith(f"{request.root}/"):
                raise


def _compare_class_files(
    request: Request, description: str, entries: list[Entry], classes: tuple[str, ...]
) -> None:
    """Labelling programs leave theirs with the labels. Ultralytics never reads it."""
    folders = [label_files.label_folder(request, entry) for entry in entries]
    for folder in dict.fromkeys((request.root, *folders)):
        try:
            files = class_lists.class_files_in(request, folder)
        except DataError:
            continue
        for file in files:
            if file.names == classes[: len(file.names)]:
                request.used.add(file.path)
            elif not request.classes and set(file.names) & set(classes):
                request.warn(
                    f"{request.relative(file.path)} numbers the classes otherwise than "
                    f"{paths.name(description)}, which is followed; pass it as --classes if the "
                    "labels were made with it"
                )


def _stated(document: dict[str, Any], path: str) -> Stated:
    task = str(document.get("task", ""))
    if (shape := document.get("kpt_shape")) is None or shape in _NOTHING:
        return Stated(task)
    points, values = map(str, shape) if isinstance(shape, list) and len(shape) == 2 else ("", "")
    if not (points.isdecimal() and 0 < float(points) <= _MOST_POINTS and values in ("2", "3")):
        raise DataError(f"{path}: `kpt_shape` must be [number of keypoints, 2 or 3]")
    return Stated(task, int(points), int(values))


def _point_names(document: dict[str, Any], count: int) -> list[str]:
    """`kpt_names` has a list for each class. Lists that differ name no point of the dataset."""
    given = document.get("kpt_names")
    first, *rest = list(given.values()) if isinstance(given, dict) and given else [given]
    if not isinstance(first, list) or len(first) != count or any(one != first for one in rest):
        return []
    return list(map(str, first))


def _flip_order(document: dict[str, Any], path: str, count: int) -> list[int]:
    if not (given := document.get("flip_idx")) or given in _NOTHING:
        return []
    if not isinstance(given, list) or sorted(map(str, given)) != sorted(map(str, range(count))):
        raise DataError(f"{path}: `flip_idx` must hold each number from 0 to {count - 1} once")
    return list(map(int, given))


def _classes(document: dict[str, Any], path: str) -> list[str]:
    names, count = document.get("names"), str(document.get("nc", ""))
    if isinstance(names, dict):
        if set(names) != set(map(str, range(len(names)))):
            raise DataError(f"{path}: `names` must number its classes from 0, without gaps")
        names = [names[str(number)] for number in range(len(names))]
    if not names and count.isdecimal() and len(count) < 7:
        names = [str(number) for number in range(int(count))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise DataError(f"{path} needs `names`, a list of classes; or pass --classes")
    if count.isdecimal() and int(count) != len(names):
        raise DataError(f"{path}: `nc` is {count} but `names` has {len(names)}; make them agree")
    return names
