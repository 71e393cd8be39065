"""Fingerprints of references, for the steps that need no labels."""

from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np

from .. import _storage
from .._errors import BadSample
from .._model.reference import Dataset, Reference
from .._preparing.decoding import decode_sample, fetch
from ..transforms._sample import Array, Sample
from .fingerprints import FINGERPRINT, fingerprint, roboflow_original

NumberOf = Callable[[Reference], int]


def by_index(reference: Reference) -> int:
    return reference.index


def fingerprint_sample(sample: Sample, reference: Reference, number: int) -> Array:
    # A pack keeps the file's name only in the key.
    name = reference.image.path if roboflow_original(reference.image.path) else reference.key
    return fingerprint(sample.image, number, name)


def fingerprint_references(
    references: Iterable[Reference], number_of: NumberOf = by_index
) -> Array:
    """Skipped references get none, nor do those that cannot be decoded: a later step names them."""
    no_labels: frozenset[str] = frozenset()
    started = (fetch(one, no_labels) for one in references if not one.skip)
    found = [np.empty(0, FINGERPRINT)]
    for fetched in _storage.ahead(started):
        reference = fetched.reference
        with suppress(BadSample):
            sample = decode_sample(fetched, reference.dataset or Dataset(), no_labels)
            found.append(fingerprint_sample(sample, reference, number_of(reference)))
    return np.concatenate(found)
