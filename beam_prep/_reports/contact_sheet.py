"""Laying out the preview's contact sheet."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from PIL import Image, ImageDraw, PngImagePlugin

from .._check.classes import class_name
from ..transforms._sample import IGNORE, Size
from ..transforms._scene import Scene
from .captions import caption
from .drawing import class_colour, draw, fitted, mask_classes
from .first_samples import Pair
from .saving import SOFTWARE
from .text_rendering import fit_line

_TILE_WIDTH, _TILES_IN_A_ROW = 372, 4
_MARGIN, _GAP, _PADDING, _ROW = 24, 14, 10, 22
_PAGE, _CARD, _EDGE, _WELL = "#f4f5f7", "#ffffff", "#dde1e6", "#eef0f3"
_TEXT, _MUTED, _REMARK = "#1a202c", "#5f6b7a", "#a15c00"
_LEGEND_CLASSES = 40


class Heading(NamedTuple):
    title: str
    facts: str
    warning: str = ""


def sheet_file(heading: Heading, pairs: Sequence[Pair], classes: Sequence[str]) -> bytes:
    """A PNG file, marked as ours so that a later preview may replace it."""
    buffer, mark = io.BytesIO(), PngImagePlugin.PngInfo()
    mark.add_text("Software", SOFTWARE)
    _sheet(heading, pairs, classes).save(buffer, "PNG", compress_level=3, pnginfo=mark)
    return buffer.getvalue()


def _sheet(words: Heading, pairs: Sequence[Pair], classes: Sequence[str]) -> Image.Image:
    room, tiles = _room(list(_scenes(pairs))), 2 if any(pair.after for pair in pairs) else 1
    has_remarks = any(pair.remarks for pair in pairs)
    cards = [_card(pair, classes, room, tiles, has_remarks) for pair in pairs]
    columns = max(2 // tiles, min(_TILES_IN_A_ROW // tiles, len(cards)))
    across, down = cards[0].width + _GAP, cards[0].height + _GAP
    width = columns * across - _GAP
    heading = _heading(words, pairs, classes, width)
    top = _MARGIN + heading.height
    height = top + -(-len(cards) // columns) * down - _GAP + _MARGIN
    sheet = Image.new("RGB", (width + 2 * _MARGIN, height), _PAGE)
    sheet.paste(heading, (_MARGIN, _MARGIN))
    for position, card in enumerate(cards):
        row, column = divmod(position, columns)
        sheet.paste(card, (_MARGIN + column * across, top + row * down))
    return sheet


def _scenes(pairs: Sequence[Pair]) -> Iterator[Scene]:
    return (scene for pair in pairs for scene in (pair.before, pair.after) if scene)


def _room(scenes: Sequence[Scene]) -> Size:
    """As tall as suits most of the images."""
    heights = [fitted(scene.frame, (_TILE_WIDTH, _TILE_WIDTH))[0] for scene in scenes]
    return max(48, round(median(heights))), _TILE_WIDTH


def _heading(
    words: Heading, pairs: Sequence[Pair], classes: Sequence[str], width: int
) -> Image.Image:
    heading = Image.new("RGB", (width, (_LEGEND_CLASSES + 4) * _ROW), _PAGE)
    pen, y = ImageDraw.Draw(heading), 40
    _write(pen, (0, 12), words.title, 22, width, _TEXT)
    _write(pen, (0, y), words.facts, 14, width, _MUTED)
    if words.warning:
        y += _ROW
        _write(pen, (0, y), words.warning, 14, width, _REMARK)
    x = float(width)
    for number in _masked_classes(pairs):
        is_ignored = number == IGNORE
        name = "ignored (hatched)" if is_ignored else class_name(classes, number)
        line = fit_line(name, 13, 200)
        if x + 18 + line.width > width:
            x, y = 0, y + _ROW + 2
        pen.rounded_rectangle(
            (x, y - 6, x + 12, y + 6), 3, _MUTED if is_ignored else class_colour(number)
        )
        pen.text((x + 18, y), line.text, _TEXT, line.font, anchor="lm")
        x += line.width + 36
    return heading.crop((0, 0, width, y + _ROW + 2))


def _masked_classes(pairs: Sequence[Pair]) -> list[int]:
    pixels = Counter[int]()
    for scene in _scenes(pairs):
        if scene.mask is not None:
            pixels.update(mask_classes(scene.mask[::2, ::2]))
    return [number for number, _ in pixels.most_common(_LEGEND_CLASSES)]


def _card(
    pair: Pair, classes: Sequence[str], room: Size, tiles: int, has_remarks: bool
) -> Image.Image:
    top = _PADDING + _ROW * (2 if has_remarks else 1)
    bottom, inner = top + room[0], tiles * (_TILE_WIDTH + _PADDING) - _PADDING
    card = Image.new("RGB", (inner + 2 * _PADDING, bottom + _ROW + _PADDING - 2), _PAGE)
    pen = ImageDraw.Draw(card)
    pen.rounded_rectangle((0, 0, card.width - 1, card.height - 1), 8, _CARD, _EDGE)
    _write(pen, (_PADDING, _PADDING + 7), pair.before.key, 13, inner, _TEXT)
    _write(pen, (_PADDING, top - 15), ", ".join(pair.remarks), 12, inner, _REMARK)
    for column, (title, scene) in enumerate(
        [("before", pair.before), ("after", pair.after)][:tiles]
    ):
        x, y = _PADDING + column * (_TILE_WIDTH + _PADDING), bottom + 15
        pen.rectangle((x, top, x + room[1] - 1, bottom - 1), _WELL)
        if scene is None or (scene.image is None and not column):
            _write(pen, (x, y), "not written" if column else "unreadable", 12, _TILE_WIDTH, _REMARK)
            continue
        tile = draw(scene, classes, room).flat()
        card.paste(tile, (x + (room[1] - tile.width) // 2, top + (room[0] - tile.height) // 2))
        used = _write(pen, (x, y), title, 12, _TILE_WIDTH, _TEXT) + 8 if tiles > 1 else 0
        used += _write(pen, (x + used, y), caption(scene, classes), 12, _TILE_WIDTH - used, _MUTED)
        if scene.text is not None:
            _write(pen, (x + used + 12, y), f'"{scene.text}"', 16, _TILE_WIDTH - used - 12, _TEXT)
    return card


def _write(
    pen: ImageDraw.ImageDraw,
    place: tuple[float, float],
    text: str,
    size: int,
    width: float,
    colour: str,
) -> float:
    """Returns the width that it took."""
    line = fit_line(text, size, width)
    pen.text(place, line.text, colour, line.font, anchor="lm")
    return line.width
