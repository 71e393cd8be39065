"""Finding the image that a label is for.

A list names its images (`locator`), a label file is named after its image (`ImagesByStem`), or a
folder of label files mirrors a folder of images (`paired_folders`).
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from ..._codecs.images import SUFFIXES
from ..._errors import BadSample, UsageError
from ..._model import split_names
from ..._model.reference import File
from ..._storage import paths
from ..._storage.folder_cache import folded
from ..._storage.tree import Tree
from . import outside, splits
from .base import Request, unpaired
from .named_labels import NamedSample, NamedSet
from .probing import can_read, probes

# Labelling programs write the address that they served an image from. It is never fetched.
_WEB_HOST = re.compile(r"^https?://[^/]*/*", re.IGNORECASE)
_PLAIN_NAME = re.compile(r"[^./\\][^/\\]*(/[^./\\][^/\\]*)*")
PICTURE_WORDS = frozenset(
    "image images img imgs jpeg jpg picture pictures photo photos rgb frame frames input inputs "
    "original originals data".split()
)
_MOST_FOLDERS = 24
_ENDING = re.compile(r"([\W_]+\d*)?[^\W\d_].*")
_LAST_WORD = re.compile(r"[_\-. ]+[^_\-. ]*$")


def locator(
    request: Request, names: Sequence[str], folders: Sequence[str], split: str = ""
) -> Callable[[str], File]:
    """The look-up for the `names` of one list, which start from one of `folders`."""
    place = placer(request, names, folders, split)
    outside.name(request, "images", map(place, names))
    return lambda name: request.tree.file(place(name))


def placer(
    request: Request, names: Sequence[str], folders: Sequence[str], split: str = ""
) -> Callable[[str], str]:
    """As `locator`, but it gives paths.

    A list whose names lead from none of the folders may leave out subfolders or suffixes. Each name
    must then match one image, outside the folders of other splits than `split`.
    """
    place, found = _by_prefix(request.tree, names, folders)
    some = probes(names)
    if 2 * found > len(some):
        return place
    search = _searcher(request, split)
    if sum(bool(search(name)) for name in some) <= found:
        return place
    return lambda name: search(name) or place(name)


def exact_locator(
    request: Request, names: Sequence[str], folders: Sequence[str]
) -> Callable[[str], File]:
    """As `locator`, for a format whose names are whole paths."""
    place, _ = _by_prefix(request.tree, names, folders)
    outside.name(request, "files", map(place, names))
    return lambda name: request.tree.file(place(name))


def _by_prefix(
    tree: Tree, names: Sequence[str], folders: Sequence[str]
) -> tuple[Callable[[str], str], int]:
    """How the names in a list become paths, and how many of its `probes` that finds.

    Lists are often written elsewhere, with a prefix that is gone. One choice of folder and prefix
    serves the whole list, so that a missing file is never confused with its namesake.
    """
    some = probes(names)

    def place(name: str, folder: str, dropped: int) -> str:
        if not dropped and _PLAIN_NAME.fullmatch(name):
            return f"{folder}/{name}"
        parts = _WEB_HOST.sub("", name).replace("\\", "/").split("/")
        return paths.join(folder, "/".join(parts[min(dropped, len(parts) - 1) :]))

    depth = max((name.replace("\\", "/").count("/") for name in some), default=0)
    best, most = (folders[0], 0), 0
    for choice in ((folder, dropped) for dropped in range(depth + 1) for folder in folders):
        found = sum(can_read(tree, place(name, *choice), choice[0]) for name in some)
        if found > most:
            best, most = choice, found
        if 2 * most > len(some):
            break
    return lambda name: place(name, *best), most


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
        if len(found) > 1:  # Labels without a split are those of the training images.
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
    """Account for the images in another split's list, and for their `companions`."""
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
            request.used.add_file(request.tree.spelt(path) or path)


