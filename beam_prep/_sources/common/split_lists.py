"""train.txt, val.txt and the like, beside a dataset whose layout knows no splits.

Without them, a training recipe would take the test images too.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress

from ..._codecs import documents
from ..._codecs.images import SUFFIXES
from ..._errors import BadSample, UsageError
from ..._model import split_names
from ..._model.reference import File, Reference, Skip
from ..._storage import paths
from ..._storage.folder_cache import folded
from ..._storage.tree import Tree
from .base import Request, SplitList
from .probing import probes

WHOLE = "data"
"""The `--split` that reads all of such a dataset."""

_DEPTH = 2
_MOST_FOLDERS = 24
_HINT = re.compile("train|val|test|dev", re.IGNORECASE)
_PICTURE = re.compile(rf"(.+?)(?:{'|'.join(map(re.escape, SUFFIXES))})(?![\w.])", re.IGNORECASE)


def find(request: Request) -> dict[str, SplitList]:
    """Two or more lists of the dataset's images, in one folder and named like splits."""
    tree, root = request.tree, request.images or request.root
    for folder in _folders(tree, request.top, _DEPTH):
        files = {paths.stem(path): path for path in _named_like_splits(tree, folder)}
        names = split_names.splits_among(files)
        if len(names) > 1:
            pictures = list(tree.files_below(root, SUFFIXES))
            known = {
                parts: {_key(paths.without_suffix(p), parts) for p in pictures} for parts in (2, 1)
            }
            lists = {_name(name, names): _read(tree, files[name], known) for name in names}
            if len(found := {name: one for name, one in lists.items() if one}) > 1:
                return found
    return {}


def _named_like_splits(tree: Tree, folder: str) -> list[str]:
    files = tree.files(folder, (".txt", ".lst", ".csv"))
    return [path for path in files if _HINT.search(path, path.rfind("/"))]


def _name(stem: str, stems: Collection[str]) -> str:
    """`train` for train_list.txt, unless another list has that word too."""
    short = [split_names.split_in(one) for one in stems]
    own = split_names.split_in(stem)
    return own if own and short.count(own) == 1 else stem


def _folders(tree: Tree, folder: str, depth: int) -> Iterator[str]:
    yield folder
    children = tree.folders(folder) if depth else []
    for child in children if len(children) <= _MOST_FOLDERS else ():
        yield from _folders(tree, child, depth - 1)


def _read(tree: Tree, path: str, known: Mapping[int, set[str]]) -> SplitList | None:
    lines = []
    with suppress(BadSample):
        lines = [line for _, line in documents.read_lines(tree.file(path))]
    whole = [found[1] if (found := _PICTURE.match(line)) else line for line in lines]
    first_words = [re.split(r"[\s,;]", name)[0] for name in whole]
    for names in (whole, first_words):
        for parts, keys in known.items():
            has_header = (
                path.lower().endswith(".csv") and names and _key(names[0], parts) not in keys
            )
            own = [_key(name, parts) for name in (names[1:] if has_header else names)]
            if 2 * sum(key in keys for key in probes(own)) > len(probes(own)):
                return SplitList(path, own, parts)
    return None


def _key(name: str, parts: int) -> str:
    return folded("/".join(name.replace("\\", "/").strip('"').split("/")[-parts:]))


def members(request: Request, references: Iterable[Reference]) -> Iterator[Reference]:
    """Those that the chosen lists name, in the dataset's order."""
    lists, chosen = request.notes.lists, request.notes.chosen
    listed = {name: set(one.keys) for name, one in lists.items()}
    absent = {(name, key): None for name in chosen for key in lists[name].keys}
    for reference in references:
        stem = paths.without_suffix(reference.image.path)
        keys = {name: _key(stem, one.parts) for name, one in lists.items()}
        own = [name for name, key in keys.items() if key in listed[name]]
        if any(name in chosen for name in own):
            for name in own:
                absent.pop((name, keys[name]), None)
            yield reference
        elif own:
            request.used.add_sample(reference)
        elif not reference.image.exists and reference.skip and not reference.skip.bad:
            yield reference  # It has no file by which it could be reported as unused.
    for name, key in absent:
        detail = f"{lists[name].path} names {key!r}, which is no sample of the dataset"
        yield Reference(key, File(lists[name].path), skip=Skip("missing_file", detail))


def refusing_mixture(
    references: Iterable[Reference], root: str, wanted: str
) -> Iterator[Reference]:
    """For one split that is asked of a layout without any: its images must not lie in several."""
    folder, seen = "", dict[str, str]()
    for reference in references:
        if not reference.skip and folder != (above := reference.image.path.rpartition("/")[0]):
            folder = above
            way = paths.relative(f"{folder}/", root).split("/") if folder.startswith(root) else []
            for name in filter(split_names.is_split, way):
                seen.setdefault(split_names.standard_name(name), paths.relative(folder, root))
            if len(seen) > 1:
                raise UsageError(
                    f"{root} is not divided into splits, so {wanted!r} would take the images of "
                    f"both {' and '.join(seen.values())}; divide its labels, or pass "
                    f"--split {WHOLE} to take them all"
                )
        yield reference
