"""keras-yolo3 lists: on each line a path, then `x1,y1,x2,y2,class` for each box."""

import math
import re
from collections.abc import Iterator, Sequence

from .._codecs import documents
from .._errors import BadSample, DataError, UsageError
from .._model.reference import Annotation, Reference
from .._storage import paths
from .base import Listing, Request, rejected
from .list_lines import class_position, split_path

SUPPLIES = frozenset({"boxes"})

_BOX = re.compile(r"\s(?:[-+.\d]+, ?){4}[-+.\d]+(?:\s|$)")


def _lists(request: Request) -> list[str]:
    return [path for path in request.candidates(".txt") if _BOX.search(request.head(path))]


def fits(request: Request) -> bool:
    return bool(_lists(request))


def read(request: Request) -> Listing:
    if not (lists := request.given(".txt") or _lists(request)):
        raise DataError(f"{request.input} holds no keras-yolo3 list; check --input")
    split, chosen = request.choose(request.by_split(lists))
    folders = [paths.parent(path) for path in (*chosen, *lists)]
    classes = request.class_file(*folders, request.root, f"{request.root}/model_data")
    if classes is None and "boxes" in request.needs:
        raise UsageError(f"found no class file beside {chosen[0]}; name one with --classes")
    for folder in dict.fromkeys(folders):
        if request.class_file(folder) not in (None, classes):
            raise DataError(
                f"the class files in {folders[0]} and {folder} differ, so the splits would "
                "disagree on the ids; make them equal, or name one with --classes"
            )
    references = (r for path in chosen for r in _references(request, path, classes or ()))
    # keras-yolo3 opens pictures without turning them, so that is what its boxes refer to.
    return Listing(references, classes or (), split, "stored_corners")


def _references(request: Request, path: str, classes: Sequence[str]) -> Iterator[Reference]:
    lines = [(n, *split_path(line)) for n, line in documents.read_lines(request.tree.file(path))]
    beside = paths.parent(path)
    folders = [request.images] if request.images else [beside, request.root, f"{beside}/images"]
    locate = request.tree.locator([name for _, name, _ in lines], folders)
    for number, name, rest in lines:
        image = locate(name)
        reference = Reference(request.relative(image.path), image)
        try:
            if "boxes" in request.needs:
                boxes = re.sub(r",\s+", ",", rest).split()
                place = f"{path} line {number}"
                reference.objects = tuple(_annotation(box, len(classes), place) for box in boxes)
        except BadSample as problem:
            reference = rejected(reference, problem)
        yield reference


def _annotation(text: str, class_count: int, place: str) -> Annotation:
    try:
        x1, y1, x2, y2, label = map(float, text.split(","))
    except ValueError:
        x1 = y1 = x2 = y2 = label = math.nan
    if not math.isfinite(x1 + y1 + x2 + y2 + label):
        raise BadSample("bad_annotation", f"{place}: {text[:60]!r} is not x1,y1,x2,y2,class")
    return Annotation((x1, y1, x2, y2), class_position(label, class_count, place))
