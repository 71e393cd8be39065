"""The choices that need the whole dataset: which copies and empty pictures stay, and the splits."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .._duplicates.groups import COPIES, RELATIVES, Kind, group, links_between
from .._errors import DataError, UsageError
from .._model.randomness import generator
from .._model.reference import Origin
from .._model.settings import Settings
from ..transforms._sample import Array
from .inputs import evaluation_rank
from .splitting import Holdings, deal
from .survey import LABEL, NAME, SAMPLE, Survey

DUPLICATE, EMPTY = -1, -2
_NOTABLE_SHARE = 0.1
"""How far a split's share may be from the one asked for without a warning."""


class Fates(NamedTuple):
    by_index: Array
    """A byte for each sample: the number of its new split, or why it is left out."""
    duplicates: Array
    """The indexes of the copies that go, in order."""
    kept_copies: list[str]
    """For each of those, the copy that stays."""
    warnings: tuple[str, ...]

    def kept_copy(self, index: int) -> str:
        return self.kept_copies[np.searchsorted(self.duplicates, index)]


def decide(settings: Settings, surveys: Iterable[Survey], links: Array) -> Fates:
    """The same whatever the order of the surveys, which are gone through more than once."""
    samples, labels, matched, pictures = _gathered(surveys)
    origins = next(iter(surveys)).origins
    links = links[
        np.isin(links["first"], samples["index"]) & np.isin(links["second"], samples["index"])
    ]
    fates = np.zeros(max(one.end for one in surveys), np.int8)
    duplicates, kept_copies = np.empty(0, np.int32), []
    if settings.drop_duplicates:
        duplicates, keepers = _duplicates(origins, samples, links)
        kept_copies = _describe(origins, surveys, keepers)
        fates[duplicates] = DUPLICATE
    if settings.keep_empty < 1:
        fates[_surplus_empty(settings, origins, samples[fates[samples["index"]] == 0])] = EMPTY
    warnings = []
    if settings.resplit:
        warnings += _group_warnings(settings.group_by, len(matched), len(samples))
        links = np.concatenate([links, _links_by_name(matched), _links_by_name(pictures)])
        kept = samples["index"][fates[samples["index"]] == 0]
        groups = _groups(len(fates), kept, links)
        holdings = _holdings(groups, labels)
        del samples, labels  # They are most of what this worker holds.
        fates[kept] = _split(settings.resplit, settings.seed, groups[kept], holdings)
        warnings += _share_warnings(settings.resplit, fates[kept])
    return Fates(fates, duplicates, kept_copies, tuple(warnings))


def _gathered(surveys: Iterable[Survey]) -> tuple[Array, Array, Array, Array]:
    columns = bytearray(), bytearray(), bytearray(), bytearray()
    for one in surveys:
        arrays = one.samples, one.labels, one.groups, one.pictures
        for column, array in zip(columns, arrays, strict=True):
            column.extend(array.tobytes())
    samples, labels, groups, pictures = (
        np.frombuffer(column, dtype)
        for column, dtype in zip(columns, (SAMPLE, LABEL, NAME, NAME), strict=True)
    )
    return samples[np.argsort(samples["index"])], labels, groups, pictures


def _duplicates(origins: Sequence[Origin], samples: Array, links: Array) -> tuple[Array, Array]:
    """The copies that go, and the one that stays for each.

    That is the evaluation copy; failing that one with objects; failing that the first listed.
    """
    copies = group(links, COPIES)
    members = samples[np.searchsorted(samples["index"], copies.numbers)]
    ranks = np.array([evaluation_rank(origin.dataset.split) for origin in origins])
    order = np.lexsort(
        (copies.numbers, ~members["has_objects"], -ranks[members["origin"]], copies.firsts)
    )
    firsts, best = np.unique(copies.firsts[order], return_index=True)
    keepers = copies.numbers[order[best]][np.searchsorted(firsts, copies.firsts)]
    goes = keepers != copies.numbers
    return copies.numbers[goes], keepers[goes]


