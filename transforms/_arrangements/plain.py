"""Arrangements with one label, or none, for each picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from .._kernels.geometry import Placement, reframe
from .._kernels.memory import empty_field
from .._sample import Sample
from .._scene import Scene
from .base import Arrangement, Columns, Context, Field, Need, value_at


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
    """`image`, and the mask as `label`."""

    dtype: Literal["int32", "int64"] = "int64"

    def needs(self) -> frozenset[Need]:
        return frozenset({"mask"})

    def fields(self) -> dict[str, Field]:
        return {"label": Field(self.dtype)}

    def __call__(self, samples: Sequence[Sample], context: Context) -> Columns:
        if any(sample.size != context.canvas for sample in samples):
            # The image tensor was resized or padded, so the masks must be too.
            samples = [_as_tensor(sample, context) for sample in samples]
        labels = empty_field((len(samples), *context.canvas), self.dtype)
        for slot, sample in zip(labels, samples, strict=True):
            if sample.mask is None:
                raise ValueError(f"{sample.key} has no mask")
            slot[:] = sample.mask
        return {"label": labels}

    def to_scene(self, scene: Scene, columns: Columns, slot: int, context: Context) -> Scene:
        return scene.replace(mask=value_at(columns, "label", slot))


def _as_tensor(sample: Sample, context: Context) -> Sample:
    return reframe(
        sample, Placement(context.tensor.zoom(sample.size)[1], context.canvas), filter="fast"
    )


@dataclass(frozen=True)
class Classification(Arrangement):
    """`image`, and its position in the class list as `label`; -1 in a padding slot."""

    def needs(self) -> frozenset[Need]:
        return frozenset({"label"})

    def fields(self) -> dict[str, Field]:
        return {"label": Field("int64")}

    def __call__(self, samples: Sequence[Sample], context: Context) -> Columns:
        return self._collate([{"label": sample.label} for sample in samples])

    def to_scene(self, scene: Scene, columns: Columns, slot: int, context: Context) -> Scene:
        return scene.replace(label=int(value_at(columns, "label", slot, -1)))
