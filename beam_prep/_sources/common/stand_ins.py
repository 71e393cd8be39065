"""Objects that stand in for a label that has no box. A recipe that cannot use them never sees them.

Attributes mark them, so that a pack gives what its source gives.
"""

import dataclasses
from collections.abc import Collection, Mapping
from functools import partial

from msgspec.structs import replace

from ..._model.label_counts import IGNORE_REGION, SINGLE_POINT
from ..._model.reference import Reference
from .base import Listing, Request


def unusable(request: Request) -> dict[str, str]:
    """The marks of those that the recipe cannot use, each with its words for `left_out`."""
    marks = {}
    if "mask" not in request.required and not request.keeps_masks:
        marks[IGNORE_REGION] = "ignore regions"
    if "keypoints" not in request.needs:
        marks[SINGLE_POINT] = "single points"
    return marks


def usable_in(request: Request, listing: Listing, attributes: Collection[str]) -> Listing:
    """For a pack or an export of ours, whose objects have those `attributes`."""
    marks = {mark: words for mark, words in unusable(request).items() if mark in attributes}
    if "boxes" not in request.needs or not marks:
        return listing
    listing = dataclasses.replace(listing, left_out=[*listing.left_out, *marks.values()])
    return listing.followed_by(partial(without, marks))


def without(marks: Mapping[str, str], reference: Reference) -> Reference:
    if not any(one.attributes for one in reference.objects):
        return reference
    kept = (one for one in reference.objects if not any(map(one.attributes.get, marks)))
    return replace(reference, objects=tuple(kept))
