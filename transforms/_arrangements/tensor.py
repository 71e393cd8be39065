"""From uint8 images to a model's input tensor, and back."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import cv2
import numpy as np

from .._checks import check_positive, check_side
from .._deferred import Picture, last_look, size_of
from .._kernels.memory import empty_field
from .._sample import Array, Size

_Levels = float | tuple[float, float, float]


@dataclass(frozen=True)
class ImageTensor:
    """How a batch of images becomes one tensor: (value / `divisor` - `mean`) / `std`.

    `mean` and `std` are in the order of `channels`. `rounding` says whether the result is cast to
    float32 `once` or after `each_step`; the two differ in the last bit. A `uint8` tensor is not
    normalised. `short_side` and `long_side` resize the normalised floats, as R-CNN readers do, and
    leave the boxes where they were. With `pad_to`, images may differ in size: zeros fill them out
    to the batch's largest, rounded up to that multiple. Unless they are `stacked`, each image is
    an array of its own size, in a list.
    """

    dtype: Literal["float32", "uint8"] = "float32"
    layout: Literal["chw", "hwc"] = "chw"
    channels: Literal["rgb", "bgr"] = "rgb"
    divisor: float = 255
    mean: _Levels = 0
    std: _Levels = 1
    rounding: Literal["once", "each_step"] = "once"
    short_side: int | None = None
    long_side: int | None = None
    pad_to: int | None = None
    stacked: bool = True

    def __post_init__(self) -> None:
        check_positive(divisor=self.divisor, std=np.min(self.std))
        check_side(short_side=self.short_side, long_side=self.long_side, pad_to=self.pad_to)
        if self.pad_to and not self.stacked:
            raise ValueError("images that are not stacked are not padded; leave out pad_to")

    @cached_property
    def table(self) -> Array:
        """(3, 256): the output for every level of every output channel."""
        levels = np.tile(np.arange(256.0), (3, 1))
        if self.dtype == "uint8":
            return levels.astype(np.uint8)

        def step(values: Array) -> Array:
            return values.astype(np.float32) if self.rounding == "each_step" else values

        mean, std = (np.full(3, value, np.float64)[:, None] for value in (self.mean, self.std))
        return (step(step(levels / self.divisor) - mean) / std).astype(np.float32)

    def zoom(self, size: Size) -> tuple[float, Size]:
        """The factor by which an image of `size` is resized, and its size afterwards."""
        factor = self.short_side / min(size) if self.short_side else 1.0
        if self.long_side and round(factor * max(size)) > self.long_side:
            factor = self.long_side / max(size)
        return factor, (round(factor * size[0]), round(factor * size[1]))

    def canvas(self, sizes: Sequence[Size]) -> Size:
        """The height and width of the tensor for images of `sizes`."""
        zoomed = {self.zoom(size)[1] for size in set(sizes)}
        if self.stacked and self.pad_to is None and len(zoomed) > 1:
            raise ValueError(f"images of different sizes need `pad_to`, got {sorted(zoomed)}")
        multiple = self.pad_to or 1
        height, width = (
            -(-max(sides) // multiple) * multiple for sides in zip(*zoomed, strict=True)
        )
        return height, width

    def stack(self, images: Sequence[Picture], blank: Sequence[bool] = ()) -> Any:
        """The batch's field for `images`, with zeros in the slots marked `blank`."""
        if self.stacked:
            return self._tensor(images, blank)
        return [self._tensor([image], blank[n : n + 1])[0] for n, image in enumerate(images)]

    def _tensor(self, images: Sequence[Picture], blank: Sequence[bool]) -> Array:
        sizes = [size_of(image) for image in images]
        canvas = self.canvas(sizes)
        shape = (3, *canvas) if self.layout == "chw" else (*canvas, 3)
        tensor = empty_field((len(images), *shape), self.dtype)
        for picture, size, slot in zip(images, sizes, tensor, strict=True):
            image = last_look(picture)
            factor, zoomed = self.zoom(size)
            slot = slot.transpose(1, 2, 0) if self.layout == "chw" else slot
            shown = slot[: zoomed[0], : zoomed[1]]
            if factor == 1:
                self._normalise(image, shown)
            else:
                # Resizing plane by plane would be faster, but IPP then rounds some sizes otherwise.
                pixels = np.empty((*size, 3), self.dtype)
                self._normalise_interleaved(image, pixels)
                self._put(cv2.resize(pixels, None, fx=factor, fy=factor), shown)
            if zoomed != canvas:
                slot[zoomed[0] :] = slot[:, zoomed[1] :] = 0
        tensor[np.flatnonzero(blank)] = 0
        return tensor

    def pictures(self, tensor: Array) -> Array:
        """Undo the normalisation: (count, height, width, 3) uint8 RGB."""
        values = tensor.transpose(0, 2, 3, 1) if self.layout == "chw" else tensor
        if self.dtype == "float32":
            values = np.rint((values * self.std + np.asarray(self.mean)) * self.divisor)
        values = values[..., ::-1] if self.channels == "bgr" else values
        return np.ascontiguousarray(values.clip(0, 255), np.uint8)

    def _put(self, pixels: Array, slot: Array) -> None:
        if self.layout == "chw":
            cv2.split(pixels, list(slot.transpose(2, 0, 1)))  # NumPy takes three times as long.
        else:
            slot[:] = pixels

    def _normalise(self, image: Array, slot: Array) -> None:
        """`slot` is (height, width, 3), however it lies in memory."""
        order = -1 if self.channels == "bgr" else 1
        targets = list(slot.transpose(2, 0, 1))
        if self.layout == "hwc":
            self._normalise_interleaved(image, slot)
        elif self.dtype == "uint8":
            cv2.split(image, targets[::order])
        else:
            planes = cv2.split(image)[::order]
            for plane, table, target in zip(planes, self.table, targets, strict=True):
                cv2.LUT(plane, table, target)

    def _normalise_interleaved(self, image: Array, slot: Array) -> None:
        if self.channels == "bgr":
            image = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
        if self.dtype == "uint8":
            slot[:] = image
        else:
            cv2.LUT(image, self._interleaved_table, slot)

    @cached_property
    def _interleaved_table(self) -> Array:
        # OpenCV is faster with one table for all channels.
        same = (self.table == self.table[0]).all()
        return self.table[0] if same else np.ascontiguousarray(self.table.T[None])
