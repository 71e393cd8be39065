"""What a source is given, and what it returns."""

import dataclasses
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from msgspec.structs import replace

from ... import _storage
from ..._errors import BadSample, DataError, UsageError
from ..._model import split_names
from ..._model.reference import File, Reference, Skip
from ..._storage import paths, relative_paths
from ..._storage.tree import Tree
from . import class_files, split_lists
from .class_files import ClassFile, is_class_file, read_class_file
from .split_lists import SplitList

T = TypeVar("T")

_CLASS_FILE_DEPTH = 3
_TELLING = re.compile(r"annotation|^gt\.|^instances", re.IGNORECASE)


class Part(NamedTuple):
    """A run of samples that any worker can list: `load(items)` gives one reference for each."""

    items: Sequence[Any]
    load: Callable[[Any], Iterable[Reference]]


@dataclass(frozen=True)
class Listing:
    """A source's answer: the references, in the order for evaluation, and the class names.

    `boxes` says how `Annotation.box` is to be read: as pixel `corners`, or as `fractions` of the
    picture. `complete`, if given, runs on many workers and finishes each run of references; it
    must be importable by name.

    `labels` are the kinds that the dataset has, of `mask`, `boxes`, `segments`, `keypoints`,
    `corners`, `text` and `label`. `flip_order` gives the point that each keypoint becomes in a
    mirror; without it, names with `left` and `right` are paired.
    """

    references: Iterable[Reference] = ()
    classes: Sequence[str] = ()
    split: str | None = None
    boxes: Literal["corners", "stored_corners", "extents", "fractions"] = "corners"
    complete: Callable[[list[Reference]], Iterable[Reference]] = list
    labels: Collection[str] | None = None
    keypoint_names: Sequence[str] = ()
    flip_order: Sequence[int] = ()
    is_multi_label: bool = False
    _class_ids: Sequence[int] = ()
    _box_classes: Sequence[str] = ()
    _image_bits: int | None = None
    _parts: Iterable[Part] = ()
    """Instead of `references`, where there are too many for one worker to name."""


@dataclass(frozen=True)
class SourceRequest:
    """What the user asked a source for."""

    input: str
    """As given, made absolute: a folder or a file."""
    split: str | None = None
    images: str | None = None
    classes: tuple[str, ...] | None = None
    """The names in `--classes`."""
    needs: frozenset[str] = frozenset()
    """The kinds of label that the recipe reads, if the dataset has them."""
    _implied_split: str | None = None
    _index: str | None = None
    _is_file: bool = False
    _tree: Tree = field(default_factory=Tree)
    _parsed: Mapping[str, Any] = field(default_factory=dict)

    @property
    def root(self) -> str:
        """The input if it is a folder, or else the folder that holds it."""
        return paths.parent(self.input) if self._is_file else self.input

    def file(self, path: str) -> File:
        """The file at `path`, absolute or from `root`. One that is missing makes a bad sample."""
        return self._tree.file(paths.join(self.root, path))


@dataclass
class Notes:
    """What a source has told about the input while it read it."""

    splits: tuple[str, ...] = ()
    chosen: tuple[str, ...] = ()
    lists: Mapping[str, SplitList] = field(default_factory=dict)
    """The lists that divide a dataset whose layout has no splits."""
    unlabelled: set[str] = field(default_factory=set)
    """Pictures that were named for lacking a label. They are left over all the same."""
    warnings: list[str] = field(default_factory=list)


class SplitsKnown(Exception):
    """Ends the reading of a request that asked only for the splits."""


