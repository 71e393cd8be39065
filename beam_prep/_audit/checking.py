"""Collecting every problem of a dataset, for `beam-prep check`."""

from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec

from .. import _storage
from .._formats.base import write_file
from .._job.job import Job, output_of
from .._model.reference import Dataset, Reference
from .._planning.screening import group_of, inspect


class Problem(msgspec.Struct):
    kind: Literal["bad", "skipped", "repaired"]
    reason: str
    key: str
    detail: str


class Checked(msgspec.Struct):
    samples: int
    problems: list[Problem]


def record_problems(job: Job, dataset: Dataset, references: Sequence[Reference]) -> None:
    problems = []
    for reference, (skip, notes) in zip(
        references, inspect(references, dataset, job.recipe), strict=True
    ):
        if skip:
            problems.append(
                Problem("bad" if skip.bad else "skipped", skip.reason, reference.key, skip.detail)
            )
        problems += (Problem("repaired", note.reason, reference.key, note.detail) for note in notes)
    checked = msgspec.json.encode(Checked(len(references), problems))
    write_file(output_of(job), f"{group_of(references[0]):015d}.json", [checked])


def recorded_problems(folder: str) -> Iterator[Checked]:
    """In listing order."""
    for path in sorted(file.path for file in _storage.walk(folder)):
        yield msgspec.json.decode(_storage.read(path), type=Checked)
