"""Four training recipes beside release 1.0, with the same draws."""

from functools import partial
from pathlib import Path

import numpy as np

from beam_prep import Job

from .comparisons import compare, identical
from .inputs import Inputs
from .measure import from_folder, is_spared

_SAMPLES = {"ssd-train": 3584, "paddle-yolo-train": 3072, "rcnn-train": 5120, "ctc-train": 180_000}
_UNCHANGED = "rcnn-train", "ctc-train"


def table(recipe: str, inputs: Inputs, runs: int) -> list[str]:
    count = inputs.count(_SAMPLES[recipe], 32)
    input = inputs.words(count) if recipe == "ctc-train" else inputs.coco(count)
    ours, code = (recipe, "--input", input, "--format=bin"), inputs.release_1()
    sides = {"release 1.0": lambda output: from_folder(code, "run", *ours, "--output", output)}
    if recipe in _UNCHANGED:
        return compare(inputs, count, runs, ours, sides, identical)
    distances: list[float] = []
    table = Job(recipe, input=input).recipe.tensor.table
    check = partial(_same_boxes, float(table[0, 1] - table[0, 0]), distances)
    lines = compare(inputs, count, runs, ours, sides, check)
    return [*lines, f"The pictures differ by {np.mean(distances):.2f} grey levels on average."]


def _same_boxes(level: float, distances: list[float], name: str, ours: Path, theirs: Path) -> None:
    """Notes in `distances` how far the pictures are apart."""
    for path in filter(is_spared, theirs.glob("*/*.bin")):
        mine = ours / path.relative_to(theirs)
        if path.parent.name == "image":
            distances.append(abs(np.fromfile(mine, "f4") - np.fromfile(path, "f4")).mean() / level)
        elif mine.read_bytes() != path.read_bytes():
            raise SystemExit(f"our {path.parent.name} differs from that of {name}")
    if not distances or np.mean(distances) > 1:
        raise SystemExit(f"our pictures are unlike those of {name}")


TABLES = {recipe: partial(table, recipe) for recipe in _SAMPLES}
