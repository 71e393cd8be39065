"""The label files that Ultralytics and Darknet share: one for each picture, in fractions."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from .. import _storage
from .._codecs import documents
from .._codecs.images import SUFFIXES
from .._errors import BadSample, DataError
from .._model.reference import Annotation, File, Reference
from .._storage import paths
from .base import Listing, Request, is_class_file, rejected, unpaired
from .list_lines import class_position

# Past this, the numbers are pixels rather than a box that overhangs.
_LARGEST_FRACTION = 2
_LAST_IMAGES = re.compile(r"^(.*)/images/", re.IGNORECASE | re.DOTALL)


def listing(
    request: Request,
    entries: Sequence[str],
    classes: Sequence[str],
    split: str,
    *,
    keypoints: bool = False,
) -> Listing:
    """The samples of `entries`: folders of pictures, or files that list pictures.

    With `keypoints`, whatever follows a line's box is not a polygon, and is passed over.
    """
    references = (reference for entry in entries for reference in _references(request, entry))
    if "boxes" not in request.needs:
        return Listing(references, classes, split)
    complete = partial(_with_labels, len(classes), "segments" in request.needs, keypoints)
    return Listing(references, classes, split, "fractions", complete)


def _references(request: Request, entry: str) -> Iterator[Reference]:
    tree = request.tree
    if folder := tree.folder(entry):
        images = [tree.file(path) for path in tree.files_below(folder, SUFFIXES)]
    else:
        names = [line for _, line in documents.read_lines(tree.file(entry))]
        folders = [request.images] if request.images else [paths.parent(entry), request.root]
        images = list(map(tree.locator(names, folders), names))
    labels = [label_file(request, image.path) for image in images]
    if images and "boxes" in request.needs and not any(label.exists for label in labels):
        raise DataError(
            f"no picture in {entry} has a label file; expected, for one, {labels[0].path}"
        )
    for image, label in zip(images, labels, strict=True):
        key = paths.without_suffix(request.relative(image.path))
        yield Reference(key, image, annotation=label)
    if folder and "boxes" in request.needs:
        used = {label.path for label in labels}
        own = tree.folder(_in_labels(f"{folder}/").rstrip("/")) or folder
        for path in tree.files_below(own, (".txt",)):
            if path not in used and not is_class_file(path):
                yield unpaired(request.relative(path), tree.file(path), "image")


def _in_labels(path: str) -> str:
    return _LAST_IMAGES.sub(r"\1/labels/", path, count=1)


def label_file(request: Request, image: str) -> File:
    beside = paths.without_suffix(image) + ".txt"
    places = (_in_labels(beside), beside, beside.replace("/JPEGImages/", "/labels/"))
    files = map(request.tree.file, places)
    return next((file for file in files if file.exists), File(places[0]))


def _with_labels(
    class_count: int, outlined: bool, keypoints: bool, references: list[Reference]
) -> Iterator[Reference]:
    files = [reference.annotation or File("") for reference in references]
    contents = _storage.ahead(map(documents.read_later, files))
    for reference, file, content in zip(references, files, contents, strict=True):
        if reference.skip or not file.exists:  # No label file means no objects.
            yield reference
            continue
        try:
            objects = tuple(
                _annotation(line, class_count, f"{file.path} line {number}", outlined, keypoints)
                for number, line in documents.parse_lines(file, content())
            )
        except BadSample as problem:
            yield rejected(reference, problem)
        else:
            yield replace(reference, objects=objects)


def _annotation(
    line: str, class_count: int, place: str, outlined: bool, keypoints: bool
) -> Annotation:
    try:
        label, *values = map(float, line.split()[: 5 if keypoints else None])
    except ValueError:
        label, values = math.nan, []
    if len(values) < 4 or len(values) % 2 or not math.isfinite(label + sum(values)):
        fact = f"{line[:60]!r} is neither `class cx cy w h` nor `class x1 y1 x2 y2 x3 y3 ...`"
        raise BadSample("bad_annotation", f"{place}: {fact}")
    position = class_position(label, class_count, place)
    if max(map(abs, values)) > _LARGEST_FRACTION:
        raise BadSample("bad_annotation", f"{place}: coordinates must be fractions of the picture")
    if len(values) == 4:
        x, y, width, height = values
        return Annotation((x - width / 2, y - height / 2, x + width / 2, y + height / 2), position)
    xs, ys = values[::2], values[1::2]
    box = min(xs), min(ys), max(xs), max(ys)
    return Annotation(box, position, segmentation=[values] if outlined else b"")
