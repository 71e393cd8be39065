"""Objects that stand in for a label that has no box. A recipe that cannot use them never sees them.

Attributes mark them, so that a pack gives what its source gives.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from ..._model.reference import Reference
from .base import Request

IGNORE_REGION = "ignore_region"
"""A crowd of no class, whose pixels a class mask ignores. Its label is 0."""
SINGLE_POINT = "single_point"
"""One keypoint, in a box of two pixels."""


def unusable(request: Request) -> dict[str, str]:
    """The marks of those that the recipe cannot use, each with its words for `left_out`."""
    marks = {}
    if "mask" not in request.required and not request.keeps_masks:
        marks[IGNORE_REGION] = "ignore regions"
    if "keypoints" not in request.needs:
        marks[SINGLE_POINT] = "single points"
    return marks


def without(marks: Mapping[str, str], reference: Reference) -> Reference:
    if not any(one.attributes for one in reference.objects):
        return reference
    kept = (one for one in reference.objects if not any(map(one.attributes.get, marks)))
    return replace(reference, objects=tuple(kept))
