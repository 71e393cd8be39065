"""What a reading leaves over: the images and label files that no sample or split accounts for."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ..._codecs.images import SUFFIXES
from ..._errors import RunError
from ..._model import split_names
from ..._model.reference import File, Reference, Skip
from ..._storage import paths
from .base import Request

UNREADABLE = frozenset(
    ".heic .heif .jxl .dng .cr2 .cr3 .nef .arw .raf .orf .rw2 .dcm .exr .hdr .psd .svg .tga .pcx "
    ".ico .pbm .pnm .pfm .nii .svs .ndpi".split()
)
LABEL_LIKE = frozenset(
    ".xml .json .jsonl .ndjson .geojson .txt .csv .tsv .xls .xlsx .yaml .yml .names .labels .data "
    ".odgt .manifest .pbtxt .mat .npy .npz .pkl .h5 .mdb .tar .zip .parquet "
    ".tfrecord .tfrecords .record".split()
)
_COUNTED = SUFFIXES | UNREADABLE | LABEL_LIKE
_NOT_DATA = re.compile(
    r"(readme|licen[cs]e|copying|copyright|citation|changelog|requirements)\b.*|lock\.mdb",
    re.IGNORECASE,
)


@dataclass
class Leftovers:
    files: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    """The topmost ones that hold some of `files`, and nothing that was used."""
    is_touched: bool = False


def find(request: Request, folder: str) -> Leftovers:
    """From the listings that reading has made. Only a folder that nothing looked at is listed."""
    if folder in request.used.whole_folders:
        return Leftovers(is_touched=True)
    found = Leftovers(data_files(request.used.unused_in(folder, _COUNTED)))
    found.is_touched = request.used.has_files_in(folder)
    for child in request.tree.folders(folder):
        if _is_another_split(request, child):
            found.is_touched = True
            continue
        try:
            below = find(request, child)
        except RunError:
            below = Leftovers([child])
        found.files += below.files
        found.folders += below.folders if below.is_touched or not below.files else [child]
        found.is_touched |= below.is_touched
    return found


def data_files(files: Iterable[str]) -> list[str]:
    return [path for path in files if not _NOT_DATA.fullmatch(path.rpartition("/")[2])]


def _is_another_split(request: Request, folder: str) -> bool:
    name, notes = paths.name(folder), request.notes

    def is_among(names: Iterable[str]) -> bool:
        return name in names or (
            split_names.is_split(name)
            and any(split_names.same_split(name, other) for other in names)
        )

    return not notes.lists and is_among(notes.splits) and not is_among(notes.chosen)


def references(request: Request, files: Iterable[str]) -> Iterator[Reference]:
    for path in files:
        is_picture = paths.suffix(path) in UNREADABLE
        fact = "is in a format that cannot be read; convert it" if is_picture else "is not used"
        key = paths.relative(path, request.top)
        # Without its size and time, so that a change to it redoes no shard.
        yield Reference(key, File(path), skip=Skip("unused_file", f"{key} {fact}", bad=False))


def describe(request: Request, files: Iterable[str], most: int = 6) -> str:
    """Such as `12 .xml files in annots/, 3 .png files in the top folder`."""
    counts = Counter(
        ("/".join(paths.relative(path, request.top).split("/")[:-1][:2]), paths.suffix(path))
        for path in files
    )
    parts = [
        f"{count:,} {suffix} file{'s' if count > 1 else ''} in "
        + (f"{folder}/" if folder else "the top folder")
        for (folder, suffix), count in counts.most_common(most)
    ]
    return ", ".join(parts) + (" and more" if len(counts) > most else "")


def all_files(request: Request) -> list[str]:
    """Every image and label-like file of the input."""
    if request.is_file:
        return [request.input]
    return data_files(request.tree.files_below(request.input, _COUNTED))
