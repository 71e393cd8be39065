"""Decoding each sample once, ahead of planning, for all who ask about its pixels."""

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from .. import _storage
from .._duplicates.fingerprints import FINGERPRINT, fingerprint
from .._errors import BadSample
from .._job.job import Job, identity_of
from .._model.metadata import encode
from .._model.reference import Dataset, Inspection, Reference, Skip
from .._output.ownership import holds_finished_output
from .._samples.decoding import Fetched, fetch, finish_decoding, open_sample
from .._storage.staged import crc32c
from . import inspection_cache
from .admission import admit
from .basis import split_kinds
from .chunks import Chunk
from .editor import compares_pictures, is_still_to_edit
from .executor import Aside, Counted
from .inspection_cache import Known
from .ledger import content_of
from .merging import is_basis
from .survey import is_sample, takes_part
from .tiling import classes_in_mask, windows_of


class _Questions(NamedTuple):
    """Beyond whether a sample can be decoded."""

    fingerprint: bool
    is_for_split: bool
    """Then also of samples that are left out or whose labels are bad, and with masks' classes."""
    tiles: tuple[int, int] | None
    """The size and overlap of the tiles whose own mask classes are wanted."""


_FINGERPRINT_ONLY = _Questions(True, False, None)


def is_asked(job: Job) -> bool:
    """With `overwrite`, so that a bad image cannot end the job after the old output is gone."""
    return keeps_inspections(job) or (job.settings.overwrite and job.output is not None)


def keeps_inspections(job: Job) -> bool:
    settings = job.settings
    return settings.tolerates_bad_samples or settings.aspect_window > 0 or any(_questions(job))


def _weighs_masks(job: Job) -> bool:
    return (
        job.settings.weights in ("class-balanced", "repeat-factor") and "mask" in job.recipe.needs
    )


def _questions(job: Job) -> _Questions:
    settings = job.settings
    reads_masks = "mask" in job.recipe.needs | job.recipe.wants
    tiles = settings.tiling if reads_masks and settings.tile_keep_empty < 1 else None
    return _Questions(
        compares_pictures(settings), bool(settings.shares) or _weighs_masks(job), tiles
    )


def recall(job: Job) -> list[Known | None]:
    """What earlier runs found out. None if there turns out to be no reason to look."""
    if keeps_inspections(job):
        return [inspection_cache.recall(job.output, job.settings.previous)]
    return [Known() if job.output and holds_finished_output(job.output) else None]


def inspect_and_keep(job: Job, chunk: Chunk, known: Known | None) -> Iterator[object]:
    return inspect_chunk(job, chunk, known, job.output if keeps_inspections(job) else None)


def inspect_chunk(
    job: Job, chunk: Chunk, known: Known | None, output: str | None = None
) -> Iterator[object]:
    """Yields the chunk; and aside, the name under which `output` keeps what was found."""
    dataset, references = chunk
    if known is None:
        yield chunk
        return
    if not job.settings.edits:  # What the recipe will not take need not be looked at.
        references = [admit(job.recipe, one) for one in references]
    questions = (
        _questions(job)
        if is_still_to_edit(job, dataset)
        else _Questions(False, _weighs_masks(job), None)
    )
    keys = _cache_keys(job, dataset, questions, references)
    found = known.look_up(keys.values())
    new = {key: references[row] for row, key in keys.items() if key not in found}
    found.update(zip(new, _inspect(job, dataset, questions, list(new.values())), strict=True))
    if output and keys:
        yield Aside(inspection_cache.keep(output, {key: found[key] for key in keys.values()}))
    references = [
        _with(one, found[keys[row]]) if row in keys else one for row, one in enumerate(references)
    ]
    if not is_basis(dataset):
        yield Counted("rejected", sum(bool(one.skip and one.skip.bad) for one in references))
    yield Chunk(dataset, references)


