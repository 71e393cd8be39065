"""Darknet folders: described by obj.data, or just label files with a class list."""

import re

from ..._codecs import documents, limits
from ..._codecs.images import SUFFIXES
from ..._errors import DataError, UsageError
from ..._model.split_names import is_split
from ..._storage import paths
from ..common import class_lists, image_lookup, probing, splits
from ..common.base import Listing, Request
from ..common.class_files import read_classes
from ..common.probing import probes
from . import label_files
from .label_files import Entry

SUPPLIES = label_files.SUPPLIES
OPTIONS = frozenset({"images", "classes"})

_LINE = re.compile(r"^\W*\d+(\.0*)?([ \t]+[-+.\deE]+){4}", re.MULTILINE)
_DESCRIPTION = re.compile(r"^\W*(classes|names|train|valid)\s*=", re.MULTILINE | re.IGNORECASE)


def _descriptions(request: Request) -> list[str]:
    found = probing.candidates(request, ".data")
    return probing.given(request, ".data") or [
        p for p in found if _DESCRIPTION.search(probing.head(request, p))
    ]


def _holds_labels(request: Request, files: list[str]) -> bool:
    """Captions and DOTA's corners lie beside images too."""
    heads = [head for path in probes(files) if (head := probing.head(request, path)).strip()]
    is_label = (_LINE.search(head) and not _is_dota(head) for head in heads)
    return bool(files) and (not heads or any(is_label))


def _is_dota(head: str) -> bool:
    return bool(re.search(r"^(\S+ ){8}[a-zA-Z]", head, re.MULTILINE))


def _labelled_folders(request: Request) -> dict[str, Entry]:
    tree = request.tree

    def entry(folder: str) -> Entry | None:
        pictures = tree.first_folder(folder, ["images"]) or folder
        some = tree.files(pictures, SUFFIXES)
        files = (label_files.label_file(request, path) for path in (*some[:200], *probes(some)))
        labels = [file.path for file in files if file]
        is_labelled = _holds_labels(request, labels) or (labels and not request.is_guessed)
        return Entry(pictures) if is_labelled else None

    def holds_labels(labels: str, _: str) -> bool:
        some = list(probing.first_files(request, labels, (".txt",)))
        return not tree.has_files(labels, SUFFIXES) and _holds_labels(request, some)

    top = tree.first_folder(request.input, ["images"]) or request.input
    folders = splits.folders_in(request, top, lambda folder: entry(folder) is not None)
    if found := {name: one for name, folder in folders.items() if (one := entry(folder))}:
        return found
    pairs = image_lookup.only_pairs(
        request, image_lookup.paired_folders(request, (".txt",), holds_labels)
    )
    return {name: Entry(*pair) for name, pair in pairs.items()}


def fits(request: Request) -> bool:
    return bool(_descriptions(request) or _labelled_folders(request))


def read(request: Request) -> Listing:
    descriptions = _descriptions(request)
    if len(descriptions) > 1:
        listed = ", ".join(map(request.relative, descriptions))
        raise UsageError(
            f"{request.input} holds several .data files ({listed}); give one as --input"
        )
    if descriptions:
        return _read_described(request, descriptions[0])
    if not (entries := _labelled_folders(request)):
        raise DataError(f"{request.input} holds neither obj.data nor YOLO label files")
    split, chosen = splits.choose_names(request, entries)
    request.used.add(f"{request.root}/notes.json")  # Label Studio repeats the classes there.
    places = {name: _class_folders(request, entry) for name, entry in entries.items()}
    classes = class_lists.numbered_classes(request, places)
    if classes is None and "boxes" in request.needs:
        raise UsageError(f"found no class file in {request.root}; name one with --classes")
    names, positions = classes or class_lists.NumberedClasses()
    others = [entry for name, entry in entries.items() if name not in chosen]
    request.used.add(*(entry.labels for entry in others if entry.labels))
    own = [entries[name]._replace(positions=positions.get(name)) for name in chosen]
    return label_files.listing(request, own, [entry.path for entry in others], names, split)


def _class_folders(request: Request, entry: Entry) -> list[str]:
    """From the label files up to the root, which comes first if there is no split between."""
    labels = label_files.label_folder(request, entry)
    near = [labels, entry.path, paths.parent(labels)]
    near = [folder for folder in near if folder.startswith(f"{request.root}/")]
    return near if request.notes.splits else [request.root, *near]


def _read_described(request: Request, path: str) -> Listing:
    lines = documents.read_lines(request.tree.file(path), limits.SAMPLE_ANNOTATION_BYTES)
    pairs = (re.split(r"\s#", line)[0].partition("=") for _, line in lines)
    values = {key.strip().lower(): value.strip().strip("\"'") for key, _, value in pairs if value}

    def locate(name: str) -> str:
        return image_lookup.exact_locator(request, [name], [paths.parent(path), request.root])(
            name
        ).path

    lists = {name: value for name, value in values.items() if name.isalnum() and is_split(name)}
    if not lists or not (request.classes or "names" in values):
        raise DataError(f"{path} needs the lines `train = <list file>` and `names = <class file>`")
    split, names = splits.choose_names(request, lists)
    chosen = [lists[name] for name in names]
    request.used.add(path, *([locate(values["names"])] if "names" in values else []))
    classes = request.classes or read_classes(request.tree.file(locate(values["names"])))
    if values.get("classes", str(len(classes))) != str(len(classes)) and not request.classes:
        raise DataError(
            f"{path} says classes = {values['classes']}, but {values['names']} names "
            f"{len(classes)}; make them agree"
        )
    others = [locate(name) for name in lists.values() if name not in chosen]
    entries = [Entry(place) for place in dict.fromkeys(map(locate, chosen))]
    return label_files.listing(request, entries, others, classes, split)
