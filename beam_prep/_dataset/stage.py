"""The stage before planning, described once for every executor.

    read or merge -> inspect -> decide -> edit -> admit

Its values are `Chunk`s. A step passes over what the data says was already done, so references can
go through any part of the stage twice.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from .._duplicates.fingerprints import FINGERPRINT
from .._duplicates.links import cells_of, link_cell, links_from
from .._job.job import Job
from .._model.reference import Reference
from . import inspection, inspection_cache, own_references
from .admission import admit
from .chunks import Chunk, small_runs
from .decisions import Fates, decide
from .editor import Editor, compares_pictures, is_still_to_edit, needs_fates
from .executor import All, Aside, Counted, Executor, One, Values
from .inputs import Inputs, NumberedPart, Prefetched, load_part
from .merging import Merger
from .survey import Survey, survey

_CHUNKS_LINKED_AT_ONCE = 200


def dataset(run: Executor, job: Job, *, for_pixels: bool = False) -> Values:
    """What a job plans: its inputs, merged and edited, with all that is skipped marked.

    With `for_pixels`, the chunks are small enough to spread the decoding of them.
    """
    return refine(run, job, load(run, job, *scan(run), for_pixels=for_pixels))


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
    is_fine = for_pixels or inspection.is_asked(job) or job.settings.tile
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
    chunks = inspect(run, job, chunks)
    if not needs_fates(job.settings):
        return run.map("Edit", _edit, chunks, is_slow=bool(job.settings.tile))
    chunks, surveys = run.fork("Survey", _survey, chunks)
    sides = [All(surveys)]
    if compares_pictures(job.settings):
        sides.append(All(link(run, run.map("Fingerprints", _fingerprints, chunks))))
    fates = One(run.once("Decide", _decide, *sides))
    return run.map("Edit", _edit, chunks, fates, is_slow=bool(job.settings.tile))


def link(run: Executor, fingerprints: Values) -> Values:
    """From the bytes of FINGERPRINT records to blobs for `links_from`."""
    batches = run.batch("Buffer", fingerprints, _CHUNKS_LINKED_AT_ONCE)
    return run.map("Link", _link_cell, run.group("ByCell", _by_cell, batches))


def _scan(job: Job, prefetched: Prefetched) -> Iterator[NumberedPart | Aside]:
    inputs = Inputs(job, *prefetched)
    yield from inputs.parts()
    yield Aside(inputs.merger())


def _spread(_: Job, part: NumberedPart) -> Iterator[tuple[int, NumberedPart]]:
    yield part.number, part


def _spread_finely(_: Job, part: NumberedPart) -> Iterator[tuple[int, NumberedPart]]:
    for run in small_runs(part.start, len(part.part.items)):
        yield (piece := part.cut(run)).number, piece


def _load(job: Job, group: tuple[int, Iterable[NumberedPart]], merger: Merger) -> Iterator[object]:
    [numbered] = group[1]
    references = load_part(job, merger, numbered)
    yield Counted("listed", len(references))
    yield Chunk(merger.dataset, references)


def _same(_: Job, keyed: tuple[int, object]) -> list[tuple[int, object]]:
    return [keyed]


def _survey(job: Job, chunk: Chunk) -> Iterator[Chunk | Aside]:
    yield chunk
    if is_still_to_edit(job, chunk.dataset):
        editor = Editor(job, chunk.dataset)
        yield Aside(survey(job.settings, editor.dataset, map(editor.relabel, chunk.references)))


def _fingerprints(job: Job, chunk: Chunk) -> Iterator[bytes]:
    if is_still_to_edit(job, chunk.dataset):
        yield inspection.fingerprints_of(chunk.references).tobytes()


def _by_cell(_: Job, blobs: list[bytes]) -> Iterator[tuple[int, bytes]]:
    fingerprints = np.frombuffer(b"".join(blobs), FINGERPRINT)
    return ((cell, fingerprints[rows].tobytes()) for cell, rows in cells_of(fingerprints))


def _link_cell(_: Job, group: tuple[int, Iterable[bytes]]) -> Iterator[bytes]:
    cell, blobs = group
    yield link_cell(cell, np.frombuffer(b"".join(blobs), FINGERPRINT)).tobytes()


def _decide(job: Job, surveys: Iterable[Survey], links: Iterable[bytes] = ()) -> list[Fates | None]:
    return [decide(job.settings, surveys, links_from(links)) if any(surveys) else None]


def _edit(job: Job, chunk: Chunk, fates: Fates | None = None) -> Iterator[Chunk]:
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
