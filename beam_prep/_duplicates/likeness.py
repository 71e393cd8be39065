"""When two fingerprints are of one picture: resized, recompressed, mirrored or brightened.

Features are whole numbers, so that every machine ranks the same neighbours alike.
"""

import numpy as np

from ..transforms._sample import Array
from .fingerprints import SIDE

UNIT = 1024
"""The length of a feature vector."""
LEAST_CORRELATION = 0.93
LEAST_CONTRAST = 2.0
"""A thumbnail with less detail, in grey levels, is a plain background: only equals count."""
LARGEST_GAIN = 1.5
LARGEST_SHIFT = 56
"""Of the mean grey level."""

_FREQUENCIES = 8
_ROWS, _COLUMNS = np.divmod(np.arange(1, _FREQUENCIES**2), _FREQUENCIES)
IS_SYMMETRIC = (_ROWS % 2 == 0) & (_COLUMNS % 2 == 0)
"""The features that no mirror changes. A mirror turns only the sign of the others."""
_MIRRORS = ((1, 1), (1, -1), (-1, 1), (-1, -1))
_SIGNS = np.array([down**_ROWS * across**_COLUMNS for down, across in _MIRRORS], np.float32)


def _basis() -> Array:
    """The low frequencies of a DCT, weighted so that detail counts as much as the lighting."""
    waves = np.cos(np.outer(np.arange(_FREQUENCIES), np.arange(SIDE) + 0.5) * np.pi / SIDE)
    waves /= np.linalg.norm(waves, axis=1, keepdims=True)
    patterns = (waves[_ROWS, :, None] * waves[_COLUMNS, None, :]).reshape(-1, SIDE * SIDE)
    weighted = patterns * np.hypot(_ROWS, _COLUMNS)[:, None] ** 0.75
    basis: Array = np.rint(weighted.T * UNIT)
    return basis


_BASIS = _basis()
_CHUNK = 8192


def features(fingerprints: Array) -> Array:
    """(N, 63) vectors of length UNIT, which brightness and contrast do not change; 0 if plain."""
    found = np.empty((len(fingerprints), _BASIS.shape[1]), np.int16)
    for start in range(0, len(fingerprints), _CHUNK):
        grey = fingerprints["grey"][start : start + _CHUNK].reshape(-1, SIDE * SIDE)
        spectrum = (grey - grey.mean(axis=1, keepdims=True).round()) @ _BASIS
        length = np.linalg.norm(spectrum, axis=1, keepdims=True)
        # The first frequencies alone are a gradient or a vignette, which many pictures share.
        detail = np.linalg.norm(spectrum[:, np.hypot(_ROWS, _COLUMNS) > 3], axis=1, keepdims=True)
        is_plain = detail < LEAST_CONTRAST * SIDE * UNIT
        found[start : start + _CHUNK] = np.rint(
            spectrum * UNIT / np.where(is_plain, np.inf, length)
        )
    return found


def unmirrored(vectors: Array) -> Array:
    """Features that a picture shares with its mirror images."""
    return np.where(IS_SYMMETRIC, vectors, np.abs(vectors))


def are_copies(fingerprints: Array, vectors: Array, pairs: Array) -> Array:
    """For (N, 2) positions in `fingerprints`, whose features are `vectors`."""
    verdicts = np.zeros(len(pairs), bool)
    for start in range(0, len(pairs), _CHUNK):
        first, second = pairs[start : start + _CHUNK].T
        correlations = (vectors[first].astype(np.float32) * vectors[second]) @ _SIGNS.T
        for mirror, correlation in zip(_MIRRORS, correlations.T, strict=True):
            is_open = ~verdicts[start : start + _CHUNK]
            rows = np.flatnonzero(is_open & (correlation >= LEAST_CORRELATION * UNIT**2))
            ones, others = fingerprints[first[rows]], fingerprints[second[rows]]
            verdicts[start + rows] = _agree_everywhere(ones, others, mirror)
    return verdicts


def _agree_everywhere(ones: Array, others: Array, mirror: tuple[int, int]) -> Array:
    """A correlation overlooks one changed letter or a small object; the worst cell does not."""
    down, across = mirror
    one = ones["grey"].reshape(-1, SIDE * SIDE).astype(np.float32)
    other = others["grey"][:, ::down, ::across].reshape(-1, SIDE * SIDE).astype(np.float32)
    change = np.abs(one - other).mean(axis=1)
    shift = np.abs(one.mean(axis=1) - other.mean(axis=1))
    one -= one.mean(axis=1, keepdims=True)
    other -= other.mean(axis=1, keepdims=True)
    contrasts = one.std(axis=1), other.std(axis=1)
    contrast = np.minimum(*contrasts)
    gain = np.maximum(*contrasts) / contrast
    scaled = one / contrasts[0][:, None] - other / contrasts[1][:, None]
    worst = np.abs(scaled).max(axis=1) * contrast

    # A cell of few pixels is noisy, and brightening clips some cells more than others.
    sizes = np.minimum(ones["size"], others["size"])
    coarseness = SIDE / np.sqrt(sizes.prod(axis=1, dtype=np.float64))
    allowed = 2.5 + coarseness * (6 + 0.4 * contrast) + np.minimum(0.7 * change, 0.6 * contrast)

    colours = ones["colour"] - 128.0, others["colour"][:, ::down, ::across] - 128.0
    tint = np.abs(colours[0] - colours[1]).max(axis=(1, 2, 3))
    saturation = np.maximum(*(np.abs(colour).max(axis=(1, 2, 3)) for colour in colours))
    allowed_tint = 3 + 8 * coarseness + saturation * np.minimum(change / 50, 0.5)

    is_lit_alike = (gain <= LARGEST_GAIN) & (shift <= LARGEST_SHIFT)
    verdicts: Array = is_lit_alike & (worst <= allowed) & (tint <= allowed_tint)
    return verdicts
