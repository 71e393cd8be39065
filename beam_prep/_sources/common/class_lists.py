"""Finding a dataset's class list: in `--classes`, in class files or in label maps."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..._errors import DataError, UsageError
from ..._model import split_names
from ..._model.classes import positions_in
from ..._storage import paths
from . import class_files, class_numbers, probing
from .base import Request
from .class_files import ClassFile, is_class_file, read_class_file, read_label_map

_CLASS_FILE_DEPTH = 3


def class_list(request: Request, by_split: Mapping[str, Iterable[str]]) -> tuple[str, ...]:
    """`--classes`, or else the names of all splits, each once, those of training first."""
    if request.classes is not None:
        return request.classes
    names = (name for split in split_names.training_first(by_split) for name in by_split[split])
    return tuple(dict.fromkeys(names))


def class_file(request: Request, *folders: str) -> tuple[str, ...] | None:
    """The names from `--classes`, or else from the first class file in `folders` or above."""
    if request.classes is not None:
        return request.classes
    found = class_file_in(request, *folders, *request.wrappers())
    return found.names if found else None


def class_file_in(request: Request, *folders: str) -> ClassFile | None:
    """The class file of the first of `folders` that has one."""
    for folder in folders:
        files = class_files_in(request, folder)
        if len({(file.names, file.ids) for file in files}) > 1:
            names = ", ".join(paths.name(file.path) for file in files)
            raise UsageError(f"{folder} holds several class files ({names}); pass --classes")
        if files:
            request.used.add(*(file.path for file in files))
            return files[0]
    return None


def class_files_in(request: Request, folder: str) -> list[ClassFile]:
    found = request.tree.files(folder, class_files.SUFFIXES)
    return [read_class_file(request.tree.file(path)) for path in found if is_class_file(path)]


def class_files_below(request: Request) -> list[ClassFile]:
    """For a dataset that keeps them in none of the usual places."""
    found, level = [], [request.root]
    for _ in range(_CLASS_FILE_DEPTH):
        level = [child for folder in level for child in request.tree.folders(folder)]
        for folder in level:
            with suppress(DataError):  # So far from its place, it may be something else.
                found += class_files_in(request, folder)
    return found


def class_source(request: Request, folders: Sequence[str]) -> ClassFile | None:
    """`--classes`, or else a label map, or else a class file."""
    if request.classes is not None:
        return ClassFile.plain(class_files.GIVEN, request.classes)
    return label_map(request, folders) or class_file_in(request, *folders, *request.wrappers())


def label_map(request: Request, folders: Sequence[str]) -> ClassFile | None:
    """The label maps in `folders` as one. They must agree."""
    tree = request.tree
    places = dict.fromkeys([*folders, *request.wrappers()])
    listed = [path for folder in places for path in tree.files(folder, (".pbtxt",))]
    names: dict[int, str] = {}
    # A frozen graph has the same suffix.
    for path in (
        maps := [path for path in listed if re.search(r"\bitem\b", probing.head(request, path))]
    ):
        for number, name in read_label_map(tree.file(path)).items():
            if names.setdefault(number, name) != name:
                raise UsageError(
                    f"{path} calls the id {number} {name!r}, but {paths.name(maps[0])} or another "
                    f"label map calls it {names[number]!r}; keep one, or pass --classes"
                )
    request.used.add(*maps)
    ids = tuple(sorted(names))
    return ClassFile(maps[0], tuple(names[number] for number in ids), ids) if names else None


class NumberedClasses(NamedTuple):
    names: tuple[str, ...] = ()
    positions: Mapping[str, tuple[int, ...]] = {}
    """For a split whose own file differs: where each of its classes is in `names`."""


def numbered_classes(
    request: Request, folders: Mapping[str, Sequence[str]]
) -> NumberedClasses | None:
    """`folders` are, for each split, the places of its class file, the nearest first."""
    if request.classes is not None:
        return NumberedClasses(request.classes)
    own = {split: class_file_in(request, *places) for split, places in folders.items()}
    files = [file for file in own.values() if file]
    if len(files) < len(own):
        shared = class_file_in(request, request.root, *request.wrappers())
        shared = shared or _only(
            request,
            files
            or class_files_below(
                request,
            ),
        )
        if shared is None:
            return None
        own = {split: file or shared for split, file in own.items()}
    tables = {split: class_numbers.from_zero(file) for split, file in own.items() if file}
    if len(set(tables.values())) == 1:
        return NumberedClasses(next(iter(tables.values())))
    names = class_list(request, tables)
    return NumberedClasses(
        names, {split: positions_in(names, table) for split, table in tables.items()}
    )


def _only(request: Request, files: Sequence[ClassFile]) -> ClassFile | None:
    """Labelling programs append to a class file, so a shorter one may be the start of a longer."""
    longest = max(files, key=lambda file: len(file.names), default=None)
    if longest and any(longest.names[: len(file.names)] != file.names for file in files):
        names = ", ".join(dict.fromkeys(request.relative(file.path) for file in files))
        raise UsageError(
            f"{request.root} holds several class files that differ ({names}), and not one for "
            "each split; name one with --classes"
        )
    request.used.add(*(file.path for file in files))
    return longest


def mask_classes(request: Request, *folders: str) -> tuple[str, ...]:
    """A name for each id in the masks. Pixels are not renumbered, so class files must agree."""
    if request.classes is not None:
        return request.classes
    file = class_file_in(request, *folders, *request.wrappers())
    file = file or _only(
        request,
        class_files_below(
            request,
        ),
    )
    return file.by_id() if file else ()
