"""What the line-based annotation formats have in common."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from ..._codecs import documents
from ..._codecs.images import SUFFIXES
from ..._errors import BadSample
from ..._model.reference import File
from ..._storage import paths
from . import image_lookup, splits
from .base import Request

IMAGE_SUFFIX = f"(?i:{'|'.join(sorted(map(re.escape, SUFFIXES)))})"
_FORMS = (
    rf"([^\t]+?{IMAGE_SUFFIX}) *\t[ \t]*(.*)",
    rf"([^\t]+?{IMAGE_SUFFIX})(?: +(.*))?",
    r"([^\t]+)\t(.*)",
    r"(\S+) *(.*)",
)
_LEADING_PATH = re.compile("|".join(_FORMS), re.DOTALL)


def split_path(line: str) -> tuple[str, str]:
    """A leading path and the rest. The path ends at its suffix, so both may hold spaces."""
    match = _LEADING_PATH.fullmatch(line)
    path, *rest = [part for part in match.groups() if part is not None] if match else [line]
    return path, "".join(rest)


def list_folders(request: Request, path: str) -> list[str]:
    """Where the names in the list at `path` may start from."""
    beside = paths.parent(path)
    return [request.images] if request.images else [beside, request.root, f"{beside}/images"]


def list_locator(request: Request, path: str, names: Sequence[str]) -> Callable[[str], File]:
    return image_lookup.locator(
        request, names, list_folders(request, path), splits.of_file(request, path)
    )


def use_other_lists(request: Request, lists: Iterable[str]) -> None:
    """Account for the images that the lists of other splits name."""
    for path in lists:
        with suppress(BadSample):  # It is refused when that split is read.
            lines = documents.read_lines(request.tree.file(path))
            names = [split_path(line)[0] for _, line in lines]
            image_lookup.use_listed(request, names, list_folders(request, path))