class ImagesByStem:
    """The images of `--images`, or else of the input, by their name without its suffix."""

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
        """The image called `name`, or else like `label_file`. Of several, the nearest."""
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

    def _nearness(self, label_file: str, picture: str, name: str) -> tuple[int, ...]:
        request = self._request
        own, other = (request.relative(p).split("/")[:-1] for p in (label_file, picture))
        words = [set(split_names.words(" ".join(folders))) for folders in (own, other)]
        mentioned = {splits.word_on_path(request, path) for path in (label_file, picture)}
        return (
            paths.parent(label_file) == paths.parent(picture),
            len(set(own) & set(other)),
            len(set(map(split_names.standard_name, mentioned))) == 1,
            paths.name(picture) == name,
            "images" in map(str.lower, other),
            not PICTURE_WORDS.isdisjoint(words[1]),
            len(words[0] & words[1]),  # KITTI's label_2 is for image_2.
        )

    def _split(self, path: str) -> str:
        if (folder := paths.parent(path)) not in self._splits:
            self._splits[folder] = splits.on_path(self._request, path)
        return self._splits[folder]

    def unlabelled(self, found: NamedSet, split: str) -> Iterator[NamedSample]:
        """The images that lie among those of `split`, and that no label file is for."""
        if self._request.is_file:
            return
        used = {sample.reference.image.path for sample in found}
        images = (sample.reference.image for sample in found.by_split[split])
        folders = {paths.parent(image.path) for image in images if image.exists}
        for path in sorted(path for own in self._by_stem.values() for path in own):
            if path not in used and paths.parent(path) in folders:
                file = self._request.tree.file(path)
                yield NamedSample(unpaired(self._request.relative(path), file, "annotation"))


class Pair(NamedTuple):
    pictures: str
    labels: str


def stem_in(path: str, folder: str) -> str:
    return paths.relative(path, folder).rpartition(".")[0]


def match_names(pictures: Sequence[str], labels: Sequence[str]) -> dict[str, list[str]]:
    """For each image's stem, the labels' stems that go with it.

    A label has its image's name, perhaps with an ending (`a_L`). Or else each side adds its own
    start or end to the names (`7_sat` and `7_mask`; `img_7` and `seg_7`).
    """
    exact, loose = set(pictures), {folded(name): name for name in pictures}
    found = defaultdict(list)
    for label in labels:
        if picture := label if label in exact else _with_ending(folded(label), loose):
            found[picture].append(label)
    if found:
        return found
    cores = dict(zip(_cores(pictures), pictures, strict=True))
    for core, label in zip(_cores(labels), labels, strict=True):
        if core and core in cores:
            found[cores[core]].append(label)
    return found


def _with_ending(label: str, pictures: dict[str, str]) -> str | None:
    """The longest name that starts `label`. A number is no ending: `a_2` is another image."""
    start = label
    while start not in pictures:
        shorter = _LAST_WORD.sub("", start)
        if shorter == start or "/" in label[len(shorter) :]:
            return None
        start = shorter
    ending = label[len(start) :]
    return None if re.match(r"[\W_]+\d+(?![a-z\d])", ending) else pictures[start]


def _cores(stems: Sequence[str]) -> list[str]:
    """Each stem without the words that all the names start or end with."""
    parts = [folded(stem).rpartition("/") for stem in stems]
    names = [name for _, _, name in parts]
    # Digits tell samples apart, even those that all of them share.
    start = re.split(r"\d", _common_start(names))[0]
    shared = _common_start([name.removeprefix(start)[::-1] for name in names])[::-1]
    end = found[0] if (found := _ENDING.search(shared)) else ""
    return [way + slash + name.removeprefix(start).removesuffix(end) for way, slash, name in parts]


def _common_start(names: Sequence[str]) -> str:
    letters = zip(min(names, default=""), max(names, default=""), strict=False)
    return "".join(first for first, _ in takewhile(lambda pair: pair[0] == pair[1], letters))


