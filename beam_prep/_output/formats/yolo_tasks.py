"""Choosing the one task of a YOLO folder: the one that neither loses nor invents labels."""

from ..._errors import UsageError
from ..._model.label_counts import LabelCounts, Trait

TASKS = {"keypoints": "pose", "corners": "obb", "segments": "segment", "boxes": "detect"}
"""By the kind of label that each is for."""

_WORDS: dict[Trait, str] = {
    "polygon": "a polygon",
    "turned_box": "an oriented box",
    "plain_box": "only an upright box",
    "pose": "keypoints",
    "single_point": "only a point",
}
_CHOICES = {
    "boxes": "every box",
    "segments": "the polygons, without the objects that have none",
    "corners": "oriented boxes",
    "keypoints": "poses",
}
_LEAST_POSED = 1 / 3
"""Of the objects of a pose dataset. In COCO's, 57% of the people have keypoints."""


def task_label(read: frozenset[str], asked: frozenset[str], counts: LabelCounts) -> str:
    """The key in `TASKS`, for objects of which the kinds `read` are known."""
    if len(named := asked.intersection(TASKS) - {"boxes"}) == 1:
        return min(named)
    has_polygons = "segments" in read and counts["polygon"]
    has_corners = "corners" in read and (counts["turned_box"] or not has_polygons)
    if "keypoints" in read and (counts["pose"] or counts["single_point"]):
        is_posed = counts["pose"] >= _LEAST_POSED * counts["object"]
        is_only_points = counts["single_point"] == counts["object"]
        loses_shapes = has_polygons or (has_corners and counts["turned_box"])
        if is_posed or is_only_points or (counts["pose"] and not loses_shapes):
            return "keypoints"
    elif not has_polygons:
        return "corners" if has_corners else "boxes"
    elif not counts["plain_box"]:
        return "segments"
    raise _no_task(read, counts)


def _no_task(read: frozenset[str], counts: LabelCounts) -> UsageError:
    found = [
        f"{counts[trait]:,} with {words} (as in {counts.examples[trait]})"
        for trait, words in _WORDS.items()
        if counts[trait]
    ]
    choices = [
        f"--set labels=[{kind}] for {what}" for kind, what in _CHOICES.items() if kind in read
    ]
    return UsageError(
        "a YOLO folder serves one task, and none holds these objects as they were drawn: "
        f"{', '.join(found)}. Choose {'; '.join(choices)}; or --format coco, which holds them all"
    )
