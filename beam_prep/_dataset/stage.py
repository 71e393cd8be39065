"""The stage before planning, described once for every executor.

    read or merge -> select keys -> inspect -> decide: split, then filter -> edit -> admit

Its values are `Chunk`s. A step passes over what the data says was already done, so references can
go through any part of the stage twice.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from .._duplicates.links import Prints, links_from
from .._job.job import Job, root_of
from .._model.reference import Reference
from ..transforms._sample import Array
from . import earlier, inspection, inspection_cache, own_references
from .admission import admit
from .chunks import Chunk, small_runs
from .decisions import Fates, decide
from .editor import Editor, compares_pictures, is_still_to_edit, needs_fates
from .executor import All, Aside, Counted, Executor, One, Values
from .inputs import Inputs, NumberedPart, Prefetched, load_part
from .ledger import PROPOSAL, save_ledger
from .linking import link, prints_of
from .merging import Merger, is_basis
from .selection import select
from .survey import Survey, survey
from .variants import find_variants

DECIDE = "Decide"
"""The step that gives the `Fates`."""


def dataset(run: Executor, job: Job, *, for_pixels: bool = False) -> Values:
    """What a job plans: its inputs, merged and edited, with all that is skipped marked.

    With `for_pixels`, the chunks are small enough to spread the decoding of them.
    """
    parts, merger = run.fork("Scan", _scan_with_basis, run.start())
    return _refine(run, job, load(run, job, parts, merger, for_pixels=for_pixels))


def read(run: Executor, job: Job) -> Values:
    """Its inputs, merged and not yet edited."""
    chunks = load(run, job, *scan(run))
    return chunks if job.settings.edits else run.map("Admit", _edit, chunks)


def scan(run: Executor) -> tuple[Values, Values]:
    """The inputs' `NumberedPart`s, and the one `Merger` that joins them."""
    return run.fork("Scan", _scan, run.start())


def load(
    run: Executor, job: Job, parts: Values, merger: Values, *, for_pixels: bool = False
) -> Values:
    is_fine = for_pixels or inspection.is_asked(job) or job.settings.cuts_pictures
    spread = run.group("Spread", _spread_finely if is_fine else _spread, parts)
    return run.map("Load", _load, spread, One(merger))


def merge(run: Executor, batches: Values) -> Values:
    """One dataset, numbered from 0, of lists of references that come from anywhere."""
    chunks, facts = run.fork("Describe", own_references.describe, batches)
    merged = One(run.once("Join", own_references.join, All(facts)))
    ranges, counts = run.fork("Sort", own_references.sort_into_ranges, chunks, merged)
    starts = One(run.once("AddUp", own_references.range_starts, All(counts)))
    return run.map(
        "Number", own_references.number, run.group("ByRange", _same, ranges), merged, starts
    )


def inspect(run: Executor, job: Job, chunks: Values) -> Values:
    """The one pass over the pixels. Bad samples are marked, and the others get an `inspection`."""
    if not inspection.is_asked(job):
        return chunks
    known = One(run.once("Recall", inspection.recall))
    step = inspection.inspect_and_keep if run.writes else inspection.inspect_chunk
    chunks, kept = run.fork("Inspect", step, chunks, known, is_slow=True)
    if run.writes:
        run.once("Forget", inspection_cache.forget_others, All(kept))
    return chunks


def refine(run: Executor, job: Job, chunks: Values) -> Values:
    """For references from anywhere, which another step may have split already."""
    if job.output and job.settings.overwrite:
        ledger = One(run.once("RecallLedger", earlier.recall_for_guard))
        chunks = run.map("RefuseMoves", earlier.refuse_moves, chunks, ledger)
    return _refine(run, job, chunks)


