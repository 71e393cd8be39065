"""Label Studio's regions. One may be several results with one id: a shape, its class, its text."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..._codecs import limits
from ...transforms._sample import Array, Size
from ..common import shapes
from ..common.base import stated_size
from ..common.fields import flattened
from ..common.shapes import Area, Points, Shape

Result = dict[str, Any]

_GEOMETRY = ("x", "points", "rle")
_ONLY_CLASS = "object"


def is_region(result: Result) -> bool:
    return any(key in result.get("value", ()) for key in _GEOMETRY)


def size_of(results: Sequence[Result]) -> Size | None:
    sides = ("original_height", "original_width")
    sizes = (stated_size(*(float(one.get(side) or 0) for side in sides)) for one in results)
    return next(filter(None, sizes), None)


def value_of(result: Result) -> Any:
    """What a control other than a shape holds. None if it is of an unknown kind."""
    value = result.get("value", {})
    if "taxonomy" in value:
        return ["/".join(path) for path in value["taxonomy"]]
    if isinstance(value.get("text"), str):
        return [value["text"]]
    keys = ("choices", "text", "number", "rating", "datetime")
    return next((value[key] for key in keys if key in value), None)


def to_shapes(regions: Mapping[Hashable, Sequence[Result]]) -> Iterator[Shape]:
    for number, results in regions.items():
        first = results[0]
        if (size := size_of(results)) is None:
            raise KeyError("original_width")
        lists = (
            names
            for one in results
            for key, names in one["value"].items()
            if key.endswith("labels")
        )
        names = [name for own in lists for name in own] or [_ONLY_CLASS]
        if len(names) > 1:
            raise ValueError(f"it has the classes {', '.join(names)}, and may have only one")
        form = _form(first["value"], size)
        # A keypoint belongs to the region that it was put under.
        group = (isinstance(form, Points) and first.get("parentID")) or number
        yield Shape(str(names[0]), form, group, attributes=_attributes(results))


def _attributes(results: Sequence[Result]) -> dict[str, Any]:
    attributes = {}
    for result in results:
        value = value_of(result)
        name = "text" if result.get("type") == "textarea" else result.get("from_name", "")
        attributes[name] = ", ".join(value) if isinstance(value, list) else value
        attributes["score"] = result.get("score", attributes.get("score"))
    return flattened({name: value for name, value in attributes.items() if value is not None})


def _form(value: Mapping[str, Any], size: Size) -> Area | Points:
    across, down = size[1] / 100, size[0] / 100

    def pixels(*percents: float) -> list[float]:
        return shapes.checked(
            round(float(v) * (down if n % 2 else across), 6) for n, v in enumerate(percents)
        )

    if "rle" in value:
        return shapes.bitmap(_brush(bytes(value["rle"]), size), 0, 0)
    if "points" in value:
        return shapes.polygon(pixels(*(v for x, y in value["points"] for v in (x, y))))
    [degrees] = shapes.checked([float(value.get("rotation") or 0)])
    if "radiusX" in value:
        x, y, x_radius, y_radius = pixels(
            value["x"], value["y"], value["radiusX"], value["radiusY"]
        )
        return shapes.ellipse(x, y, x_radius, y_radius, degrees)
    x, y = pixels(value["x"], value["y"])
    if "height" not in value:  # A point's `width` is only that of its mark.
        return Points([(x, y, 2)])
    width, height = pixels(value["width"], value["height"])
    return shapes.rectangle(x, y, x + width, y + height, degrees, pivot=complex(x, y))


def _brush(packed: bytes, size: Size) -> Array:
    """RGBA values, in runs that are packed bit by bit. The painted pixels are the opaque ones.

    A header gives the count, the bits of a value, and four sizes for a run's length. Each run has a
    bit for whether it repeats one value, the choice of size, its length less one, and its values.
    """
    bits, position = f"{int.from_bytes(packed):0{8 * len(packed)}b}", 0

    def take(count: int) -> int:
        nonlocal position
        position += count
        if position > len(bits):
            raise ValueError("its brush strokes are cut off")
        return int(bits[position - count : position], 2)

    total, value_bits = take(32), take(5) + 1
    if total != 4 * size[0] * size[1] or total > 4 * limits.IMAGE_PIXELS:
        raise ValueError("its brush strokes are for another size than the image's")
    length_bits = [take(4) + 1 for _ in range(4)]
    values, filled = np.zeros(total, np.uint8), 0
    while filled < total:
        is_repeat, length = take(1), take(length_bits[take(2)]) + 1
        run = [take(value_bits) for _ in range(1 if is_repeat else length)]
        values[filled : filled + length] = run
        filled += length
    return np.asarray(values[3::4].reshape(size) > 127)
