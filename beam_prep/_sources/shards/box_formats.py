"""What a table's `bbox` holds. It is x, y, width and height by habit only."""

import heapq
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from ..._codecs import documents, limits
from ..._codecs.images import stored_size_and_orientation
from ..._errors import BadSample, DataError
from ..._model.reference import Annotation
from ...transforms._sample import Size
from ..common import box_units
from ..common.base import Request
from ..common.named_labels import NamedSample, NamedSet

_OVERHANG = 2
_OPENED_IMAGES = 32
_TOO_MANY_FOR_CHANCE = 10
_FAR = 0.75
"""Of an image's side."""


def settle(request: Request, found: NamedSet) -> None:
    """Turn the four numbers of each box into corners."""
    if "boxes" in request.needs and (samples := [one for one in found if one.objects]):
        format = request.input_boxes or _from_evidence(request, samples)
        for one in found.objects():
            one.annotation = replace(
                one.annotation, box=box_units.corners(one.annotation.box, format)
            )


def _from_evidence(request: Request, samples: Sequence[NamedSample]) -> str:
    objects = [one.annotation for sample in samples for one in sample.objects]
    if max(max(one.box) for one in objects) <= 1:
        raise _open_question(
            request, "are fractions, and nothing says whether of corners or of a centre"
        )
    not_corners = sum(map(_cannot_be_corners, objects))
    if 4 * not_corners > len(objects) or not any(any(one.box[:2]) for one in objects):
        return "xywh"
    sized = [
        (size, one.annotation) for size, sample in _with_sizes(samples) for one in sample.objects
    ]
    possible = [(size, one) for size, one in sized if not _cannot_be_corners(one)]
    if sum(_cannot_be_extents(one, size) for size, one in possible) > not_corners:
        request.warn("the boxes fit only as x1, y1, x2, y2, and are read so")
        return "xyxy"
    # Corners would seldom add up to just short of the edge, again and again, and never pass it.
    reaches = [
        max(_reach(one)[0] / size[0], _reach(one)[1] / size[1]) for size, one in sized if size
    ]
    if not_corners or sum(reach > _FAR for reach in reaches) >= _TOO_MANY_FOR_CHANCE:
        return "xywh"
    raise _open_question(request, "could be x1, y1, x2, y2 as well as x, y, width, height")


def _open_question(request: Request, fact: str) -> DataError:
    return DataError(
        f"the boxes in {request.input} {fact}; pass --input-boxes xywh, xyxy or cxcywh"
    )


def _cannot_be_corners(one: Annotation) -> bool:
    x, y, third, fourth = one.box
    return third <= x or fourth <= y or (one.area or 0) > 1.05 * (third - x) * (fourth - y) + 1


def _cannot_be_extents(one: Annotation, size: Size | None) -> bool:
    x, y, third, fourth = one.box
    overhangs = size and any(
        end > side + _OVERHANG for end, side in zip(_reach(one), size, strict=True)
    )
    area = (third - x) * (fourth - y)
    return bool(
        overhangs or (one.area and abs(one.area - area) <= 1 < abs(one.area - third * fourth))
    )


def _reach(one: Annotation) -> tuple[float, float]:
    """Its lower and its right edge, if it is x, y, width and height."""
    x, y, width, height = one.box
    return y + height, x + width


def _with_sizes(samples: Sequence[NamedSample]) -> list[tuple[Size | None, NamedSample]]:
    """Where the table states none, the images whose boxes reach furthest are opened."""
    unsized = (one for one in samples if one.reference.stated_size is None)
    furthest = heapq.nlargest(
        _OPENED_IMAGES,
        unsized,
        lambda sample: max(max(_reach(o.annotation)) for o in sample.objects),
    )
    opened = {id(one): _size_of(one) for one in furthest}
    return [(one.reference.stated_size or opened.get(id(one)), one) for one in samples]


def _size_of(sample: NamedSample) -> Size | None:
    image = sample.reference.image
    with suppress(BadSample):  # It is named when its turn comes.
        data = documents.read_later(image, limits.IMAGE_FILE_BYTES)()
        (height, width), orientation = stored_size_and_orientation(data, image.path)
        return (width, height) if orientation > 4 else (height, width)
    return None
