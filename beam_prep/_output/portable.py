"""Taking absolute paths out of findings, so that a moved input gives the same output."""

import re

from .._model.reference import Dataset
from .._model.settings import Settings
from .._storage import paths
from .._storage.relative_paths import without_places

_OTHER_FOLDERS = re.compile(r"(?<!\S)/(?:[^/\s]+/)+")


def portable(text: str, dataset: Dataset, settings: Settings) -> str:
    """`text`, with its paths starting from the input or from the place that an option gave."""
    for option, path in settings.locations.items():
        if option != "images":
            text = text.replace(path, paths.name(path))
    for root in filter(None, (dataset.root, *(one.dataset.root for one in dataset.origins))):
        text = without_places(text.replace(f"{root} ", ". "), root, settings.images)
    # What is left is a path that the dataset itself spelt out.
    return _OTHER_FOLDERS.sub(".../", text)
