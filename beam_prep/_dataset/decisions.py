"""The choices that need the whole dataset: first the splits, and then what each leaves out."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._duplicates.groups import COPIES, LINK, group
from .._errors import UsageError, unknown_name
from .._job.edits import MOST_SPLITS
from .._model.randomness import generator
from .._model.reference import Origin
from .._model.settings import Settings
from .._model.split_names import training_first
from ..transforms._sample import Array
from .basis import decides_split
from .class_lists import natural_order
from .earlier import Earlier
from .inputs import evaluation_rank
from .ledger import NONE, Ledger, key_digest
from .merging import COMPARED_ONLY, is_basis
from .sides import choose_sides
from .survey import VARIANT, Columns, Survey, gathered

DUPLICATE, EMPTY, PAST_LIMIT = 1, 2, 3
FATE = np.dtype([("side", "i1"), ("moved_from", "i1"), ("left_out", "i1")])
_NO_LINKS = np.empty(0, LINK)


class Fates(NamedTuple):
    by_index: Array
    """A FATE for each sample. One that was not dealt is accounted for in the first split."""
    outputs: tuple[str, ...]
    """The new splits."""
    duplicates: Array = np.empty(0, np.int32)
    """The indexes of the copies that go, in order."""
    kept_copies: Sequence[str] = ()
    """For each of those, the copy that stays."""
    warnings: tuple[str, ...] = ()
    ledger: Ledger | None = None

    def kept_copy(self, index: int) -> str:
        return self.kept_copies[int(np.searchsorted(self.duplicates, index))]


def decide(
    settings: Settings,
    surveys: Iterable[Survey],
    links: Array = _NO_LINKS,
    variants: Iterable[Array] = (),
    earlier: Earlier | None = None,
) -> Fates:
    """The same whatever the order of the surveys, which are gone through more than once."""
    columns, variants = gathered(surveys), np.concatenate([np.empty(0, VARIANT), *variants])
    by_index = np.full(max(one.end for one in surveys), np.array((0, NONE, 0), FATE))
    fates = Fates(by_index, tuple(settings.shares or ()))
    if settings.shares and len(columns.dealt):
        warnings = _group_warnings(settings, surveys, columns)
        classes = next(one.dataset for one in surveys if decides_split(one.dataset)).classes
        unedited = variants[~variants["is_edited"]]
        ledger, remarks = choose_sides(settings, columns, classes, links, unedited, earlier)
        sides = np.array([*map(fates.outputs.index, ledger.splits), NONE])
        for field in ("side", "moved_from"):
            by_index[field][columns.dealt["index"]] = sides[
                ledger.entries[field][: len(columns.dealt)]
            ]
        fates = fates._replace(warnings=(*warnings, *remarks), ledger=ledger)
    elif column := settings.split_column:
        fates = fates._replace(outputs=_split_by_column(column, surveys, columns, by_index))
    return _filtered(settings, fates, surveys, columns, links, variants[variants["is_edited"]])


def _filtered(
    settings: Settings,
    fates: Fates,
    surveys: Iterable[Survey],
    columns: Columns,
    links: Array,
    variants: Array,
) -> Fates:
    origins = next(one.dataset for one in surveys if not is_basis(one.dataset)).origins
    samples, indexes, left_out = (
        columns.samples,
        columns.samples["index"],
        fates.by_index["left_out"],
    )
    # A sample's place is its new split, or else its origin.
    places = fates.by_index["side"][indexes] if fates.outputs else samples["origin"]
    splits = np.array(fates.outputs or [origin.split for origin in origins])

    def remaining() -> Array:
        return np.flatnonzero(samples["takes_part"] & (left_out[indexes] == 0))

    if settings.limit and settings.limits_last:
        left_out[_past_limit(settings.limit, columns.tickets, places)] = PAST_LIMIT
    if settings.drop_duplicates:
        ranks = np.array(
            [*map(evaluation_rank, fates.outputs or [o.dataset.split for o in origins])]
        )
        rows = remaining()
        duplicates, keepers = _duplicates(samples[rows], ranks[places[rows]], variants)
        left_out[duplicates] = DUPLICATE
        rows = remaining()
        conflicts = _conflict_warnings(
            links, indexes[rows], (splits != COMPARED_ONLY)[places[rows]]
        )
        fates = fates._replace(
            duplicates=duplicates,
            kept_copies=_describe(origins, surveys, keepers),
            warnings=(*fates.warnings, *conflicts),
        )
    if settings.keep_empty < 1:
        rows = remaining()
        empty = rows[~samples["has_objects"][rows]]
        numbers = np.unique(splits, return_inverse=True)[1]
        left_out[_surplus(settings, indexes[empty], numbers[places[empty]])] = EMPTY
    return fates


def _split_by_column(
    column: str, surveys: Iterable[Survey], columns: Columns, fates: Array
) -> tuple[str, ...]:
    """Sets the sides, and returns the splits."""
    by_value = {value: name for one in surveys for value, name in one.split_names.items()}
    if not by_value:
        raise UsageError(f"--resplit: {_unknown_column(column, surveys)}")
    outputs = training_first(sorted(by_value.values(), key=natural_order))
    if len(outputs) > MOST_SPLITS or len({name.casefold() for name in outputs}) < len(outputs):
        raise UsageError(
            f"--resplit makes a folder for each value of {column!r}, and needs up to {MOST_SPLITS} "
            f"that differ in more than case and punctuation; there are {len(outputs):,}, such as "
            f"{', '.join(sorted(by_value)[:5])}. To keep equal values together, use --group-by"
        )
    samples = columns.samples["index"][columns.samples["takes_part"]]
    if lacking := np.count_nonzero(~np.isin(samples, columns.splits["index"])):
        raise UsageError(
            f"--resplit: {lacking:,} samples have no value of {column!r}; give each one, "
            "or leave them out with --exclude"
        )
    for side, name in enumerate(outputs):
        fates["side"][columns.splits["index"][columns.splits["value"] == key_digest(name)]] = side
    return tuple(outputs)


def _unknown_column(column: str, surveys: Iterable[Survey]) -> str:
    return unknown_name(
        "column", column, sorted({n for one in surveys for n in one.metadata_names})
    )


def _group_warnings(settings: Settings, surveys: Iterable[Survey], columns: Columns) -> list[str]:
    unmatched = ~np.isin(columns.dealt["index"], columns.groups["index"])
    if settings.group_by is None or not unmatched[columns.dealt["decides"]].any():
        return []
    if unmatched.all() and settings.group_column:
        raise UsageError(f"--group-by: {_unknown_column(settings.group_column, surveys)}")
    if unmatched.all():
        raise UsageError(
            f"--group-by {settings.group_by!r} matches no key; "
            "`beam-prep preview` shows what keys are like"
        )
    count = np.count_nonzero(unmatched & columns.dealt["decides"])
    return [f"--group-by does not match {count:,} samples, each of which stands alone"]


def _past_limit(limit: int, tickets: Array, places: Array) -> Array:
    """The indexes of all but the first `limit` of each place."""
    order = np.lexsort((tickets["value"], places))
    ranks = np.arange(len(order)) - np.searchsorted(places[order], places[order])
    past: Array = tickets["index"][order[ranks >= limit]]
    return past


def _duplicates(samples: Array, ranks: Array, variants: Array) -> tuple[Array, Array]:
    """The copies that go, in order, and the one that stays for each.

    That is the evaluation copy; failing that one with objects; failing that the first listed.
    """
    indexes, rows, which = np.intersect1d(samples["index"], variants["index"], return_indices=True)
    leaders = variants["leader"][which]
    order = np.lexsort((indexes, ~samples["has_objects"][rows], -ranks[rows], leaders))
    firsts, best = np.unique(leaders[order], return_index=True)
    keepers = indexes[order[best]][np.searchsorted(firsts, leaders)]
    goes = keepers != indexes
    return indexes[goes], keepers[goes]


def _conflict_warnings(links: Array, kept: Array, is_written: Array) -> Iterator[str]:
    _, which, counts = np.unique(
        group(links, COPIES).first_of(kept), return_inverse=True, return_counts=True
    )
    if count := np.count_nonzero(is_written & (counts[which] > 1)):
        yield (
            f"{count:,} images look like duplicates of others, but stay because their labels "
            "differ; `beam-prep check` shows them as conflicting_labels"
        )


def _describe(origins: Sequence[Origin], surveys: Iterable[Survey], indexes: Array) -> list[str]:
    wanted, names = set(indexes.tolist()), {}
    for one in surveys:
        for (index, number, *_), key in zip(one.columns.samples.tolist(), one.keys, strict=True):
            if index in wanted:
                origin = origins[number]
                is_apart = origin.split and origin.dataset.split not in origin.prefix.split("/")
                names[index] = f"{key} in {origin.split}" if is_apart else key
    return [names[index] for index in indexes.tolist()]


def _surplus(settings: Settings, empty: Array, splits: Array) -> Array:
    """The images without objects that are beyond the share, in each split."""
    surplus = [empty[:0]]
    for split in np.unique(splits).tolist():
        own = empty[splits == split]
        kept = int(len(own) * settings.keep_empty + 0.5)
        surplus.append(generator("empty pictures", settings.seed).permutation(own)[kept:])
    return np.concatenate(surplus)
