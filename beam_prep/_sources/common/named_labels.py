"""Samples whose classes and keypoints are still names, and how they become a `Listing`.

In the formats that use this, only the whole dataset shows which classes, keypoints and kinds of
label there are.
"""

import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from ..._errors import BadSample, DataError
from ..._model import split_names
from ..._model.reference import Annotation, Reference, Skip
from ..._storage import paths
from .base import Listing, Request, rejected

Name = str | int
"""A class by its name, or by its position in the class list."""
Keypoint = tuple[float, float, int]

KEYPOINTS = 1000
"""Names in one dataset. Every object has room for each of them."""

_NO_POINT = (0.0, 0.0, 0)


@dataclass(slots=True)
class NamedObject:
    """An object. The label and keypoints of its annotation are not yet set."""

    name: Name
    annotation: Annotation
    keypoints: Mapping[str, Keypoint] | None = None
    has_outline: bool = False
    """Whether it has one beyond its box, even if the recipe needs none and it was not kept."""
    is_lone_point: bool = False


@dataclass(slots=True)
class NamedSample:
    reference: Reference
    objects: Sequence[NamedObject] = ()
    tags: Sequence[Name] = ()
    """Classes of the whole picture."""
    fault: BadSample | None = None
    """What is wrong with its objects. It matters only to a recipe that reads them."""


@dataclass
class NamedSet:
    """The samples of every split that was read, and what the files declare for all of them."""

    by_split: dict[str, list[NamedSample]] = field(default_factory=dict)
    classes: Sequence[str] | None = None
    class_ids: Sequence[int] = ()
    keypoint_names: Sequence[str] = ()
    kinds: Collection[str] = ()
    """Kinds of label that it has, even if no sample shows one."""
    boxes: Literal["corners", "fractions"] = "corners"

    def __iter__(self) -> Iterator[NamedSample]:
        for split in split_names.training_first(self.by_split):
            yield from self.by_split[split]

    def objects(self) -> Iterator[NamedObject]:
        return (one for sample in self for one in sample.objects)

    def rename(self, change: Callable[[Name], Name]) -> None:
        for sample in self:
            sample.tags = [change(tag) for tag in sample.tags]
            for one in sample.objects:
                one.name = change(one.name)


def to_listing(request: Request, found: NamedSet, split: str, chosen: Sequence[str]) -> Listing:
    """The samples of the `chosen` splits. The others' files are accounted for."""
    for name, samples in found.by_split.items():
        for sample in () if name in chosen else samples:
            request.used.add_sample(sample.reference)
    samples = [sample for name in chosen for sample in found.by_split[name]]
    keypoint_names = _keypoint_names(request, found)
    kinds = _kinds(request, found, samples, keypoint_names)
    read = request.needs & kinds
    classes = found.classes if found.classes is not None else _used_classes(found, read)
    if odd := [name for name in classes if not paths.is_utf8(name)]:
        raise DataError(f"{request.input}: the class name {odd[0]!a} is not UTF-8; rename it")
    lone = sum(one.is_lone_point for sample in samples for one in sample.objects)
    if lone and "boxes" in read and "keypoints" not in read:
        request.warn(f"single points have no box, and are left out: {lone:,}")
    if "segments" in request.needs and kinds.isdisjoint({"segments", "corners"}):
        # Among outlines a rectangle is one too, but a set of plain boxes has none.
        for one in found.objects():
            one.annotation = replace(one.annotation, segmentation=b"")
    resolve = _Resolver(classes, keypoint_names if "keypoints" in read else (), read)
    return Listing(
        map(resolve, samples),
        classes,
        split,
        found.boxes,
        labels=kinds,
        keypoint_names=keypoint_names,
        _class_ids=found.class_ids,
    )


def _keypoint_names(request: Request, found: NamedSet) -> list[str]:
    used = dict.fromkeys(name for one in found.objects() for name in one.keypoints or ())
    names = list(dict.fromkeys([*found.keypoint_names, *used])) if used else []
    if len(names) > KEYPOINTS:
        request.warn(f"the keypoints are left out: {len(names):,} pass the limit of {KEYPOINTS:,}")
        return []
    return names


def _kinds(
    request: Request, found: NamedSet, chosen: Sequence[NamedSample], keypoint_names: Sequence[str]
) -> frozenset[str]:
    sound = [sample for sample in chosen if sample.reference.skip is None]
    tagged = sum(bool(sample.tags) for sample in sound)
    is_classified = all(len(sample.tags) == 1 for sample in sound) or "label" in request.required
    if tagged and not is_classified and "label" in request.needs:
        request.warn(
            f"the classes of whole pictures are left out: {tagged:,} of {len(sound):,} pictures "
            "have any, and each would need exactly one"
        )
    present = {
        "boxes": any(sample.objects or sample.fault for sample in found),
        "segments": any(one.has_outline for one in found.objects()),
        "corners": any(one.annotation.corners for one in found.objects()),
        "keypoints": bool(keypoint_names),
        "label": bool(tagged) and is_classified,
        "mask": any(sample.reference.mask for sample in sound),
        "text": any(sample.reference.text for sample in sound),
    }
    return frozenset(found.kinds) | {kind for kind, is_present in present.items() if is_present}


def _used_classes(found: NamedSet, read: Collection[str]) -> list[str]:
    """Sorted, the objects' first, so that their ids are the same with and without tags."""
    objects = set(map(_composed, {o.name for o in found.objects() if isinstance(o.name, str)}))
    tags = {_composed(str(tag)) for sample in found for tag in sample.tags}
    if "label" not in read:
        return sorted(objects or tags)
    return [*sorted(objects), *sorted(tags - objects)] if "boxes" in read else sorted(tags)


def _composed(name: str) -> str:
    """An accented letter has two spellings in Unicode, and is still one class."""
    return unicodedata.normalize("NFC", name)


class _Resolver:
    """Turns the names of one sample into positions."""

    def __init__(
        self, classes: Sequence[str], keypoint_names: Sequence[str], read: Collection[str]
    ) -> None:
        self._positions: dict[Name, int] = {n: n for n in range(len(classes))}
        for position, name in enumerate(classes):
            self._positions.setdefault(_composed(name), position)
        self._keypoint_names, self._read = keypoint_names, read

    def __call__(self, sample: NamedSample) -> Reference:
        reference = sample.reference
        if reference.skip:
            return reference
        reference = replace(reference)  # The set would otherwise keep each object twice.
        place = (reference.annotation or reference.image).path
        try:
            if "boxes" in self._read:
                reference.objects = self._objects(sample, place)
            if "label" in self._read and not sample.tags:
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
            if self._keypoint_names or not one.is_lone_point
        )

    def _keypoints(self, points: Mapping[str, Keypoint] | None) -> tuple[float, ...]:
        if not points:
            return ()
        return tuple(v for name in self._keypoint_names for v in points.get(name, _NO_POINT))

    def _label(self, tags: Sequence[Name], place: str) -> int:
        if len(tags) > 1:
            fact = f"gives one picture the classes {', '.join(map(str, tags))}; keep one"
            raise BadSample("bad_annotation", f"{place} {fact}")
        return self._position(tags[0], place)

    def _position(self, name: Name, place: str) -> int:
        name = _composed(name) if isinstance(name, str) else name
        if name not in self._positions:
            fact = f"class {name!r} is not in the class list; add it there, or pass --classes"
            raise BadSample("unknown_class", f"{place}: {fact}")
        return self._positions[name]
