"""An Albumentations pipeline as one operation."""

import inspect
import os
import threading
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np

from .._kernels.boxes import drop_small
from .._kernels.segments import segment_bitmap
from .._sample import IGNORE, Sample, segment_column

_NOT_PICTURES = ("Normalize", "ToFloat", "ToTensorV2")


@dataclass(frozen=True)
class Albumentations:
    """Run Albumentations `transforms`, each `Name: {arguments}`, seeded from the sample's draws.

    The mask and the boxes follow the image. Polygons become bitmaps. Where a transform pads, the
    mask is filled with the ignored id, unless `fill_mask` says otherwise.
    """

    transforms: tuple[dict[str, dict[str, Any] | None], ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "_per_thread", threading.local())
        self._pipeline()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.transforms,)

    def _pipeline(self) -> Any:
        # A pipeline holds its generator, so threads cannot share one.
        state = vars(vars(self)["_per_thread"])
        if not state:
            library = _library()
            boxes = library.BboxParams("pascal_voc", label_fields=["rows"], clip=True)
            steps = [_build(library, step) for step in self.transforms]
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Got processor for bboxes")
                state["pipeline"] = library.Compose(steps, bbox_params=boxes)
        return state["pipeline"]

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        pipeline = self._pipeline()
        pipeline.set_random_seed(int(rng.integers(2**32)))
        objects = drop_small(sample).objects
        targets = {"image": sample.image, "bboxes": objects.boxes}
        if sample.mask is not None:
            targets["mask"] = sample.mask
        if outlined := any(len(segment) for segment in objects.segments):
            targets["masks"] = np.stack([segment_bitmap(s, sample.size) for s in objects.segments])
        result = pipeline(**targets, rows=list(range(len(objects))))
        rows = np.asarray(result["rows"], int)
        moved = np.asarray(result["bboxes"], np.float64).reshape(-1, 4)
        objects = objects[rows].replace(boxes=moved, areas=np.full(len(rows), np.nan))
        if outlined:
            # Padding, which is filled with another value, belongs to no object.
            bitmaps = [(result["masks"][row] == 1).astype(np.uint8) for row in rows]
            objects = objects.replace(segments=segment_column(bitmaps))
        return sample.replace(image=result["image"], mask=result.get("mask"), objects=objects)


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
