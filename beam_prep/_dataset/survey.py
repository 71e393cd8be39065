"""The few numbers about each sample from which splits, limits and duplicates are decided."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .._errors import DataError
from .._model.randomness import shuffle_order
from .._model.reference import Dataset, Reference
from .._model.settings import Settings
from .._samples.tiles import picture_of
from .._sources.listing import safe_split
from ..transforms._sample import Array
from .basis import decides_split, split_kinds
from .classes import draws_mask
from .ledger import key_digest

EXCLUDED = "excluded"

SAMPLE = np.dtype([("index", "<i4"), ("origin", "<u2"), ("takes_part", "?"), ("has_objects", "?")])
DEALT = np.dtype([("index", "<i4"), ("key", "<u8"), ("content", "<u8"), ("decides", "?")])
LABEL = np.dtype([("index", "<i4"), ("label", "<i4")])
NUMBER = np.dtype([("index", "<i4"), ("value", "<u8")])
VARIANT = np.dtype([("index", "<i4"), ("leader", "<i4"), ("is_edited", "?")])
"""A copy, and the one that stands for all that are labelled as it is, before or after the edits."""


class Columns(NamedTuple):
    """Rows about some samples. Those that the job has no use for are empty."""

    samples: Array
    """Those that the job may write."""
    tickets: Array
    """The order in which `--limit` takes them."""
    dealt: Array
    """Those that are split: all whose image can be decoded, whatever becomes of them."""
    labels: Array
    """Each class that a sample shows, before any edit."""
    groups: Array
    """Digests of what `--group-by` finds."""
    pictures: Array
    """Digests of the keys that tiles and crops were cut from."""
    splits: Array
    """Digests of the splits that a column names."""


_DTYPES = SAMPLE, NUMBER, DEALT, LABEL, NUMBER, NUMBER, NUMBER


class Survey(NamedTuple):
    """Of a run of references."""

    dataset: Dataset
    columns: Columns
    keys: list[str]
    """Of its `samples`. Only to name the copy that stays, and never held all at once."""
    split_names: dict[str, str]
    """By a column's value."""
    metadata_names: set[str]
    end: int
    """One past the highest index, also of the references that take no part."""


def is_sample(reference: Reference) -> bool:
    """Rather than a stray file, or an image or a label that lacks its other half."""
    reason = reference.skip.reason if reference.skip else ""
    return reason == "no_objects" or not (reason.startswith("no_") or reason == "unused_file")


def takes_part(reference: Reference) -> bool:
    """In the filters. Also if the recipe skips it, so that a recipe and its twin filter alike."""
    skip = reference.skip
    is_out = skip and (skip.bad or skip.reason in ("class_dropped", EXCLUDED))
    return is_sample(reference) and not is_out


def survey(
    settings: Settings, dataset: Dataset, listed: list[Reference], edited: Iterable[Reference]
) -> Survey:
    """`edited` are the `listed` references with their labels edited. The basis has none."""
    rows: Any = Columns(*([] for _ in _DTYPES))  # type: ignore[arg-type]
    keys, split_names = [], {}
    for one in edited:
        if is_sample(one) and not (one.skip and one.skip.reason == EXCLUDED):
            rows.samples.append((one.index, one.origin, takes_part(one), bool(one.objects)))
            keys += [one.key] if settings.drop_duplicates else []
            if settings.limits_last:
                ticket = (
                    shuffle_order(settings.seed, -1, one.key) if settings.shuffle else one.index
                )
                rows.tickets.append((one.index, ticket))
    for one in filter(is_sample, listed):
        if settings.shares and one.inspection and one.inspection.fingerprint:
            _add_dealt(rows, settings, dataset, one, one.inspection.content)
        if settings.split_column and (value := split_value(settings, dataset, one)) is not None:
            split_names[value] = safe_split(value)
            rows.splits.append((one.index, key_digest(split_names[value])))
    return Survey(
        dataset,
        Columns(*(np.array(own, dtype) for own, dtype in zip(rows, _DTYPES, strict=True))),
        keys,
        split_names,
        {name for one in listed for name in one.metadata},
        1 + max(one.index for one in listed),
    )


def gathered(surveys: Iterable[Survey]) -> Columns:
    """Each in the order of the indexes, whatever that of the surveys."""
    buffers = [bytearray() for _ in _DTYPES]
    for one in surveys:
        for buffer, array in zip(buffers, one.columns, strict=True):
            buffer.extend(array.tobytes())
    columns = [np.frombuffer(data, dtype) for data, dtype in zip(buffers, _DTYPES, strict=True)]
    for column in columns:
        column[:] = column[np.argsort(column["index"], kind="stable")]
    return Columns(*columns)


def split_value(settings: Settings, dataset: Dataset, reference: Reference) -> str | None:
    """For `--resplit column:NAME`. A source may have read a `split` column as its splits."""
    name, split = settings.split_column or "", dataset.listed_as(reference).split
    return _column_text(reference, name) or (split if name == "split" and split != "data" else None)


def _column_text(reference: Reference, name: str) -> str | None:
    value = reference.metadata.get(name)
    if isinstance(value, np.ndarray):
        raise DataError(f"the column {name!r} holds arrays; name one of texts or numbers")
    is_whole = isinstance(value, float) and value.is_integer()
    return None if value is None else str(int(value) if is_whole else value).strip() or None


def _add_dealt(
    rows: Any, settings: Settings, dataset: Dataset, one: Reference, content: int
) -> None:
    decides = decides_split(dataset)

    rows.dealt.append((one.index, key_digest(one.key), content, decides))
    if decides:
        rows.labels.extend((one.index, label) for label in _classes(dataset, one) if label >= 0)
    own_key = one.key.removeprefix(dataset.origins[one.origin].prefix)
    if (group := _group_of(settings, one, own_key)) is not None:
        rows.groups.append((one.index, key_digest(group)))
    if (picture := picture_of(own_key)) is not None:
        rows.pictures.append((one.index, key_digest(picture)))


def _classes(dataset: Dataset, reference: Reference) -> set[int]:
    origin = dataset.origins[reference.origin]
    kinds, labels = split_kinds(origin.dataset), {one.label for one in reference.objects}
    if draws_mask(dataset, reference):  # Its objects still have their input's labels.
        labels = {position for label, position in enumerate(origin.positions) if label in labels}
    if "mask" in kinds:
        labels.update(reference.mask_classes)
    return labels | {reference.label, *reference.labels}


def _group_of(settings: Settings, reference: Reference, own_key: str) -> str | None:
    if column := settings.group_column:
        return _column_text(reference, column)
    pattern = settings.group_by
    match = pattern and (re.search(pattern, own_key) or re.search(pattern, reference.key))
    return match[1] if match else None
