"""Labels that are not read stop the run, unless what was read labels most of the images."""

import re
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from .._codecs.images import SUFFIXES
from .._errors import DataError
from .._model import split_names
from .._model.reference import Reference
from .._storage import paths
from .._storage.folder_cache import folded
from .common import probing, unused_files
from .common.base import Request
from .common.class_files import is_class_file

_PROBED_FILES = 32
_ARCHIVES = (".zip", ".tar")
_NO_LABELS = re.compile(r"submission|^filestate\.txt$", re.IGNORECASE)
_LABEL_NAME = re.compile(r"annot|label|ground.?truth|(?<![a-z])(gt|anns?)(?![a-z])", re.IGNORECASE)
_AROUND_STEM = re.compile(r"^(poly_)?(gt|res|anno?|label)_|[_-](gt|anno?|labels?|annotations?)$")
_WORD = re.compile(r"""[^\s"',;/\\<>]+""")
_NUMBER = r"[-+]?[\d.]+"
_FORMATS = {
    "Supervisely": r'"(classTitle|geometryType)"',
    "VIA 3": r'"vid"\s*:|"data_format_version"\s*:\s*"3',
    "Labelbox": r'"(data_row|Labeled Data|DataRow ID)"',
    "Darwin": r'darwin|"slot_names"',
    "Scalabel (BDD100K)": r'"(box2d|poly2d)"',
    "SageMaker Ground Truth": r'"source-ref"',
    "CrowdHuman": r'"gtboxes"',
    "Datumaro": r'"dm_format_version"|"label_id"',
    "VoTT": r'"asset"\s*:\s*\{',
    "GeoJSON": r'"FeatureCollection"',
    "COCO results": r'\A\s*\[\s*\{[^\]]*"(image_id|category_id)"',
    "MIT LabelMe": r"<polygon>\s*(<username|<pt)",
    "MOTChallenge or VisDrone": rf"\A\s*({_NUMBER},\s*){{7,9}}{_NUMBER},?$",
    "WIDER FACE": r"\A\S+\.jpg\s+\d+\s+(\d+ ){9}",
    "MATLAB": r"\AMATLAB",
}
_MISPLACED = {
    "VOC": r"<annotation\b",
    "YOLO": rf"\A\s*\d+( +{_NUMBER}){{4}}",
}
"""Formats that are read, but only where their files can be paired with the images."""


@dataclass
class Tally:
    """Which of the listed samples have labels."""

    is_completed_later: bool
    """Whether the samples' label files are still to be parsed."""
    counts_classes: bool
    """False where classes were taken from folders for want of anything better."""
    labelled: int = 0
    bare: "array[int]" = field(default_factory=lambda: array("q"))
    """The `_key` of each image without labels."""

    def add(self, one: Reference) -> None:
        files = one.mask, one.annotation if self.is_completed_later else None
        has_class = self.counts_classes and (one.label >= 0 or one.labels)
        is_bad = one.skip and one.skip.bad  # It is refused for a reason of its own.
        if has_class or one.text or one.objects or is_bad or any(f and f.size > 0 for f in files):
            self.labelled += 1
        else:
            self.bare.append(_key(one.image.path))


def _key(name: str) -> int:
    """Of an image's name, with or without its suffix. A million names would take 100 MB."""
    name = folded(name.rpartition("/")[2])
    stem, dot, suffix = name.rpartition(".")
    return hash(stem if dot + suffix in SUFFIXES else name)


def refuse(request: Request, source: str, tally: Tally, unused: Sequence[str]) -> None:
    """`unused` are the files that the reading as `source` has left over."""
    files = list(filter(_may_hold_labels, unused))
    if not files or tally.labelled >= len(tally.bare):
        return
    failed = [
        path
        for path in files[:_PROBED_FILES]
        if source == "images" and _is_failed_export(request, path)
    ]
    if unread := _about(request, files, set(tally.bare)) or failed:
        advice = explanation(request, unread) or _unknown(request, unread)
        raise DataError(
            f"{request.top} holds {unused_files.describe(request, unread)}, which seem to label "
            f"its images and would not be read: as {source}, {tally.labelled:,} of "
            f"{tally.labelled + len(tally.bare):,} images have labels. {advice}. To go on without "
            f"those files, pass --source {source}"
        )


