"""The settings that filter, split, tile and crop a dataset."""

import math
from dataclasses import dataclass

from .declaration import option, require


def column_in(value: object) -> str | None:
    """The NAME of `column:NAME`."""
    kind, _, name = value.partition(":") if isinstance(value, str) else ("", "", "")
    return name.strip() or None if kind == "column" else None


@dataclass(frozen=True)
class EditSettings:
    include: str | tuple[str, ...] | None = option(
        None,
        "only these samples: keys, one a line, or findings as JSON; in Python, also a list",
        "FILE",
        accepts="PathLike | Sequence[str]",
        is_path=True,
    )
    exclude: str | tuple[str, ...] | None = option(
        None,
        "leave out these samples, which are given as for --include",
        "FILE",
        accepts="PathLike | Sequence[str]",
        is_path=True,
    )
    reasons: list[str] | None = option(
        None,
        "the findings that --include or --exclude takes from what `check --json` printed",
        "A,B",
        accepts="str | Sequence[str]",
    )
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
    resplit: dict[str, float] | str | None = option(
        None,
        "pool the samples and make a stratified split; or one for each value of column:NAME",
        "train=80,val=20",
        accepts="str | Mapping[str, float]",
    )
    split_seed: int = option(0, "of --resplit", "N", least=0, most=2**63 - 1, needs="resplit")
    previous: str | None = option(
        None,
        "an earlier output of --resplit, whose samples stay in their splits",
        "OUTPUT",
        accepts="PathLike",
        is_path=True,
        needs="resplit",
    )
    group_by: str | None = option(
        None,
        "samples stay in one split if their keys have the same first group, or a column one value",
        "REGEX|column:NAME",
        needs="resplit",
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
    crop_objects: bool = option(
        False, "make a sample of each object, with its class or text; quads are straightened"
    )
    crop_margin: float = option(
        0.0,
        "add this share of the object's width and height on each side",
        "SHARE",
        least=0,
        most=10,
        needs="crop_objects",
    )

    @property
    def cuts_pictures(self) -> bool:
        return bool(self.tile or self.crop_objects)

    @property
    def shares(self) -> dict[str, float] | None:
        """Those of `resplit`, unless it goes by a column."""
        return self.resplit if isinstance(self.resplit, dict) else None

    @property
    def split_column(self) -> str | None:
        return column_in(self.resplit)

    @property
    def group_column(self) -> str | None:
        return column_in(self.group_by)

    @property
    def selects_keys(self) -> bool:
        return self.include is not None or self.exclude is not None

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
            "--crop-objects and --tile both cut images up; use one of them": (
                not (self.crop_objects and self.tile)
            ),
        }
        require(rules)
