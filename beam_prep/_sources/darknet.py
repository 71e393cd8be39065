"""Darknet folders: described by obj.data, or just label files with a class list."""

import re

from .._codecs import documents, limits
from .._codecs.images import SUFFIXES
from .._errors import DataError, UsageError
from .._storage import paths
from . import yolo_labels
from .base import Listing, Request, is_split, read_classes

SUPPLIES = frozenset({"boxes"})


def _labelled_folders(request: Request) -> dict[str, str]:
    tree = request.tree
    top = tree.first_folder(request.input, ["images"]) or request.input
    found = {}
    for name, folder in request.split_folders(top).items():
        pictures = tree.first_folder(folder, ["images"]) or folder
        some = tree.files(pictures, SUFFIXES)[:200]
        if any(yolo_labels.label_file(request, path).exists for path in some):
            found[name] = pictures
    return found


def fits(request: Request) -> bool:
    return bool(request.candidates(".data") or _labelled_folders(request))


def read(request: Request) -> Listing:
    descriptions = request.candidates(".data")
    if len(descriptions) > 1:
        raise UsageError(f"{request.input} holds several .data files; point --input at one")
    if descriptions:
        return _read_described(request, descriptions[0])
    if not (folders := _labelled_folders(request)):
        raise DataError(f"{request.input} holds neither obj.data nor YOLO label files")
    split, chosen = request.choose(folders)
    classes = request.class_file(request.root, *folders.values(), f"{request.root}/labels")
    if classes is None and "boxes" in request.needs:
        raise UsageError(f"found no class file in {request.root}; name one with --classes")
    return yolo_labels.listing(request, chosen, classes or (), split)


def _read_described(request: Request, path: str) -> Listing:
    lines = documents.read_lines(request.tree.file(path), limits.SAMPLE_ANNOTATION_BYTES)
    pairs = (re.split(r"\s#", line)[0].partition("=") for _, line in lines)
    values = {key.strip().lower(): value.strip().strip("\"'") for key, _, value in pairs if value}

    def locate(name: str) -> str:
        return request.tree.locator([name], [paths.parent(path), request.root])(name).path

    lists = {name: value for name, value in values.items() if is_split(name)}
    if not lists or not (request.classes or "names" in values):
        raise DataError(f"{path} needs the lines `train = <list file>` and `names = <class file>`")
    split, chosen = request.choose(lists)
    classes = request.classes or read_classes(request.tree.file(locate(values["names"])))
    if values.get("classes", str(len(classes))) != str(len(classes)) and not request.classes:
        raise DataError(
            f"{path} says classes = {values['classes']}, but {values['names']} names "
            f"{len(classes)}; make them agree"
        )
    return yolo_labels.listing(request, [locate(name) for name in chosen], classes, split)
