"""Finding the pictures that label files are named after, wherever they lie."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..._codecs.images import SUFFIXES
from ..._errors import BadSample
from ..._model import split_names
from ..._storage import paths
from ..._storage.tree import folded
from .base import Request, unpaired
from .named_labels import Marked, MarkedSet


def split_on_path(request: Request, path: str) -> str:
    """The outermost folder on the way to `path` that is a split; or "" if none is."""
    folder = request.images if path.startswith(f"{request.images}/") else request.root
    for name in paths.relative(path, folder or "").split("/")[:-1]:
        if name in request.split_folders(folder or ""):
            return name
        folder = f"{folder}/{name}"
    return ""


def by_split_folder(request: Request, files: Iterable[str]) -> dict[str, list[str]]:
    by_folder = defaultdict(list)
    for path in files:
        by_folder[paths.parent(path)].append(path)
    grouped: dict[str, list[str]] = defaultdict(list)
    for own in by_folder.values():
        grouped[split_on_path(request, own[0])] += own
    return dict(grouped)


def describes_root(request: Request, files: Sequence[str]) -> bool:
    """Whether some of `files` are the input's own, and not those of whole datasets within it."""
    own = {request.root, *request.split_folders(request.root).values()}
    folders = set(map(paths.parent, files))
    return any(folder in own or not request.tree.has_files(folder, SUFFIXES) for folder in folders)


class Namesakes:
    """The pictures of `--images`, or else of the input, by their name without its suffix."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._splits: dict[str, str] = {}
        if request.is_file and not request.images:
            pictures: Iterable[str] = request.tree.files(request.root, SUFFIXES)
        else:
            pictures = request.tree.files_below(request.images or request.root, SUFFIXES)
        for path in pictures:
            self._by_stem[folded(paths.stem(path))].append(path)

    def find(self, label_file: str, name: str = "") -> str | None:
        """The picture called `name`, or else like `label_file`. Of several, the nearest."""
        split = self._split(label_file)
        found = [
            path
            for path in self._by_stem.get(folded(paths.stem(name or label_file)), ())
            if not (split and self._split(path)) or split_names.same_split(split, self._split(path))
        ]
        if len(found) > 1:
            ranks = {path: self._nearness(label_file, path, name) for path in found}
            found = [path for path in found if ranks[path] == max(ranks.values())]
        if len(found) > 1:
            fact = f"{label_file} may be for {found[0]} or {found[1]}"
            raise BadSample("duplicate_key", f"{fact}; keep one, or pass --images")
        return found[0] if found else None

    def _nearness(self, label_file: str, picture: str, name: str) -> tuple[bool, int, bool, bool]:
        own, other = (self._request.relative(p).split("/")[:-1] for p in (label_file, picture))
        return (
            paths.parent(label_file) == paths.parent(picture),
            len(set(own) & set(other)),
            paths.name(picture) == name,
            "images" in map(str.lower, other),
        )

    def _split(self, path: str) -> str:
        if (folder := paths.parent(path)) not in self._splits:
            self._splits[folder] = split_on_path(self._request, path)
        return self._splits[folder]

    def unlabelled(self, found: MarkedSet, split: str) -> Iterator[Marked]:
        """The pictures that lie among those of `split`, and that no label file is for."""
        if self._request.is_file:
            return
        used = {sample.reference.image.path for sample in found}
        images = (sample.reference.image for sample in found.by_split[split])
        folders = {paths.parent(image.path) for image in images if image.exists}
        for path in sorted(path for own in self._by_stem.values() for path in own):
            if path not in used and paths.parent(path) in folders:
                file = self._request.tree.file(path)
                yield Marked(unpaired(self._request.relative(path), file, "annotation"))
