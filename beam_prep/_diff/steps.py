"""The comparison, described once for every executor.

    list both -> digest each sample -> match -> load and compare those that may differ

One worker matches, from 56 bytes a sample. No pixel is shuffled.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from .._dataset.executor import All, Aside, Executor, One, Values
from .._dataset.inputs import Inputs, NumberedPart, Prefetched, load_part
from .._dataset.merging import Merger
from .._dataset.sampling import taken
from .._dataset.scratch import Scratch
from .._job.job import output_of
from .._model.reference import Reference
from .._sources import Rows
from ..transforms._sample import Array
from .changes import Version
from .comparison import NEW, OLD, Comparison
from .entries import ENTRY, entries_of
from .matching import NONE, match
from .pairs import DOUBTS, Loaded, change_between

_PAIRS_AT_ONCE = 64

_Part = tuple[int, NumberedPart]
"""With its version."""


class _Listed(NamedTuple):
    mergers: list[Merger]
    versions: list[Version]


class _Pairs(NamedTuple):
    """The samples, or pairs of them, whose digests differ."""

    by_index: list[Array]
    """For each version: the number of each sample's pair, or `NONE`."""
    doubts: Array
    """For each pair: which digests differ."""


def compare_versions(run: Executor) -> Values:
    """The job's output is a scratch folder, from which `assemble` makes the result."""
    parts, listed = run.fork("Scan", _scan, run.start())
    parts, entries = run.fork("Digest", _digest, run.group("Spread", _spread, parts), One(listed))
    pairs = One(run.once("Match", _match, All(entries), One(listed)))
    samples = run.group("ByPair", _load, parts, One(listed), pairs)
    return run.map("Compare", _compare, samples, One(listed), pairs)


def _scan(job: Comparison, prefetched: Prefetched) -> Iterator[_Part | Aside]:
    listed = _Listed([], [])
    for version, own in enumerate(job.versions):
        inputs, is_indexed = Inputs(own, *prefetched), True
        for numbered in inputs.parts():
            is_indexed &= isinstance(numbered.part.items, Rows) or numbered.is_of_strays
            yield version, numbered
        listed.mergers.append(inputs.merger())
        listed.versions.append(Version(listed.mergers[-1].dataset, is_indexed))
    yield Aside(listed)


def _spread(_: Comparison, part: _Part) -> list[tuple[int, _Part]]:
    return [(2 * part[1].number + part[0], part)]


def _digest(
    job: Comparison, group: tuple[int, Iterable[_Part]], listed: _Listed
) -> Iterator[_Part | Aside]:
    number, [(version, numbered)] = group
    scratch = Scratch(output_of(job))
    scratch.check_shared()
    entries = entries_of(job.versions[version], listed.mergers[version], numbered)
    scratch.note_progress(number, len(entries))
    yield version, numbered
    yield Aside((version, entries))


def _match(job: Comparison, found: Iterable[tuple[int, Array]], listed: _Listed) -> list[_Pairs]:
    parts = [np.empty(0, ENTRY)], [np.empty(0, ENTRY)]
    for version, entries in found:
        parts[version].append(entries)
    old, new = both = [np.sort(np.concatenate(own), order="index") for own in parts]
    counted = [
        replace(version, samples=len(own), unreadable=int(np.count_nonzero(own["content"] == 0)))
        for version, own in zip(listed.versions, both, strict=True)
    ]
    Scratch(output_of(job)).write("versions/both", counted)

    rows = match(old, new)
    is_pair, doubts = (rows != NONE).all(axis=1), np.zeros(len(rows), DOUBTS)
    before, after = old[rows[is_pair, OLD]], new[rows[is_pair, NEW]]
    for name in ("content", "labels"):
        doubts[name][is_pair] = before[name] != after[name]
    has_splits = (before["split"] != 0) & (after["split"] != 0)
    doubts["split"][is_pair] = has_splits & (before["split"] != after["split"])
    if listed.versions[OLD].format == listed.versions[NEW].format:  # Else names say little.
        doubts["name"][is_pair] = before["name"] != after["name"]
    is_open = ~is_pair | (doubts != np.zeros(1, DOUBTS))
    by_index = [np.full(merger.starts[-1], NONE, np.int32) for merger in listed.mergers]
    for numbers, entries, own in zip(by_index, both, rows[is_open].T, strict=True):
        numbers[entries["index"][own[own != NONE]]] = np.flatnonzero(own != NONE)
    return [_Pairs(by_index, doubts[is_open])]


def _load(
    job: Comparison, part: _Part, listed: _Listed, pairs: _Pairs
) -> Iterable[tuple[int, list[tuple[int, int, Reference]]]]:
    version, numbered = part
    merger = listed.mergers[version]
    first = merger.starts[numbered.origin] + numbered.start
    numbers = pairs.by_index[version][first : first + len(numbered.part.items)]
    if not len(rows := np.flatnonzero(numbers != NONE)):
        return ()
    chosen = numbered._replace(part=taken(numbered.part, rows))
    references = load_part(job.versions[version], merger, chosen, (numbered.start + rows).tolist())
    runs = defaultdict(list)
    for number, reference in zip(numbers[rows].tolist(), references, strict=True):
        runs[number // _PAIRS_AT_ONCE].append((number, version, reference))
    return runs.items()


def _compare(
    job: Comparison,
    group: tuple[int, Iterable[list[tuple[int, int, Reference]]]],
    listed: _Listed,
    pairs: _Pairs,
) -> list[None]:
    samples: defaultdict[int, dict[int, Loaded]] = defaultdict(dict)
    for number, version, reference in (one for some in group[1] for one in some):
        samples[number][version] = Loaded(listed.versions[version], reference)
    changes = (
        change_between(own.get(OLD), own.get(NEW), pairs.doubts[number])
        for number, own in sorted(samples.items())
    )
    Scratch(output_of(job)).write(f"changes/{group[0]:012d}", [one for one in changes if one.kinds])
    return []
