"""Repairs that remove most of a dataset's labels mean that it was misread."""

import math
from collections.abc import Mapping

from .._errors import DataError

_FEWEST = 3
"""One or two bad boxes may be all the boxes of a tiny set."""


def refuse_lost_labels(objects: int, findings_by_reason: Mapping[str, int], example: str) -> None:
    """`objects` were listed on the samples that the findings are about."""
    lost = findings_by_reason.get("empty_box", 0)
    # Over half, by more than a few slips of the hand would make it in a small set.
    if lost >= _FEWEST and 2 * lost > objects + math.sqrt(objects):
        raise DataError(
            f"{lost:,} of {objects:,} boxes are empty or outside their image, as in {example}. "
            "The labels are probably misread: they may be for larger images, or give a width and "
            "height where corners are expected. Check --source and --images, or export them again"
        )
