"""The errors that users see. Each message names the file, the fact and the remedy."""

import traceback
from collections.abc import Iterable
from difflib import get_close_matches


class BeamPrepError(Exception):
    """Any failure that beam_prep can explain."""


class UsageError(BeamPrepError, ValueError):
    """An option or a recipe is wrong."""


class DataError(BeamPrepError):
    """The input, or an output that is being read, is not what it must be."""


class RunError(BeamPrepError):
    """The job could not finish: storage failed, a worker died, or the output is taken."""


class BadSample(DataError):
    """One sample cannot be used. `--max-rejected` decides whether the run goes on."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail

    def __str__(self) -> str:
        return self.detail


REJECT_REMEDY = (
    "Fix or remove what is named, or raise --max-rejected; `beam-prep check` lists every problem."
)


class SampleError(DataError):
    """A `BadSample` that ends the job, with the key of the sample."""

    def __init__(self, reason: str, detail: str, key: str) -> None:
        # Beam appends its step's name to the first argument, so that one is not in the message.
        super().__init__(reason, detail, key)
        self.key, self.reason, self.detail = key, reason, detail

    def __str__(self) -> str:
        return f"{self.key}: {self.detail}. {REJECT_REMEDY}"


def unknown_name(kind: str, name: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or else all of them."""
    names = list(known)
    if nearest := get_close_matches(str(name), names, n=1):
        return f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?"
    if not 0 < len(names) < 40:
        return f"unknown {kind} {name!r}"
    return f"unknown {kind} {name!r}; choose from {', '.join(names)}"


def describe_exception(error: BaseException) -> str:
    """An unforeseen exception in one line, with the place that raised it."""
    frames = traceback.extract_tb(error.__traceback__)
    place = f" (at {frames[-1].filename}:{frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {str(error).strip()}{place}"
