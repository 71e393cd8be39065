"""Naming what is read from outside the input."""

from collections.abc import Iterable

from ..._storage import paths
from .base import Request
from .probing import can_read

_MOST = 3


def name(request: Request, what: str, files: Iterable[str]) -> None:
    """Warn of those of `files` that lie neither in the input nor in `--images`."""
    own = tuple(f"{folder}/" for folder in (request.top, request.images) if folder)
    folders: set[str] = set()
    for path in files:
        is_new = not path.startswith(own) and paths.parent(path) not in folders
        if is_new and can_read(request.tree, path, request.top):
            folders.add(paths.parent(path))
    if folders:
        places = sorted(request.relative(f"{folder}/") for folder in folders)
        more = f" and {len(places) - _MOST:,} more" if len(places) > _MOST else ""
        request.warn(f"{what} are read from outside the input: {', '.join(places[:_MOST])}{more}")
