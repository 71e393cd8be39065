"""The few numbers about each sample from which duplicates and splits are decided."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from .. import _storage
from .._duplicates.fingerprints import FINGERPRINT
from .._duplicates.reading import fingerprint_sample
from .._errors import BadSample
from .._model.census import classes_in
from .._model.reference import Dataset, Reference
from .._model.settings import Settings
from .._recipes.recipe import Recipe
from .._samples.decoding import decode_sample, fetch
from ..transforms._sample import Array
from .tiling import classes_in_mask, picture_of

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


def takes_part(reference: Reference) -> bool:
    """Also if the recipe skips it, so that a recipe and its evaluation twin split alike."""
    if (skip := reference.skip) is None or skip.reason == "no_objects":
        return True
    is_half_a_sample = skip.reason.startswith("no_") or skip.reason == "unused_file"
    return not (skip.bad or is_half_a_sample or skip.reason == "class_dropped")


def look(
    recipe: Recipe, settings: Settings, dataset: Dataset, references: Sequence[Reference]
) -> tuple[list[Reference], Array]:
    """Decode each picture once: the references with their masks' classes, and the fingerprints.

    What cannot be decoded gets no fingerprint, and is named by a later step.
    """
    masks = recipe.labels_from(dataset) & {"mask"} if settings.resplit else frozenset()

    def needs_of(reference: Reference) -> frozenset[str]:
        return frozenset() if reference.objects or reference.mask is None else masks

    started = (fetch(one, needs_of(one)) if takes_part(one) else None for one in references)
    seen, fingerprints = [], [np.empty(0, FINGERPRINT)]
    for reference, fetched in zip(references, _storage.ahead(started), strict=True):
        seen.append(reference)
        if fetched is None:
            continue
        with suppress(BadSample):
            sample = decode_sample(fetched, dataset, needs_of(reference))
            fingerprints.append(fingerprint_sample(sample, reference, reference.index))
            if sample.mask is not None:
                seen[-1] = replace(reference, mask_classes=classes_in_mask(sample.mask))
    return seen, np.concatenate(fingerprints)


def survey(settings: Settings, dataset: Dataset, references: Iterable[Reference]) -> Survey:
    pattern = re.compile(settings.group_by) if settings.group_by else None
    samples, labels, groups, pictures, keys = [], [], [], [], []
    for reference in filter(takes_part, references):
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
    )


def _digest(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest())
