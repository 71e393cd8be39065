"""When two fingerprints are of one picture: resized, recompressed, mirrored or brightened.

Features are whole numbers, so that every machine ranks the same neighbours alike.
"""

import numpy as np

from ..transforms._sample import Array
from .fingerprints import SIDE

UNIT = 1024
"""The length of a feature vector."""
LEAST_CORRELATION = 0.93
LEAST_DETAIL = 0.6
"""In grey levels. A thumbnail with less is a plain background, and only its equals count."""
LEAST_DETAIL_CORRELATION = 0.8
LARGEST_GAIN = 1.5
LARGEST_SHIFT = 56
"""Of the mean grey level."""

_CELLS = SIDE * SIDE
_CHUNK = 4096
_FREQUENCIES = 8
_ROWS, _COLUMNS = np.divmod(np.arange(1, _FREQUENCIES**2), _FREQUENCIES)
IS_SYMMETRIC = (_ROWS % 2 == 0) & (_COLUMNS % 2 == 0)
"""The features that no mirror changes. A mirror turns only the sign of the others."""
_MIRRORS = ((1, 1), (1, -1), (-1, 1), (-1, -1))
_SIGNS = np.array([down**_ROWS * across**_COLUMNS for down, across in _MIRRORS], np.float32)


def _frequencies() -> Array:
    """The start of a DCT, weighted so that the lowest frequencies do not drown the others."""
    waves = np.cos(np.outer(np.arange(_FREQUENCIES), np.arange(SIDE) + 0.5) * np.pi / SIDE)
    waves /= np.linalg.norm(waves, axis=1, keepdims=True)
    patterns = (waves[_ROWS, :, None] * waves[_COLUMNS, None, :]).reshape(-1, _CELLS)
    weighted = patterns * np.hypot(_ROWS, _COLUMNS)[:, None] ** 0.75
    basis: Array = np.rint(weighted.T * UNIT)
    return basis


def _lighting() -> Array:
    """Orthonormal polynomials up to the fourth degree: gradients and vignettes."""
    y, x = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j].reshape(2, -1)
    terms = [y**down * x**across for down in range(5) for across in range(5 - down)]
    return np.linalg.qr(np.transpose(terms))[0]


_FREQUENCY_BASIS, _LIGHTING = _frequencies(), _lighting()


def features(fingerprints: Array) -> Array:
    """(N, 63) vectors of length UNIT, which brightness and contrast do not change; 0 if plain."""
    found = np.empty((len(fingerprints), len(_ROWS)), np.int16)
    for start in range(0, len(fingerprints), _CHUNK):
        rows = slice(start, start + _CHUNK)
        grey = fingerprints["grey"][rows].reshape(-1, _CELLS).astype(np.float64)
        grey -= grey.mean(axis=1, keepdims=True).round()
        spectrum, lighting = grey @ _FREQUENCY_BASIS, grey @ _LIGHTING
        is_plain = _dot(grey, grey) - _dot(lighting, lighting) < LEAST_DETAIL**2 * _CELLS
        length = np.where(is_plain, np.inf, np.sqrt(_dot(spectrum, spectrum)).clip(1))
        found[rows] = np.rint(spectrum * (UNIT / length[:, None]))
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
        for (down, across), correlation in zip(_MIRRORS, correlations.T, strict=True):
            is_open = ~verdicts[start : start + _CHUNK]
            rows = np.flatnonzero(is_open & (correlation >= LEAST_CORRELATION * UNIT**2))
            ones, others = fingerprints[first[rows]], fingerprints[second[rows]]
            for name in ("grey", "colour"):
                others[name] = others[name][:, ::down, ::across].copy()
            verdicts[start + rows] = _agree_everywhere(ones, others)
    return verdicts


def _agree_everywhere(ones: Array, others: Array) -> Array:
    """A correlation overlooks one changed letter or a small object; the worst cell does not."""
    greys = np.stack([ones["grey"], others["grey"]]).reshape(2, -1, _CELLS).astype(np.float64)
    means = greys.mean(axis=2)
    greys -= means[..., None]
    contrasts = np.sqrt(_dot(greys, greys) / _CELLS)
    shift, contrast = np.abs(means[0] - means[1]), contrasts.min(axis=0)
    is_lit_alike = (contrasts.max(axis=0) <= LARGEST_GAIN * contrast) & (shift <= LARGEST_SHIFT)

    # In pixels of the smaller picture, a cell is 1 / coarseness high and wide.
    coarseness = SIDE / np.minimum(ones["size"], others["size"])
    greys *= (contrast / contrasts)[..., None]
    differences = np.abs(greys[0] - greys[1]) - _blur(greys[0] + greys[1], coarseness)
    noise = np.sqrt(coarseness.prod(axis=1))
    clipping = np.minimum(1.3 * shift, 0.7 * contrast)
    has_same_shapes = differences.max(axis=1) <= 2.5 + noise * (6 + 0.3 * contrast) + clipping

    colours = np.stack([ones["colour"], others["colour"]]) - 128.0
    tint = np.abs(colours[0] - colours[1]).max(axis=(1, 2, 3))
    fading = np.abs(colours).max(axis=(0, 2, 3, 4)) * np.minimum(shift / 40, 0.5)
    has_same_colours = tint <= 3 + 8 * noise + fading

    verdicts: Array = is_lit_alike & has_same_shapes & has_same_colours & _share_detail(greys)
    return verdicts


def _blur(sums: Array, coarseness: Array) -> Array:
    """How far resizing may move each cell: much at a sharp edge in a picture of few pixels."""
    padded = np.pad(sums.reshape(-1, SIDE, SIDE) / 2, ((0, 0), (1, 1), (1, 1)), mode="edge")
    down = np.abs(np.diff(padded[:, :, 1:-1], 2, axis=1)).reshape(-1, _CELLS)
    across = np.abs(np.diff(padded[:, 1:-1], 2, axis=2)).reshape(-1, _CELLS)
    reach = np.minimum(0.8 * coarseness**2, 0.5)
    blur: Array = down * reach[:, :1] + across * reach[:, 1:]
    return blur


def _share_detail(greys: Array) -> Array:
    """Two walls in the same light agree everywhere, but their grain does not."""
    lighting = greys @ _LIGHTING
    shared = _dot(*greys) - _dot(*lighting)
    own = _dot(greys, greys) - _dot(lighting, lighting)
    verdicts: Array = shared >= LEAST_DETAIL_CORRELATION * np.sqrt(own.prod(axis=0))
    return verdicts


def _dot(ones: Array, others: Array) -> Array:
    products: Array = np.einsum("...i,...i", ones, others)
    return products
