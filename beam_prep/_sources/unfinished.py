"""Refusing an output of ours whose run has not finished. It would pass for a smaller dataset."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NoReturn

from .._codecs.images import SUFFIXES
from .._errors import DataError, RunError
from .._output.claim import CLAIM, SPLITS, load_split_names
from .._output.manifest import MANIFEST
from .._storage import paths
from .._storage.tree import OWN_FOLDER, Tree
from .common import unused_files
from .common.base import Request

_DEPTH_BELOW, _DEPTH_ABOVE = 4, 3


def refuse_unfinished(request: Request) -> None:
    """One that merely lies beside a dataset is passed over, as finished ones are."""
    tree = request.tree
    if folder := _holding(tree, request.input):
        _refuse(folder)
    if request.is_file:
        return
    if _is_unfinished(tree, request.input):
        _refuse(request.input)
    if tree.spelt(f"{request.input}/{SPLITS}"):
        for name in load_split_names(request.input) or ():
            if not tree.spelt(f"{request.input}/{name}/{MANIFEST}"):
                _refuse(f"{request.input}/{name}")
    for folder in _unfinished_in(tree, request.input, _DEPTH_BELOW):
        is_in_sight = folder in tree.folders(paths.parent(folder))
        if is_in_sight or not _has_own_data(tree, request.input):
            _refuse(folder)


def _has_own_data(tree: Tree, folder: str) -> bool:
    """Beside our outputs, and the YAML file that ties them."""
    return tree.has_files(folder, (SUFFIXES | unused_files.LABEL_LIKE) - {".yaml"})


def _refuse(folder: str) -> NoReturn:
    raise DataError(
        f"{folder} is an unfinished output of beam_prep: it has no {MANIFEST}; "
        "run its command again to finish it, or remove it"
    )


def _is_unfinished(tree: Tree, folder: str) -> bool:
    return (
        OWN_FOLDER in tree.cache[folder].folders
        and tree.spelt(f"{folder}/{CLAIM}") is not None
        and tree.spelt(f"{folder}/{MANIFEST}") is None
        and folder != tree.own_outputs.coming
    )


def _unfinished_in(tree: Tree, folder: str, depth: int) -> Iterator[str]:
    for child in tree.all_folders(folder) if depth else ():
        with suppress(RunError):  # What cannot be listed is reported with the unused files.
            if _is_unfinished(tree, child):
                yield child
            yield from _unfinished_in(tree, child, depth - 1)


def _holding(tree: Tree, path: str) -> str | None:
    """The unfinished output that `path` is a part of. Its folder is not listed to find out."""
    folder = path
    with suppress(RunError):  # The user may not be allowed to look there.
        for _ in range(_DEPTH_ABOVE):
            folder, name = paths.parent(folder), paths.name(folder)
            if folder.endswith((":", "/")) or folder == tree.own_outputs.coming:
                return None
            if tree.given(f"{folder}/{CLAIM}").exists:
                is_ours = tree.cache.is_zipped(folder) or name in tree.own_outputs.written_in(
                    folder
                )
                return folder if is_ours and not tree.given(f"{folder}/{MANIFEST}").exists else None
    return None
