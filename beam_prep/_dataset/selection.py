"""The steps of `--include` and `--exclude`: which samples the keys mean, and leaving some out.

One sample has other keys in other jobs, since merging and pooling put its input and its split in
front. A list may spell it in any of those ways. A key that is a sample's own means only that one.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from .._errors import UsageError
from .._job.job import Job
from .._model.reference import Origin, Reference, Skip
from .._model.settings import flag
from .._model.split_names import standard_name
from .._storage import paths
from .chunks import Chunk
from .editor import is_still_to_edit
from .executor import All, Aside, Executor, One, Values
from .inputs import every_reference
from .key_lists import Entry, plain_key, read_entries
from .merging import is_basis
from .survey import EXCLUDED

_SKIPS = {
    "exclude": Skip(EXCLUDED, "--exclude names it", bad=False),
    "include": Skip(EXCLUDED, "--include does not name it", bad=False),
}
_SHOWN = 5

_Spelling = tuple[str, bool]
"""With whether it is the sample's key in this job."""


class _Lists(NamedTuple):
    entries: dict[str, list[Entry]]
    """By option."""
    texts: set[str]


class _Selection(NamedTuple):
    spellings: dict[str, set[_Spelling]]
    """By option."""
    warnings: tuple[str, ...]


def select(run: Executor, chunks: Values) -> Values:
    lists = One(run.once("ReadKeys", _read))
    chunks, matches = run.fork("MatchKeys", _match, chunks, lists)
    selection = One(run.once("ResolveKeys", _resolve, lists, All(matches)))
    return run.map("Select", _select, chunks, selection)


def _read(job: Job) -> list[_Lists]:
    given = {option: getattr(job.settings, option) for option in _SKIPS}
    entries = {
        option: read_entries(option, keys, job.settings.reasons or ())
        for option, keys in given.items()
        if keys is not None
    }
    texts = {text for own in entries.values() for one in own for text in (one.key, _placed(one))}
    return [_Lists(entries, texts)]


def _placed(entry: Entry) -> str:
    return entry.key if entry.split in ("", "data") else f"{entry.split}/{entry.key}"


def _spellings(origin: Origin, reference: Reference) -> set[_Spelling]:
    key = plain_key(reference.key)
    own = plain_key(reference.key.removeprefix(origin.prefix))
    suffix = paths.name(reference.image.path).removeprefix(paths.name(own))
    endings = (own, own + suffix) if suffix.startswith(".") else (own,)
    starts = _starts(origin.name, origin.dataset.split)
    texts = {key, *(start + ending for start in starts for ending in endings)}
    return {(text, text == key) for text in texts}


@lru_cache(256)
def _starts(input: str, split: str) -> set[str]:
    ways = ("", "{input}/", "{split}/", "{input}/{split}/", "{split}/{input}/")
    names = split, standard_name(split)
    return {plain_key(way.format(input=input, split=name)) for way in ways for name in names}


def _matches(
    origins: tuple[Origin, ...], references: Iterable[Reference], texts: Collection[str]
) -> Counter[_Spelling]:
    spellings = (each for one in references for each in _spellings(origins[one.origin], one))
    return Counter(spelling for spelling in spellings if spelling[0] in texts)


def _is_selected_from(job: Job, chunk: Chunk) -> bool:
    return is_still_to_edit(job, chunk.dataset) and not is_basis(chunk.dataset)


def _match(job: Job, chunk: Chunk, lists: _Lists) -> Iterator[Chunk | Aside]:
    yield chunk
    if _is_selected_from(job, chunk):
        yield Aside(_matches(chunk.dataset.origins, chunk.references, lists.texts))


def _resolve(job: Job, lists: _Lists, matches: Iterable[Counter[_Spelling]]) -> list[_Selection]:
    found, is_asked = Counter[_Spelling](), False
    for some in matches:
        found.update(some)
        is_asked = True
    if not is_asked:
        return [_Selection({}, ())]
    here = {text for text, _ in found}
    missing = {_placed(one) for own in lists.entries.values() for one in own} - here
    known = here | _in_any_split(job, lists.texts) if missing else here
    spellings, warnings = {}, []
    for option, entries in lists.entries.items():
        texts = [_placed(one) if _placed(one) in known else one.key for one in entries]
        _refuse_unmatched(option, [text for text in texts if text not in known])
        spellings[option] = {(text, (text, True) in found) for text in texts}
        if shared := sorted(text for text, is_own in spellings[option] if found[text, is_own] > 1):
            warnings.append(
                f"{flag(option)}: {len(shared):,} of its keys, such as {shared[0]}, each mean "
                "several samples; put the split or the input's name in front to mean one"
            )
    return [_Selection(spellings, tuple(warnings))]


def _in_any_split(job: Job, texts: Collection[str]) -> set[str]:
    """One list serves a training job and its evaluation twin, each of which reads a part."""
    chunks = every_reference(job) if job.inputs else ()
    return {
        text for one in chunks for text, _ in _matches(one.dataset.origins, one.references, texts)
    }


def _refuse_unmatched(option: str, keys: list[str]) -> None:
    if keys:
        shown = ", ".join(map(repr, keys[:_SHOWN]))
        more = f" and {len(keys) - _SHOWN:,} more" if len(keys) > _SHOWN else ""
        raise UsageError(
            f"{flag(option)}: no sample has the key {shown}{more}; correct the list "
            "(`beam-prep preview` shows what keys are like)"
        )


def _select(job: Job, chunk: Chunk, selection: _Selection) -> Iterator[Chunk]:
    if not _is_selected_from(job, chunk):
        yield chunk
        return
    dataset, references = chunk

    def selected(reference: Reference) -> Reference:
        own = _spellings(dataset.origins[reference.origin], reference)
        for option, named in selection.spellings.items():
            if own.isdisjoint(named) == (option == "include"):
                is_stray = reference.skip and reference.skip.reason == "unused_file"
                return reference if is_stray else replace(reference, skip=_SKIPS[option])
        return reference

    warned = replace(dataset, warnings=dataset.warnings + selection.warnings)
    yield Chunk(warned, list(map(selected, references)))
