"""An Albumentations pipeline as one operation."""

import copy
import inspect
import os
import threading
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np

from .._affine import Matrix, as_matrix, compose, determinant, keeps_axes, map_points, scaling
from .._deferred import size_of
from .._kernels.boxes import drop_small
from .._kernels.geometry import can_mirror, cuts, traces
from .._kernels.points import as_rectangles, cut_rectangles, keypoints_within
from .._kernels.segments import segment_bitmap
from .._kernels.shares import spread_evenly
from .._kernels.visibility import fit_to_outlines, has_outline, without_slivers
from .._sample import IGNORE, Array, Objects, Sample, Size, segment_column

_NOT_PICTURES = ("Normalize", "ToFloat", "ToTensorV2")
_PROBES = np.array([(x, y) for x in (0.1, 0.35, 0.6, 0.9) for y in (0.1, 0.4, 0.65, 0.9)])
"""Points, as fractions of the image, that are sent along to see where its pixels go."""
_AFFINE_ERROR = 0.01


@dataclass(frozen=True)
class Albumentations:
    """Run Albumentations `transforms`, each `Name: {arguments}`, seeded from the sample's draws.

    A recipe can also name a `Compose` of your own, as `module:attribute`. Its filters for boxes
    are kept, and its `Normalize` becomes the recipe's `mean` and `std`.

    The mask and the boxes follow the image. Polygons become bitmaps. Where a transform pads, the
    mask is filled with the ignored id, unless `fill_mask` says otherwise. Keypoints and corners
    follow too. `to_original` stays known while the transforms add up to an affine map.
    """

    transforms: Any
    """A list of such entries, or an Albumentations pipeline."""

    def __post_init__(self) -> None:
        if not (isinstance(self.transforms, list | tuple) or is_pipeline(self.transforms)):
            raise ValueError(f"transforms must be a list, got {self.transforms!r}")
        object.__setattr__(self, "_per_thread", threading.local())
        self._pipeline()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.transforms,)

    def _pipeline(self) -> Any:
        # A pipeline holds its generator, so threads cannot share one.
        state = vars(vars(self)["_per_thread"])
        if not state:
            library = _library()
            given = self.transforms
            if is_pipeline(given):
                steps = copy.deepcopy([one for one in _steps_of(given) if not _makes_tensors(one)])
            else:
                steps = [_build(library, step) for step in given]
            filters = _box_filters(given)
            boxes = library.BboxParams("pascal_voc", label_fields=["rows"], clip=True, **filters)
            points = library.KeypointParams("xy", remove_invisible=False)
            p = given.p if isinstance(given, library.Compose) else 1
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Got processor for")
                state["pipeline"] = library.Compose(
                    steps, bbox_params=boxes, keypoint_params=points, p=p
                )
        return state["pipeline"]

    @property
    def normalisation(self) -> dict[str, Any]:
        """What its pipeline's `Normalize` says, in the words of a recipe's `image` section."""
        for step in _steps_of(self.transforms) if is_pipeline(self.transforms) else ():
            if type(step).__name__ == "Normalize":
                if step.normalization != "standard":
                    raise ValueError(
                        f"only a standard Normalize is known, got {step.normalization}"
                    )
                return {"mean": step.mean, "std": step.std, "divisor": step.max_pixel_value}
        return {}

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        pipeline = self._pipeline()
        pipeline.set_random_seed(int(rng.integers(2**32)))
        objects = drop_small(sample).objects
        points = _points_of(objects, sample.size)
        targets = {"image": sample.image, "bboxes": objects.boxes, "keypoints": points}
        if sample.mask is not None:
            targets["mask"] = sample.mask
        if outlined := any(len(segment) for segment in objects.segments):
            targets["masks"] = np.stack([segment_bitmap(s, sample.size) for s in objects.segments])
        result = pipeline(**targets, rows=list(range(len(objects))))
        rows = np.asarray(result["rows"], int)
        size = size_of(result["image"])
        landed, matrix = _trace(points, np.asarray(result["keypoints"], np.float64))
        if objects.keypoints is not None or objects.corners is not None:
            objects = _with_points(sample.replace(objects=objects), landed, size)
        moved = np.asarray(result["bboxes"], np.float64).reshape(-1, 4)
        objects = objects[rows].replace(boxes=moved, areas=np.full(len(rows), np.nan))
        had_outline = has_outline(objects)
        if outlined:
            # Padding, which is filled with another value, belongs to no object.
            bitmaps = [
                (result["masks"][row] == 1).astype(np.uint8) if has_one else ()
                for row, has_one in zip(rows, had_outline, strict=True)
            ]
            objects = objects.replace(segments=segment_column(bitmaps))
        is_cut = matrix is None or cuts(matrix, sample.size, size, slack=1)
        if is_cut:
            objects = without_slivers(fit_to_outlines(objects, np.flatnonzero(had_outline), size))
        lost = {"to_original": None, "_shares": spread_evenly(sample._shares, size)}
        return sample.replace(
            image=result["image"],
            mask=result.get("mask"),
            objects=objects,
            _is_cut=sample._is_cut or is_cut,
            **(lost if matrix is None else traces(sample, matrix, size)),
        )


def is_pipeline(value: object) -> bool:
    """Whether it is a `Compose`, or any other of Albumentations' transforms."""
    return any(kind.__module__.startswith("albumentations.") for kind in type(value).__mro__)