@dataclass(frozen=True)
class Request(SourceRequest):
    """The request, with the helpers that the built-in sources share."""

    required: frozenset[str] = frozenset()
    """The part of `needs` that the recipe cannot do without."""
    is_guessed: bool = True
    """False if `--source` named the source, which then reads what it would otherwise doubt."""
    only_splits: bool = False
    keeps_masks: bool = False
    """Whether the recipe reads masks and the output's format can hold them."""
    wrapper: str | None = None
    """The folder that the user named, if the dataset was found below it."""
    notes: Notes = field(default_factory=Notes)

    @property
    def tree(self) -> Tree:
        return self._tree

    @property
    def index(self) -> str | None:
        return self._index

    @property
    def is_file(self) -> bool:
        return self._is_file

    @property
    def wanted_split(self) -> str | None:
        return self.split or self._implied_split

    @property
    def top(self) -> str:
        """The root as the user gave it."""
        return self.wrapper or self.root

    def within(self, folder: str) -> "Request":
        """The request for a dataset that lies in `folder`, below the input."""
        return dataclasses.replace(self, input=folder, _is_file=False, wrapper=self.top)

    def warn(self, warning: str) -> None:
        """Say what looks wrong with the whole input. Paths in it must be relative."""
        if warning not in self.notes.warnings:
            self.notes.warnings.append(warning)

    def use(self, *found: str) -> None:
        """Account for files or folders that no reference names, such as another split's."""
        for place in found:
            self.tree.use(place)

    def given(self, *suffixes: str) -> list[str]:
        """The input itself, if it is a file with one of `suffixes`."""
        return [self.input] if self._is_file and paths.suffix(self.input) in suffixes else []

    def candidates(self, *suffixes: str) -> list[str]:
        """The input file; or the files with `suffixes` in the input folder and those just below."""
        if self._is_file:
            return self.given(*suffixes)
        found = (self.tree.files(f, suffixes) for f in (self.root, *self.tree.folders(self.root)))
        # A folder full of them holds one for each picture, and none for the dataset.
        return [path for files in found for path in _most_telling(files)]

    def head(self, path: str) -> str:
        """The start of a file, enough to tell its kind in whatever encoding it is."""
        data = _storage.read_start(self.tree.file(path), 1 << 16)
        return data.replace(b"\0", b"").replace(b"\r", b"\n").decode("ascii", "ignore")

    def split_folders(
        self, folder: str, is_alike: Callable[[str], bool] | None = None
    ) -> dict[str, str]:
        """The folders in `folder` that are splits; or else itself, under no name.

        A split is named like one, or by `--split`. Beside one, so is each folder that `is_alike`.
        """
        named = {paths.name(child): child for child in self.tree.folders(folder)}
        known = {*split_names.splits_among(named), *named.keys() & {self.split}}
        if not known:
            return {"": folder}
        return {
            name: child
            for name, child in named.items()
            if name in known or (is_alike and is_alike(child))
        }

    def split_of(self, path: str) -> str:
        """The split that a list file stands for: a part of its name, or else its folder."""
        folder = paths.parent(path)
        fallback = "" if folder == self.root else paths.name(folder)
        return split_names.split_in(paths.stem(path)) or fallback

    def by_split(self, files: Iterable[str]) -> dict[str, str]:
        """List files by their split, or by their path where two would share one."""
        named = [(self.split_of(path), path) for path in files]
        names = [name for name, _ in named]
        # Beside others, a file without a name could never be chosen.
        is_clear = {name: names.count(name) == 1 and (name or len(names) == 1) for name in names}
        return {
            name if is_clear[name] else paths.without_suffix(self.relative(path)): path
            for name, path in named
        }

    def choose(self, found: Mapping[str, T]) -> tuple[str, list[T]]:
        """The name to write under, and the splits to read: one, or two for `train_val`.

        Values that are paths are accounted for: files always, and folders of the other splits.
        """
        notes = self.notes
        if list(found) == [""] and not self.is_file:
            notes.lists = split_lists.find(self.tree, self.images or self.root, self.top)
            self.use(*(one.path for one in notes.lists.values()))
        notes.splits = tuple(notes.lists or filter(None, found))
        if self.only_splits:
            raise SplitsKnown
        if notes.lists and self.wanted_split not in (None, split_lists.WHOLE):
            name, listed = self._chosen(list(notes.lists))
            notes.chosen, chosen = tuple(listed), [""]
        else:
            name, chosen = self._chosen(list(found))
            notes.chosen = tuple(filter(None, chosen))
        own = [place for one in chosen for place in _places(found[one])]
        for place in (place for value in found.values() for place in _places(value)):
            if not any(f"{mine}/".startswith(f"{place}/") for mine in own):
                self.use(place)
            else:
                self.tree.use_file(place)
        return name, [found[one] for one in chosen]

    def _chosen(self, names: list[str]) -> tuple[str, list[str]]:
        wanted = self.wanted_split
        if names == [""]:
            return self._name_of_whole(wanted), names
        if wanted and (matches := split_names.find(wanted, names)):
            return wanted, matches
        has_val = any(split_names.standard_name(name) == "val" for name in names)
        is_training = wanted == "train" and not self.split
        if is_training and not has_val and (matches := split_names.find("trainval", names)):
            return matches[0], matches
        if len(names) == 1 and not self.split:
            self._doubt_training_on(names[0])
            return names[0], names
        fact = f"has no split {wanted!r}" if wanted else "holds several splits"
        listed = ", ".join(name for name in names if name)
        if self.notes.lists:
            listed += f", or {split_lists.WHOLE} for all"
        raise UsageError(f"{self.input} {fact}; pass --split with one of: {listed}")

    def _name_of_whole(self, wanted: str | None) -> str:
        own = paths.name(self.root).removesuffix(".zip")
        if self.wrapper:
            way = paths.relative(self.root, self.wrapper).split("/")
            own = next((name for name in way if split_names.is_split(name)), "")
            if own and self.split and not split_names.find(self.split, [own]):
                raise UsageError(f"{self.wrapper} has no split {self.split!r}, only {own!r}")
        if self.split or not split_names.is_split(own):
            return wanted or split_lists.WHOLE
        self._doubt_training_on(own)
        return own

    def _doubt_training_on(self, name: str) -> None:
        if self._implied_split == "train" and split_names.standard_name(name) in ("val", "test"):
            self.warn(
                f"this is a training recipe, but the only split is {name!r}; "
                f"pass --split {name} if you mean to train on it"
            )

    def relative(self, path: str) -> str:
        return relative_paths.from_root(path, self.root, self.images)

    def class_list(self, by_split: Mapping[str, Iterable[str]]) -> tuple[str, ...]:
        """`--classes`, or else the names of all splits, each once, those of training first."""
        if self.classes is not None:
            return self.classes
        names = (name for split in split_names.training_first(by_split) for name in by_split[split])
        return tuple(dict.fromkeys(names))

    def class_file(self, *folders: str) -> tuple[str, ...] | None:
        """The names from `--classes`, or else from the first class file in `folders` or above."""
        if self.classes is not None:
            return self.classes
        found = self.class_file_in(*folders, *self.wrappers())
        return found.names if found else None

    def wrappers(self) -> list[str]:
        """The folders from just above the root up to the one that the user named."""
        above, folder = [], self.root
        while folder.startswith(f"{self.top}/"):
            folder = paths.parent(folder)
            above.append(folder)
        return above

    def class_file_in(self, *folders: str) -> ClassFile | None:
        """The class file of the first of `folders` that has one."""
        for folder in folders:
            files = self.class_files_in(folder)
            if len({(file.names, file.ids) for file in files}) > 1:
                names = ", ".join(paths.name(file.path) for file in files)
                raise UsageError(f"{folder} holds several class files ({names}); pass --classes")
            if files:
                self.use(*(file.path for file in files))
                return files[0]
        return None

    def class_files_in(self, folder: str) -> list[ClassFile]:
        found = self.tree.files(folder, class_files.SUFFIXES)
        return [read_class_file(self.tree.file(path)) for path in found if is_class_file(path)]

    def class_files_below(self) -> list[ClassFile]:
        """For a dataset that keeps them in none of the usual places."""
        found, level = [], [self.root]
        for _ in range(_CLASS_FILE_DEPTH):
            level = [child for folder in level for child in self.tree.folders(folder)]
            for folder in level:
                with suppress(DataError):  # So far from its place, it may be something else.
                    found += self.class_files_in(folder)
        return found


def _places(value: object) -> list[str]:
    """The paths among a split's description."""
    parts = value if isinstance(value, list | tuple) else [value]
    return [one for one in parts if isinstance(one, str) and (one[:1] == "/" or "://" in one)]


def _most_telling(files: list[str]) -> list[str]:
    if len(files) <= 32:
        return files
    return [path for path in files if _TELLING.search(path.rpartition("/")[2])][:32]


def numeric_id(text: str) -> int | None:
    """An id as a number, if it is one that the records' 64 bits can hold."""
    return int(text) if text.isdecimal() and len(text) < 19 else None


def stated_size(height: float | None, width: float | None) -> tuple[int, int] | None:
    """None for the zeros and other placeholders that exporters write."""
    if height and width and 1 <= height < 2**31 and 1 <= width < 2**31:
        return int(height), int(width)
    return None


def rejected(reference: Reference, problem: BadSample) -> Reference:
    return replace(reference, skip=Skip(problem.reason, problem.detail))


def unpaired(key: str, file: File, missing: str) -> Reference:
    """Half a sample. It is named, but is no fault: people keep parts of datasets."""
    skip = Skip(f"no_{missing}", f"{file.path} has no {missing} to go with it", bad=False)
    return Reference(key, file, skip=skip)
