"""What has been done to some references so far, read from the graph while it is being built.

So a step can add a merge or the edits where they are missing, and a plain job pays for neither.
"""

from typing import Any

import apache_beam as beam

from .._job.job import is_edited
from .base import JobTransform


class MakesDataset(JobTransform):
    """A step whose references all belong to one dataset."""

    _applies_edits = False

    @property
    def _has_origins(self) -> bool:
        return is_edited(self._job)


def makers_of(references: beam.PCollection) -> list[MakesDataset]:
    """The nearest such steps upstream, in the order in which they were flattened."""
    makers: list[MakesDataset] = []
    waiting, seen = [references], set()
    while waiting:
        step = getattr(waiting.pop(), "producer", None)
        if step is None or step in seen:
            continue
        seen.add(step)
        if (maker := _maker_around(step)) is None:
            waiting += reversed(step.inputs)
        else:
            makers.append(maker)
    return makers


def _maker_around(step: Any) -> MakesDataset | None:
    """The innermost. One that is still being expanded has no outputs yet, and has made nothing."""
    while step is not None:
        if isinstance(step.transform, MakesDataset) and step.outputs:
            return step.transform
        step = step.parent
    return None
