"""The few numbers about each sample from which duplicates and splits are decided."""

import re
from collections.abc import Iterable
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from .._model.census import classes_in
from .._model.reference import Dataset, Origin, Reference
from .._model.settings import Settings
from ..transforms._sample import Array
from .tiling import picture_of

SAMPLE = np.dtype([("index", "<i4"), ("origin", "<u2"), ("has_objects", "?")])
LABEL = np.dtype([("index", "<i4"), ("label", "<i4")])
NAME = np.dtype([("index", "<i4"), ("digest", "<u8")])


class Survey(NamedTuple):
    """Of a run of references."""

    samples: Array
    labels: Array
    """Each class that a sample shows."""
    groups: Array
    """Of the keys that `--group-by` matches."""
    pictures: Array
    """Of the keys that are those of tiles."""
    keys: list[str]
    """Only to name the copy that stays, and never held all at once."""
    origins: tuple[Origin, ...]
    end: int
    """One past the highest index, also of the references that take no part."""


def takes_part(reference: Reference) -> bool:
    """Also if the recipe skips it, so that a recipe and its evaluation twin split alike."""
    if (skip := reference.skip) is None or skip.reason == "no_objects":
        return True
    is_half_a_sample = skip.reason.startswith("no_") or skip.reason == "unused_file"
    return not (skip.bad or is_half_a_sample or skip.reason == "class_dropped")


def survey(settings: Settings, dataset: Dataset, references: Iterable[Reference]) -> Survey:
    pattern = re.compile(settings.group_by) if settings.group_by else None
    samples, labels, groups, pictures, keys = [], [], [], [], []
    listed = list(references)
    for reference in filter(takes_part, listed):
        index, key = reference.index, reference.key
        samples.append((index, reference.origin, bool(reference.objects)))
        if settings.drop_duplicates:
            keys.append(key)
        if not settings.resplit:
            continue
        labels += [(index, label) for label in set(classes_in(reference)) if label >= 0]
        own_key = key.removeprefix(dataset.origins[reference.origin].prefix)
        match = pattern and (pattern.search(own_key) or pattern.search(key))
        if match and match[1] is not None:
            groups.append((index, _digest(match[1])))
        if (picture := picture_of(own_key)) is not None:
            pictures.append((index, _digest(picture)))
    return Survey(
        np.array(samples, SAMPLE),
        np.array(labels, LABEL),
        np.array(groups, NAME),
        np.array(pictures, NAME),
        keys,
        dataset.origins,
        1 + max(reference.index for reference in listed),
    )


def _digest(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest())