def _refine(run: Executor, job: Job, chunks: Values) -> Values:
    if job.settings.selects_keys:
        chunks = select(run, chunks)
    # Before the pixels, so that a mistyped --previous ends the job at once.
    before = One(run.once("RecallSplits", earlier.recall)) if job.settings.shares else None
    chunks = inspect(run, job, chunks)
    if not needs_fates(job.settings):
        return run.map("Edit", _edit, chunks, is_slow=job.settings.cuts_pictures)
    chunks, surveys = run.fork("Survey", _survey, chunks)
    sides: list[One | All] = [All(surveys)]
    if compares_pictures(job.settings):
        blobs = link(run, job, run.map("Fingerprints", _fingerprints, chunks))
        links = run.once("Links", _links, All(blobs))
        sides += [One(links), All(find_variants(run, chunks, links)), *filter(None, [before])]
    fates = One(run.once(DECIDE, _decide_and_propose if run.writes else _decide, *sides))
    return run.map("Edit", _edit, chunks, fates, is_slow=job.settings.cuts_pictures)


def _scan(job: Job, prefetched: Prefetched) -> Iterator[NumberedPart | Aside]:
    inputs = Inputs(job, *prefetched)
    yield from inputs.parts()
    yield Aside(inputs.merger())


def _scan_with_basis(job: Job, prefetched: Prefetched) -> Iterator[NumberedPart | Aside]:
    inputs = Inputs(job, *prefetched)
    yield from inputs.parts()
    yield from inputs.basis_parts()
    yield Aside(inputs.merger())


def _spread(_: Job, part: NumberedPart) -> Iterator[tuple[int, NumberedPart]]:
    yield part.number, part


def _spread_finely(_: Job, part: NumberedPart) -> Iterator[tuple[int, NumberedPart]]:
    for run in small_runs(part.start, len(part.part.items)):
        yield (piece := part.cut(run)).number, piece


def _load(job: Job, group: tuple[int, Iterable[NumberedPart]], merger: Merger) -> Iterator[object]:
    [numbered] = group[1]
    references = load_part(job, merger, numbered)
    if numbered.is_basis and merger.basis:
        yield Chunk(merger.basis.dataset, references)
    else:
        yield Counted("listed", len(references))
        yield Chunk(merger.dataset, references)


def _same(_: Job, keyed: tuple[int, object]) -> list[tuple[int, object]]:
    return [keyed]


def _survey(job: Job, chunk: Chunk) -> Iterator[Chunk | Aside]:
    yield chunk
    dataset, references = chunk
    if is_still_to_edit(job, dataset):
        edited = () if is_basis(dataset) else map(Editor(job, dataset).relabel, references)
        yield Aside(survey(job.settings, dataset, references, edited))


def _fingerprints(job: Job, chunk: Chunk) -> Iterator[Prints]:
    if is_still_to_edit(job, chunk.dataset):
        seen = [one for one in chunk.references if one.inspection and one.inspection.fingerprint]
        data = b"".join(one.inspection.fingerprint for one in seen if one.inspection)
        yield prints_of(chunk.dataset, seen, data)


def _links(_: Job, blobs: Iterable[bytes]) -> list[Array]:
    return [links_from(blobs)]


def _decide(job: Job, surveys: Iterable[Survey], *compared: Any) -> list[Fates | None]:
    return [decide(job.settings, surveys, *compared) if any(surveys) else None]


def _decide_and_propose(job: Job, surveys: Iterable[Survey], *compared: Any) -> list[Fates | None]:
    [fates] = _decide(job, surveys, *compared)
    if fates and fates.ledger and (root := root_of(job)):
        save_ledger(root, fates.ledger, PROPOSAL)
    return [fates and fates._replace(ledger=None)]


def _edit(job: Job, chunk: Chunk, fates: Fates | None = None) -> Iterator[Chunk]:
    if is_basis(chunk.dataset):
        return
    edited = (
        Editor(job, chunk.dataset).edit(chunk.references, fates)
        if is_still_to_edit(job, chunk.dataset)
        else [chunk]
    )
    for own, references in edited:
        if job._output_split in (None, own.split):
            yield Chunk(own, _admitted(job, references))


def _admitted(job: Job, references: list[Reference]) -> list[Reference]:
    return [admit(job.recipe, reference) for reference in references]
