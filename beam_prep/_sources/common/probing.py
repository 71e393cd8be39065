"""Looking at an input just enough to tell which source it is for."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from ... import _storage
from ..._errors import RunError
from ..._storage import paths
from ..._storage.tree import Tree
from .base import Request

T = TypeVar("T")

HEAD_BYTES = 1 << 16

_KEPT_HEADS = 256
_TELLING = re.compile(r"annotation|^gt\.|^instances", re.IGNORECASE)


def given(request: Request, *suffixes: str) -> list[str]:
    """The input itself, if it is a file with one of `suffixes`."""
    return [request.input] if request.is_file and paths.suffix(request.input) in suffixes else []


def candidates(request: Request, *suffixes: str) -> list[str]:
    """The input file; or the files with `suffixes` in the input folder and those just below."""
    if request.is_file:
        return given(request, *suffixes)
    found = (
        request.tree.files(f, suffixes) for f in (request.root, *request.tree.folders(request.root))
    )
    # A folder full of them holds one for each image, and none for the dataset.
    return [path for files in found for path in _most_telling(files)]


def _most_telling(files: list[str]) -> list[str]:
    if len(files) <= 32:
        return files
    return [path for path in files if _TELLING.search(path.rpartition("/")[2])][:32]


def head(request: Request, path: str) -> str:
    """The start of a file, enough to tell its kind in whatever encoding it is."""
    heads = request.notes.heads
    if path not in heads:
        if len(heads) >= _KEPT_HEADS:
            heads.clear()
        data = _storage.read_start(request.tree.file(path), HEAD_BYTES)
        heads[path] = data.replace(b"\0", b"").replace(b"\r", b"\n").decode("ascii", "ignore")
    return heads[path]


def first_line(request: Request, path: str) -> str:
    return head(request, path).strip().partition("\n")[0].strip()


def first_files(request: Request, folder: str, suffixes: Collection[str]) -> Iterator[str]:
    """A few, to tell their kind by."""
    return islice(request.tree.files_below(folder, suffixes), 8)


def probes(items: Sequence[T], count: int = 16) -> list[T]:
    """About `count` of them, evenly spread."""
    return list(items[:: max(1, len(items) // count)])


def can_read(tree: Tree, path: str, root: str) -> bool:
    """A folder outside `root` that cannot be listed, as another's home, is taken to be empty."""
    try:
        return tree.file(path).exists
    except RunError:
        if paths.is_within(path, root) or not paths.is_local(path):
            raise
        return False
