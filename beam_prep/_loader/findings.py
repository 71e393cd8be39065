"""What a loader comes across while it makes batches: bad samples, and repairs."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator

from .._errors import REJECT_REMEDY, DataError
from .._model.label_loss import refuse_lost_labels
from .._model.reference import Finding
from .preparing import Prepared

_ENOUGH_OBJECTS = 1000
"""So many, in random order, stand for the whole dataset."""


class Findings:
    """Of all epochs so far. A sample that is met again adds nothing."""

    def __init__(self, bad: int, allowed: int) -> None:
        self._bad_when_listed, self._allowed = bad, allowed
        self.replaced: dict[str, Finding] = {}
        self._repairs: dict[tuple[str, str], list[Finding]] = {}
        self.warns_of_repairs = True

    @property
    def repaired(self) -> Iterator[Finding]:
        return (finding for same in self._repairs.values() for finding in same)

    def add(self, prepared: Prepared) -> None:
        for finding in prepared.replaced:
            self._reject(finding)
        self._record([*prepared.edits, *prepared.repairs])
        if prepared.repairs and self.warns_of_repairs:
            self.warns_of_repairs = False
            first = prepared.repairs[0]
            warnings.warn(
                f"repaired {first.key}: {first.detail}. "
                "`loader.repaired` and `beam-prep check` list all repairs",
                stacklevel=4,
            )

    def _record(self, repairs: Iterable[Finding]) -> None:
        new: dict[tuple[str, str], list[Finding]] = {}
        for one in repairs:
            if (one.key, one.reason) not in self._repairs:
                new.setdefault((one.key, one.reason), []).append(one)
        self._repairs |= new

    def _reject(self, finding: Finding) -> None:
        is_new = finding.key not in self.replaced
        self.replaced.setdefault(finding.key, finding)
        bad = self._bad_when_listed + len(self.replaced)
        fact = f"{finding.key}: {finding.detail}"
        if bad > self._allowed:
            excess = f"That makes {bad:,} bad samples, and max_rejected allows {self._allowed:,}"
            raise DataError(f"{fact}. {excess}. {REJECT_REMEDY}")
        if is_new:
            warnings.warn(f"{fact}; another sample takes its place", stacklevel=5)


class LabelLoss:
    """The running totals of one pass. A few samples may all be faulty in a sound dataset."""

    def __init__(self, *, is_shuffled: bool) -> None:
        self._is_shuffled = is_shuffled
        self._objects, self._reasons, self._example = 0, Counter[str](), ""

    def add(self, prepared: Prepared, *, completes_epoch: bool) -> None:
        self._objects += prepared.objects
        self._reasons.update(one.reason for one in prepared.repairs)
        emptied = (
            f"{one.key}: {one.detail}" for one in prepared.repairs if one.reason == "empty_box"
        )
        self._example = self._example or next(emptied, "")
        if completes_epoch or (self._is_shuffled and self._objects >= _ENOUGH_OBJECTS):
            refuse_lost_labels(self._objects, self._reasons, self._example)
