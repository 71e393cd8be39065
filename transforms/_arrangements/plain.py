"""Arrangements with one label, or none, for each image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from .._kernels.geometry import Placement, reframe
from .._kernels.memory import empty_field
from .._sample import Array, Sample
from .._scene import Scene, with_classes
from .base import (
    ORIGIN_FIELDS,
    Arrangement,
    Columns,
    Context,
    Field,
    Need,
    origin_columns,
    value_at,
)


@dataclass(frozen=True)
class ImageOnly(Arrangement):
    """Just `image`; with `label_path`, also the path of the mask, which is not opened."""

    label_path: bool = False

    def fields(self) -> dict[str, Field]:
        return {"label_path": Field("str", nesting=1)} if self.label_path else {}

    def __call__(self, samples: Sequence[Sample], context: Context) -> Columns:
        return self._collate([{"label_path": sample.mask_path} for sample in samples])


@dataclass(frozen=True)
class Segmentation(Arrangement):
    """`image`, and the mask as `label`.

    `origin` adds `image_id`, `original_size` and `to_original`. Without `labels`, it takes images
    that have no mask.
    """

    dtype: Literal["int32", "int64"] = "int64"
    origin: bool = False
    labels: bool = True

    def needs(self) -> frozenset[Need]:
        return frozenset({"mask"} if self.labels else ())

    def fields(self) -> dict[str, Field]:
        label = {"label": Field(self.dtype)} if self.labels else {}
        return label | (ORIGIN_FIELDS if self.origin else {})

    def __call__(self, samples: Sequence[Sample], context: Context) -> Columns:
        columns = origin_columns(samples, context) if self.origin else {}
        if not self.labels:
            return columns
        if not context.tensor.stacked:
            raise ValueError(
                "masks need one size; leave `stacked: false` out of the `image` section"
            )
        if any(sample.size != context.canvas for sample in samples):
            # The image tensor was resized or padded, so the masks must be too.
            samples = [_as_tensor(sample, context) for sample in samples]
        labels = empty_field((len(samples), *context.canvas), self.dtype)
        for slot, sample in zip(labels, samples, strict=True):
            if sample.mask is None:
                raise ValueError(f"{sample.key} has no mask")
            slot[:] = sample.mask
        return columns | {"label": labels}

    def to_scene(self, scene: Scene, columns: Columns, slot: int, context: Context) -> Scene:
        return scene.replace(mask=value_at(columns, "label", slot))


def _as_tensor(sample: Sample, context: Context) -> Sample:
    return reframe(
        sample, Placement(context.tensor.zoom(sample.size)[1], context.canvas), filter="fast"
    )


@dataclass(frozen=True)
class Classification(Arrangement):
    """`image`, and its position in the class list as `label`; -1 in a padding slot.

    `label` is float32 (batch, classes) instead, with zeros for padding, if it is `soft`, if it has
    `smoothing`, if samples are mixed, and for a multi-label dataset. Label smoothing takes that
    share from the true class and spreads it over all; with several labels it moves each value
    towards a half. `origin` adds `image_id`, `original_size` and `to_original`. Without `labels`,
    it takes images that have no class.
    """

    soft: bool = False
    smoothing: float = 0
    origin: bool = False
    labels: bool = True

    def __post_init__(self) -> None:
        if not 0 <= self.smoothing < 1:
            raise ValueError(f"smoothing must be at least 0 and below 1, got {self.smoothing}")

    def needs(self) -> frozenset[Need]:
        return frozenset({"label"} if self.labels else ())

    def for_several_labels(self) -> Arrangement:
        return replace(self, soft=True)

    def fields(self) -> dict[str, Field]:
        dtype = "float32" if self.soft or self.smoothing else "int64"
        label = {"label": Field(dtype)} if self.labels else {}
        return label | (ORIGIN_FIELDS if self.origin else {})

    def __call__(self, samples: Sequence[Sample], context: Context) -> Columns:
        columns = origin_columns(samples, context) if self.origin else {}
        if self.labels and (self.soft or self.smoothing):
            columns["label"] = self._soft_labels(samples, context)
        elif self.labels:
            columns["label"] = np.array([sample.label for sample in samples], np.int64)
        return columns

    def _soft_labels(self, samples: Sequence[Sample], context: Context) -> Array:
        count = len(context.classes)
        floor = self.smoothing / (2 if context.is_multi_label else count)
        labels = np.zeros((len(samples), count), np.float32)
        for sample, row in zip(samples, labels, strict=True):
            row[:] = floor if sample.key else 0
            for label, weight in sample.label_weights.items():
                row[label] = floor + (1 - self.smoothing) * weight
        return labels

    def to_scene(self, scene: Scene, columns: Columns, slot: int, context: Context) -> Scene:
        label = value_at(columns, "label", slot, -1)
        if not np.ndim(label):
            return scene.replace(label=int(label))
        # A report does not know which of the two kinds of smoothing it was.
        is_single = abs(label.sum() - 1) < 1e-4
        weights = (label - self.smoothing / (len(label) if is_single else 2)) / (1 - self.smoothing)
        shown = np.flatnonzero(weights > 1e-4).tolist()
        return with_classes(scene, {number: float(weights[number]) for number in shown})
