"""What a source is given, and what it returns."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from msgspec.structs import replace

from .. import _storage
from .._codecs import documents, limits
from .._errors import BadSample, DataError, UsageError
from .._model.reference import File, Reference, Skip
from .._storage import paths
from .._storage.tree import Tree

T = TypeVar("T")

_SPLIT = re.compile(r"(train|val|test)(?:ing|id|idation)?[_-]?(?:\d{4})?", re.IGNORECASE)
_CLASS_FILES = re.compile(
    r"(.*classes|class_names|label_list|labelmap|labels)\.txt|.*\.names|_darknet\.labels",
    re.IGNORECASE,
)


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
    """

    references: Iterable[Reference] = ()
    classes: Sequence[str] = ()
    split: str | None = None
    boxes: Literal["corners", "stored_corners", "extents", "fractions"] = "corners"
    complete: Callable[[list[Reference]], Iterable[Reference]] = list
    _class_ids: Sequence[int] = ()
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
    """Which of `mask`, `boxes`, `segments`, `text` and `label` the recipe reads."""
    _implied_split: str | None = None
    _index: str | None = None
    _is_file: bool = False
    _tree: Tree = field(default_factory=Tree)

    @property
    def root(self) -> str:
        """The input if it is a folder, or else the folder that holds it."""
        return paths.parent(self.input) if self._is_file else self.input

    def file(self, path: str) -> File:
        """The file at `path`, absolute or from `root`. One that is missing makes a bad sample."""
        return self._tree.file(paths.join(self.root, path))


class Request(SourceRequest):
    """The request, with the helpers that the built-in sources share."""

    @property
    def tree(self) -> Tree:
        return self._tree

    @property
    def index(self) -> str | None:
        return self._index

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
        size = min(self.tree.file(path).size, 1 << 16)
        data = _storage.read(path, 0, size) if size > 0 else b""
        return data.replace(b"\0", b"").replace(b"\r", b"\n").decode("ascii", "ignore")

    def split_folders(self, folder: str) -> dict[str, str]:
        """The folders in `folder` that are named like splits; or else itself, under no name."""
        named = {paths.name(child): child for child in self.tree.folders(folder)}
        splits = {
            name: child for name, child in named.items() if is_split(name) or name == self.split
        }
        return splits or {"": folder}

    def split_of(self, path: str) -> str:
        """The split that a list file stands for: a word in its name, or else its folder."""
        words = re.split(r"[^a-zA-Z0-9]+", paths.stem(path))
        folder = paths.parent(path)
        fallback = "" if folder == self.root else paths.name(folder)
        return next((word for word in words if is_split(word)), fallback)

    def by_split(self, files: Iterable[str]) -> dict[str, str]:
        """List files by their split, or by their path where two would share one."""
        named = [(self.split_of(path), path) for path in files]
        names = [name for name, _ in named]
        return {
            name if names.count(name) == 1 else paths.without_suffix(self.relative(path)): path
            for name, path in named
        }

    def choose(self, splits: Mapping[str, T]) -> tuple[str, list[T]]:
        """The name to write under, and the splits to read: one, or two for `train_val`."""
        wanted = self.split or self._implied_split
        if list(splits) == [""]:
            own = paths.name(self.root)
            return self.split or (own if is_split(own) else wanted) or "data", [splits[""]]
        for words in ([wanted], wanted.split("_")) if wanted else ():
            matches = [_match(word, splits) for word in words]
            if None not in matches:
                return str(wanted), [splits[str(name)] for name in matches]
        if len(splits) == 1 and not self.split:
            return next(iter(splits)), list(splits.values())
        fact = f"has no split {wanted!r}" if wanted else "holds several splits"
        names = ", ".join(name for name in splits if name)
        raise UsageError(f"{self.input} {fact}; pass --split with one of: {names}")

    def relative(self, path: str) -> str:
        return paths.relative(paths.relative(path, self.images or ""), self.root)

    def class_file(self, *folders: str) -> tuple[str, ...] | None:
        """The names from `--classes`, or else from the first class file in `folders`."""
        if self.classes is not None:
            return self.classes
        for folder in folders:
            files = self.tree.files(folder, (".txt", ".names", ".labels"))
            found = [path for path in files if is_class_file(path)]
            if len(found) > 1:
                names = ", ".join(map(paths.name, found))
                raise UsageError(f"{folder} holds several class files ({names}); pass --classes")
            if found:
                return read_classes(self.tree.file(found[0]))
        return None


def _most_telling(files: list[str]) -> list[str]:
    if len(files) <= 32:
        return files
    return [f for f in files if re.search(r"annotation|^gt\.|^instances", paths.name(f).lower())][
        :32
    ]


def is_split(name: str) -> bool:
    return bool(_SPLIT.fullmatch(name))


def is_class_file(path: str) -> bool:
    return bool(_CLASS_FILES.fullmatch(paths.name(path)))


def _match(word: str, names: Iterable[str]) -> str | None:
    """`val` also finds `valid`, `Validation` or `val2017`, if only one of them is there."""
    if word in names:
        return word

    def plain(name: str) -> str:
        match = _SPLIT.fullmatch(name)
        return (match[1] if match else name).lower()

    alike = [name for name in names if plain(name) == plain(word)]
    return alike[0] if len(alike) == 1 and not word[-1:].isdigit() else None


def read_classes(file: File) -> tuple[str, ...]:
    """One name a line. CVAT's comments and colours, and labelme's `__ignore__`, are not names."""
    lines = (line for _, line in documents.read_lines(file, limits.SAMPLE_ANNOTATION_BYTES))
    if paths.name(file.path) == "labelmap.txt":
        lines = (line.split(":")[0] for line in lines if not line.startswith("#"))
    if not (names := tuple(line for line in lines if line != "__ignore__")):
        raise DataError(f"{file.path} names no class; write one name on each line")
    return names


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
