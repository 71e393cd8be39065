"""Cutting an image's reference into one for each tile. The pixels are cut when it is decoded."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from .._errors import BadSample, UsageError
from .._model.classes import Positions, kept_classes
from .._model.randomness import generator
from .._model.reference import Annotation, Change, Dataset, Reference, Skip, Window
from .._model.settings import Settings
from .._recipes.recipe import Recipe
from .._samples.listed import annotations_of
from .._samples.tiles import window_suffix
from .._sources.common.class_files import BACKGROUND
from ..transforms._kernels.boxes import describe_box
from ..transforms._sample import IGNORE, Array, Sample, Size
from .classes import draws_mask, with_drawn_classes
from .cutting import ROUNDING, cut_objects, picture_changes
from .headers import blank_samples, header_of

_MOST_TILES = 100_000
"""Of one image. A scene of 20,000 pixels a side has 10,000 tiles of 256."""
_EMPTY = Skip("empty_tile", "it has no object, and is not among those kept", bad=False)


def windows_of(picture: Size, size: int, overlap: int) -> list[Window]:
    """Row by row. The last of a row or a column is moved inside, and so overlaps more."""
    height, width = (min(size, side) for side in picture)
    tops, lefts = (
        [*range(0, side - size, size - overlap), max(0, side - size)] for side in picture
    )
    if len(tops) * len(lefts) > _MOST_TILES:
        raise UsageError(
            f"--tile {size} with an overlap of {overlap} would cut an image of {picture[1]}x"
            f"{picture[0]} into {len(tops) * len(lefts):,} tiles, and the most is {_MOST_TILES:,}; "
            "raise --tile, or lower --tile-overlap"
        )
    return [Window(left, top, width, height) for top in tops for left in lefts]


@dataclass
class _Tile:
    window: Window
    objects: list[Annotation] = field(default_factory=list)
    mask_classes: tuple[int, ...] = ()


class Tiler:
    def __init__(
        self,
        recipe: Recipe,
        settings: Settings,
        tiling: tuple[int, int],
        dataset: Dataset,
        positions: Positions | None,
    ) -> None:
        """`positions` lead from the classes that were inspected to those of `dataset`."""
        self._needs, self._settings = recipe.labels_from(dataset), settings
        self._tiling, self._positions = tiling, positions
        if settings.tile_keep_empty < 1 and not self._needs & {"boxes", "mask"}:
            raise UsageError("there are no objects or masks for --tile-keep-empty to go by")
        self.dataset = dataset
        named = {n for n, name in enumerate(dataset.classes) if name.lower() in BACKGROUND}
        self._background = named if dataset.classes else {0}

    def cut(self, reference: Reference) -> list[Reference]:
        """A skipped image stays one reference, and so does one that proves bad."""
        if reference.skip or reference.window:
            return [reference]
        is_drawn = draws_mask(self.dataset, reference)
        try:
            tiles, changes = self._tiles(reference, is_drawn=is_drawn)
        except BadSample as problem:
            return [replace(reference, skip=Skip(problem.reason, problem.detail))]
        if reference.inspection:
            for tile, shown in zip(tiles, reference.inspection.tile_classes, strict=False):
                tile.mask_classes = (
                    kept_classes(shown, self._positions) if self._positions else shown
                )
        left_out = self._left_out(reference.key, tiles)
        cut = [
            replace(
                reference,
                key=reference.key + window_suffix(tile.window),
                skip=_EMPTY if number in left_out else None,
                objects=tuple(tile.objects),
                stated_size=None,
                window=tile.window,
                is_in_pixels=True,
                changes=() if number else (*reference.changes, *changes),
                mask_classes=() if tile.objects else tile.mask_classes,
            )
            for number, tile in enumerate(tiles)
        ]
        if is_drawn:
            return [with_drawn_classes(one, self.dataset) for one in cut]
        return cut

    def _tiles(self, reference: Reference, *, is_drawn: bool) -> tuple[list[_Tile], list[Change]]:
        header = header_of(reference, self._settings.max_pixels)
        tiles = [_Tile(window) for window in windows_of(header.size, *self._tiling)]
        changes: list[Change] = []
        needs = (self._needs | {"boxes", "segments"} if is_drawn else self._needs) - {"mask"}
        if "boxes" in needs:
            for sample in blank_samples(reference, self.dataset, header, needs):
                # A tile reports its own missing outlines when it is decoded.
                changes += (Change(*note) for note in sample.notes if note.reason != "no_outline")
                changes += self._deal_objects(sample, tiles, is_drawn=is_drawn)
        return tiles, picture_changes(changes)

    def _deal_objects(
        self, sample: Sample, tiles: list[_Tile], *, is_drawn: bool
    ) -> Iterator[Change]:
        """Give each tile its part of the objects, and name those that reach none."""
        settings, boxes = self._settings, sample.objects.boxes
        is_shown = np.zeros(len(boxes), bool)
        for tile, rows in zip(tiles, _touching(boxes, tiles), strict=True):
            if not len(rows):
                continue
            parts, shares = cut_objects(sample.replace(objects=sample.objects[rows]), tile.window)
            sides = (parts.boxes[:, 2:] - parts.boxes[:, :2]).min(axis=1)
            is_enough = (shares >= settings.tile_min_visible) & (sides >= settings.min_box)
            # A mask has every pixel of an object, however few they are.
            is_kept = (is_enough | is_drawn) & (shares > 0) & (sides > ROUNDING)
            if is_kept.any():
                tile.objects += annotations_of(parts[is_kept])
                is_shown[rows[is_kept]] = True
        for box in boxes[~is_shown]:
            yield Change(
                "in_no_tile",
                f"{describe_box(box)} shows too little in every tile; taken out. A larger --tile "
                "or --tile-overlap, or a lower --tile-min-visible, would keep it",
            )

    def _left_out(self, key: str, tiles: list[_Tile]) -> set[int]:
        """The empty tiles beyond the share that stays, which is rounded up or down by lot."""
        empty = [number for number, tile in enumerate(tiles) if self._is_empty(tile)]
        rng = generator("empty tiles", self._settings.seed, key)
        kept = int(len(empty) * self._settings.tile_keep_empty + rng.random())
        return set(rng.permutation(empty)[kept:].tolist())

    def _is_empty(self, tile: _Tile) -> bool:
        """A mask is empty if it shows only the background: the class so named, or an unnamed 0."""
        return not tile.objects and self._background.issuperset(tile.mask_classes)


def classes_in_mask(mask: Array) -> tuple[int, ...]:
    # Masks are long runs of one class, so a class is first seen where a row starts or changes.
    firsts = np.concatenate([mask[:, 0], mask[:, 1:][mask[:, 1:] != mask[:, :-1]]])
    return tuple(label for label in np.flatnonzero(np.bincount(firsts)).tolist() if label != IGNORE)


def _touching(boxes: Array, tiles: list[_Tile]) -> Iterator[Array]:
    """For each tile, the rows of the boxes that reach into it."""
    x1, y1, x2, y2 = boxes.T
    for window in (tile.window for tile in tiles):
        is_across = (x2 > window.left) & (x1 < window.left + window.width)
        yield np.flatnonzero(is_across & (y2 > window.top) & (y1 < window.top + window.height))
