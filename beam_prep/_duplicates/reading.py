"""The fingerprint of a decoded sample."""

from .._model.reference import Reference
from ..transforms._sample import Array, Sample
from .fingerprints import fingerprint, roboflow_original


def fingerprint_sample(sample: Sample, reference: Reference, number: int) -> Array:
    # A pack keeps the file's name only in the key.
    name = reference.image.path if roboflow_original(reference.image.path) else reference.key
    return fingerprint(sample.image, number, name)
