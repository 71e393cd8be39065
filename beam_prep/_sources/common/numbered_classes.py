"""One class list for splits whose labels are numbers, each into a class file of its own."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..._errors import UsageError
from .base import Request
from .class_files import ClassFile


class NumberedClasses(NamedTuple):
    names: tuple[str, ...] = ()
    positions: Mapping[str, tuple[int, ...]] = {}
    """For a split whose own file differs: where each of its classes is in `names`."""


def find(request: Request, folders: Mapping[str, Sequence[str]]) -> NumberedClasses | None:
    """`folders` are, for each split, the places of its class file, the nearest first."""
    if request.classes is not None:
        return NumberedClasses(request.classes)
    own = {split: request.class_file_in(*places) for split, places in folders.items()}
    files = [file for file in own.values() if file]
    if len(files) < len(own):
        shared = request.class_file_in(request.root, *request.wrappers())
        shared = shared or _only(request, files or request.class_files_below())
        if shared is None:
            return None
        own = {split: file or shared for split, file in own.items()}
    tables = {split: _from_zero(file) for split, file in own.items() if file}
    if len(set(tables.values())) == 1:
        return NumberedClasses(next(iter(tables.values())))
    names = request.class_list(tables)
    return NumberedClasses(
        names, {split: tuple(map(names.index, table)) for split, table in tables.items()}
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
    request.use(*(file.path for file in files))
    return longest


def _from_zero(file: ClassFile) -> tuple[str, ...]:
    if file.ids[0]:
        raise UsageError(
            f"{file.path} numbers its classes from {file.ids[0]}, but label files count from 0; "
            "add a line for 0, or pass it as --classes if its first line is class 0"
        )
    return file.by_id()


def mask_classes(request: Request, *folders: str) -> tuple[str, ...]:
    """A name for each id in the masks. Pixels are not renumbered, so class files must agree."""
    if request.classes is not None:
        return request.classes
    file = request.class_file_in(*folders, *request.wrappers())
    file = file or _only(request, request.class_files_below())
    return file.by_id() if file else ()
