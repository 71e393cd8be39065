"""The settings that filter, split and tile a dataset."""

import math
from dataclasses import dataclass

from .declaration import option, require


@dataclass(frozen=True)
class EditSettings:
    class_map: dict[str, str | None] | None = option(
        None,
        "YAML: `old: new` renames and merges classes, `old: null` drops one",
        "FILE",
        accepts="PathLike | Mapping[str, str | None]",
    )
    keep_classes: list[str] | None = option(
        None,
        "only these classes, after the map, in this order",
        "A,B",
        accepts="str | Sequence[str]",
    )
    keep_empty: float = option(
        1.0, "keep this share of the images without objects", "SHARE", least=0, most=1
    )
    min_box: float = option(0.0, "drop boxes with a shorter side", "PIXELS")
    drop_duplicates: bool = option(
        False, "deduplicate: keep one of each group of equal or near-equal images"
    )
    all_splits: bool = option(False, "write every split, each in OUTPUT/<split>")
    resplit: dict[str, float] | None = option(
        None,
        "pool the samples and make a new stratified split",
        "train=80,val=20",
        accepts="str | Mapping[str, float]",
    )
    group_by: str | None = option(
        None, "keys with the same first group stay in one split", "REGEX", needs="resplit"
    )
    tile: int | None = option(None, "cut images into square tiles", "SIZE", least=1)
    tile_overlap: int | None = option(
        None, "between neighbouring tiles, in place of a fifth of the tile", "PIXELS", needs="tile"
    )
    tile_min_visible: float = option(
        0.1,
        "label an object in a tile that shows this share of it",
        "SHARE",
        least=0,
        most=1,
        needs="tile",
    )
    tile_keep_empty: float = option(
        1.0, "keep this share of the tiles without objects", "SHARE", least=0, most=1, needs="tile"
    )

    @property
    def tiling(self) -> tuple[int, int] | None:
        """The tiles' size and overlap."""
        if self.tile is None:
            return None
        return self.tile, self.tile // 5 if self.tile_overlap is None else self.tile_overlap

    def check_edits(self) -> None:
        rules = {
            f"--min-box must be 0 or more pixels, got {self.min_box:g}": (
                0 <= self.min_box < math.inf
            ),
            f"--tile-overlap must be from 0 to {(self.tile or 1) - 1} pixels, "
            f"got {self.tile_overlap}": 0 <= (self.tile_overlap or 0) < (self.tile or 1),
        }
        require(rules)
