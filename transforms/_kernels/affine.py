"""Affine maps as (2, 3) matrices: a point x, y goes to `matrix @ (x, y, 1)`.

The products are written out, because BLAS rounds differently on each processor.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]


def scaling(x: float, y: float, left: float = 0, top: float = 0) -> Matrix:
    """Multiply by `x` and `y`, then add `left` and `top`."""
    return np.array([[x, 0, left], [0, y, top]], np.float64)


IDENTITY = scaling(1, 1)
IDENTITY.setflags(write=False)


def compose(second: Matrix, first: Matrix) -> Matrix:
    """The map that does `first`, then `second`."""
    (a, b, c), (d, e, f) = second.tolist()
    (g, h, i), (j, k, m) = first.tolist()
    return np.array(
        [
            [a * g + b * j, a * h + b * k, a * i + b * m + c],
            [d * g + e * j, d * h + e * k, d * i + e * m + f],
        ]
    )


def invert(matrix: Matrix) -> Matrix:
    (a, b, c), (d, e, f) = matrix.tolist()
    return np.asarray(
        np.divide([[e, -b, b * f - c * e], [-d, a, c * d - a * f]], determinant(matrix))
    )


def determinant(matrix: Matrix) -> float:
    """The factor by which areas grow. It is negative for a mirror."""
    (a, b, _), (d, e, _) = matrix.tolist()
    return float(a * e - b * d)


def map_points(matrix: Matrix, points: NDArray[Any]) -> NDArray[Any]:
    """Where (..., 2) points land."""
    x, y = points[..., :1], points[..., 1:]
    return np.asarray(x * matrix[:, 0] + y * matrix[:, 1] + matrix[:, 2])


def keeps_axes(matrix: Matrix) -> bool:
    """Whether it only scales, mirrors and shifts."""
    return bool(matrix[0, 1] == 0 and matrix[1, 0] == 0)


def keeps_angles(matrix: Matrix) -> bool:
    (a, b, _), (d, e, _) = matrix.tolist()
    return bool(abs(a * b + d * e) + abs(a * a + d * d - b * b - e * e) < 1e-12)
