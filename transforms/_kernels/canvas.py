"""An image as a list of things to do, so that only the work that reaches the output is done.

Moves are multiplied into one matrix for each source, and changes of colour wait for the pixels
that are kept. A move by whole pixels, a mirror and a quarter turn change no pixel's value.
"""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from .._affine import IDENTITY, Box, Matrix, compose, invert, keeps_axes, map_box, swaps_axes
from .._deferred import Deferred, Picture, size_of
from .._sample import Array, Size
from .resample import SLACK, Kernel
from .warping import Patch, warp_image

Colour = tuple[int, int, int]
Recolouring = Callable[[Array], Array]
"""Gives each pixel a colour that depends on its own colour alone."""

_HEADROOM = {1: 0, 2: 1.5, 4: 1.5, 8: 2}
"""For each reduction, how many times the wanted resolution it must leave. At an eighth, a JPEG
gives only the means of its blocks, which alias more."""


class Layer(Struct, frozen=True, eq=False):
    source: Picture
    matrix: Matrix
    """From the source to the canvas."""
    window: Box
    """The part of the source that no crop has cut off."""
    changes: tuple[Recolouring, ...] = ()
    reduction: int | None = None
    """Set where several canvases should share one decoding of the source."""
    kernel: Kernel = "bilinear"


class Canvas(Deferred):
    def __init__(self, size: Size, layers: Sequence[Layer], fill: Colour | None = None) -> None:
        """`fill` is None if the layers cover all of it."""
        self.size, self.layers, self.fill = size, tuple(layers), fill

    def _make(self) -> Array:
        patches = [patch for layer in self.layers if (patch := _draw(layer, self.size))]
        if len(patches) == 1 and patches[0].covers(self.size):
            return patches[0].pixels
        image = filled(self.size, self.fill or (0, 0, 0))
        for patch in patches:
            patch.paste_on(image)
        return image

    def check(self) -> bool:
        sources = [layer.source for layer in self.layers if isinstance(layer.source, Deferred)]
        return all(source.check() for source in sources)


def filled(size: Size, colour: Colour) -> Array:
    image = np.empty((*size, 3), np.uint8)
    # Filling by rows is many times faster than broadcasting one pixel.
    image[:] = np.full((size[1], 3), colour, np.uint8)
    return image


def moved(picture: Picture, matrix: Matrix, size: Size, fill: Colour = (0, 0, 0)) -> Canvas:
    """`picture` under `matrix`, on a canvas of `size` whose uncovered parts are `fill`."""
    canvas = _as_canvas(picture)
    if _contains(_frame(canvas.size), map_box(invert(matrix), _frame(size))):
        return Canvas(size, _moved_layers(canvas.layers, matrix), canvas.fill)
    return joined([(canvas, matrix)], size, fill)


def joined(parts: Sequence[tuple[Picture, Matrix]], size: Size, fill: Colour) -> Canvas:
    """Several images, each under its matrix, on one canvas."""
    layers = []
    for picture, matrix in parts:
        layers += _moved_layers(_cut_layers(_as_canvas(picture), fill), matrix)
    return Canvas(size, layers, fill)


def recoloured(picture: Picture, change: Recolouring) -> Canvas:
    canvas = _as_canvas(picture)
    layers = [replace(layer, changes=(*layer.changes, change)) for layer in canvas.layers]
    if canvas.fill is None:
        return Canvas(canvas.size, layers)
    red, green, blue = change(np.array([[canvas.fill]], np.uint8)).ravel().tolist()
    return Canvas(canvas.size, layers, (red, green, blue))


def with_kernel(picture: Picture, kernel: Kernel) -> Canvas:
    """The same, for the next move to resample with `kernel`. An earlier resampling stays apart."""
    canvas = _as_canvas(picture)
    is_resampled = not all(_keeps_pixels(layer.matrix) for layer in canvas.layers)
    if is_resampled:
        canvas = Canvas(canvas.size, [_whole(canvas)])
    layers = [replace(layer, kernel=kernel) for layer in canvas.layers]
    return Canvas(canvas.size, layers, canvas.fill)


def at_present_detail(picture: Picture) -> Canvas:
    """The same, with its sources decoded for its present size, whatever zoom follows."""
    canvas = _as_canvas(picture)
    layers = [replace(layer, reduction=_reduction(layer)) for layer in canvas.layers]
    return Canvas(canvas.size, layers, canvas.fill)


def _as_canvas(picture: Picture) -> Canvas:
    if isinstance(picture, Canvas):
        return picture
    return Canvas(size_of(picture), [_whole(picture)])


def _whole(picture: Picture) -> Layer:
    return Layer(picture, IDENTITY, _frame(size_of(picture)))


def _frame(size: Size) -> Box:
    return 0, 0, size[1], size[0]


def _keeps_pixels(matrix: Matrix) -> bool:
    """Whether it only mirrors, turns by quarters and shifts."""
    (a, b, _), (d, e, _) = matrix
    return {a, b, d, e} <= {-1, 0, 1}


def _contains(outer: Box, inner: Box) -> bool:
    (left, top, right, bottom), (x1, y1, x2, y2) = outer, inner
    return min(x1 - left, y1 - top, right - x2, bottom - y2) > -SLACK


def _moved_layers(layers: Sequence[Layer], matrix: Matrix) -> list[Layer]:
    return [replace(layer, matrix=compose(matrix, layer.matrix)) for layer in layers]


def _cut_layers(canvas: Canvas, fill: Colour) -> list[Layer]:
    """Layers that show nothing beyond the canvas's edges, and can lie on `fill`."""
    if canvas.fill not in (None, fill):
        return [_whole(canvas)]
    frame, layers = _frame(canvas.size), []
    for layer in canvas.layers:
        if _contains(frame, map_box(layer.matrix, layer.window)):
            layers.append(layer)
        elif keeps_axes(layer.matrix) or swaps_axes(layer.matrix):
            (x1, y1, x2, y2), old = map_box(invert(layer.matrix), frame), layer.window
            window = max(x1, old[0]), max(y1, old[1]), min(x2, old[2]), min(y2, old[3])
            if window[0] < window[2] and window[1] < window[3]:
                layers.append(replace(layer, window=window))
        else:  # The edges run aslant through the source, so no window can stand for them.
            return [_whole(canvas)]
    return layers


def _reduction(layer: Layer) -> int:
    if layer.reduction is not None:
        return layer.reduction
    if not isinstance(layer.source, Deferred):
        return 1
    (a, b, _), (d, e, _) = layer.matrix
    zoom = max(a * a + d * d, b * b + e * e) ** 0.5
    return max([n for n in layer.source.reductions if n * zoom * _HEADROOM[n] <= 1])


def _draw(layer: Layer, size: Size) -> Patch | None:
    patch = warp_image(
        layer.source, layer.matrix, layer.window, size, _reduction(layer), layer.kernel
    )
    if patch is None:
        return None
    pixels = patch.pixels
    for change in layer.changes:
        pixels = change(pixels)
    return Patch(pixels, patch.top, patch.left, patch.shown)
