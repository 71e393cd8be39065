"""From COCO's annotations to ours: boxes, outlines and keypoints."""

import math
from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import asdict, replace
from pycocotools import mask as coco_mask

from ..._errors import BadSample
from ..._model.label_counts import SINGLE_POINT
from ..._model.reference import Annotation
from ..common import shapes
from ..common.box_units import corners
from ..common.fields import flattened
from .document import Category, Class, Document, Object, classes_of, numbered


class _Runs(msgspec.Struct):
    size: tuple[int, int]
    counts: list[int] | str


class _OwnKeys(msgspec.Struct):
    corners: tuple[float, ...] = ()
    difficult: bool = False
    truncated: bool = False
    pose: str = ""


_OWN_KEYS = (*_OwnKeys.__struct_fields__, "attributes")
_NUMBERS = msgspec.json.Decoder(list[float] | None, strict=False)
_OUTLINE = msgspec.json.Decoder(list[list[float] | float] | _Runs, strict=False)


def point_names(categories: Sequence[Category], documents: Sequence[Document]) -> list[str]:
    """The keypoints of all categories, each name once. None if no object has any."""
    first = next((one.first_points for one in documents if one.first_points), None)
    if first is None:
        return []
    named = dict.fromkeys(point for one in categories for point in numbered(one.point_names))
    return [name for name, _ in named] or [str(n) for n in range((first.count(b",") + 1) // 3)]


class ObjectReader:
    """Reads the objects of one file."""

    def __init__(
        self,
        path: str,
        document: Document,
        positions: Mapping[Class, int],
        points: Sequence[str],
        needs: frozenset[str],
        box_format: str,
    ) -> None:
        categories, self._is_ours = document.categories, document.is_ours
        classes = classes_of(categories, path)
        self._path, self._box_format = path, box_format
        self._labels = {i: positions[one] for i, one in classes.items() if one in positions}
        self._outlined = "segments" in needs
        self._point_count = len(points) if "keypoints" in needs else 0
        slots = {point: slot for slot, point in enumerate(numbered(points))}
        self._slots = {
            str(one.id): [slots[point] for point in numbered(one.point_names)]
            for one in (categories if self._point_count else ())
        }

    def annotation(self, one: Object) -> Annotation:
        label = self._labels.get(str(one.category_id))
        if label is None:
            fact = f"category_id {one.category_id} is not among the classes; add it to them"
            raise self._bad(one, fact, "unknown_class")
        box, box_format = one.bbox, self._box_format
        if not box or not any(box):
            box, box_format = _around_outline(one) or _around_points(one) or box, "xywh"
        if box is None or len(box) != 4:
            raise self._bad(one, "bbox must be [x, y, width, height]")
        outline = bytes(one.segmentation) if self._outlined else b""
        found = Annotation(corners(box, box_format), label, one.area, bool(one.iscrowd), outline)
        if self._point_count and one.keypoints:
            found = replace(found, keypoints=self._points(one))
        return self._with_extra(found, one) if one.extra else found

    def _with_extra(self, found: Annotation, one: Object) -> Annotation:
        own = one.tool_attributes
        attributes = flattened(one.extra, ["attributes"] if own else ()) | flattened(own)
        if self._is_ours:
            found = self._with_own_keys(found, one)
            attributes = flattened(one.extra, _OWN_KEYS) | flattened(own)
        if (degrees := one.rotation) or own.get("rotation") == 0:  # The shape now says it.
            del attributes["rotation"]
        if not degrees:
            return replace(found, attributes=attributes)
        turned = shapes.rectangle(*found.box, degrees)
        return replace(
            found,
            box=turned.box,
            segmentation=[turned.polygon] if self._outlined else b"",
            corners=tuple(turned.polygon),
            attributes=attributes,
        )

    def _with_own_keys(self, found: Annotation, one: Object) -> Annotation:
        """What COCO has no key for, and our export adds."""
        try:
            own = msgspec.convert(one.extra, _OwnKeys, strict=False)
        except msgspec.ValidationError as error:
            raise self._bad(one, str(error)) from None
        is_point = one.tool_attributes.get(SINGLE_POINT) and found.box[:2] == found.box[2:]
        box = shapes.box_around(found.box[:2]) if is_point else found.box
        return replace(found, box=box, area=None if is_point else found.area, **asdict(own))

    def _points(self, one: Object) -> tuple[float, ...]:
        slots = self._slots[str(one.category_id)] or range(self._point_count)
        fact = f"keypoints must be x, y and a visibility of 0, 1 or 2 for {len(slots)} points"
        try:
            values = _NUMBERS.decode(one.keypoints)
        except msgspec.DecodeError:
            raise self._bad(one, fact) from None
        if not values or not any(values):
            return ()
        is_sound = math.isfinite(sum(values)) and set(values[2::3]) <= {0, 1, 2}
        if len(values) != 3 * len(slots) or not is_sound:
            raise self._bad(one, fact)
        points = [0.0] * (3 * self._point_count)
        for number, slot in enumerate(slots):
            points[3 * slot : 3 * slot + 3] = values[3 * number : 3 * number + 3]
        return tuple(points)

    def _bad(self, one: Object, fact: str, reason: str = "bad_annotation") -> BadSample:
        return BadSample(reason, f"{self._path}, annotation {one.id}: {fact}")


def _around_outline(one: Object) -> list[float] | None:
    try:
        outline = _OUTLINE.decode(one.segmentation)
        if isinstance(outline, _Runs):
            return _around_runs(outline)
    except (msgspec.DecodeError, ValueError, OverflowError):
        return None
    # Some exporters leave out the outer list of a single polygon.
    bare = [value for value in outline if not isinstance(value, list)]
    rings = [bare, *(ring for ring in outline if isinstance(ring, list))]
    xs, ys = ([value for ring in rings for value in ring[start::2]] for start in (0, 1))
    return _around(xs, ys)


def _around_runs(runs: _Runs) -> list[float] | None:
    if min(runs.size) < 1 or not runs.counts:
        return None
    packed = {"size": list(runs.size), "counts": runs.counts}
    if isinstance(runs.counts, list):
        packed = coco_mask.frPyObjects(packed, *runs.size)
    box: list[float] = coco_mask.toBbox(packed).tolist()
    return box


def _around_points(one: Object) -> list[float] | None:
    try:
        values = _NUMBERS.decode(one.keypoints) or []
    except msgspec.DecodeError:
        return None
    labelled = [start for start in range(0, len(values) - 2, 3) if values[start + 2]]
    return _around([values[start] for start in labelled], [values[start + 1] for start in labelled])


def _around(xs: Sequence[float], ys: Sequence[float]) -> list[float] | None:
    if not xs or not ys:
        return None
    return [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]
