"""What a source is given, and what it returns."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from ..._errors import BadSample
from ..._model import split_names
from ..._model.reference import BoxForm, File, Reference, Skip
from ..._storage import paths, relative_paths
from ..._storage.tree import Tree
from .usage import Usage


class Part(NamedTuple):
    """A run of samples that any worker can list: `load(items)` gives one reference for each."""

    items: Sequence[Any]
    load: Callable[[Any], Iterable[Reference]]

    def followed_by(self, change: Callable[[Reference], Reference]) -> "Part":
        """`change` runs on the worker, so it must be importable by name."""
        return Part(self.items, partial(_changed, self.load, change))


def _changed(
    load: Callable[[Any], Iterable[Reference]], change: Callable[[Reference], Reference], items: Any
) -> Iterable[Reference]:
    return map(change, load(items))


@dataclass(frozen=True)
class Listing:
    """A source's answer: the references, in the order for evaluation, and the class names.

    `boxes` says how `Annotation.box` is to be read: as pixel `corners`, or as `fractions` of the
    image. `complete`, if given, runs on many workers and finishes each run of references; it
    must be importable by name.

    `labels` are the kinds that the dataset has, of `mask`, `boxes`, `segments`, `keypoints`,
    `corners`, `text` and `label`. `flip_order` gives the point that each keypoint becomes in a
    mirror; without it, names with `left` and `right` are paired.

    With `is_multi_label`, each reference has `labels` in place of one `label`. `class_info` holds,
    by name, what else is known of a class. `left_out` names what no reference carries.
    """

    references: Iterable[Reference] = ()
    classes: Sequence[str] = ()
    split: str | None = None
    boxes: BoxForm = "corners"
    complete: Callable[[list[Reference]], Iterable[Reference]] = list
    labels: Collection[str] | None = None
    keypoint_names: Sequence[str] = ()
    flip_order: Sequence[int] = ()
    is_multi_label: bool = False
    class_info: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    left_out: Sequence[str] = ()
    _class_ids: Sequence[int] = ()
    _box_classes: Sequence[str] = ()
    _image_bits: int | None = None
    _label_frame: str | None = None
    """As `--label-frame`, where the format settles it."""
    _has_mask_ids: bool = False
    """Whether its masks are known to hold class ids, as those do that we wrote."""
    _mask_ids: Mapping[int, int] = field(default_factory=dict)
    """The class of each value in a mask that does not stand for itself."""
    _parts: Iterable[Part] = ()
    """Instead of `references`, where there are too many for one worker to name."""

    def followed_by(self, change: Callable[[Reference], Reference]) -> "Listing":
        """`change` runs on the workers, on each completed reference."""
        complete = partial(_changed, self.complete, change)
        parts = self._parts and (part.followed_by(change) for part in self._parts)
        return dataclasses.replace(self, complete=complete, _parts=parts)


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
    _is_file: bool = False
    _tree: Tree = field(default_factory=Tree)

    @property
    def root(self) -> str:
        """The input if it is a folder, or else the folder that holds it."""
        return paths.parent(self.input) if self._is_file else self.input

    def file(self, path: str) -> File:
        """The file at `path`, absolute or from `root`. One that is missing makes a bad sample."""
        return self._tree.file(paths.join(self.root, path))


class SplitList(NamedTuple):
    path: str
    keys: list[str]
    parts: int
    """How many of a path's last parts a key holds."""


@dataclass
class Notes:
    """What a source has told about the input while it read it."""

    splits: tuple[str, ...] = ()
    chosen: tuple[str, ...] = ()
    lists: Mapping[str, SplitList] = field(default_factory=dict)
    """The lists that divide a dataset whose layout has no splits."""
    unlabelled: set[str] = field(default_factory=set)
    """Images that were named for lacking a label. They are left over all the same."""
    warnings: list[str] = field(default_factory=list)
    heads: dict[str, str] = field(default_factory=dict)
    """The starts of the files that were last looked at, since many sources look at the same."""


@dataclass(frozen=True, kw_only=True)
class Request(SourceRequest):
    """The request as the built-in sources see it."""

    used: Usage
    implied_split: str | None = None
    index: str | None = None
    input_boxes: str | None = None
    columns: Sequence[str] = ()
    """The metadata that batches are to hold."""
    parsed: Mapping[str, Any] = field(default_factory=dict)
    """By path, the label files that workers have already parsed."""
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
    def is_file(self) -> bool:
        return self._is_file

    @property
    def wanted_split(self) -> str | None:
        return self.split or self.implied_split

    @property
    def named_splits(self) -> list[str]:
        return split_names.listed_in(self.split)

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

    def relative(self, path: str) -> str:
        return relative_paths.from_root(path, self.root, self.images)

    def wrappers(self) -> list[str]:
        """The folders from just above the root up to the one that the user named."""
        above, folder = [], self.root
        while folder.startswith(f"{self.top}/"):
            folder = paths.parent(folder)
            above.append(folder)
        return above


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


def counted(counts: Mapping[str, int]) -> list[str]:
    """For `left_out`, such as `polylines (3)`."""
    return [f"{what} ({count:,})" for what, count in sorted(counts.items()) if count]
