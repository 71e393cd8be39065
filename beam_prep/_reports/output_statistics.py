"""Counting what an output holds, from a sample of its batches that is bounded in every way."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from .._output.reader import StoredOutput
from ..transforms._sample import Array, Size
from ..transforms._scene import Scene
from .drawing import mask_classes
from .scenes import SceneReader

MOST_SAMPLES = 5000
MOST_PIXELS = 200_000_000
MOST_SECONDS = 20
_MOST_BOXES = 200_000


@dataclass
class Statistics:
    samples: int = 0
    pixels: int = 0
    classes: Counter[int] = field(default_factory=Counter)
    """Boxes, mask pixels or images, as `class_unit` says."""
    class_unit: str = ""
    sizes: Counter[Size] = field(default_factory=Counter)
    box_sides: list[list[float]] = field(default_factory=list)
    """Width, height and class, where the size of the image is known."""
    box_counts: list[int] = field(default_factory=list)
    label_lengths: list[int] = field(default_factory=list)
    characters: Counter[str] = field(default_factory=Counter)
    levels: Array = field(default_factory=lambda: np.zeros((3, 256)))
    """The histograms of red, green and blue."""

    def add(self, scene: Scene) -> None:
        self.samples += 1
        self.pixels += scene.frame[0] * scene.frame[1]
        self.box_counts.append(len(objects := scene.objects))
        if scene.size:
            self.sizes[scene.size] += 1
            sides = objects.boxes[:, 2:] - objects.boxes[:, :2]
            self.box_sides += np.column_stack([sides, objects.classes]).tolist()
        if scene.image is not None:
            for channel, counts in enumerate(self.levels):
                counts += cv2.calcHist([scene.image], [channel], None, [256], [0, 256]).ravel()
        if scene.text is not None:
            self.label_lengths.append(len(scene.text))
            self.characters.update(scene.text)
        if scene.mask is not None:
            self._count("pixels", mask_classes(scene.mask))
        elif scene.label >= 0:
            self._count("images", [scene.label])
        elif known := [number for number in objects.classes.tolist() if number >= 0]:
            self._count("boxes", known)

    def _count(self, unit: str, found: Any) -> None:
        self.class_unit = unit
        self.classes.update(found)

    @property
    def is_full(self) -> bool:
        return (
            self.samples >= MOST_SAMPLES
            or self.pixels >= MOST_PIXELS
            or len(self.box_sides) >= _MOST_BOXES
        )


def survey(
    stored: StoredOutput, reader: SceneReader, show: Callable[[int, int, Scene], None]
) -> Statistics:
    """`show` is handed each scene, after its batch's number and its place in that batch."""
    statistics, deadline = Statistics(), time.monotonic() + MOST_SECONDS
    for number, slot, scene in _scenes(stored, reader):
        statistics.add(scene)
        show(number, slot, scene)
        if statistics.is_full or time.monotonic() > deadline:
            break
    return statistics


def _scenes(stored: StoredOutput, reader: SceneReader) -> Iterator[tuple[int, int, Scene]]:
    # At random, because an unshuffled output is often sorted by class or by place.
    batches = stored.manifest.layout.batches
    chosen = np.random.default_rng(0).choice(batches, min(batches, MOST_SAMPLES), replace=False)
    for number in chosen.tolist():
        for slot, scene in enumerate(reader.scenes(stored.batch(number))):
            yield number, slot, scene


def moments(counts: Array, values: Array) -> tuple[float, float]:
    """The mean and standard deviation of `values` that occur `counts` times."""
    mean = np.average(values.astype(float), weights=counts)
    return float(mean), float(np.average((values - mean) ** 2, weights=counts) ** 0.5)
