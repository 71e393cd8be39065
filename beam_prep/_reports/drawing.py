"""Drawing a scene, for the preview and the pages alike."""

import colorsys
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageColor, ImageDraw

from .._check.classes import class_name
from ..transforms._kernels.segments import segment_bitmap
from ..transforms._sample import IGNORE, Array, Objects, Size
from ..transforms._scene import Scene
from .text_rendering import fit_line

Colour = tuple[int, int, int]

_PALETTE = (
    "#3b9dff #ff9f1c #2fd07f #ff5470 #b388ff #ffe14d #22d3ee #ff8ad8 #a3e635 #d9a066 "
    "#7c8cff #ff7043 #14b8a6 #e05cff #fbc4ab #9ad1ff #c9b400 #86efac #f43f9d #b0bec5"
).split()
_INK = (16, 20, 28)
_NO_PICTURE = (226, 229, 234)
_TINT = 115
_CROWDED = 12
_VISIBLE = 2


class Drawing(NamedTuple):
    """An image, and its labels on a transparent layer of the same size."""

    picture: Image.Image
    labels: Image.Image

    def flat(self) -> Image.Image:
        return Image.alpha_composite(self.picture.convert("RGBA"), self.labels).convert("RGB")


def class_colour(number: int) -> Colour:
    """Light enough to carry dark lettering, and the same in every view."""
    if number < len(_PALETTE):
        red, green, blue = ImageColor.getrgb(_PALETTE[max(number, -1)])[:3]
        return red, green, blue
    levels = colorsys.hsv_to_rgb(number * 0.618034 % 1, 0.45 + 0.12 * (number % 3), 1)
    red, green, blue = (round(255 * level) for level in levels)
    return red, green, blue


def fitted(frame: Size, room: Size) -> Size:
    """The largest size with the proportions of `frame` that fits in `room`."""
    zoom = min(room[0] / frame[0], room[1] / frame[1])
    return max(1, round(frame[0] * zoom)), max(1, round(frame[1] * zoom))


def draw(scene: Scene, classes: Sequence[str], room: Size, letter_size: int = 12) -> Drawing:
    """Labels are drawn after resizing, so that they are sharp and equally large in every tile."""
    height, width = size = fitted(scene.frame, room)
    if scene.image is None:
        picture = np.full((*size, 3), _NO_PICTURE, np.uint8)
    else:
        # Enlarged pixels stay square: smoothing would hide what the model is really given.
        method = cv2.INTER_AREA if width < 3 * scene.frame[1] else cv2.INTER_NEAREST_EXACT
        picture = np.asarray(cv2.resize(scene.image, (width, height), interpolation=method))
    layer = np.zeros((*size, 4), np.uint8)
    if scene.mask is not None:
        _tint_classes(layer, _shrunk(scene.mask, size))
    zoom = np.divide(size, scene.frame)[::-1]
    _tint_outlines(layer, scene.objects, zoom)
    labels = Image.fromarray(layer).copy()
    _draw_boxes(labels, scene.objects, zoom, classes, letter_size)
    if scene.objects.keypoints is not None:
        _draw_keypoints(labels, scene.objects.keypoints, zoom, radius=letter_size / 4)
    return Drawing(Image.fromarray(picture), labels)


def mask_classes(mask: Array) -> dict[int, int]:
    """The number of pixels of each class that is present."""
    counts = np.bincount(mask.ravel())
    return {int(number): int(counts[number]) for number in np.flatnonzero(counts)}


def _shrunk(ids: Array, size: Size) -> Array:
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for new, old in zip(size, ids.shape, strict=True)
    )
    return np.asarray(ids[np.ix_(rows, columns)])


def _tint_classes(layer: Array, ids: Array) -> None:
    for number in mask_classes(ids):
        if number != IGNORE:
            _tint(layer, ids == number, class_colour(number))
    rows, columns = np.indices(ids.shape)
    layer[ids == IGNORE] = (*_INK, _TINT)
    line = max(1, round(max(ids.shape) / 320))
    layer[(ids == IGNORE) & ((rows + columns) // line % 8 == 0)] = (255, 255, 255, _TINT)


def _tint_outlines(layer: Array, objects: Objects, zoom: Array) -> None:
    size = layer.shape[0], layer.shape[1]
    for segment, number in zip(objects.segments, objects.classes.tolist(), strict=True):
        if not isinstance(segment, tuple):
            _tint(layer, _shrunk(segment, size) > 0, class_colour(number))
        elif segment:
            bitmap = segment_bitmap(tuple(polygon * zoom for polygon in segment), size)
            _tint(layer, bitmap > 0, class_colour(number))


def _tint(layer: Array, region: Array, colour: Colour) -> None:
    inner = cv2.erode(region.astype(np.uint8), np.ones((3, 3), np.uint8))
    layer[region] = (*colour, _TINT)
    layer[region & (inner == 0)] = (*colour, 255)


def _draw_boxes(
    labels: Image.Image, objects: Objects, zoom: Array, classes: Sequence[str], letter_size: int
) -> None:
    pen = ImageDraw.Draw(labels)
    pairs = np.sort(np.nan_to_num(objects.boxes).reshape(-1, 2, 2) * zoom, axis=1)
    boxes = pairs.clip(0, np.subtract(labels.size, 1)).reshape(-1, 4).round().tolist()
    numbers, scores = objects.classes.tolist(), objects.scores.tolist()
    thickness = max(2, round(letter_size / 7))
    for row, number in enumerate(numbers):
        if objects.corners is None:
            pen.rectangle(boxes[row], outline=class_colour(number), width=thickness)
        else:
            ring = np.nan_to_num(objects.corners[row, [0, 1, 2, 3, 0]]) * zoom
            pen.line(ring.ravel().tolist(), class_colour(number), thickness, joint="curve")
    margin, tags, named = letter_size // 4, np.empty((0, 4)), set()
    # Large objects are named first. A name that would cover another is left to its colour.
    for row in np.argsort(-np.diff(pairs, axis=1).prod(axis=(1, 2)), kind="stable"):
        if len(boxes) > _CROWDED and numbers[row] in named:
            continue
        name = class_name(classes, numbers[row])
        if scores[row] < 1:
            name += f" {scores[row]:.2f}"
        line = fit_line(name, letter_size, labels.width / 2)
        wide, high = round(line.width) + 2 * margin, letter_size + margin
        left = max(0, min(boxes[row][0], labels.width - wide))
        top = boxes[row][1] - high if boxes[row][1] >= high else boxes[row][1]
        tag = np.array([left, top, left + wide, top + high])
        if not ((tags[:, :2] < tag[2:]) & (tag[:2] < tags[:, 2:])).all(axis=1).any():
            tags = np.vstack([tags, tag])
            named.add(numbers[row])
            pen.rectangle(tag.tolist(), class_colour(numbers[row]))
            pen.text((left + margin, top + high / 2), line.text, _INK, line.font, anchor="lm")


def _draw_keypoints(labels: Image.Image, keypoints: Array, zoom: Array, radius: float) -> None:
    """A point has the same colour on every object, which shows a wrong flip. Hidden is hollow."""
    pen = ImageDraw.Draw(labels)
    for row, point in np.argwhere(keypoints[..., 2] > 0).tolist():
        centre, colour = (keypoints[row, point, :2] * zoom).tolist(), class_colour(point)
        if keypoints[row, point, 2] >= _VISIBLE:
            pen.circle(centre, radius + 1, fill=colour, outline=_INK)
        else:
            pen.circle(centre, radius + 1, outline=colour, width=2)
