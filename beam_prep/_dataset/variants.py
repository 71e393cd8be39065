"""The steps that divide each group of copies into variants: those that are labelled alike."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .. import _storage
from .._duplicates.fingerprints import FINGERPRINT
from .._duplicates.groups import COPIES, Groups, group
from .._duplicates.labels import Copies, Labels, labels_of
from .._errors import BadSample
from .._job.job import Job
from .._model.classes import renumbered
from .._model.reference import Dataset, Reference
from .._samples.decoding import Fetched, fetch, open_sample
from ..transforms._sample import Array
from .basis import decides_split, split_kinds
from .chunks import Chunk
from .classes import draws_mask
from .editor import Editor, is_still_to_edit
from .executor import Executor, One, Values
from .merging import is_basis
from .survey import VARIANT, takes_part

_BUCKETS = 64


class _Member(NamedTuple):
    number: int
    group: int
    is_edited: bool
    """Whether these are the labels that the job writes, or those that the split goes by."""
    fingerprint: bytes
    labels: Labels


def find_variants(run: Executor, chunks: Values, links: Values) -> Values:
    """Arrays of VARIANT. Only copies' labels are read and shuffled."""
    copies = One(run.once("Copies", _copies, One(links)))
    return run.map("Compare", _compare, run.group("ByCopies", _members, chunks, copies))


def _copies(_: Job, links: Array) -> list[Groups]:
    return [group(links, COPIES)]


def _members(job: Job, chunk: Chunk, copies: Groups) -> Iterable[tuple[int, list[_Member]]]:
    dataset, references = chunk
    is_copy = copies.has([one.index for one in references])
    if not is_copy.any() or not is_still_to_edit(job, dataset):
        return ()
    linked = [references[row] for row in np.flatnonzero(is_copy)]
    members: list[_Member] = []
    if job.settings.shares and decides_split(dataset):
        listed = [_in_merged_classes(dataset, one) for one in linked]
        members += _read(dataset, listed, None, copies)
    if job.settings.drop_duplicates and not is_basis(dataset):
        editor = Editor(job, dataset)
        edited = list(filter(takes_part, map(editor.relabel, linked)))
        members += _read(editor.dataset, edited, job.recipe.labels_from(dataset), copies)
    buckets = defaultdict(list)
    for member in members:
        buckets[member.group % _BUCKETS].append(member)
    return buckets.items()


def _in_merged_classes(dataset: Dataset, reference: Reference) -> Reference:
    if not draws_mask(dataset, reference):
        return reference
    return renumbered(reference, dataset.origins[reference.origin].positions)


def _read(
    dataset: Dataset, references: list[Reference], needs: frozenset[str] | None, copies: Groups
) -> Iterator[_Member]:
    """Without `needs`, the kinds of label that the split goes by."""
    kinds = [split_kinds(dataset.listed_as(one)) if needs is None else needs for one in references]
    firsts = copies.first_of([one.index for one in references]).tolist()
    started = _storage.ahead(map(fetch, references, kinds))
    for one, first, own, fetched in zip(references, firsts, kinds, started, strict=True):
        assert one.inspection, "only what was inspected has links"
        labels = _labels(fetched, dataset, own)
        yield _Member(one.index, first, needs is not None, one.inspection.fingerprint, labels)


def _labels(fetched: Fetched, dataset: Dataset, kinds: Collection[str]) -> Labels:
    try:
        sample = open_sample(fetched, dataset, frozenset(kinds))
    except BadSample:
        return Labels()
    return labels_of(sample, set(kinds).intersection(dataset.listed_as(fetched.reference).labels))


def _compare(_: Job, bucket: tuple[int, Iterable[list[_Member]]]) -> Iterator[Array]:
    groups, rows = defaultdict(list), []
    for member in (member for members in bucket[1] for member in members):
        groups[member.group, member.is_edited].append(member)
    for members in groups.values():
        members.sort(key=lambda one: one.number)
        fingerprints = np.frombuffer(b"".join(one.fingerprint for one in members), FINGERPRINT)
        leaders = Copies(fingerprints, [one.labels for one in members]).variants()
        rows += [
            (one.number, members[leader].number, one.is_edited)
            for one, leader in zip(members, leaders, strict=True)
        ]
    yield np.array(rows, VARIANT)
