"""The class list as one recipe sees it, where that is not the list of the whole dataset."""

import dataclasses
from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from .._model.classes import DROPPED, Positions, ids_from_one
from .._model.reference import Dataset, Reference
from .common.base import Listing, Request
from .common.class_files import BACKGROUND, UNLABELLED
from .common.named_labels import APPLIES_TO


def for_recipe(request: Request, dataset: Dataset) -> tuple[Dataset, Positions | None]:
    """The dataset, and where each class has moved to; None if none has."""
    classes = kept = _of_kinds_read(request, dataset)
    is_drawn = "mask" in request.required and "mask" not in dataset.labels
    if is_drawn and not (kept and kept[0].lower() in (*BACKGROUND, UNLABELLED)):
        classes = ("background", *kept)
    if classes == dataset.classes:
        return dataset, None
    places = iter(range(len(classes) - len(kept), len(classes)))
    positions = tuple(next(places) if name in kept else DROPPED for name in dataset.classes)
    info = tuple(_without_kinds(one for one in dataset.class_info if one[0] in kept))
    viewed = replace(dataset, classes=classes, class_ids=ids_from_one(classes), class_info=info)
    return viewed, positions


def _of_kinds_read(request: Request, dataset: Dataset) -> tuple[str, ...]:
    """A detector has no class `night`, if that is only ever the class of a whole image."""
    read = request.needs.intersection(dataset.labels)
    if read >= {"label", "boxes"}:
        return dataset.classes
    unread = "objects" if "label" in read else "images"
    foreign = {
        name
        for name, info in dataset.class_info
        if msgspec.json.decode(info).get(APPLIES_TO) == unread
    }
    return tuple(name for name in dataset.classes if name not in foreign)


def _without_kinds(class_info: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    for name, text in class_info:
        info = {key: value for key, value in msgspec.json.decode(text).items() if key != APPLIES_TO}
        if info:
            yield name, msgspec.json.encode(info).decode()


def for_regression(request: Request, listing: Listing) -> Listing:
    """A classification recipe also serves a dataset whose only targets are in `--columns`."""
    if listing.labels is None or listing.labels:
        return listing
    request.warn(f"the dataset has no classes, so every image has the class {UNLABELLED!r}")
    one_class = dataclasses.replace(listing, classes=[UNLABELLED], labels={"label"})
    return one_class.followed_by(_with_first_class)


def _with_first_class(reference: Reference) -> Reference:
    return replace(reference, label=0)
