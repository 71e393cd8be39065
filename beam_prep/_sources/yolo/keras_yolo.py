"""keras-yolo3 lists: on each line a path, then `x1,y1,x2,y2,class` for each box."""

import math
import re
from collections.abc import Iterator, Sequence

from ..._codecs import documents
from ..._errors import BadSample, DataError, UsageError
from ..._model.reference import Annotation, Reference
from ..._storage import paths
from ..common import box_units, class_lists, probing, splits
from ..common.base import Listing, Request, rejected
from ..common.class_numbers import class_position
from ..common.list_lines import list_locator, split_path, use_other_lists

SUPPLIES = frozenset({"boxes"})
OPTIONS = frozenset({"images", "classes"})

_BOX = re.compile(r"\s(?:[-+.\d]+, ?){4}[-+.\d]+(?:\s|$)")


def _lists(request: Request) -> list[str]:
    return [
        path
        for path in probing.candidates(request, ".txt")
        if _BOX.search(probing.head(request, path))
    ]


def fits(request: Request) -> bool:
    return bool(_lists(request))


def read(request: Request) -> Listing:
    if not (lists := probing.given(request, ".txt") or _lists(request)):
        raise DataError(f"{request.input} holds no keras-yolo3 list; check --input")
    by_split = splits.files_by_name(request, lists)
    split, chosen = splits.choose(request, by_split)
    usual = [request.root, f"{request.root}/model_data"]
    places = {name: [paths.parent(path), *usual] for name, path in by_split.items()}
    classes = class_lists.numbered_classes(request, places)
    if classes is None and "boxes" in request.needs:
        raise UsageError(f"found no class file beside {chosen[0]}; name one with --classes")
    names, own = classes or class_lists.NumberedClasses()
    positions = {path: own.get(name, range(len(names))) for name, path in by_split.items()}

    found = [one for path in chosen for one in _references(request, path, positions[path])]
    objects = (one for reference in found for one in reference.objects)
    are_fractions = box_units.are_fractions(request, (one.box for one in objects))

    def references() -> Iterator[Reference]:
        yield from found
        use_other_lists(request, [path for path in lists if path not in chosen])

    # keras-yolo3 opens images without turning them, so that is what its boxes refer to.
    return Listing(references(), names, split, "fractions" if are_fractions else "stored_corners")


def _references(request: Request, path: str, positions: Sequence[int]) -> Iterator[Reference]:
    lines = [(n, *split_path(line)) for n, line in documents.read_lines(request.tree.file(path))]
    locate = list_locator(request, path, [name for _, name, _ in lines])
    for number, name, rest in lines:
        image = locate(name)
        reference = Reference(request.relative(image.path), image)
        try:
            if "boxes" in request.needs:
                boxes = re.sub(r",\s+", ",", rest).split()
                place = f"{path} line {number}"
                reference.objects = tuple(_annotation(box, positions, place) for box in boxes)
        except BadSample as problem:
            reference = rejected(reference, problem)
        yield reference


def _annotation(text: str, positions: Sequence[int], place: str) -> Annotation:
    try:
        x1, y1, x2, y2, label = map(float, text.split(","))
    except ValueError:
        x1 = y1 = x2 = y2 = label = math.nan
    if not math.isfinite(x1 + y1 + x2 + y2 + label):
        raise BadSample("bad_annotation", f"{place}: {text[:60]!r} is not x1,y1,x2,y2,class")
    return Annotation((x1, y1, x2, y2), positions[class_position(label, len(positions), place)])
