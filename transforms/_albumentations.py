"""An Albumentations pipeline as one operation."""

import os
import threading
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ._boxes import drop_small
from ._sample import Sample, segment_column
from ._segments import segment_bitmap


@dataclass(frozen=True)
class Albumentations:
    """Run Albumentations `transforms`, each `Name: {arguments}`, seeded from the sample's draws.

    The mask and the boxes follow the image. Polygons become bitmaps.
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
        objects = replace(objects[rows], boxes=moved, areas=np.full(len(rows), np.nan))
        if outlined:
            bitmaps = [np.ascontiguousarray(result["masks"][row]) for row in rows]
            objects = replace(objects, segments=segment_column(bitmaps))
        return sample.replace(image=result["image"], mask=result.get("mask"), objects=objects)


def _library() -> Any:
    # Otherwise its import asks the internet for a newer version, in every worker.
    os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")
    try:
        import albumentations
    except ImportError:
        raise ValueError("Albumentations is missing; run `pip install albumentations`") from None
    return albumentations


def _build(library: Any, step: dict[str, dict[str, Any] | None]) -> Any:
    if len(step) != 1:
        raise ValueError(f"write each transform as `Name: {{arguments}}`, got {step}")
    [(name, given)] = step.items()
    if not hasattr(library, name):
        raise ValueError(f"Albumentations has no transform {name!r}")
    arguments = dict(given or {})
    if "transforms" in arguments:
        arguments["transforms"] = [_build(library, inner) for inner in arguments["transforms"]]
    return getattr(library, name)(**arguments)
