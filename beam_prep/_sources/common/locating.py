"""Finding the pictures that a list or a table names."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from ..._codecs.images import SUFFIXES
from ..._model import split_names
from ..._model.reference import File
from ..._storage import paths
from ..._storage.tree import folded, probes
from .base import Request


def locator(
    request: Request, names: Sequence[str], folders: Sequence[str], split: str = ""
) -> Callable[[str], File]:
    """The look-up for the `names` of one list, which start from one of `folders`."""
    place = placer(request, names, folders, split)
    return lambda name: request.tree.file(place(name))


def placer(
    request: Request, names: Sequence[str], folders: Sequence[str], split: str = ""
) -> Callable[[str], str]:
    """As `locator`, but it gives paths.

    A list whose names lead from none of the folders may leave out subfolders or suffixes. Each name
    must then match one picture, outside the folders of other splits than `split`.
    """
    place, found = request.tree.placer(names, folders)
    some = probes(names)
    if 2 * found > len(some):
        return place
    search = _searcher(request, split)
    if sum(bool(search(name)) for name in some) <= found:
        return place
    return lambda name: search(name) or place(name)


def _searcher(request: Request, split: str) -> Callable[[str], str | None]:
    by_name = defaultdict(list)
    for path in _pictures(request, request.images or request.root, split):
        name = folded(path.rpartition("/")[2])
        by_name[name].append(path)
        by_name[name.rpartition(".")[0]].append(path)

    def search(name: str) -> str | None:
        parts = folded(name).replace("\\", "/").split("/")
        found = by_name.get(parts[-1], [])
        for depth in range(2, len(parts) + 1):
            if len(found) > 1:
                found = [p for p in found if folded(p).split("/")[-depth:][0] == parts[-depth]]
        if len(found) > 1:  # Labels without a split are those of the training pictures.
            found = [path for path in found if _lies_in(request, path, [split or "train"])]
        return found[0] if len(found) == 1 else None

    return search


def _pictures(request: Request, folder: str, split: str) -> Iterator[str]:
    yield from request.tree.files(folder, SUFFIXES)
    children = {paths.name(child): child for child in request.tree.folders(folder)}
    named = split_names.splits_among(children) if split_names.is_split(split) else []
    for name, child in children.items():
        both = {split_names.standard_name(name), split_names.standard_name(split)}
        is_part = "trainval" in both and "test" not in both
        if name not in named or len(both) == 1 or is_part:
            yield from _pictures(request, child, split)


def _lies_in(request: Request, path: str, names: Iterable[str]) -> bool:
    way = paths.relative(path, request.root).split("/")[:-1]
    return any(split_names.same_split(part, name) for name in names for part in way)


def use_listed(
    request: Request,
    names: Sequence[str],
    folders: Sequence[str],
    companions: Callable[[str], Iterable[str]] = lambda _: (),
) -> None:
    """Account for the pictures in another split's list, and for their `companions`."""
    if request.is_file or not names:
        return
    place = placer(request, names, folders)
    others = [name for name in request.notes.splits if name not in request.notes.chosen]

    def is_set_apart(path: str) -> bool:
        return _lies_in(request, path, others) and not _lies_in(request, path, request.notes.chosen)

    # Such a folder is accounted for as a whole.
    if all(is_set_apart(place(name)) for name in probes(names)):
        return
    inside = f"{request.top}/"
    for picture in map(place, names):
        for path in (picture, *companions(picture)) if picture.startswith(inside) else ():
            request.tree.use_file(request.tree.spelt(path) or path)
