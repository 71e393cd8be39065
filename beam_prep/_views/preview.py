"""The contact sheet: a run's first samples, before and after the recipe."""

import io
from collections import Counter
from collections.abc import Sequence
from statistics import median

from PIL import Image, ImageDraw

from .._errors import UsageError
from .._job.job import Job
from ..transforms._sample import IGNORE, Size
from ..transforms._scene import Scene
from .captions import caption, class_name
from .drawing import class_colour, draw, fitted, mask_classes
from .first_samples import FirstSamples, Pair, first_samples
from .lettering import fit_line
from .saving import check_suffix, save

_MOST = 200
_TILE_WIDTH, _COLUMNS = 372, 2
_MARGIN, _GAP, _PADDING, _ROW = 24, 14, 10, 22
_CARD_WIDTH = 2 * _TILE_WIDTH + 3 * _PADDING
_PAGE, _CARD, _EDGE, _WELL = "#f4f5f7", "#ffffff", "#dde1e6", "#eef0f3"
_TEXT, _MUTED, _REMARK = "#1a202c", "#5f6b7a", "#a15c00"
_LEGEND_CLASSES = 40


def write_preview(job: Job, path: str, count: int) -> int:
    """Draw the first `count` samples of `job` in a PNG file. Returns how many there were."""
    check_suffix(path, ".png")
    if not 1 <= count <= _MOST:
        raise UsageError(f"--count must be from 1 to {_MOST}, got {count}")
    samples = first_samples(job, count)
    buffer = io.BytesIO()
    _sheet(job, samples).save(buffer, "PNG", compress_level=3)
    save(path, buffer.getvalue())
    return len(samples.pairs)


def _sheet(job: Job, samples: FirstSamples) -> Image.Image:
    pairs, classes = samples.pairs, samples.dataset.classes
    room = _room([scene for pair in pairs for scene in (pair.before, pair.after)])
    cards = [_card(pair, classes, room) for pair in pairs]
    columns, step = min(_COLUMNS, len(cards)), cards[0].height + _GAP
    width = columns * (_CARD_WIDTH + _GAP) - _GAP
    heading = _heading(job, samples, width)
    top = _MARGIN + heading.height
    height = top + -(-len(cards) // columns) * step - _GAP + _MARGIN
    sheet = Image.new("RGB", (width + 2 * _MARGIN, height), _PAGE)
    sheet.paste(heading, (_MARGIN, _MARGIN))
    for position, card in enumerate(cards):
        row, column = divmod(position, columns)
        sheet.paste(card, (_MARGIN + column * (_CARD_WIDTH + _GAP), top + row * step))
    return sheet


def _room(scenes: Sequence[Scene]) -> Size:
    """As tall as suits most of the pictures."""
    heights = [fitted(scene.frame, (_TILE_WIDTH, _TILE_WIDTH))[0] for scene in scenes]
    return max(48, round(median(heights))), _TILE_WIDTH


def _heading(job: Job, samples: FirstSamples, width: int) -> Image.Image:
    dataset, settings = samples.dataset, job.settings
    heading = Image.new("RGB", (width, (_LEGEND_CLASSES + 4) * _ROW), _PAGE)
    pen = ImageDraw.Draw(heading)
    _write(pen, (0, 12), job.recipe.name, 22, width, _TEXT)
    facts = (
        f"The first {len(samples.pairs)} of {samples.usable:,} samples ({dataset.source}, "
        f"split {dataset.split}), with seed {settings.seed}"
    )
    _write(pen, (0, 40), facts, 14, width, _MUTED)
    y = 40
    if not samples.fills_a_batch:
        warning = f"Too few for a batch of {settings.batch_size}: a run needs a lower --batch-size"
        _write(pen, (0, y := y + _ROW), f"{warning} or --remainder keep", 14, width, _REMARK)
    x = float(width)
    for number in _masked_classes(samples.pairs):
        is_ignored = number == IGNORE
        name = "ignored (hatched)" if is_ignored else class_name(dataset.classes, number)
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
    for scene in (scene for pair in pairs for scene in (pair.before, pair.after)):
        if scene.mask is not None:
            pixels.update(mask_classes(scene.mask[::2, ::2]))
    return [number for number, _ in pixels.most_common(_LEGEND_CLASSES)]


def _card(pair: Pair, classes: Sequence[str], room: Size) -> Image.Image:
    top = _PADDING + _ROW
    bottom = top + room[0]
    card = Image.new("RGB", (_CARD_WIDTH, bottom + _ROW + _PADDING - 2), _PAGE)
    pen = ImageDraw.Draw(card)
    pen.rounded_rectangle((0, 0, card.width - 1, card.height - 1), 8, _CARD, _EDGE)
    left, right = _PADDING, 2 * _PADDING + _TILE_WIDTH
    key_width = _TILE_WIDTH if pair.remarks else 2 * _TILE_WIDTH
    _write(pen, (left, top - 15), pair.before.key, 13, key_width, _TEXT)
    _write(pen, (right, top - 15), ", ".join(pair.remarks), 12, _TILE_WIDTH, _REMARK)
    for x, title, scene in ((left, "before", pair.before), (right, "after", pair.after)):
        pen.rectangle((x, top, x + room[1] - 1, bottom - 1), _WELL)
        tile = draw(scene, classes, room).flat()
        card.paste(tile, (x + (room[1] - tile.width) // 2, top + (room[0] - tile.height) // 2))
        y = bottom + 15
        used = _write(pen, (x, y), title, 12, _TILE_WIDTH, _TEXT) + 8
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
