"""Affine maps as two rows of three numbers: a point x, y goes to `matrix @ (x, y, 1)`.

They are plain floats: NumPy takes longer over so few, and BLAS rounds differently on each
processor.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Matrix = tuple[tuple[float, float, float], tuple[float, float, float]]
Box = tuple[float, float, float, float]
"""x1, y1, x2, y2."""


def as_matrix(rows: ArrayLike) -> Matrix:
    (a, b, c), (d, e, f) = np.asarray(rows, np.float64).tolist()
    return (a, b, c), (d, e, f)


def scaling(x: float, y: float, left: float = 0, top: float = 0) -> Matrix:
    """Multiply by `x` and `y`, then add `left` and `top`."""
    return (float(x), 0.0, float(left)), (0.0, float(y), float(top))


IDENTITY = scaling(1, 1)


def compose(second: Matrix, first: Matrix) -> Matrix:
    """The map that does `first`, then `second`."""
    (a, b, c), (d, e, f) = second
    (g, h, i), (j, k, m) = first
    return (
        (a * g + b * j, a * h + b * k, a * i + b * m + c),
        (d * g + e * j, d * h + e * k, d * i + e * m + f),
    )


def invert(matrix: Matrix) -> Matrix:
    (a, b, c), (d, e, f) = matrix
    n = a * e - b * d
    return (e / n, -b / n, (b * f - c * e) / n), (-d / n, a / n, (c * d - a * f) / n)


def determinant(matrix: Matrix) -> float:
    """The factor by which areas grow. It is negative for a mirror."""
    (a, b, _), (d, e, _) = matrix
    return a * e - b * d


def map_points(matrix: Matrix, points: NDArray[Any]) -> NDArray[Any]:
    """Where (..., 2) points land."""
    by_x, by_y, shift = np.array(matrix).T
    landed: NDArray[Any] = points[..., :1] * by_x + points[..., 1:] * by_y + shift
    return landed


def keeps_axes(matrix: Matrix) -> bool:
    """Whether it only scales, mirrors and shifts."""
    return matrix[0][1] == 0 and matrix[1][0] == 0


def keeps_angles(matrix: Matrix) -> bool:
    (a, b, _), (d, e, _) = matrix
    return abs(a * b + d * e) + abs(a * a + d * d - b * b - e * e) < 1e-12


def swaps_axes(matrix: Matrix) -> bool:
    """Whether x comes from y alone and y from x, as in a quarter turn."""
    return matrix[0][0] == 0 and matrix[1][1] == 0


def map_box(matrix: Matrix, box: Box) -> Box:
    """The upright box around where `box` lands."""
    (a, b, c), (d, e, f) = matrix
    x1, y1, x2, y2 = box
    # Along each axis, the least corner takes the lesser of each term.
    ax1, ax2 = (a * x1, a * x2) if a > 0 else (a * x2, a * x1)
    by1, by2 = (b * y1, b * y2) if b > 0 else (b * y2, b * y1)
    dx1, dx2 = (d * x1, d * x2) if d > 0 else (d * x2, d * x1)
    ey1, ey2 = (e * y1, e * y2) if e > 0 else (e * y2, e * y1)
    return ax1 + by1 + c, dx1 + ey1 + f, ax2 + by2 + c, dx2 + ey2 + f


def rotation(degrees: float) -> Matrix:
    """Anticlockwise as an image is seen, about the origin."""
    # Rounded, so that a quarter turn is exact and no maths library's last bit shows.
    angle = math.radians(degrees)
    cos, sin = round(math.cos(angle), 12), round(math.sin(angle), 12)
    return (cos, sin, 0.0), (-sin, cos, 0.0)
