"""Finding the shards of a dataset that is kept in tar, Parquet or TFRecord files."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice

from ..._codecs.images import SUFFIXES
from ..._errors import DataError
from ..._model import split_names
from ..._model.reference import File
from ..._storage import paths
from ..common import splits
from ..common.base import Request
from ..common.named_labels import NamedSample, NamedSet

_NEVER_SHARDS = SUFFIXES | {".xml", ".txt", ".json"}
_SUFFIX = re.compile(r"\.(tar|tgz|parquet|(tf)?rec(ord)?s?|gz)\b", re.IGNORECASE)
_NUMBER = re.compile(r"[-_.]?(\d+-of-\d+.*|\d+([-_]\d+)*)$")
_COUNTED = re.compile(r"(.*?)\d+-of-(\d+)")


def find(request: Request, name: re.Pattern[str]) -> list[str]:
    """The files whose `name` is a shard's: the input itself, or those in it and its splits."""
    tree = request.tree
    if request.is_file:
        return [request.input] if name.search(paths.name(request.input)) else []
    folders = [request.root, *splits.folders_in(request, request.root).values()]
    if not tree.folders(request.root):
        folders += [f for f in tree.outputs(request.root) if split_names.is_split(paths.name(f))]
    return [
        path
        for folder in dict.fromkeys(folders)
        for path in tree.files(folder, tree.suffixes(folder) - _NEVER_SHARDS)
        if name.search(paths.name(path))
    ]


def are_the_dataset(request: Request, shards: Sequence[str]) -> bool:
    """Among more images than shards, they are what was downloaded, or made from the images."""
    if request.is_file or not shards:
        return bool(shards)
    pictures = request.tree.files_below(request.root, SUFFIXES)
    return len(list(islice(pictures, len(shards) + 1))) <= len(shards)


def by_split(request: Request, shards: Sequence[str]) -> dict[str, list[str]]:
    """By their folder, or else by their name without its number."""
    families = {path: _NUMBER.sub("", _SUFFIX.sub("", paths.name(path))) for path in shards}
    words = {family: split_names.split_in(family) for family in families.values()}
    uses = Counter(words.values())
    are_counted = all(_COUNTED.match(paths.name(path)) for path in shards)
    grouped = defaultdict(list)
    for path, family in families.items():
        if (folder := paths.parent(path)) != request.root:
            name = paths.name(folder)
        elif words[family] and uses[words[family]] == 1:
            name = words[family]
        else:
            # Hugging Face names a split's shards `gallery-00000-of-00004`.
            name = family if any(words.values()) or (are_counted and len(words) > 1) else ""
        grouped[name].append(path)
    return dict(grouped)


def read_splits(
    request: Request,
    files: Mapping[str, Sequence[str]],
    chosen: Sequence[str],
    read_shard: Callable[[File], Iterable[NamedSample]],
    *,
    needs_all: Callable[[], bool],
) -> NamedSet:
    """The `chosen` splits; and the others, if only all of them together show the classes."""
    found = NamedSet()

    def add(split: str) -> None:
        if odd := [path for path in files[split] if not paths.is_utf8(path)]:
            raise DataError(f"the name of {odd[0]!a} is not UTF-8; rename it")
        shards = map(request.tree.file, files[split])
        found.by_split[split] = [sample for shard in shards for sample in read_shard(shard)]

    request.used.add(*(path for own in files.values() for path in own))
    for split in chosen:
        _warn_of_missing(request, files[split])
        add(split)
    _make_keys_unique(request, list(found))
    if needs_all():
        for split in sorted(files.keys() - chosen):
            add(split)
    # Keypoints are named in the order in which they are met, whichever split was chosen.
    found.by_split = dict(sorted(found.by_split.items()))
    return found


def _warn_of_missing(request: Request, shards: Iterable[str]) -> None:
    """Names such as `train-00003-of-00016` say how many there should be."""
    matches = (_COUNTED.match(request.relative(path)) for path in shards)
    for (start, total), count in Counter((m[1], m[2]) for m in matches if m).items():
        if count < int(total) and not request.is_file:
            request.warn(f"only {count:,} of the shards {start}*-of-{total} are there")


def _make_keys_unique(request: Request, samples: Sequence[NamedSample]) -> None:
    """If their own names repeat or are missing, all are named by their place in their shard."""
    keys = {sample.reference.key for sample in samples} - {""}
    if len(keys) < len(samples):
        for sample in samples:
            reference = sample.reference
            reference.key = request.relative((reference.annotation or reference.image).path)
