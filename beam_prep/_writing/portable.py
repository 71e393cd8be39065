"""Taking absolute paths out of findings, so that a moved input gives the same output."""

import re
from collections.abc import Callable
from functools import lru_cache

from .._job.job import Job
from .._model.reference import Dataset
from .._storage import paths

_STARTS_A_PATH = r"(?<![\w/.-])"
_OTHER_FOLDERS = re.compile(r"(?<!\S)/(?:[^/\s]+/)+")


def portable_paths(job: Job, dataset: Dataset) -> Callable[[str], str]:
    """Rewrites the paths in a sentence, to start from the input or from an option's place."""
    roots = (dataset.root, *(origin.dataset.root for origin in dataset.origins))
    files = (path for name, path in job.settings.locations.items() if name != "images")
    return _rewriter(tuple(filter(None, (*roots, job.settings.images))), tuple(files))


@lru_cache(maxsize=8)
def _rewriter(folders: tuple[str, ...], files: tuple[str, ...]) -> Callable[[str], str]:
    short: dict[str, str] = {}
    for folder in folders:
        above, way_up = paths.parent(folder), "../"
        while paths.name(above) and not above.endswith(":"):
            short.setdefault(f"{above}/", way_up)
            above, way_up = paths.parent(above), f"{way_up}../"
    for folder in folders:
        short |= {f"{folder}/": "", folder: "."}
    short |= {file: paths.name(file) for file in files}
    longest_first = sorted(short, key=len, reverse=True)
    places = (re.escape(one) + ("" if one.endswith("/") else r"(?![\w-])") for one in longest_first)
    known = re.compile(f"{_STARTS_A_PATH}(?:{'|'.join(places)})")

    def rewrite(text: str) -> str:
        text = known.sub(lambda found: short[found[0]], text) if short else text
        return _OTHER_FOLDERS.sub(".../", text)

    return rewrite
