"""Bare images, for recipes that need no labels."""

from ..._codecs.images import SUFFIXES
from ..._model.reference import Reference
from ..common import probing, splits
from ..common.base import Listing, Request

SUPPLIES: frozenset[str] = frozenset()
OPTIONS = frozenset({"classes"})


def fits(request: Request) -> bool:
    return bool(probing.given(request, *SUFFIXES)) or any(
        request.tree.files_below(request.input, SUFFIXES)
    )


def read(request: Request) -> Listing:
    tree = request.tree
    split, folders = splits.choose(request, splits.folders_in(request, request.input))
    found = probing.given(request, *SUFFIXES) or (
        p for f in folders for p in tree.files_below(f, SUFFIXES)
    )
    references = (Reference(request.relative(path), tree.file(path)) for path in found)
    return Listing(references, request.classes or (), split)
