"""The editing functions in a plain loop, for `load`, previews and dry runs."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from .._batching.admission import load_part
from .._batching.serial import list_references
from .._duplicates.groups import LINK
from .._duplicates.links import find_links
from .._errors import UsageError, unknown_name
from .._job.job import Job, is_edited, only_merges
from .._model.reference import Dataset, Reference
from .._model.split_names import find
from .decisions import decide
from .editor import Editor, compares_pictures, needs_fates
from .inputs import Inputs, NumberedPart, split_jobs
from .merging import Merger
from .survey import look, survey

Screening = Callable[[Iterable[Reference]], Iterable[Reference]]


def edited_references(
    job: Job, *, split: str | None = None, screen: Screening = iter
) -> Iterator[Reference]:
    """What a run would plan, skipped samples included. `dataset.split` names the output of each.

    `split` takes one of a job's several outputs. `screen` sees the references before the edits.
    """
    if not is_edited(job):
        return iter(screen(list_references(job)))
    if split is not None:
        job = job.for_split(_output_named(job, split))
    inputs = Inputs(job)
    parts = list(inputs.parts())
    merger = inputs.merger()
    references = screen(one for part in parts for one in load_merged(job, merger, part))
    if not only_merges(job):
        references = edit(job, merger.dataset, references)
    wanted = job._output_split
    return (one for one in references if wanted is None or split_of(one) == wanted)


def _output_named(job: Job, split: str) -> str:
    """`val` also finds `valid`."""
    names = split_jobs(job)
    if len(found := find(split, names)) != 1:
        raise UsageError(unknown_name("split", split, names))
    return found[0]


def split_of(reference: Reference) -> str:
    return reference.dataset.split if reference.dataset else ""


def load_merged(job: Job, merger: Merger, numbered: NumberedPart) -> Iterator[Reference]:
    """The one input of a job with no edit is left as it was listed."""
    dataset = merger.listings[numbered.origin].dataset
    references = load_part(job.recipe, dataset, numbered.start, numbered.part)
    return map(partial(merger.join, numbered.origin), references) if is_edited(job) else references


def edit(job: Job, merged: Dataset, references: Iterable[Reference]) -> Iterator[Reference]:
    editor, settings, fates = Editor(job, merged), job.settings, None
    references = map(editor.relabel, references)
    if needs_fates(settings):
        references, links = list(references), np.empty(0, LINK)
        if compares_pictures(settings):
            references, fingerprints = look(job.recipe, settings, editor.dataset, references)
            links = find_links(fingerprints)
        surveys = [survey(settings, editor.dataset, references)]
        fates = decide(settings, merged.origins, lambda: surveys, links)
    for reference in references:
        yield from editor.select(reference, fates)
