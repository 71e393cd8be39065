"""The folder layout that PASCAL VOC's boxes and masks share."""

import re
from collections.abc import Iterable

from .. import _documents
from .._errors import UsageError
from .._images import SUFFIXES
from .._reference import File
from .._storage import paths
from .base import Request

CLASSES = tuple(
    "aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike "
    "person pottedplant sheep sofa train tvmonitor".split()
)
_CLASS_FLAG = re.compile(r"\s+(-1|0|1)$")


def find_folder(request: Request, name: str, suffix: str) -> str | None:
    """The folder `name` with files of `suffix`: in the input, or in its VOCdevkit/VOC<year>."""
    tree = request.tree
    if request.given(".txt") and "/imagesets/" in request.input.lower():
        bases = [request.input[: request.input.lower().rindex("/imagesets/")]]
    else:
        devkit = tree.first_folder(request.input, ["VOCdevkit"]) or request.input
        years = [f for f in tree.folders(devkit) if paths.name(f).upper().startswith("VOC")]
        bases = [request.input, *years]
    folders = (tree.first_folder(base, [name]) for base in bases)
    found = [folder for folder in folders if folder and any(tree.files_below(folder, (suffix,)))]
    if len(found) > 1:
        names = ", ".join(paths.name(paths.parent(folder)) for folder in found)
        raise UsageError(f"{request.input} holds several VOC sets ({names}); point --input at one")
    return found[0] if found else None


def split_lists(request: Request, base: str, task: str) -> dict[str, list[str]]:
    """The ids in each ImageSets/<task> list that has any."""
    folder = request.tree.folder(f"{base}/ImageSets/{task}")
    files = request.given(".txt") or (request.tree.files(folder, (".txt",)) if folder else [])
    lists = {}
    for path in files:
        name = paths.stem(path)
        lines = [line for _, line in _documents.read_lines(request.tree.file(path))]
        # Per-class lists, such as cat_train.txt, add a column.
        per_class = "_" in name and all(_CLASS_FLAG.search(line) for line in lines)
        if name != "label_list" and not per_class and (lines or name == request.split):
            lists[name] = [line.replace("\\", "/") for line in lines]
    return lists


class Pictures:
    """Finds a picture by its id, whatever its suffix."""

    def __init__(self, request: Request, folder: str) -> None:
        self._tree, self.folder = request.tree, folder
        self.paths = list(self._tree.files_below(folder, SUFFIXES))
        self._by_id = by_id(self.paths, folder)
        self._folded = {name.lower(): path for name, path in self._by_id.items()}

    def find(self, name: str) -> File:
        path = self._by_id.get(name) or self._folded.get(name.lower())
        return self._tree.file(path or f"{self.folder}/{name}.jpg")


def by_id(files: Iterable[str], folder: str) -> dict[str, str]:
    return {paths.without_suffix(paths.relative(path, folder)): path for path in files}


def picture_folder(request: Request, base: str) -> str:
    named = request.tree.first_folder(base, ["JPEGImages", "images"])
    return request.images or named or f"{base}/JPEGImages"
