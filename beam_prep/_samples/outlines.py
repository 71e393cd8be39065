"""An annotation's outline, from COCO's polygons or run lengths."""

from typing import Any

import cv2
import msgspec
import numpy as np
from pycocotools import mask as coco_mask

from .._codecs import limits
from .._errors import BadSample
from .._model.reference import Annotation
from ..transforms._kernels.boxes import describe_box
from ..transforms._kernels.segments import decode_runs
from ..transforms._sample import Array, Segment, Size


class _Runs(msgspec.Struct):
    size: tuple[int, int] | None = None
    counts: list[int] | str = ""


class _TooManyPoints(Exception):
    pass


_LARGEST_FRACTION = 2
_SEGMENTATION = msgspec.json.Decoder(list[list[float] | float] | _Runs | None, strict=False)


def read_outline(
    annotation: Annotation, frame: Size, scale: tuple[int, int], name: str, stated: Size | None
) -> Segment:
    """`scale` takes its box to pixels of `frame`. `stated` is the size in the annotation."""
    if (given := annotation.segmentation) in (b"", b'""'):
        return ()
    try:
        if len(given) > limits.SEGMENTATION_BYTES:
            raise _TooManyPoints
        outline = _SEGMENTATION.decode(given) if isinstance(given, bytes) else given
        if isinstance(outline, _Runs):
            size = frame
            if scale != (1, 1) and stated and stated[0] * stated[1] <= limits.IMAGE_PIXELS:
                size = stated if outline.size == stated else frame
            return _resized(_bitmap(outline, size), frame) if outline.counts else ()
        polygons = _polygons(outline) if outline else ()
        factors = _factors(polygons, annotation, frame, scale, stated)
        return polygons if factors == (1, 1) else tuple(one * factors for one in polygons)
    except _TooManyPoints:
        reason, fact = "too_large", f"passes the limit of {limits.POLYGON_POINTS:,} points"
    except (msgspec.DecodeError, ValueError, OverflowError, RecursionError) as error:
        reason, fact = "bad_annotation", f"cannot be read: {error}"
    box = describe_box(np.array(annotation.box))
    raise BadSample(reason, f"the segmentation of {box} in {name} {fact}")


def _factors(
    polygons: tuple[Array, ...],
    annotation: Annotation,
    frame: Size,
    scale: tuple[int, int],
    stated: Size | None,
) -> tuple[float, float]:
    """Converters often leave an outline in fractions beside a box in pixels, or the reverse."""
    if not polygons:
        return scale
    height, width = frame
    # The first point nearly always tells, and costs far less than all of them.
    is_fraction = polygons[0][0, 0] <= _LARGEST_FRACTION and all(
        one.max() <= _LARGEST_FRACTION for one in polygons
    )
    if scale == (1, 1):
        is_box_larger = max(annotation.box[2:]) > 2 * _LARGEST_FRACTION
        return (width, height) if is_fraction and is_box_larger else scale
    if is_fraction or stated is None:
        return scale
    return width / stated[1], height / stated[0]


def _resized(bitmap: Array, frame: Size) -> Array:
    if bitmap.shape == frame:
        return bitmap
    return cv2.resize(bitmap, frame[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def _polygons(outline: list[Any]) -> tuple[Array, ...]:
    # Some exporters leave out the outer list of a single polygon.
    polygons, points = [], 0
    for numbers in outline if isinstance(outline[0], list) else [outline]:
        polygon = np.array(numbers, np.float64)
        points += polygon.size // 2
        if points > limits.POLYGON_POINTS:
            raise _TooManyPoints
        if polygon.ndim != 1 or len(polygon) % 2:
            raise ValueError("a polygon needs an x and a y for each point")
        if not np.isfinite(polygon).all():
            raise ValueError("a point is not finite")
        if len(polygon) >= 6:
            polygons.append(polygon.reshape(-1, 2))
    return tuple(polygons)


def _bitmap(runs: _Runs, frame: Size) -> Array:
    if runs.size != frame:
        raise ValueError(f"its run lengths are for the size {runs.size}, but the image is {frame}")
    lengths = runs.counts if isinstance(runs.counts, list) else _run_lengths(runs.counts)
    # Where the runs end early, pycocotools returns whatever was in memory.
    if min(lengths) < 0 or sum(lengths) != frame[0] * frame[1]:
        raise ValueError("its run lengths do not add up to the image")
    return decode_runs(coco_mask.frPyObjects({"size": list(frame), "counts": lengths}, *frame))


def _run_lengths(text: str) -> list[int]:
    """Unpack COCO's compressed counts, which pycocotools gives no way to look at.

    A character holds five bits of a signed number, lowest first, and a sixth if more follow. From
    the fourth on, a number is the difference from the run before last.
    """
    codes = np.frombuffer(text.encode(), np.uint8) - np.uint8(48)
    ends = np.flatnonzero(codes < 32)
    widths = np.diff(ends, prepend=-1)
    if codes.max() > 63 or codes[-1] > 31 or widths.max() > 7:
        raise ValueError("its counts are not COCO's compressed run lengths")
    starts = ends - widths + 1
    shifts = 5 * (np.arange(len(codes)) - np.repeat(starts, widths))
    numbers = np.add.reduceat((codes & 31).astype(np.int64) << shifts, starts)
    numbers -= (codes[ends] >> 4).astype(np.int64) << 5 * widths
    for first in (1, 2):
        numbers[first::2] = numbers[first::2].cumsum()
    lengths: list[int] = numbers.tolist()
    return lengths