def screened(job: Job, dataset: Dataset, references: Sequence[Reference]) -> list[Reference]:
    """With the bad ones marked."""
    usable = [one for one in references if not one.skip]
    found = _inspect(job, dataset, _Questions(False, False, None), usable)
    return [one if one.skip else _with(one, next(found)) for one in references]


def _needs(job: Job, dataset: Dataset) -> frozenset[str]:
    if not is_basis(dataset):
        return job.recipe.labels_from(dataset)
    return frozenset({"mask"} & {k for one in dataset.origins for k in split_kinds(one.dataset)})


def _with(reference: Reference, found: Inspection) -> Reference:
    is_out = not takes_part(reference)
    return replace(
        reference,
        skip=reference.skip if is_out else found.fault or reference.skip,
        inspection=found,
        mask_classes=found.mask_classes or reference.mask_classes,
    )


def _cache_keys(
    job: Job, dataset: Dataset, questions: _Questions, references: Sequence[Reference]
) -> dict[int, int]:
    """By row, for the samples to be looked at. A sample's place in the listing plays no part."""
    needs = sorted(_needs(job, dataset))
    shared = (
        identity_of(job)["libraries"],
        needs,
        questions,
        FINGERPRINT.itemsize,
        dataset.classes,
        dataset.keypoint_names,
    )
    starts = {}
    for number in {one.origin for one in references}:
        origin = dataset.origins[number]
        listed = replace(origin.dataset, split="", splits=(), warnings=())
        starts[number] = blake2b(
            msgspec.msgpack.encode([shared, listed, origin.positions]), digest_size=8
        )
    keys = {}
    for row, one in enumerate(references):
        is_answered = one.inspection and (one.inspection.fingerprint or not questions.fingerprint)
        is_wanted = takes_part(one) and (questions.fingerprint or not one.skip)
        is_dealt = questions.is_for_split and is_sample(one) and one.image.exists
        if (is_wanted or is_dealt) and not is_answered:
            key = starts[one.origin].copy()
            bare = replace(one, index=0, image_id=None, origin=0, dataset=None, skip=None)
            key.update(encode(bare))
            keys[row] = int.from_bytes(key.digest())
    return keys


def _inspect(
    job: Job, dataset: Dataset, questions: _Questions, references: Sequence[Reference]
) -> Iterator[Inspection]:
    needs = _needs(job, dataset)
    for fetched in _storage.ahead(fetch(one, needs) for one in references):
        try:
            yield _answers(fetched, dataset, needs, questions)
        except BadSample as problem:
            found = (
                _of_image(fetched.reference, dataset) if questions.is_for_split else Inspection()
            )
            yield replace(found, fault=Skip(problem.reason, problem.detail))


def _of_image(reference: Reference, dataset: Dataset) -> Inspection:
    """A label that is bad for one recipe must not give it another split than the others have."""
    try:
        return _answers(fetch(reference, frozenset()), dataset, frozenset(), _FINGERPRINT_ONLY)
    except BadSample:
        return Inspection()


def _answers(
    fetched: Fetched, dataset: Dataset, needs: frozenset[str], questions: _Questions
) -> Inspection:
    reference = fetched.reference
    sample = open_sample(fetched, dataset, needs)
    finish_decoding(sample, with_pixels=questions.fingerprint)
    found = Inspection(size=sample.size)
    if questions.fingerprint:
        data = sample.original.file if sample.original else b""
        content = content_of(len(data), crc32c(data))
        found = replace(found, fingerprint=fingerprint(sample.image, 0).tobytes(), content=content)
    if sample.mask is None or reference.mask is None:
        return found
    if questions.is_for_split and not reference.objects:
        found = replace(found, mask_classes=classes_in_mask(sample.mask))
    if questions.tiles:
        parts = (sample.mask[one.pixels] for one in windows_of(sample.size, *questions.tiles))
        found = replace(found, tile_classes=tuple(map(classes_in_mask, parts)))
    return found