def _steps_of(pipeline: Any) -> list[Any]:
    return list(pipeline.transforms) if isinstance(pipeline, _library().Compose) else [pipeline]


def _makes_tensors(step: object) -> bool:
    return type(step).__name__ in _NOT_PICTURES


def _box_filters(pipeline: Any) -> dict[str, float]:
    if not (processor := getattr(pipeline, "processors", {}).get("bboxes")):
        return {}
    names = "min_area", "min_visibility", "min_width", "min_height", "max_accept_ratio"
    return {name: getattr(processor.params, name) for name in names}


def _points_of(objects: Objects, size: Size) -> Array:
    """The probes, then every keypoint, then every corner."""
    columns = (column for column in (objects.keypoints, objects.corners) if column is not None)
    labelled = (column[..., :2].reshape(-1, 2) for column in columns)
    return np.concatenate([np.floor(_PROBES * size[::-1]), *labelled])


def _trace(points: Array, landed: Array) -> tuple[Array | None, Matrix | None]:
    """Where the points went, unless some were lost or doubled; and by what map, if it is affine."""
    if landed.shape != points.shape:
        return None, None
    matrix, error = _fit(points[: len(_PROBES)], landed[: len(_PROBES)])
    if not error < _AFFINE_ERROR or abs(determinant(matrix)) < 1e-9:
        return landed, None
    if not (keeps_axes(matrix) and min(matrix[0][0], matrix[1][1]) > 0):
        # It mirrors and turns pixel indices, which are half a pixel less than our positions.
        shift = 0.5 - 0.5 * np.array(matrix)[:, :2].sum(axis=1)
        landed, matrix = landed + shift, compose(scaling(1, 1, *shift), matrix)
    return landed, matrix


def _fit(points: Array, landed: Array) -> tuple[Matrix, float]:
    """The nearest affine map, and the most pixels by which it misses."""
    solution, *_ = np.linalg.lstsq(np.column_stack([points, np.ones(len(points))]), landed)
    matrix = as_matrix(np.where(abs(solution.T) < 1e-6, 0, solution.T))
    return matrix, float(abs(map_points(matrix, points) - landed).max())


def _with_points(sample: Sample, landed: Array | None, size: Size) -> Objects:
    if landed is None:
        raise ValueError(
            "a transform lost or repeated keypoints or corners, as a mirrored border does; "
            "use a constant border"
        )
    objects = sample.objects
    probes, landed = np.split(landed, [len(_PROBES)])
    if objects.keypoints is not None:
        count = objects.keypoints[..., 0].size
        keypoints = objects.keypoints.copy()
        keypoints[..., :2] = landed[:count].reshape(*keypoints.shape[:2], 2)
        if determinant(_fit(_PROBES, probes)[0]) < 0:
            if not can_mirror(sample):
                raise ValueError(
                    "a transform mirrored the image, but the dataset does not pair its left and "
                    "right keypoints; leave the flip out"
                )
            keypoints = keypoints[:, list(sample.flip_order) or slice(None)]
        objects, landed = (
            objects.replace(keypoints=keypoints_within(keypoints, size)),
            landed[count:],
        )
    if objects.corners is not None:
        corners, _ = cut_rectangles(as_rectangles(landed.reshape(-1, 4, 2)), size)
        objects = objects.replace(corners=corners)
    return objects


def _library() -> Any:
    # Otherwise its import asks the internet for a newer version, in every worker.
    os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")
    try:
        import albumentations
    except ImportError:
        raise ValueError("Albumentations is missing; run `pip install albumentations`") from None
    return albumentations


def _build(library: Any, step: object) -> Any:
    if not isinstance(step, dict) or len(step) != 1:
        raise ValueError(f"write each transform as `Name: {{arguments}}`, got {step}")
    [(name, given)] = step.items()
    kinds = library.BasicTransform, library.BaseCompose
    known = {n: v for n, v in vars(library).items() if inspect.isclass(v) and issubclass(v, kinds)}
    if name in _NOT_PICTURES:
        raise ValueError(f"leave out {name}; the recipe's `image` section makes the tensor")
    if name not in known:
        raise ValueError(f"Albumentations has no transform {name!r}{_nearest(name, known)}")
    arguments, accepted = dict(given or {}), inspect.signature(known[name]).parameters
    # Albumentations only warns about an unknown argument, and then runs with the default.
    if unknown := [key for key in arguments if key not in accepted]:
        raise ValueError(f"{name} has no argument {unknown[0]!r}{_nearest(unknown[0], accepted)}")
    if "fill_mask" in accepted and accepted["fill_mask"].default == 0:
        arguments.setdefault("fill_mask", IGNORE)  # 0 would label the padding as the first class.
    if "transforms" in arguments:
        arguments["transforms"] = [_build(library, inner) for inner in arguments["transforms"]]
    try:
        return known[name](**arguments)
    except (TypeError, ValueError) as error:
        fact = " ".join(str(error).split("[type=")[0].split())
        raise ValueError(f"{name} refuses its arguments: {fact}") from None


def _nearest(name: object, known: Iterable[str]) -> str:
    matches = get_close_matches(str(name), list(known), n=1)
    return f"; did you mean {matches[0]!r}?" if matches else ""
