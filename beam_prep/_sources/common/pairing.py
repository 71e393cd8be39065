"""Pairing label files with pictures by the names that the dataset itself uses."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from ..._codecs.images import SUFFIXES
from ..._errors import UsageError
from ..._model import split_names
from ..._storage import paths
from ..._storage.tree import folded, probes
from .base import Request

PICTURE_WORDS = frozenset(
    "image images img imgs jpeg jpg picture pictures photo photos rgb frame frames input inputs "
    "original originals data".split()
)
_MOST_FOLDERS = 24
_ENDING = re.compile(r"([\W_]+\d*)?[^\W\d_].*")
_LAST_WORD = re.compile(r"[_\-. ]+[^_\-. ]*$")


class Pair(NamedTuple):
    pictures: str
    labels: str


def stem_in(path: str, folder: str) -> str:
    return paths.relative(path, folder).rpartition(".")[0]


def match_names(pictures: Sequence[str], labels: Sequence[str]) -> dict[str, list[str]]:
    """For each picture's stem, the labels' stems that go with it.

    A label has its picture's name, perhaps with an ending (`a_L`). Or else each side adds its own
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
    """The longest name that starts `label`. A number is no ending: `a_2` is another picture."""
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
    """By split, each folder of label files with the neighbour that holds their pictures.

    The split may be above both (`train/a`), within both (`a/train`) or in their names (`a_train`).
    `holds_labels(labels, pictures)` says whether a folder's files are of the kind that is sought.
    """
    tree, found = request.tree, defaultdict(list)
    for outer, base in {"": request.input, **request.split_folders(request.input)}.items():
        folders = tree.folders(base)
        if len(folders) > _MOST_FOLDERS:
            continue
        with_pictures = [folder for folder in folders if tree.has_files(folder, SUFFIXES)]
        for labels in (folder for folder in folders if tree.has_files(folder, suffixes)):
            rivals = defaultdict(list)
            for pictures in [request.images] if request.images else with_pictures:
                if _may_pair(request, pictures, labels) and holds_labels(labels, pictures):
                    named = split_names.split_in(paths.name(pictures)) or outer
                    for inner, pair in by_split(request, Pair(pictures, labels)).items():
                        if _names_agree(request, pair, suffixes):
                            rivals[inner or named].append(pair)
            for name, pairs in rivals.items():
                found[name].append(_likeliest(pairs))
    return {name: pairs for name, pairs in found.items() if name or len(found) == 1}


def by_split(request: Request, pair: Pair) -> dict[str, Pair]:
    """The pairs of split folders within `pair`, however each side spells them; or else itself."""
    labelled = {paths.name(folder): folder for folder in request.tree.folders(pair.labels)}

    def has_twin(folder: str) -> bool:
        return paths.name(folder) in labelled

    pairs = {}
    for name, folder in request.split_folders(pair.pictures, has_twin).items():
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
            f"the files in {pairs[0].labels} match the pictures in both {likely[0].pictures} and "
            f"{likely[1].pictures}; name one with --images"
        )
    return likely[0]


def only_pairs(request: Request, found: dict[str, list[Pair]]) -> dict[str, Pair]:
    """One folder of labels for each split."""
    for first, *others in found.values():
        if others and request.is_guessed:
            raise UsageError(
                f"both {first.labels} and {others[0].labels} label the pictures in "
                f"{first.pictures}; give one as --input, with --images {first.pictures}, or take "
                "the first by naming the source with --source"
            )
    return {name: pairs[0] for name, pairs in found.items()}


def first_files(request: Request, folder: str, suffixes: Collection[str]) -> Iterator[str]:
    """A few, to tell their kind by."""
    return islice(request.tree.files_below(folder, suffixes), 8)
