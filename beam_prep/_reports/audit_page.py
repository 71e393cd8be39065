"""The page of `check`: one HTML file that shows the findings, the worst first."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from markupsafe import escape

from .._check.audit import Audit
from .._check.problems import UNUSED_FILE, Problem, explain
from .._dataset.in_process import split_of
from .._dataset.key_lists import ABOUT_CLASSES
from .._errors import BadSample
from .._job.job import Job
from .._storage import paths
from . import split_comparison
from .captions import caption
from .charts import Bar
from .drawing import draw
from .evidence import close_up, decoded_scene
from .pages import Tile, render, tile_of, usual_shape
from .saving import save

# With the charts, whose rows are counted and whose names are cut, the page stays under 10 MB.
PICTURE_BYTES = 6_000_000
_TEXT_BYTES = 1_000_000
_MOST_SECTIONS, _MOST_SIZES = 60, 12
_DRAWN = {"suspect": 12, "repaired": 4}
"""Findings of one reason, by their kind."""
_MEMBERS, _ROWS, _NAMED = 6, 200, 5
_LONGEST_KEY, _LONGEST_DETAIL, _LONGEST_PATH = 160, 400, 1024
_ROOM, _LETTER_SIZE = (400, 480), 18


class Shown(NamedTuple):
    split: str
    tile: Tile
    key: str
    """In full, for the list of ticked samples."""


class Entry(NamedTuple):
    """One finding, in words."""

    split: str
    key: str
    detail: str
    others: str
    sample: str
    """The key in full, if it is that of a sample."""


class Card(NamedTuple):
    """One finding, in images."""

    detail: str
    tiles: list[Shown]
    left_out: int


class Section(NamedTuple):
    kind: str
    reason: str
    title: str
    advice: list[str]
    """Words and code, by turns."""
    found: int
    samples: int
    cards: list[Card]
    entries: list[Entry]
    shape: float


def write_audit_page(job: Job, audit: Audit, path: str, *, has_recipe: bool) -> None:
    painter = _Painter(job, audit)
    examples = [tile for number in audit.examples for tile in painter.tile(number)]
    by_reason = groupby(audit.problems, lambda problem: (problem.kind, problem.reason))
    runs = [list(problems) for _, problems in by_reason][:_MOST_SECTIONS]
    sections = []
    for position, problems in enumerate(runs):
        # What one section leaves of its share goes to those after it.
        drawable = sum(bool(run[0].samples) for run in runs[position:])
        share = (PICTURE_BYTES - painter.used) // max(1, drawable)
        sections.append(_section(problems, painter, share, _TEXT_BYTES // len(runs)))
    datasets = [audit.datasets[name] for name in audit.splits]
    listed = [origin.dataset for one in datasets for origin in one.origins] or datasets
    counted = set[int]().union(*(tally.classes for tally in audit.splits.values()))
    shown = [*examples, *(tile for one in sections for card in one.cards for tile in card.tiles)]
    keys = {one.key for one in shown} | {entry.sample for one in sections for entry in one.entries}
    page = render(
        "audit.html",
        script="ticking.html",
        shared_keys=audit.shared_keys(keys),
        title=_cut(" + ".join(map(paths.name, job.inputs)), _LONGEST_KEY),
        recipe=job.recipe.name if has_recipe else None,
        sources=sorted({one.source for one in listed}),
        labels=sorted({label for one in datasets for label in job.recipe.labels_from(one)}),
        audit=audit,
        warnings=audit.warnings,
        sections=sections,
        examples=examples,
        example_shape=usual_shape([one.tile for one in examples]),
        by_class=split_comparison.by_class(audit.splits, audit.classes),
        by_mask_pixels=split_comparison.by_mask_pixels(audit.splits, audit.classes),
        by_box_size=split_comparison.by_box_size(audit.splits),
        by_text_length=split_comparison.by_text_length(audit.splits),
        unseen_classes=[name for n, name in enumerate(audit.classes) if n not in counted],
        size_bars=_size_bars(audit.sizes),
    )
    save(path, page)


class _Painter:
    """Decodes the samples that are shown once more, and counts the bytes that they add."""

    def __init__(self, job: Job, audit: Audit) -> None:
        self._recipe, self._audit = job.recipe, audit
        self.used = 0

    def tile(self, number: int, boxes: Sequence[Sequence[float]] = ()) -> Iterator[Shown]:
        """None, if its file has been changed since the audit."""
        reference, classes = self._audit.reference(number), self._audit.classes
        try:
            scene = decoded_scene(reference, self._recipe)
        except BadSample:
            return
        facts = _cut(caption(scene, classes), _LONGEST_KEY)
        if boxes:
            scene, facts = close_up(scene, boxes), f"close-up \N{MIDDLE DOT} {facts}"
        text = scene.text and _cut(scene.text, _LONGEST_KEY)
        scene = scene.replace(key=_cut(scene.key, _LONGEST_KEY), text=text)
        tile = tile_of(scene, draw(scene, classes, _ROOM, _LETTER_SIZE), facts, quality=78)
        self.used += len(tile.picture) + len(tile.labels or "")
        yield Shown(split_of(reference), tile, _tickable(reference.key))

    def card(self, problem: Problem) -> Card:
        numbers = problem.samples[:_MEMBERS]
        tiles = [tile for number in numbers for tile in self.tile(number, problem.boxes)]
        return Card(_cut(problem.detail, _LONGEST_DETAIL), tiles, len(problem.samples) - len(tiles))


def _section(problems: list[Problem], painter: _Painter, share: int, text_share: int) -> Section:
    first, cards, limit = problems[0], list[Card](), painter.used + share
    for problem in problems[: 0 if first.is_minor else _DRAWN.get(first.kind, 0)]:
        before = painter.used
        card = painter.card(problem)
        if not card.tiles or painter.used > limit:
            painter.used = before
            break
        cards.append(card)
    title, advice = explain(first.kind, first.reason)
    keys = {(one.split, one.key) for one in problems}
    keys.update(
        pair for one in problems for pair in zip(one.other_splits, one.others, strict=False)
    )
    return Section(
        first.kind,
        _cut(first.reason, _LONGEST_KEY),
        _cut(title, _LONGEST_KEY),
        advice.split("`"),
        len(problems),
        len(keys),
        cards,
        list(_entries(problems[len(cards) :][:_ROWS], text_share)),
        usual_shape([one.tile for card in cards for one in card.tiles]),
    )


def _entries(problems: list[Problem], room: int) -> Iterator[Entry]:
    for problem in problems:
        others = [_cut(key, _LONGEST_KEY) for key in problem.others[:_NAMED]]
        if hidden := len(problem.others) - len(others):
            others.append(f"and {hidden:,} more")
        key, detail = _cut(problem.key, _LONGEST_KEY), _cut(problem.detail, _LONGEST_DETAIL)
        is_sample = problem.reason not in (*ABOUT_CLASSES, UNUSED_FILE)
        sample = _tickable(problem.key) if is_sample else ""
        entry = Entry(problem.split, key, detail, ", ".join(others) if is_sample else "", sample)
        room -= len(escape("".join(entry)).encode(errors="backslashreplace"))
        if room < 0:
            return
        yield entry


def _tickable(key: str) -> str:
    """Empty for one that a list of keys cannot hold."""
    return key if len(key) <= _LONGEST_PATH and key.isprintable() else ""


def _size_bars(sizes: Counter[tuple[int, int]]) -> list[Bar]:
    if len(sizes) <= _MOST_SIZES:
        return [
            Bar(f"{width}\N{MULTIPLICATION SIGN}{height}", count, f"{count:,}")
            for (height, width), count in sizes.most_common()
        ]
    octaves = Counter[int]()
    for size, count in sizes.items():
        octaves[max(size).bit_length() - 1] += count
    return [
        Bar(f"{2**power}\N{EN DASH}{2 * 2**power - 1}", count, f"{count:,}")
        for power, count in sorted(octaves.items())
    ]


def _cut(text: str, length: int) -> str:
    """Paths differ at their end, so the middle goes."""
    if len(text) <= length:
        return text
    return f"{text[: length // 2]}\N{HORIZONTAL ELLIPSIS}{text[-length // 2 :]}"