def _describe(origins: Sequence[Origin], surveys: Iterable[Survey], indexes: Array) -> list[str]:
    wanted, names = set(indexes.tolist()), {}
    for one in surveys:
        for (index, number, _), key in zip(one.samples.tolist(), one.keys, strict=True):
            if index in wanted:
                origin = origins[number]
                is_apart = origin.split and origin.dataset.split not in origin.prefix.split("/")
                names[index] = f"{key} in {origin.split}" if is_apart else key
    return [names[index] for index in indexes.tolist()]


def _surplus_empty(settings: Settings, origins: Sequence[Origin], samples: Array) -> Array:
    """The pictures without objects that are beyond the share, in each of the inputs' splits."""
    empty = samples[~samples["has_objects"]]
    splits = np.array([origin.split for origin in origins])
    surplus = []
    for split in np.unique(splits).tolist():
        own = empty["index"][(splits == split)[empty["origin"]]]
        kept = int(len(own) * settings.keep_empty + 0.5)
        surplus.append(generator("empty pictures", settings.seed).permutation(own)[kept:])
    return np.concatenate(surplus)


def _links_by_name(named: Array) -> Array:
    _, firsts, which = np.unique(named["digest"], return_index=True, return_inverse=True)
    return links_between(named["index"][firsts[which]], named["index"], Kind.NAMED)


def _groups(count: int, kept: Array, links: Array) -> Array:
    """By index: the number of each kept sample's group of related pictures, and else -1."""
    firsts, related = np.arange(count, dtype=np.int32), group(links, RELATIVES)
    firsts[related.numbers] = related.firsts
    is_first = np.zeros(count, bool)
    is_first[firsts[kept]] = True
    groups = np.full(count, -1, np.int32)
    groups[kept] = np.cumsum(is_first, dtype=np.int32)[firsts[kept]] - 1
    return groups


def _holdings(groups: Array, labels: Array) -> Holdings:
    """Each group and class as one number, sorted in place: `np.unique` takes twice the memory."""
    width = int(labels["label"].max(initial=0)) + 1
    is_small = width * len(groups) < 2**31
    cells = groups[labels["index"]].astype(np.int32 if is_small else np.int64)
    cells *= width
    cells += labels["label"]
    cells.sort()
    cells = cells[np.searchsorted(cells, 0) :]
    is_start = np.ones(len(cells) + 1, bool)
    is_start[1:-1] = cells[1:] != cells[:-1]
    counts = np.diff(np.flatnonzero(is_start).astype(np.int32))
    holders, classes = np.divmod(cells[is_start[:-1]], width)
    return Holdings(holders.astype(np.int32), classes.astype(np.min_scalar_type(width)), counts)


def _split(shares: Mapping[str, float], seed: int, groups: Array, holdings: Holdings) -> Array:
    """The split of each sample, given its group."""
    sizes = np.bincount(groups).astype(np.int32)
    if len(sizes) < len(shares):
        raise DataError(
            f"--resplit asks for {len(shares)} splits, but the {len(groups):,} samples make only "
            f"{len(sizes)}, as related pictures stay together; ask for fewer, or check --group-by"
        )
    splits: Array = deal(sizes, holdings, list(shares.values()), generator("resplit", seed))[groups]
    return splits


def _group_warnings(pattern: str | None, matched: int, samples: int) -> list[str]:
    if pattern is None or matched == samples:
        return []
    if not matched:
        raise UsageError(
            f"--group-by {pattern!r} matches no key; `beam-prep preview` shows what keys are like"
        )
    return [f"--group-by does not match {samples - matched:,} keys, each of which stands alone"]


def _share_warnings(shares: Mapping[str, float], splits: Array) -> list[str]:
    counts, total = np.bincount(splits, minlength=len(shares)).tolist(), sum(shares.values())
    return [
        f"{name} has {count / len(splits):.0%} of the pictures instead of {share / total:.0%}, "
        "because related pictures stay together"
        for (name, share), count in zip(shares.items(), counts, strict=True)
        if abs(count - len(splits) * share / total) > max(1, len(splits) * _NOTABLE_SHARE)
    ]
