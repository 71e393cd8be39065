"""Samples whose classes and keypoints are still names, and how they become a `Listing`.

In the formats that use this, only the whole dataset shows which classes, keypoints and kinds of
label there are.
"""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from msgspec.structs import replace

from ..._errors import BadSample, DataError
from ..._model import split_names
from ..._model.reference import Annotation, Reference, Skip
from ..._storage import paths
from . import box_units, outside, splits, stand_ins
from .base import Listing, Request, counted, rejected

Name = str | int
"""A class by its name, or by its position in the class list."""
Keypoint = tuple[float, float, int]

KEYPOINTS = 1000
"""Names in one dataset. Every object has room for each of them."""

APPLIES_TO = "applies_to"
"""In `class_info`: `objects` or `images`, for a class that labels only one of the two."""

_NO_POINT = (0.0, 0.0, 0)


@dataclass(slots=True)
class NamedObject:
    """An object. The label and keypoints of its annotation are not yet set."""

    name: Name
    annotation: Annotation
    keypoints: Mapping[str, Keypoint] | None = None
    has_outline: bool = False
    """Whether it has one beyond its box, even if the recipe needs none and it was not kept."""


@dataclass(slots=True)
class NamedSample:
    reference: Reference
    objects: Sequence[NamedObject] = ()
    tags: Sequence[Name] = ()
    """Classes of the whole image."""
    fault: BadSample | None = None
    """What is wrong with its objects. It matters only to a recipe that reads them."""
    left_out: Sequence[str] = ()
    """An entry for each thing in it that is not read, in the plural, such as `polylines`."""


@dataclass
class NamedSet:
    """The samples of every split that was read, and what the files declare for all of them."""

    by_split: dict[str, list[NamedSample]] = field(default_factory=dict)
    classes: Sequence[str] | None = None
    tag_classes: Sequence[str] | None = None
    """Those of whole images, where `classes` are only the objects'."""
    class_ids: Sequence[int] = ()
    keypoint_names: Sequence[str] = ()
    kinds: Collection[str] = ()
    """Kinds of label that it has, even if no sample shows one."""
    boxes: Literal["corners", "fractions"] = "corners"
    is_multi_label: bool = False
    """Whether it is declared so. Otherwise an image with several classes shows it."""
    left_out: Sequence[str] = ()

    def __iter__(self) -> Iterator[NamedSample]:
        for split in split_names.training_first(self.by_split):
            yield from self.by_split[split]

    def objects(self) -> Iterator[NamedObject]:
        return (one for sample in self for one in sample.objects)

    def divide_by_column(self, request: Request) -> None:
        """A table's own `split` column goes before the name of its one file."""
        if len(self.by_split) == 1:
            divided = splits.by_column(request, self, lambda one: _split_of(one.reference))
            self.by_split = divided or self.by_split

    def rename(self, change: Callable[[Name], Name]) -> None:
        for sample in self:
            sample.tags = [change(tag) for tag in sample.tags]
            for one in sample.objects:
                one.name = change(one.name)


def _split_of(reference: Reference) -> object:
    return next((v for name, v in reference.metadata.items() if name.lower() == "split"), None)


def to_listing(request: Request, found: NamedSet, split: str, chosen: Sequence[str]) -> Listing:
    """The samples of the `chosen` splits. The others' files are accounted for."""
    for name, samples in found.by_split.items():
        for sample in () if name in chosen else samples:
            request.used.add_sample(sample.reference)
    samples = [sample for name in chosen for sample in found.by_split[name]]
    keypoint_names = _keypoint_names(request, found)
    is_multi_label = _is_multi_label(request, found)
    kinds = _kinds(request, found, samples, keypoint_names, is_multi_label)
    read = request.needs & kinds
    classes, class_info = _classes(request, found)
    outside.name(request, "images", (sample.reference.image.path for sample in samples))
    if "segments" in request.needs and kinds.isdisjoint({"segments", "corners"}):
        # Among outlines a rectangle is one too, but a set of plain boxes has none.
        for one in found.objects():
            one.annotation = replace(one.annotation, segmentation=b"")
    if "boxes" in read and found.boxes == "corners":
        boxes = (one.annotation.box for one in found.objects())
        found.boxes = "fractions" if box_units.are_fractions(request, boxes) else "corners"
    points = keypoint_names if "keypoints" in read else ()
    resolved = map(_Resolver(classes, points, read, is_multi_label), samples)
    return Listing(
        map(partial(stand_ins.without, stand_ins.unusable(request)), resolved),
        classes,
        split,
        found.boxes,
        labels=kinds,
        keypoint_names=keypoint_names,
        is_multi_label=is_multi_label and "label" in kinds,
        class_info=class_info,
        left_out=[*found.left_out, *_left_out(request, samples, kinds)],
        _class_ids=found.class_ids,
    )


