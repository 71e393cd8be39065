"""Decoding samples once, ahead of planning, to find the bad ones."""

import hashlib
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from .. import _storage
from .._errors import BadSample
from .._job.job import Job, identity_of
from .._model.reference import Dataset, Reference, Skip
from .._output.formats.base import write_file
from .._recipes.recipe import Recipe
from .._samples.decoding import decode_sample, fetch
from .._storage.tree import OWN_FOLDER
from ..transforms._sample import Note

VERDICTS = f"{OWN_FOLDER}/screened"


class _Verdicts(msgspec.Struct):
    digest: str
    skips: list[Skip | None]


def group_of(reference: Reference) -> int:
    """Neighbours are screened together: a second's work or so, and the same groups on every run."""
    width = 4096 if reference.record else 64
    return reference.index // width * width


def inspect(
    references: Sequence[Reference], dataset: Dataset, recipe: Recipe
) -> Iterator[tuple[Skip | None, tuple[Note, ...]]]:
    """For each reference, why it will be skipped, or else what will be repaired."""
    needs = recipe.labels_from(dataset)
    started = (None if one.skip else fetch(one, needs) for one in references)
    for reference, fetched in zip(references, _storage.ahead(started), strict=True):
        try:
            notes = decode_sample(fetched, dataset, needs).notes if fetched else ()
        except BadSample as problem:
            yield Skip(problem.reason, problem.detail), ()
        else:
            yield reference.skip, notes


def screen(job: Job, dataset: Dataset, references: Sequence[Reference]) -> list[Reference]:
    """One group, with its bad samples marked. Verdicts are kept in the output for a rerun."""
    name = f"{VERDICTS}/{group_of(references[0])}.json"
    facts = msgspec.msgpack.encode(
        [
            identity_of(job)["libraries"],
            sorted(job.recipe.labels_from(dataset)),
            dataset,
            references,
        ]
    )
    digest = hashlib.sha256(facts).hexdigest()
    verdicts = _earlier(f"{job.output}/{name}") if job.output else None
    if verdicts is None or verdicts.digest != digest:
        verdicts = _Verdicts(digest, [skip for skip, _ in inspect(references, dataset, job.recipe)])
        if job.output:
            write_file(job.output, name, [msgspec.json.encode(verdicts)])
    pairs = zip(references, verdicts.skips, strict=True)
    return [replace(reference, skip=skip, dataset=dataset) for reference, skip in pairs]


def _earlier(path: str) -> _Verdicts | None:
    try:
        return msgspec.json.decode(_storage.read_if_present(path) or b"", type=_Verdicts)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
