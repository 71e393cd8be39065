"""What the views draw and count: one image with whatever labels it has."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ._sample import NO_OBJECTS, Array, Objects, Replaceable, Sample, Size

_UNKNOWN_SIZE = (256, 256)


@dataclass(frozen=True, eq=False)
class Scene(Replaceable):
    """Like a `Sample`, but any part may be missing, as a recipe can leave out any field."""

    key: str
    image: Array | None
    objects: Objects = NO_OBJECTS
    """In the pixels of `frame`. A class of -1 is one that was not stored."""
    mask: Array | None = None
    text: str | None = None
    label: int = -1
    stated_size: Size | None = None
    """What other fields say about an image that was not stored."""
    label_weights: Mapping[int, float] = field(default_factory=dict)
    """All of its classes, if it may have several. `label` is then the heaviest."""

    @property
    def size(self) -> Size | None:
        pixels = self.mask if self.image is None else self.image
        return self.stated_size if pixels is None else (pixels.shape[0], pixels.shape[1])

    @property
    def frame(self) -> Size:
        return self.size or _UNKNOWN_SIZE


def scene_of(sample: Sample) -> Scene:
    text = sample.text or None
    scene = Scene(sample.key, sample.image, sample.objects, sample.mask, text)
    return with_classes(scene, sample.label_weights)


def with_classes(scene: Scene, weights: Mapping[int, float]) -> Scene:
    heaviest = max(weights, key=weights.__getitem__, default=-1)
    return scene.replace(label=heaviest, label_weights=weights)


def in_pixels(fractions: Array, scene: Scene) -> Array:
    """Boxes that were stored as fractions of the image."""
    height, width = scene.frame
    return np.asarray(fractions * (width, height, width, height))
