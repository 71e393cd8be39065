"""Moving pixels in a user's own operation, and taking predictions back to the original image."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ._affine import Matrix, as_matrix, compose, determinant, invert, map_points, scaling
from ._checks import check_colour
from ._deferred import size_of
from ._kernels import geometry
from ._kernels.points import bounds
from ._kernels.warping import warp_mask
from ._sample import Array, Sample, Size, box_corners


def warp(
    sample: Sample,
    matrix: ArrayLike,
    size: Size | None = None,
    *,
    image: Array | None = None,
    fill: geometry.Colour = (0, 0, 0),
) -> Sample:
    """Move the image and all of its labels by an affine map, so that `to_original` still holds.

    A point x, y goes to `matrix @ (x, y, 1)`, on a canvas of `size`: a height and width, by
    default the sample's. Objects that no longer show are taken out. If you have moved the pixels
    yourself, pass them as `image`.

    >>> sample = Sample("cat", np.zeros((48, 64, 3), np.uint8))
    >>> middle = warp(sample, [[1, 0, -16], [0, 1, 0]], (48, 32))
    >>> (middle.to_original @ (0, 0, 1)).tolist()
    [16.0, 0.0]
    """
    affine = np.asarray(matrix, np.float64)
    if affine.shape == (3, 3) and affine[2].tolist() == [0, 0, 1]:
        affine = affine[:2]
    is_affine = affine.shape == (2, 3) and np.isfinite(affine).all()
    if not (is_affine and determinant(move := as_matrix(affine))):
        raise ValueError(
            f"matrix must be a 2x3 affine map that can be undone, got {affine.tolist()}"
        )
    check_colour(fill)
    height, width = size or (sample.size if image is None else size_of(image))
    if min(height, width) < 1 or (image is not None and size_of(image) != (height, width)):
        raise ValueError(f"size must be above 0, and that of any image that is given, got {size}")
    if determinant(move) < 0 and not geometry.can_mirror(sample):
        raise ValueError("it mirrors, but the dataset does not pair its left and right keypoints")
    moved = geometry.warp(sample, move, (int(height), int(width)), fill=fill)
    return moved if image is None else moved.replace(image=image, to_original=moved.to_original)


def to_original(
    batch: Mapping[str, Any],
    slot: int,
    *,
    boxes: ArrayLike | None = None,
    keypoints: ArrayLike | None = None,
    masks: ArrayLike | None = None,
) -> Array:
    """Take predictions for sample `slot` of a batch from the tensor to the original image.

    Give one kind, as arrays or CPU tensors:

    - `boxes`: (N, 4) x1, y1, x2, y2 in the tensor's pixels. They are clipped to the image.
    - `keypoints`: (..., 2) x and y, or the corners of oriented boxes. Further columns, such as a
      score, are kept.
    - `masks`: (..., height, width) that cover the whole tensor, at any resolution. Floats are
      interpolated, and anything else takes the nearest pixel. What the tensor did not show is 0.
    """
    if sum(given is not None for given in (boxes, keypoints, masks)) != 1:
        raise TypeError("to_original takes exactly one of boxes, keypoints and masks")
    if "to_original" not in batch:
        raise ValueError("the batch has no `to_original`; give its arrangement `origin: true`")
    matrix = as_matrix(batch["to_original"][slot])
    if np.isnan(matrix).any():
        raise ValueError("an operation did not say where it moved the pixels; let it call `warp`")
    height, width = np.asarray(batch["original_size"][slot]).tolist()
    if boxes is not None:
        corners = box_corners(np.asarray(boxes, np.float64).reshape(-1, 4))
        return np.clip(bounds(map_points(matrix, corners)), 0, (width, height) * 2)
    if keypoints is not None:
        points = np.array(keypoints, np.float64)
        # All zeros is how an unlabelled keypoint is written.
        is_labelled = points.any(axis=-1) | (points.shape[-1] == 2)
        points[is_labelled, :2] = map_points(matrix, points[is_labelled, :2])
        return points
    planes = np.asarray(masks)
    rows, columns = _tensor_size(batch, slot) or planes.shape[-2:]
    matrix = compose(matrix, scaling(columns / planes.shape[-1], rows / planes.shape[-2]))
    result = np.empty((*planes.shape[:-2], height, width), planes.dtype)
    for index in np.ndindex(planes.shape[:-2]):
        result[index] = _plane_under(planes[index], matrix, (height, width))
    return result


def _tensor_size(batch: Mapping[str, Any], slot: int) -> tuple[int, ...]:
    if "image" not in batch:
        return ()
    shape = tuple(batch["image"][slot].shape)
    return shape[1:] if shape[0] == 3 else shape[:2]


def _plane_under(plane: Array, matrix: Matrix, size: Size) -> Array:
    if plane.dtype.kind != "f":
        return warp_mask(plane, matrix, size, 0)
    # OpenCV counts from the centre of the first pixel.
    back = compose(scaling(1, 1, -0.5, -0.5), compose(invert(matrix), scaling(1, 1, 0.5, 0.5)))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    values = cv2.warpAffine(
        plane.astype(np.float32),
        np.array(back),
        size[::-1],
        flags=flags,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return np.where(warp_mask(np.ones(plane.shape, bool), matrix, size, 0), values, 0)
