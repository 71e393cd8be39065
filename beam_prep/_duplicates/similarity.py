"""When two fingerprints are of one image: resized, recompressed, turned, cropped or brightened.

Features are whole numbers, so that every machine ranks the same neighbours alike.
"""

from typing import NamedTuple

import numpy as np

from ..transforms._sample import Array
from .crops import fit_crops
from .fingerprints import SIDE

UNIT = 1024
"""The length of a feature vector."""
LEAST_CORRELATION = 0.93
LEAST_CROP_CORRELATION = 0.85
LEAST_DETAIL = 0.6
"""In grey levels. A thumbnail with less is a plain background, and only its equals count."""
LEAST_DETAIL_CORRELATION = 0.8
LARGEST_GAIN = 1.5
LARGEST_SHIFT = 56
"""Of the mean grey level."""

_LEAST_CLIPPED_CORRELATION = 0.97
_CELLS = SIDE * SIDE
_CHUNK = 4096
_FREQUENCIES = 8
FEATURES = _FREQUENCIES**2 - 1
_ROWS, _COLUMNS = np.divmod(1 + np.arange(FEATURES), _FREQUENCIES)
_IS_SYMMETRIC = (_ROWS % 2 == 0) & (_COLUMNS % 2 == 0)
"""The features that no mirror changes. A mirror turns only the sign of the others."""
_TRANSPOSED = _COLUMNS * _FREQUENCIES + _ROWS - 1
_MIRRORS = ((1, 1), (1, -1), (-1, 1), (-1, -1))
_SIGNS = np.array([down**_ROWS * across**_COLUMNS for down, across in _MIRRORS], np.float32)


class Turn(NamedTuple):
    """One of the eight ways to mirror an image and turn it by quarters. The axes swap first."""

    swaps_axes: bool
    down: int
    across: int
    """-1 where that axis is reversed."""


TURNS = [Turn(swaps, *mirror) for swaps in (False, True) for mirror in _MIRRORS]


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
    found = np.empty((len(fingerprints), FEATURES), np.int16)
    for start in range(0, len(fingerprints), _CHUNK):
        rows = slice(start, start + _CHUNK)
        grey = fingerprints["grey"][rows].reshape(-1, _CELLS).astype(np.float64)
        grey -= grey.mean(axis=1, keepdims=True).round()
        spectrum, lighting = grey @ _FREQUENCY_BASIS, grey @ _LIGHTING
        is_plain = _dot(grey, grey) - _dot(lighting, lighting) < LEAST_DETAIL**2 * _CELLS
        length = np.where(is_plain, np.inf, np.sqrt(_dot(spectrum, spectrum)).clip(1))
        found[rows] = np.rint(spectrum * (UNIT / length[:, None]))
    return found


def unturned(vectors: Array) -> Array:
    """Features that no mirror or quarter turn changes. No two vectors get further apart."""
    folded = np.where(_IS_SYMMETRIC, vectors, np.abs(vectors))
    swapped = folded[:, _TRANSPOSED]
    return np.where(_ROWS < _COLUMNS, np.maximum(folded, swapped), np.minimum(folded, swapped))


def feature(row: int, column: int) -> int:
    """The place of a frequency among the features."""
    return row * _FREQUENCIES + column - 1


def correlations(ones: Array, others: Array) -> Array:
    """(N, 8): of features, with `others` under each of `TURNS`."""
    ones = ones.astype(np.float32)
    products = [(ones * turned) @ _SIGNS.T for turned in (others, others[:, _TRANSPOSED])]
    scores: Array = np.hstack(products) / UNIT**2
    return scores


def turned(fingerprints: Array, turns: Array) -> Array:
    """Each as it would be under its own of `TURNS`."""
    result = fingerprints.copy()
    for number in set(turns.tolist()) - {0}:
        rows, (swaps_axes, down, across) = turns == number, TURNS[number]
        for name in ("grey", "colour"):
            cells = fingerprints[name][rows]
            result[name][rows] = (cells.swapaxes(1, 2) if swaps_axes else cells)[
                :, ::down, ::across
            ]
        if swaps_axes:
            result["size"][rows] = fingerprints["size"][rows, ::-1]
    return result


def are_copies(fingerprints: Array, vectors: Array, pairs: Array) -> Array:
    """For (N, 2) positions in `fingerprints`, whose features are `vectors`."""
    verdicts = np.zeros(len(pairs), bool)
    for start in range(0, len(pairs), _CHUNK):
        first, second = pairs[start : start + _CHUNK].T
        found, scores = (
            verdicts[start : start + _CHUNK],
            correlations(vectors[first], vectors[second]),
        )
        for turn, score in enumerate(scores.T):
            rows = np.flatnonzero(~found & (score >= LEAST_CORRELATION))
            others = turned(fingerprints[second[rows]], np.full(len(rows), turn))
            found[rows] = _agree_everywhere(fingerprints[first[rows]], others, score[rows])
        rows = np.flatnonzero(~found & (scores.max(axis=1) >= LEAST_CROP_CORRELATION))
        others = turned(fingerprints[second[rows]], scores[rows].argmax(axis=1))
        found[rows] = fit_crops(fingerprints[first[rows]], others).is_crop
    return verdicts


def _agree_everywhere(ones: Array, others: Array, scores: Array) -> Array:
    """A correlation overlooks one changed letter or a small object; the worst cell does not."""
    greys = np.stack([ones["grey"], others["grey"]]).reshape(2, -1, _CELLS).astype(np.float64)
    means = greys.mean(axis=2)
    greys -= means[..., None]
    contrasts = np.sqrt(_dot(greys, greys) / _CELLS)
    shift, contrast = np.abs(means[0] - means[1]), contrasts.min(axis=0)
    is_lit_alike = (contrasts.max(axis=0) <= LARGEST_GAIN * contrast) & (shift <= LARGEST_SHIFT)

    # In pixels of the smaller image, a cell is 1 / coarseness high and wide.
    coarseness = SIDE / np.minimum(ones["size"], others["size"])
    greys *= (contrast / contrasts)[..., None]
    differences = np.abs(greys[0] - greys[1]) - _blur(greys[0] + greys[1], coarseness)
    noise = np.sqrt(coarseness.prod(axis=1))
    clipping = np.minimum(1.3 * shift, 0.7 * contrast) * (scores >= _LEAST_CLIPPED_CORRELATION)
    has_same_shapes = differences.max(axis=1) <= 2.5 + noise * (6 + 0.3 * contrast) + clipping

    colours = np.stack([ones["colour"], others["colour"]]) - 128.0
    tint = np.abs(colours[0] - colours[1]).max(axis=(1, 2, 3))
    fading = np.abs(colours).max(axis=(0, 2, 3, 4)) * np.minimum(shift / 40, 0.5)
    has_same_colours = tint <= 3 + 8 * noise + fading

    verdicts: Array = is_lit_alike & has_same_shapes & has_same_colours & _share_detail(greys)
    return verdicts


def _blur(sums: Array, coarseness: Array) -> Array:
    """How far resizing may move each cell: much at a sharp edge in an image of few pixels."""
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
