"""What the lines of YOLO label files mean. One line may not tell, so a whole set decides."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..._errors import BadSample
from ..._model.reference import Annotation
from ..common.box_units import LARGEST_FRACTION
from ..common.class_numbers import class_position

_BOX, _TRIANGLE, _QUADRILATERAL = 4, 6, 8
_SKEW = 0.25
"""How far the middles of a hand-drawn oriented box's diagonals lie apart, as a part of its size."""


class Stated(NamedTuple):
    """What a dataset's YAML file says about its lines."""

    task: str = ""
    points: int = 0
    point_values: int = 3


class LineForm(NamedTuple):
    points: int = 0
    point_values: int = 3
    has_confidence: bool = False
    has_track_id: bool = False
    has_outlines: bool = False
    is_oriented: bool = False
    is_open: bool = False
    """Whether lines that are taken for tracked boxes could as well be triangles."""

    @property
    def labels(self) -> set[str]:
        present = {
            "boxes": True,
            "keypoints": self.points > 0,
            "segments": self.has_outlines,
            "corners": self.is_oriented,
        }
        return {kind for kind, is_there in present.items() if is_there}


def decide(lines: Sequence[str], stated: Stated) -> LineForm:
    """The form that fits `lines`, which are drawn from all over the set."""
    if stated.points:
        return LineForm(stated.points, stated.point_values)
    rows = [row for row in map(_numbers, lines) if len(row) >= _BOX]
    if stated.task not in ("segment", "obb") and (points := _point_count(rows)):
        return LineForm(points)
    longer = [row for row in rows if len(row) > _BOX]
    even = [row for row in longer if len(row) % 2 == 0]
    has_track_id = bool(even) and all(map(_ends_in_track_id, even))
    is_certain = any(row[-1] > 1 for row in even) or stated.task == "detect"
    if has_track_id and not is_certain:
        # An outline may end at the image's lower edge.
        has_track_id = stated.task != "segment" and all(len(row) == _TRIANGLE for row in even)
    has_confidence = bool(rows) and all(
        (len(row) % 2 and 0 <= row[-1] <= 1) or (has_track_id and _ends_in_track_id(row))
        for row in rows
    )
    form = LineForm(has_confidence=has_confidence, has_track_id=has_track_id)
    shapes = [_coordinates(row, form) for row in rows]
    is_oriented = stated.task == "obb" or (stated.task != "segment" and _are_oriented_boxes(shapes))
    return form._replace(
        has_outlines=not is_oriented and any(len(shape) >= _TRIANGLE for shape in shapes),
        is_oriented=is_oriented,
        is_open=has_track_id and not is_certain,
    )


def _numbers(line: str) -> list[float]:
    try:
        return list(map(float, line.split()[1:]))
    except ValueError:
        return []


def _point_count(rows: Sequence[Sequence[float]]) -> int:
    """Without `kpt_shape`, poses show in their visibilities: every third value is 0, 1 or 2."""
    lengths = {len(row) - _BOX for row in rows}
    if len(lengths) != 1 or (values := lengths.pop()) % 3:
        return 0
    flags = {flag for row in rows for flag in row[_BOX + 2 :: 3]}
    return values // 3 if 2 in flags and flags <= {0, 1, 2} else 0


def _ends_in_track_id(row: Sequence[float]) -> bool:
    return len(row) > _BOX + 1 and row[-1].is_integer() and row[-1] >= 0 and 0 <= row[-2] <= 1


def _coordinates(row: list[float], form: LineForm) -> list[float]:
    if form.has_track_id and len(row) % 2 == 0 and _ends_in_track_id(row):
        return row[:-2]
    if form.has_confidence and len(row) % 2 and 0 <= row[-1] <= 1:
        return row[:-1]
    return row


