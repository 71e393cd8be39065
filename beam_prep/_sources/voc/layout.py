"""The folder layout that PASCAL VOC's boxes and masks share."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from ..._codecs import documents
from ..._codecs.images import SUFFIXES
from ..._errors import UsageError
from ..._model import split_names
from ..._model.reference import Reference, Skip
from ..._storage import paths
from ..._storage.folder_cache import folded
from ..common import image_lookup, probing
from ..common.base import Request
from ..common.class_files import is_class_file

CLASSES = tuple(
    "aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike "
    "person pottedplant sheep sofa train tvmonitor".split()
)
_CLASS_FLAG = re.compile(r"\s+(-1|0|1)$")


def find_folder(request: Request, name: str, suffix: str) -> str | None:
    """The folder `name` with files of `suffix`: in the input, or in its VOCdevkit/VOC<year>."""
    tree = request.tree
    if probing.given(request, ".txt") and (
        above := re.match(r"(?i)(.*)/imagesets/", request.input)
    ):
        bases = [above[1]]
    else:
        devkit = tree.first_folder(request.input, ["VOCdevkit"]) or request.input
        years = [f for f in tree.folders(devkit) if paths.name(f).upper().startswith("VOC")]
        bases = [request.input, *years]
    folders = (tree.first_folder(base, [name]) for base in bases)
    found = [folder for folder in folders if folder and tree.has_files(folder, (suffix,))]
    if len(found) > 1:
        names = ", ".join(paths.name(paths.parent(folder)) for folder in found)
        raise UsageError(f"{request.input} holds several VOC sets ({names}); point --input at one")
    return found[0] if found else None


def split_lists(request: Request, base: str, task: str) -> dict[str, list[str]]:
    """The ids in each ImageSets/<task> list that has any, or that was asked for."""
    folder = request.tree.folder(f"{base}/ImageSets/{task}")
    files = probing.given(request, ".txt") or (
        request.tree.files(folder, (".txt",)) if folder else []
    )
    lists, asked_for = {}, {}
    for path in files:
        name = paths.stem(path)
        if is_class_file(path) and path != request.input:
            continue
        request.used.add_file(path)
        lines = [line for _, line in documents.read_lines(request.tree.file(path))]
        # Per-class lists, such as cat_train.txt, add a column.
        per_class = "_" in name and all(_CLASS_FLAG.search(line) for line in lines)
        ids = (_CLASS_FLAG.sub("", line) if per_class else line for line in lines)
        if lines and not per_class:
            lists[name] = [one.replace("\\", "/") for one in ids]
        elif path == request.input or name in request.named_splits:
            asked_for[name] = [one.replace("\\", "/") for one in ids]
    # The class `train` has a list called train_val.txt, which is not what --split means by that.
    return lists if split_names.find(request.split or "", lists) else lists | asked_for


class Pictures:
    """Finds an image by its id, whatever its suffix."""

    def __init__(self, request: Request, folder: str) -> None:
        self._tree, self._used, self.folder = request.tree, request.used, folder
        self.paths = list(self._tree.files_below(folder, SUFFIXES))
        self._by_id = defaultdict(list)
        for path in self.paths:
            self._by_id[image_lookup.stem_in(path, folder)].append(path)
        self._folded = {folded(name): found for name, found in self._by_id.items()}

    def _named(self, name: str) -> list[str]:
        if found := self._by_id.get(name) or self._folded.get(folded(name)):
            return found
        # As in a.jpg.xml.
        whole = paths.suffix(name) in SUFFIXES and self._tree.spelt(f"{self.folder}/{name}")
        return [whole] if whole else []

    def use(self, name: str) -> None:
        """Account for another split's image."""
        for path in self._named(name):
            self._used.add_file(path)

    def reference(self, name: str, file_name: str = "") -> Reference:
        """Of images that differ only in their suffix, `file_name` says which is meant."""
        found = self._named(name)
        found = [path for path in found if paths.name(path) == file_name] or found
        picture = self._tree.file(found[0] if found else f"{self.folder}/{name}.jpg")
        if len(found) < 2:
            return Reference(name, picture)
        detail = f"{' and '.join(found)} have the same id; keep one of them"
        return Reference(name, picture, skip=Skip("duplicate_key", detail))


def by_id(files: Iterable[str], folder: str) -> dict[str, str]:
    return {image_lookup.stem_in(path, folder): path for path in files}


def picture_folder(
    request: Request, base: str, labels: str, suffixes: Collection[str], default: str | None = None
) -> str:
    """The usual folder in `base`, or else the one whose images are named like the `labels`."""
    if named := request.images or request.tree.first_folder(base, ["JPEGImages", "images"]):
        return named
    inner = request.within(base)
    found = image_lookup.paired_folders(inner, suffixes, lambda folder, _: folder == labels)
    first = next((pair.pictures for pairs in found.values() for pair in pairs), None)
    if first is None:
        return default or f"{base}/JPEGImages"
    return f"{base}/{paths.relative(first, base).split('/')[0]}"
