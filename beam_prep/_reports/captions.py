"""The words that go with a drawn scene."""

from collections.abc import Sequence

from .._check.classes import class_name
from ..transforms._scene import Scene


def caption(scene: Scene, classes: Sequence[str]) -> str:
    """Such as `640x480, 3 boxes`."""
    facts = []
    if scene.size:
        height, width = scene.size
        facts.append(f"{width}\N{MULTIPLICATION SIGN}{height}")
    if scene.image is None:
        facts.append("image not stored")
    if count := len(scene.objects):
        facts.append("1 box" if count == 1 else f"{count} boxes")
    if weights := scene.label_weights or ({scene.label: 1} if scene.label >= 0 else {}):
        names = (
            class_name(classes, label) + (f" {weight:.0%}" if weight < 0.9999 else "")
            for label, weight in sorted(weights.items(), key=lambda one: -round(one[1], 4))
        )
        facts.append(", ".join(names))
    return " \N{MIDDLE DOT} ".join(facts)
