"""From `load`'s `cache` argument to a cache."""

import errno
import os
import warnings
from functools import partial

from .._cache.cache import Cache
from .._cache.folder import FolderStore
from .._cache.memory import MemoryStore
from .._errors import UsageError
from .._job.identity import library_versions
from .._job.job import Job
from .._model.settings import PathLike
from .._storage import local, paths

_CHOICES = "cache takes 'auto' for memory, False, or the path of a local folder"
_OTHER_TOOLS_WORDS = "", "ram", "memory", "disk", "none", "false", "true", "auto"
"""Whoever writes one of these does not mean a folder of that name."""


def open_cache(choice: PathLike | bool, job: Job) -> Cache | None:
    if choice is False:
        return None
    folder = None if choice is True or choice == "auto" else _folder(choice, job)
    # In memory each dataset has its own, so that it is freed with its last loader.
    dataset = ascii(sorted(job.inputs))
    open_store = partial(FolderStore, folder) if folder else partial(MemoryStore, dataset)
    try:
        return Cache(open_store, ascii(library_versions()))
    except OSError as error:
        fact = f"cannot keep a cache in {folder or 'memory'} ({error.strerror or error})"
        if folder and error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise UsageError(f"{fact}; choose another folder") from None
        warnings.warn(f"{fact}, so every epoch decodes anew", stacklevel=3)
        return None


def _folder(choice: object, job: Job) -> str:
    is_word = isinstance(choice, str) and choice.lower() in _OTHER_TOOLS_WORDS
    if is_word or not isinstance(choice, str | os.PathLike):
        raise UsageError(f"{_CHOICES}; got {choice!r}")
    if not paths.is_local(folder := paths.absolute(choice)):
        raise UsageError(f"{_CHOICES}; got {folder}")
    for input in filter(paths.is_local, job.inputs):
        if paths.is_within(local.resolved(folder), local.resolved(input)):
            raise UsageError(
                f"the cache {folder} would be taken for a part of {input}; choose a folder outside"
            )
    return folder