def _is_multi_label(request: Request, found: NamedSet) -> bool:
    """The odd image with a second class is a slip, and a bad sample."""
    counts = [len(sample.tags) for sample in found]
    several = sum(count > 1 for count in counts)
    is_shown = several > max(1, len(counts) // 100)
    if is_shown and "label" in request.needs and not found.is_multi_label:
        warn_of_multi_label(request, several)
    return found.is_multi_label or is_shown


def warn_of_multi_label(request: Request, several: int) -> None:
    """A slip in one row would otherwise change every batch's labels without a word."""
    request.warn(f"the dataset is read as multi-label; images with several classes: {several:,}")


def _left_out(
    request: Request, samples: Sequence[NamedSample], kinds: Collection[str]
) -> list[str]:
    counts = Counter(what for sample in samples for what in sample.left_out)
    if "label" in request.needs and "label" not in kinds:
        counts["image classes, as not every image has one"] = sum(len(one.tags) for one in samples)
    for mark, words in stand_ins.unusable(request).items() if "boxes" in request.needs else ():
        objects = (one for sample in samples for one in sample.objects)
        counts[words] = sum(mark in one.annotation.attributes for one in objects)
    return counted(counts)


def _keypoint_names(request: Request, found: NamedSet) -> list[str]:
    used = dict.fromkeys(name for one in found.objects() for name in one.keypoints or ())
    names = list(dict.fromkeys([*found.keypoint_names, *used])) if used else []
    if len(names) > KEYPOINTS:
        request.warn(f"the keypoints are left out: {len(names):,} pass the limit of {KEYPOINTS:,}")
        return []
    return names


def _kinds(
    request: Request,
    found: NamedSet,
    chosen: Sequence[NamedSample],
    keypoint_names: Sequence[str],
    is_multi_label: bool,
) -> frozenset[str]:
    sound = [sample for sample in chosen if sample.reference.skip is None]
    is_classified = is_multi_label or all(len(sample.tags) == 1 for sample in sound)
    present = {
        "boxes": any(sample.objects or sample.fault for sample in found),
        "segments": any(one.has_outline for one in found.objects()),
        "corners": any(one.annotation.corners for one in found.objects()),
        "keypoints": bool(keypoint_names),
        "label": any(sample.tags for sample in sound)
        and (is_classified or "label" in request.required),
        "mask": any(sample.reference.mask for sample in sound),
        "text": any(sample.reference.text for sample in sound),
    }
    return frozenset(found.kinds) | {kind for kind, is_present in present.items() if is_present}


def _classes(request: Request, found: NamedSet) -> tuple[list[str], dict[str, dict[str, str]]]:
    """The objects' first, so that their ids are the same with and without those of images."""
    objects, tags = found.classes, found.tag_classes
    if objects is None:
        names = {one.name for one in found.objects() if isinstance(one.name, str)}
        objects = sorted(set(map(_composed, names)))
        tags = (
            sorted({_composed(str(tag)) for one in found for tag in one.tags})
            if tags is None
            else tags
        )
    classes = [*objects, *(name for name in tags or () if name not in objects)]
    if odd := [name for name in classes if not paths.is_utf8(name)]:
        raise DataError(f"{request.input}: the class name {odd[0]!a} is not UTF-8; rename it")
    if not (objects and tags):
        return classes, {}
    info = {name: {APPLIES_TO: "objects"} for name in objects if name not in tags}
    return classes, info | {name: {APPLIES_TO: "images"} for name in tags if name not in objects}


def _composed(name: str) -> str:
    """An accented letter has two spellings in Unicode, and is still one class."""
    return unicodedata.normalize("NFC", name)


class _Resolver:
    """Turns the names of one sample into positions."""

    def __init__(
        self,
        classes: Sequence[str],
        keypoint_names: Sequence[str],
        read: Collection[str],
        is_multi_label: bool,
    ) -> None:
        self._positions: dict[Name, int] = {n: n for n in range(len(classes))}
        for position, name in enumerate(classes):
            self._positions.setdefault(_composed(name), position)
        self._keypoint_names, self._read = keypoint_names, read
        self._is_multi_label = is_multi_label

    def __call__(self, sample: NamedSample) -> Reference:
        reference = sample.reference
        if reference.skip:
            return reference
        reference = replace(reference)  # The set would otherwise keep each object twice.
        place = (reference.annotation or reference.image).path
        try:
            if "boxes" in self._read:
                reference.objects = self._objects(sample, place)
            if "label" in self._read and self._is_multi_label:
                reference.labels = tuple(sorted({self._position(t, place) for t in sample.tags}))
            elif "label" in self._read and not sample.tags:
                detail = f"{reference.image.path} has no class of its own"
                reference.skip = Skip("no_label", detail, bad=False)
            elif "label" in self._read:
                reference.label = self._label(sample.tags, place)
        except BadSample as problem:
            return rejected(reference, problem)
        return reference

    def _objects(self, sample: NamedSample, place: str) -> tuple[Annotation, ...]:
        if sample.fault:
            raise sample.fault
        return tuple(
            replace(
                one.annotation,
                label=self._position(one.name, place),
                keypoints=self._keypoints(one.keypoints),
            )
            for one in sample.objects
        )

    def _keypoints(self, points: Mapping[str, Keypoint] | None) -> tuple[float, ...]:
        if not points:
            return ()
        return tuple(v for name in self._keypoint_names for v in points.get(name, _NO_POINT))

    def _label(self, tags: Sequence[Name], place: str) -> int:
        if len(tags) > 1:
            fact = f"gives one image the classes {', '.join(map(str, tags))}; keep one"
            raise BadSample("bad_annotation", f"{place} {fact}")
        return self._position(tags[0], place)

    def _position(self, name: Name, place: str) -> int:
        name = _composed(name) if isinstance(name, str) else name
        if name not in self._positions:
            fact = f"class {name!r} is not in the class list; add it there, or pass --classes"
            raise BadSample("unknown_class", f"{place}: {fact}")
        return self._positions[name]
