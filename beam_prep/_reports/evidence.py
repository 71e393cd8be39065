"""The scenes that show a finding of the audit."""

from collections.abc import Sequence

import numpy as np

from .._model.reference import Dataset, Reference
from .._recipes.recipe import Recipe
from .._samples.decoding import decode_sample, fetch
from ..transforms._sample import Objects, segment_column
from ..transforms._scene import Scene, scene_of

_LEAST_WINDOW = 48
_ASPECT = 4 / 3
_MOST_OUTLINES = 300
"""More take seconds to draw, and only their boxes can be made out."""


def decoded_scene(reference: Reference, recipe: Recipe) -> Scene:
    """Raises `BadSample`."""
    dataset = reference.dataset or Dataset()
    needs = recipe.labels_from(dataset)
    scene = scene_of(decode_sample(fetch(reference, needs), dataset, needs))
    if len(scene.objects) <= _MOST_OUTLINES:
        return scene
    return scene.replace(
        objects=scene.objects.replace(segments=segment_column([()] * len(scene.objects)))
    )


def close_up(scene: Scene, boxes: Sequence[Sequence[float]]) -> Scene:
    """The part of the image around `boxes`, with only their objects."""
    assert scene.image is not None
    wanted, objects = np.array(boxes), scene.objects
    objects = objects[(np.abs(objects.boxes[:, None] - wanted).max(axis=2) < 0.1).any(axis=1)]
    low, high = wanted[:, :2].min(axis=0), wanted[:, 2:].max(axis=0)
    width = max(_LEAST_WINDOW, 1.6 * (high - low)[0], 1.6 * (high - low)[1] * _ASPECT)
    frame = np.array(scene.frame[::-1])
    sides = np.minimum([width, width / _ASPECT], frame).round().astype(int)
    left, top = corner = np.clip((low + high - sides) / 2, 0, frame - sides).astype(int)
    moved = Objects.of(
        objects.boxes - np.tile(corner, 2),
        objects.classes,
        corners=None if objects.corners is None else objects.corners - corner,
    )
    return Scene(scene.key, scene.image[top : top + sides[1], left : left + sides[0]], moved)
