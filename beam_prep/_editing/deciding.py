"""The choices that need the whole dataset: which copies and empty pictures stay, and the splits."""

from collections.abc import Callable, Iterable, Mapping, Sequence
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


def decide(
    settings: Settings,
    origins: Sequence[Origin],
    surveys: Callable[[], Iterable[Survey]],
    links: Array,
) -> Fates:
    """The same whatever the order of the surveys, which are gone through more than once."""
    samples, labels, groups, pictures = _gathered(surveys())
    if (samples["index"][1:] == samples["index"][:-1]).any():
        raise UsageError("two references have one index; give each its own place in the listing")
    fates = np.zeros(sum(origin.samples for origin in origins), np.int8)
    duplicates, kept_copies = np.empty(0, np.int32), []
    if settings.drop_duplicates:
        duplicates, keepers = _duplicates(origins, samples, links)
        kept_copies = _describe(origins, surveys(), keepers)
        fates[duplicates] = DUPLICATE
    if settings.keep_empty < 1:
        fates[_surplus_empty(settings, origins, samples[fates[samples["index"]] == 0])] = EMPTY
    warnings = []
    if settings.resplit:
        warnings += _group_warnings(settings.group_by, len(groups), len(samples))
        links = np.concatenate([links, _links_by_name(groups), _links_by_name(pictures)])
        kept = samples["index"][fates[samples["index"]] == 0]
        labels = labels[fates[labels["index"]] == 0]
        fates[kept] = _split(settings.resplit, settings.seed, kept, labels, links)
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


def _split(
    shares: Mapping[str, float], seed: int, indexes: Array, labels: Array, links: Array
) -> Array:
    """The split of each of the samples at `indexes`, which are in order."""
    firsts = group(links, RELATIVES).first_of(indexes)
    groups = np.unique(firsts, return_inverse=True)[1].astype(np.int32)
    sizes = np.bincount(groups).astype(np.int32)
    if len(sizes) < len(shares):
        raise DataError(
            f"--resplit asks for {len(shares)} splits, but there are only {len(sizes)} groups of "
            f"related pictures among the {len(indexes):,} samples; ask for fewer splits, or "
            "check --group-by"
        )
    holdings = _holdings(groups[np.searchsorted(indexes, labels["index"])], labels["label"])
    splits: Array = deal(sizes, holdings, list(shares.values()), generator("resplit", seed))[groups]
    return splits


def _holdings(groups: Array, classes: Array) -> Holdings:
    width = int(classes.max(initial=0)) + 1
    cells, counts = np.unique(groups.astype(np.int64) * width + classes, return_counts=True)
    return Holdings(*(one.astype(np.int32) for one in (cells // width, cells % width, counts)))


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
