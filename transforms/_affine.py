"""Affine maps as (2, 3) matrices: a point x, y goes to `matrix @ (x, y, 1)`.

The products are written out, because BLAS rounds differently on each processor.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]
Box = tuple[float, float, float, float]
"""x1, y1, x2, y2."""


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
    n = a * e - b * d
    return np.array([[e / n, -b / n, (b * f - c * e) / n], [-d / n, a / n, (c * d - a * f) / n]])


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


def swaps_axes(matrix: Matrix) -> bool:
    """Whether x comes from y alone and y from x, as in a quarter turn."""
    return bool(matrix[0, 0] == 0 and matrix[1, 1] == 0)


def map_box(matrix: Matrix, box: Box) -> Box:
    """The upright box around where `box` lands."""
    (a, b, c), (d, e, f) = matrix.tolist()
    x1, y1, x2, y2 = box
    xs = a * x1 + b * y1 + c, a * x2 + b * y1 + c, a * x1 + b * y2 + c, a * x2 + b * y2 + c
    ys = d * x1 + e * y1 + f, d * x2 + e * y1 + f, d * x1 + e * y2 + f, d * x2 + e * y2 + f
    return min(xs), min(ys), max(xs), max(ys)


def rotation(degrees: float) -> Matrix:
    """Anticlockwise as a picture is seen, about the origin."""
    # Rounded, so that a quarter turn is exact and no maths library's last bit shows.
    cos, sin = (round(of(math.radians(degrees)), 12) for of in (math.cos, math.sin))
    return np.array([[cos, sin, 0], [-sin, cos, 0]], np.float64)
