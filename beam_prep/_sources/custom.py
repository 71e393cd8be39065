"""Bringing what a user's own source returns into the form that ours give."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice

from msgspec.structs import replace

from .. import _storage
from .._errors import UsageError
from .._model.reference import File, Reference
from .._storage import paths
from ..transforms._labels import kinds_in
from .common.base import Listing, Request

_PROBES = 256


def checked(source: str, listing: object, request: Request) -> Listing:
    if not isinstance(listing, Listing):
        raise UsageError(f"{source} returned {type(listing).__name__}, not a beam_prep.Listing")
    references: Iterable[Reference] = _with_files(source, request.file, listing.references)
    complete = partial(_completed, source, request.root, listing.complete)
    labels = listing.labels
    if labels is None:
        labels = request.required
        if request.needs != request.required:
            first = list(islice(references, _PROBES))
            references = chain(first, references)
            labels = labels.union(*map(kinds_in, complete([replace(one) for one in first])))
    return dataclasses.replace(listing, references=references, complete=complete, labels=labels)


def _completed(
    source: str,
    root: str,
    complete: Callable[[list[Reference]], Iterable[Reference]],
    references: list[Reference],
) -> Iterator[Reference]:
    return _with_files(
        source, lambda path: _storage.stat(paths.join(root, path)), complete(references)
    )


def _with_files(
    source: str, find: Callable[[str], File], references: Iterable[object]
) -> Iterator[Reference]:
    """A plain path stands for its file."""
    for reference in references:
        if not isinstance(reference, Reference):
            raise UsageError(f"{source} gave {type(reference).__name__}, not a beam_prep.Reference")
        for name in ("image", "mask", "annotation"):
            value = getattr(reference, name)
            if isinstance(value, str | os.PathLike):
                setattr(reference, name, find(os.fspath(value)))
            elif not isinstance(value, File) and (value is not None or name == "image"):
                raise UsageError(
                    f"{source} gave {type(value).__name__} as the {name} of {reference.key!r}; "
                    "give a path, or request.file(path)"
                )
        if isinstance(reference.key, int | os.PathLike):
            reference.key = str(reference.key)
        yield reference