def paired_folders(
    request: Request, suffixes: Collection[str], holds_labels: Callable[[str, str], bool]
) -> dict[str, list[Pair]]:
    """By split, each folder of label files with the neighbour that holds their images.

    The split may be above both (`train/a`), within both (`a/train`) or in their names (`a_train`).
    `holds_labels(labels, pictures)` says whether a folder's files are of the kind that is sought.
    """
    tree, found = request.tree, defaultdict(list)
    for outer, base in {"": request.input, **splits.folders_in(request, request.input)}.items():
        folders = tree.folders(base)
        if len(folders) > _MOST_FOLDERS:
            continue
        with_pictures = [folder for folder in folders if tree.has_files(folder, SUFFIXES)]
        for labels in (folder for folder in folders if tree.has_files(folder, suffixes)):
            rivals = defaultdict(list)
            for pictures in [request.images] if request.images else with_pictures:
                if _may_pair(request, pictures, labels) and holds_labels(labels, pictures):
                    named = split_names.split_in(paths.name(pictures)) or outer
                    for inner, pair in pairs_by_split(request, Pair(pictures, labels)).items():
                        if _names_agree(request, pair, suffixes):
                            rivals[inner or named].append(pair)
            for name, pairs in rivals.items():
                found[name].append(_likeliest(pairs))
    return {name: pairs for name, pairs in found.items() if name or len(found) == 1}


def pairs_by_split(request: Request, pair: Pair) -> dict[str, Pair]:
    """The pairs of split folders within `pair`, however each side spells them; or else itself."""
    labelled = {paths.name(folder): folder for folder in request.tree.folders(pair.labels)}

    def has_twin(folder: str) -> bool:
        return paths.name(folder) in labelled

    pairs = {}
    for name, folder in splits.folders_in(request, pair.pictures, has_twin).items():
        twins = split_names.find(name, labelled) if name else []
        twins = twins or [
            other for other in labelled if name and split_names.same_split(name, other)
        ]
        pairs[name] = Pair(folder, paths.join(pair.labels, twins[0] if len(twins) == 1 else name))
    return pairs


def _may_pair(request: Request, pictures: str, labels: str) -> bool:
    own, other = (split_names.split_in(paths.name(folder)) for folder in (pictures, labels))
    if pictures == labels:
        return False
    return pictures == request.images or split_names.same_split(own, other)


def _names_agree(request: Request, pair: Pair, suffixes: Collection[str]) -> bool:
    labels = [stem_in(p, pair.labels) for p in request.tree.files_below(pair.labels, suffixes)]
    if not labels:
        return False
    pictures = [
        stem_in(p, pair.pictures) for p in request.tree.files_below(pair.pictures, SUFFIXES)
    ]
    some = probes(labels)
    return 2 * sum(map(len, match_names(pictures, some).values())) >= len(some)


def _likeliest(pairs: list[Pair]) -> Pair:
    def is_named_so(pair: Pair) -> bool:
        parts = zip(pair.pictures.split("/"), pair.labels.split("/"), strict=False)
        own = (word for mine, other in parts if mine != other for word in split_names.words(mine))
        return not PICTURE_WORDS.isdisjoint(own)

    likely = list(filter(is_named_so, pairs)) or pairs
    if len(likely) > 1:
        raise UsageError(
            f"the files in {pairs[0].labels} match the images in both {likely[0].pictures} and "
            f"{likely[1].pictures}; name one with --images"
        )
    return likely[0]


def only_pairs(request: Request, found: dict[str, list[Pair]]) -> dict[str, Pair]:
    """One folder of labels for each split."""
    for first, *others in found.values():
        if others and request.is_guessed:
            raise UsageError(
                f"both {first.labels} and {others[0].labels} label the images in "
                f"{first.pictures}; give one as --input, with --images {first.pictures}, or take "
                "the first by naming the source with --source"
            )
    return {name: pairs[0] for name, pairs in found.items()}