def _may_hold_labels(path: str) -> bool:
    suffix = paths.suffix(path)
    is_data = suffix in unused_files.LABEL_LIKE and suffix not in _ARCHIVES
    return is_data and not _NO_LABELS.search(paths.name(path))


def _about(request: Request, files: Sequence[str], images: set[int]) -> list[str]:
    """The files that are named after `images`; or else name them, or are called labels."""
    if own := [path for path in files if not images.isdisjoint(_keys_after(path))]:
        return own
    is_test = any(split_names.standard_name(name) == "test" for name in request.notes.chosen)

    def is_called_so(path: str) -> bool:
        is_class_list = is_class_file(path) or paths.suffix(path) == ".pbtxt"
        return bool(_LABEL_NAME.search(request.relative(path))) and not (is_class_list or is_test)

    return [
        path
        for path in probing.probes(files, _PROBED_FILES)
        if is_called_so(path) or _says_more_of(probing.head(request, path), images)
    ]


def _is_failed_export(request: Request, path: str) -> bool:
    lines = probing.head(request, path).strip().splitlines()
    most = {".csv": 1, ".tsv": 1, ".json": 0, ".jsonl": 0, ".xml": 0}.get(paths.suffix(path), -1)
    return len(lines) <= most


def _keys_after(path: str) -> tuple[int, int]:
    """Of the image that a file such as `a.png.json` or `gt_a.txt` may be for."""
    stem = folded(paths.stem(path))
    return _key(stem), _key(_AROUND_STEM.sub("", stem))


def _says_more_of(text: str, images: set[int]) -> bool:
    """Whether it names one of `images`, and is more than a list of names."""
    is_named = any(len(word) > 4 and _key(word) in images for word in _WORD.findall(text))
    lines = filter(None, map(str.strip, text.splitlines()))
    said = (line for line in lines if paths.suffix(line) not in SUFFIXES)
    return is_named and any(re.search(r"\S[\s,;:>]+\S", line) for line in said)


def explanation(
    request: Request, files: Iterable[str], *, only_foreign: bool = False
) -> str | None:
    """A sentence that names the format of some of `files`, if it is a known one."""
    labels = [path for path in files if _may_hold_labels(path)]
    for path in probing.probes(labels):
        start, name = probing.head(request, path), request.relative(path)
        if format := _format_of(start, _FORMATS):
            return (
                f"{name} is in the format of {format}, which beam_prep does not read: export the "
                "labels as COCO, VOC or YOLO, or write a source for them"
            )
        if not only_foreign and (format := _format_of(start, _MISPLACED)):
            return (
                f"{name} is in the format of {format}, but was not paired with an image: give the "
                "labels' folder as --input, and that of the images as --images"
            )
    return None


def _format_of(text: str, formats: dict[str, str]) -> str | None:
    return next(
        (name for name, sign in formats.items() if re.search(sign, text, re.MULTILINE)), None
    )


def _unknown(request: Request, files: Sequence[str]) -> str:
    name = request.relative(files[0])
    if _is_failed_export(request, files[0]):
        return f"{name} has no rows: export it again"
    if paths.suffix(name) in (".csv", ".tsv"):
        return (
            f"Which columns of {name} are labels is not clear: give them the header `label` or "
            "`text`, or `class`, `xmin`, `ymin`, `xmax` and `ymax`"
        )
    return (
        f"No source knows the format of {name}: convert the labels to COCO, VOC, YOLO or a table, "
        "or name their source with --source"
    )
