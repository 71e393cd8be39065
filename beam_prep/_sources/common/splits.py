"""Finding an input's splits, and choosing those that are to be read."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from ..._codecs.images import SUFFIXES
from ..._errors import UsageError
from ..._model import split_names
from ..._storage import paths
from . import split_lists
from .base import Request

T = TypeVar("T")

_MOST_SPLITS = 20


class SplitsKnown(Exception):
    """Ends the reading of a request that asked only for the splits."""


def folders_in(
    request: Request, folder: str, is_alike: Callable[[str], bool] | None = None
) -> dict[str, str]:
    """The folders in `folder` that are splits; or else itself, under no name.

    A split is named like one, or by `--split`. Beside one, so is each folder that `is_alike`.
    """
    named = {paths.name(child): child for child in request.tree.folders(folder)}
    known = {*split_names.splits_among(named), *named.keys() & request.named_splits}
    if not known:
        return {"": folder}
    return {
        name: child
        for name, child in named.items()
        if name in known or (is_alike and is_alike(child))
    }


def of_file(request: Request, path: str) -> str:
    """The split that a list file stands for: a part of its name, or else its folder."""
    folder = paths.parent(path)
    fallback = "" if folder == request.root else paths.name(folder)
    return split_names.split_in(paths.stem(path)) or fallback


def files_by_name(request: Request, files: Iterable[str]) -> dict[str, str]:
    """List files by their split, or by their path where two would share one."""
    named = [(of_file(request, path), path) for path in files]
    names = [name for name, _ in named]
    # Beside others, a file without a name could never be chosen.
    is_clear = {name: names.count(name) == 1 and (name or len(names) == 1) for name in names}
    return {
        name if is_clear[name] else paths.without_suffix(request.relative(path)): path
        for name, path in named
    }


def on_path(request: Request, path: str) -> str:
    """The outermost folder on the way to `path` that is a split; or "" if none is."""
    folder = request.images if path.startswith(f"{request.images}/") else request.root
    for name in paths.relative(path, folder or "").split("/")[:-1]:
        if name in folders_in(request, folder or ""):
            return name
        folder = f"{folder}/{name}"
    return ""


def word_on_path(request: Request, path: str) -> str:
    """The split that a folder on the way mentions, as `training` in `ch4_training_images`."""
    return next(filter(None, map(split_names.split_in, request.relative(path).split("/")[:-1])), "")


def files_by_folder(request: Request, files: Iterable[str]) -> dict[str, list[str]]:
    by_folder = defaultdict(list)
    for path in files:
        by_folder[paths.parent(path)].append(path)
    grouped: dict[str, list[str]] = defaultdict(list)
    for own in by_folder.values():
        grouped[on_path(request, own[0])] += own
    return dict(grouped)


def describes_root(request: Request, files: Sequence[str]) -> bool:
    """Whether some of `files` are the input's own, and not those of whole datasets within it."""
    own = {request.root, *folders_in(request, request.root).values()}
    folders = set(map(paths.parent, files))
    return any(folder in own or not request.tree.has_files(folder, SUFFIXES) for folder in folders)


def choose(request: Request, found: Mapping[str, T]) -> tuple[str, list[T]]:
    """The name to write under, and the splits to read: one, or several for `a,b`.

    Values that are paths are accounted for: files always, and folders of the other splits.
    """
    notes = request.notes
    if list(found) == [""] and not request.is_file:
        notes.lists = split_lists.find(request)
        request.used.add(*(one.path for one in notes.lists.values()))
    notes.splits = tuple(notes.lists or filter(None, found))
    if request.only_splits:
        raise SplitsKnown
    if notes.lists and request.wanted_split not in (None, split_lists.WHOLE):
        name, listed = _chosen(request, list(notes.lists))
        notes.chosen, chosen = tuple(listed), [""]
    else:
        name, chosen = _chosen(request, list(found))
        notes.chosen = tuple(filter(None, chosen))
    own = [place for one in chosen for place in _places(found[one])]
    for place in (place for value in found.values() for place in _places(value)):
        if not any(f"{mine}/".startswith(f"{place}/") for mine in own):
            request.used.add(place)
        else:
            request.used.add_file(place)
    return name, [found[one] for one in chosen]


def choose_names(request: Request, names: Iterable[str]) -> tuple[str, list[str]]:
    """`choose` for a source that keeps its splits by name."""
    return choose(request, {name: name for name in names})


def _chosen(request: Request, names: list[str]) -> tuple[str, list[str]]:
    wanted = request.wanted_split
    if names == [""]:
        return _name_of_whole(request, wanted), names
    if wanted and (matches := split_names.find(wanted, names)):
        return wanted, matches
    has_val = any(split_names.standard_name(name) == "val" for name in names)
    is_training = wanted == "train" and not request.split
    if is_training and not has_val and (matches := split_names.find("trainval", names)):
        return matches[0], matches
    if len(names) == 1 and not request.split:
        _doubt_only_split(request, names[0])
        return names[0], names
    fact = f"has no split {wanted!r}" if wanted else "holds several splits"
    listed = ", ".join(name for name in names if name)
    if request.notes.lists:
        listed += f", or {split_lists.WHOLE} for all"
    raise UsageError(f"{request.input} {fact}; pass --split with one of: {listed}")


def _name_of_whole(request: Request, wanted: str | None) -> str:
    own = paths.name(request.root).removesuffix(".zip")
    if request.wrapper:
        way = paths.relative(request.root, request.wrapper).split("/")
        own = next((name for name in way if split_names.is_split(name)), "")
        if own and request.split and not split_names.find(request.split, [own]):
            raise UsageError(f"{request.wrapper} has no split {request.split!r}, only {own!r}")
    if len(request.named_splits) > 1:
        raise UsageError(f"{request.input} has no splits, so it has no {request.split!r} to join")
    if split_names.is_split(own) and not request.split:
        _doubt_only_split(request, own)
        return own
    if _is_evaluating(request) and wanted != split_lists.WHOLE and not split_names.is_split(own):
        request.warn(
            "the input has no splits, so all of it was used for validation; "
            "--resplit sets a part aside"
        )
    return wanted or split_lists.WHOLE


def _is_evaluating(request: Request) -> bool:
    return split_names.standard_name(request.implied_split or "") == "val"


def _doubt_only_split(request: Request, name: str) -> None:
    standard = split_names.standard_name(name)
    if _is_evaluating(request) and standard in ("train", "trainval"):
        raise UsageError(
            f"this is a validation recipe, but the only split of {request.input} is {name!r}; "
            f"set a part aside with --resplit, or pass --split {name} to evaluate on training data"
        )
    if request.implied_split == "train" and standard in ("val", "test"):
        request.warn(
            f"this is a training recipe, but the only split is {name!r}; "
            f"pass --split {name} if you mean to train on it"
        )


def _places(value: object) -> list[str]:
    """The paths among a split's description."""
    parts = value if isinstance(value, list | tuple) else [value]
    return [one for one in parts if isinstance(one, str) and (one[:1] == "/" or "://" in one)]


def by_column(
    request: Request, rows: Iterable[T], value_of: Callable[[T], object]
) -> dict[str, list[T]] | None:
    """The rows by their value in a `split` column; None if that does not divide them."""
    groups = defaultdict(list)
    for row in rows:
        value = value_of(row)
        groups["" if value is None else str(value)].append(row)
    is_named = any(split_names.is_split(name) or name in request.named_splits for name in groups)
    if not is_named and not 1 < len(groups) <= _MOST_SPLITS:
        return None
    return {name or "unassigned": own for name, own in groups.items()}
