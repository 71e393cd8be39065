"""A folder of packs, such as one for each day, which a job reads as so many inputs."""

import dataclasses
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from .. import _storage
from .._codecs.images import SUFFIXES
from .._errors import BeamPrepError
from .._output.claim import CLAIM, SPLITS
from .._output.manifest import MANIFEST, load_manifest
from .._sources.listing import Query, request_of
from .._sources.registry import SOURCES
from .._storage import local, paths
from .._storage.folder_files import Folders, list_folders
from .._storage.tree import Tree
from .class_lists import natural_order

_MARKS = MANIFEST, CLAIM, SPLITS, f"train/{MANIFEST}"
_PROBED_FOLDERS = 16
_DATA_SUFFIXES = SUFFIXES | {".tar", ".parquet", ".tfrecord", ".mdb"}


def packs_in(query: Query, walked: dict[str, Folders]) -> list[Query]:
    """In the order of their names. There are none unless all the data in the input is in packs.

    A bucket that has to be listed for this is added to `walked`.
    """
    if query.settings.source not in (None, "pack") or ".zip" in query.input.lower():
        return []
    if not paths.is_local(query.input) and query.input not in walked:
        walked[query.input] = list_folders(query.input)
    tree = Tree(walked=walked)
    probed = islice(_some_folders(tree, query.input), _PROBED_FOLDERS)
    if not any(_is_marked(tree, folder) for folder in probed if folder != query.output):
        return []
    folders = [folder for folder in tree.all_folders(query.input) if folder != query.output]
    packs = [folder for folder in folders if _holds_pack(tree, folder)]
    others = (folder for folder in folders if folder not in packs and not _is_marked(tree, folder))
    if not packs or any(tree.has_files(folder, _DATA_SUFFIXES) for folder in others):
        return []
    if tree.files(query.input, _DATA_SUFFIXES) or SOURCES["pack"].fits(request_of(query, walked)):
        return []  # The second is one pack, or the splits of one job.
    return [dataclasses.replace(query, input=folder) for folder in sorted(packs, key=natural_order)]


def _some_folders(tree: Tree, input: str) -> Iterator[str]:
    """A local folder may hold a million images, so the first of those ends the look at it."""
    if not paths.is_local(input):
        yield from tree.all_folders(input)
        return
    with suppress(OSError), os.scandir(local.native(input)) as entries:
        for entry in entries:
            if paths.suffix(name := entry.name.decode(errors="surrogateescape")) in SUFFIXES:
                return
            if entry.is_dir():
                yield f"{input}/{name}"


def _is_marked(tree: Tree, folder: str) -> bool:
    look_up = _storage.stat if paths.is_local(folder) else tree.file
    return any(look_up(f"{folder}/{name}").exists for name in _MARKS)


def _holds_pack(tree: Tree, folder: str) -> bool:
    """An output that is unfinished counts, so that it is refused rather than passed over."""
    for output in (folder, *tree.all_folders(folder)):
        if tree.file(f"{output}/{MANIFEST}").exists:
            with suppress(BeamPrepError):
                return load_manifest(output).pack is not None
    return any(tree.file(f"{folder}/{name}").exists for name in (CLAIM, SPLITS))
