"""The page of `diff`: one HTML file that shows changed samples before and after."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._dataset.merging import short_names
from .._diff.changes import DRAWN, Change, Diff, Kind, Side, Version
from .._diff.comparison import Comparison
from .._errors import BadSample
from .._model.classes import positions_in
from .._recipes.recipe import Recipe
from ..transforms._sample import IGNORE
from ..transforms._scene import Scene
from .captions import caption
from .drawing import draw
from .evidence import decoded_scene
from .pages import Tile, render, tile_of, usual_shape
from .saving import save

_TITLES: dict[Kind, str] = {
    "labels_changed": "Labels changed",
    "image_changed": "Image changed",
    "moved": "Moved to another split",
    "added": "Added",
    "removed": "Removed",
    "renamed": "Renamed",
}
_DRAWN: dict[Kind, int] = {"labels_changed": DRAWN, "image_changed": 12, "added": 10, "removed": 10}
_ROWS, _MANY_OBJECTS = 200, 4
_ROOM, _LETTER_SIZE = (400, 480), 18


class Card(NamedTuple):
    change: Change
    tiles: dict[str, Tile]
    """By `before` or `after`."""


class Section(NamedTuple):
    kind: str
    title: str
    found: int
    cards: list[Card]
    rows: list[Change]
    shape: float


def write_diff_page(job: Comparison, diff: Diff, path: str) -> None:
    # One list for both, so that a class has one colour.
    classes = list(dict.fromkeys([*diff.new.dataset.classes, *diff.old.dataset.classes]))
    sections = []
    for kind, title in _TITLES.items():
        changes, count = diff.of_kind(kind), _DRAWN.get(kind, 0)
        cards = [_card(job.recipe, diff, change, classes) for change in changes[:count]]
        shape = usual_shape([tile for card in cards for tile in card.tiles.values()])
        if changes:
            sections.append(
                Section(kind, title, len(changes), cards, changes[count:][:_ROWS], shape)
            )
    old, new = short_names([version.inputs[0] for version in job.versions])
    page = render(
        "diff.html", warnings=diff.warnings, old=old, new=new, diff=diff, sections=sections
    )
    save(path, page)


def _card(recipe: Recipe, diff: Diff, change: Change, classes: Sequence[str]) -> Card:
    tiles = {}
    for name, version, side in (("before", diff.old, change.old), ("after", diff.new, change.new)):
        if side:
            scene = _scene(recipe, version, side, classes)
            facts = caption(scene, classes)
            if len(scene.objects) > _MANY_OBJECTS and any(
                one and one.rows for one in (change.old, change.new)
            ):
                scene = scene.replace(objects=scene.objects[np.array(side.rows, int)])
                facts += " \N{MIDDLE DOT} only changes drawn"
            tiles[name] = tile_of(
                scene, draw(scene, classes, _ROOM, _LETTER_SIZE), facts, quality=78
            )
    return Card(change, tiles)


def _scene(recipe: Recipe, version: Version, side: Side, classes: Sequence[str]) -> Scene:
    """An empty frame, if the sample cannot be decoded."""
    try:
        scene = decoded_scene(version.reference(side), recipe)
    except BadSample:
        return Scene(side.key, None)
    if not (own := version.dataset.classes):
        return scene
    positions = np.array(positions_in(classes, own))
    table = np.arange(max(len(own), IGNORE + 1), dtype=np.uint16)
    table[: len(own)], table[IGNORE] = positions, IGNORE
    return scene.replace(
        objects=scene.objects.replace(classes=positions[scene.objects.classes]),
        label=int(positions[scene.label]) if scene.label >= 0 else scene.label,
        mask=None if scene.mask is None else table[scene.mask],
    )
