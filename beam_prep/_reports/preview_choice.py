"""Which samples a preview draws: given keys, those of a class, or those with a finding."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from .._check.problems import SUSPICIONS, Problem
from .._dataset.in_process import split_of
from .._errors import BadSample, DataError, UsageError, unknown_name
from .._job.job import Job
from .._model.reference import Dataset, Reference
from .evidence import decoded_scene


class Choice(NamedTuple):
    """At most one of them is set."""

    keys: Sequence[str] = ()
    class_name: str | None = None
    finding: str | None = None
    problems: Sequence[Problem] = ()
    """All that the audit found, if a finding is chosen."""

    @property
    def description(self) -> str:
        """Empty if nothing is chosen."""
        if self.finding is not None:
            return f"with the finding {self.finding}"
        if self.class_name is not None:
            return f"of the class {self.class_name}"
        return "chosen by key" if self.keys else ""


class Chosen(NamedTuple):
    reference: Reference
    remark: str = ""


def choose(job: Job, references: Sequence[Reference], choice: Choice, count: int) -> list[Chosen]:
    if choice.finding is not None:
        return list(islice(_with_finding(references, choice.finding, choice.problems), count))
    if choice.class_name is not None:
        if chosen := list(islice(_of_class(job, references, choice.class_name), count)):
            return chosen
        raise DataError(f"no sample has the class {choice.class_name!r}; choose another --class")
    by_key: dict[str, list[Chosen]] = {key: [] for key in choice.keys}
    for reference in references:
        if reference.key in by_key:  # A key may be in several splits.
            by_key[reference.key].append(Chosen(reference))
    for key, chosen in by_key.items():
        if not chosen:
            raise UsageError(unknown_name("key", key, (one.key for one in references)))
    return [one for chosen in by_key.values() for one in chosen][:count]


def _of_class(job: Job, references: Sequence[Reference], name: str) -> Iterator[Chosen]:
    classes = (references[0].dataset or Dataset()).classes
    if not (numbers := {number for number, one in enumerate(classes) if one == name}):
        raise UsageError(unknown_name("class", name, classes))
    for reference in (one for one in references if not one.skip):
        if numbers & {reference.label, *(one.label for one in reference.objects)}:
            yield Chosen(reference)
        elif reference.mask and not reference.objects:
            with suppress(BadSample):
                mask = decoded_scene(reference, job.recipe).mask
                if mask is not None and any((mask == number).any() for number in numbers):
                    yield Chosen(reference)


def _with_finding(
    references: Sequence[Reference], reason: str, problems: Sequence[Problem]
) -> Iterator[Chosen]:
    """The members of a group follow one another."""
    reasons = sorted({one.reason for one in problems})
    if reason not in (*reasons, *SUSPICIONS):
        raise UsageError(unknown_name("finding", reason, dict.fromkeys([*reasons, *SUSPICIONS])))
    if reason not in reasons:
        raise DataError(f"check finds no {reason} here, but {', '.join(reasons) or 'nothing'}")
    remarks: dict[tuple[str, str], str] = {}
    for number, problem in enumerate((one for one in problems if one.reason == reason), 1):
        remark = f"group {number}: {problem.detail}" if problem.others else problem.detail
        others = zip(problem.other_splits, problem.others, strict=False)
        for name in ((problem.split, problem.key), *others):
            remarks.setdefault(name, remark)
    found = {name: one for one in references if (name := (split_of(one), one.key)) in remarks}
    if not found:
        raise UsageError(f"{reason} is not about samples, so there is nothing to draw; see `check`")
    return (Chosen(found[name], remark) for name, remark in remarks.items() if name in found)