def _are_oriented_boxes(shapes: Sequence[Sequence[float]]) -> bool:
    """All have four corners, and most are parallelograms, as a rectangle is in fractions."""
    if not shapes or any(len(shape) != _QUADRILATERAL for shape in shapes):
        return False

    def is_parallelogram(shape: Sequence[float]) -> bool:
        a, b, c, d = map(complex, shape[::2], shape[1::2])
        return abs(a + c - b - d) <= _SKEW * min(abs(a - c), abs(b - d))

    return sum(map(is_parallelogram, shapes)) >= 0.9 * len(shapes)


def annotation(
    line: str, place: str, form: LineForm, positions: Sequence[int], needs: frozenset[str]
) -> Annotation:
    """`positions` are those in the dataset's class list of the classes that lines count."""
    words = line.split()
    try:
        label, *values = map(float, words[: 1 + _BOX] if form.points else words)
    except ValueError:
        label, values = math.nan, []
    ending = _after_points(words, form) if form.points else []
    if len(values) > _BOX:
        row, values = values, _coordinates(values, form)
        ending = row[len(values) :]
    attributes = _prediction(ending) if ending else {}
    if len(values) < _BOX or len(values) % 2 or not math.isfinite(label + sum(values)):
        fact = f"{line[:60]!r} is neither `class cx cy w h` nor `class x1 y1 x2 y2 x3 y3 ...`"
        raise BadSample("bad_annotation", f"{place}: {fact}")
    position = positions[class_position(label, len(positions), place)]
    if max(map(abs, values)) > LARGEST_FRACTION:
        raise BadSample("bad_annotation", f"{place}: coordinates must be fractions of the image")
    if len(values) == _BOX:
        x, y, width, height = values
        box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        has_points = form.points and "keypoints" in needs
        points = (
            _keypoints(words[1 + _BOX : len(words) - len(ending)], place, form)
            if has_points
            else ()
        )
        return Annotation(box, position, keypoints=points, attributes=attributes)
    xs, ys = values[::2], values[1::2]
    is_oriented = form.is_oriented and "corners" in needs
    if is_oriented and len(values) != _QUADRILATERAL:
        raise BadSample("bad_annotation", f"{place}: an oriented box has four corners")
    return Annotation(
        (min(xs), min(ys), max(xs), max(ys)),
        position,
        segmentation=[values] if "segments" in needs else b"",
        corners=tuple(values) if is_oriented else (),
        attributes=attributes,
    )


def _after_points(words: Sequence[str], form: LineForm) -> list[float]:
    ending = _numbers(" ".join(words[_BOX + form.points * form.point_values :]))
    is_tracked = len(ending) == 2 and ending[1].is_integer()
    return ending if (len(ending) == 1 or is_tracked) and 0 <= ending[0] <= 1 else []


def _prediction(ending: Sequence[float]) -> dict[str, float]:
    score, *track = ending
    return {"score": score, "track_id": int(track[0])} if track else {"score": score}


def _keypoints(words: Sequence[str], place: str, form: LineForm) -> tuple[float, ...]:
    if not words:
        return ()
    step, count = form.point_values, form.points * form.point_values
    try:
        values = list(map(float, words))
    except ValueError:
        values = []
    if len(values) != count or not math.isfinite(sum(values)):
        fact = f"the box must be followed by {step} numbers for each of {form.points} keypoints"
        raise BadSample("bad_annotation", f"{place}: {fact}")
    points: list[float] = []
    for start in range(0, count, step):
        x, y, *stated = values[start : start + step]
        visibility = _visibility(stated[0]) if stated else 2 * (min(x, y) >= 0 and max(x, y) > 0)
        if visibility and max(abs(x), abs(y)) > LARGEST_FRACTION:
            fact = "keypoints must be fractions of the image"
            raise BadSample("bad_annotation", f"{place}: {fact}")
        points += (x, y, float(visibility)) if visibility else (0.0, 0.0, 0.0)
    return tuple(points)


def _visibility(value: float) -> int:
    """A prediction has a confidence in its place."""
    if value in (0, 1, 2):
        return int(value)
    return 2 if value >= 0.5 else 0
