"""Cutting a tile's pixels from its picture."""

import threading
from collections.abc import Callable

import numpy as np

from .._codecs import documents
from .._errors import BadSample
from .._model.reference import File, Reference, Window
from .._storage import paths
from ..transforms._affine import scaling
from ..transforms._kernels.geometry import way_back
from ..transforms._sample import Array, Original, Sample, Size


class _LastPicture(threading.local):
    source: object = None
    sample: Sample | None = None


_last = _LastPicture()


def last_picture(source: object, open: Callable[[], Sample]) -> Sample:
    """The tiles of a picture follow each other unless they are shuffled, so it is opened once."""
    if _last.sample is None or _last.source != source:
        _last.sample = None  # Let go of first, so that two scenes are never held.
        _last.source, _last.sample = source, open()
    return _last.sample


def read_on_demand(file: File, limit: int) -> Callable[[], bytes]:
    return lambda: documents.read_later(file, limit)()


def blank(size: Size) -> Array:
    """A picture that takes no memory, for when only its size matters."""
    return np.broadcast_to(np.uint8(0), (*size, 3))


def tile_suffix(window: Window) -> str:
    """Padded, so that a picture's tiles sort row by row."""
    return f"_y{window.top:05d}_x{window.left:05d}"


def cut(picture: Sample, reference: Reference, window: Window) -> Sample:
    """The pixels are copied, so that a tile does not keep its scene in memory."""
    image = picture.image[window.pixels].copy()
    if image.shape[:2] != (window.height, window.width):
        fact = "is not of the size that its header states; save it again"
        raise BadSample("corrupt_image", f"{reference.image.path} {fact}")
    format = picture.original.format if picture.original else ""
    name = paths.name(reference.image.path)
    return picture.replace(
        key=reference.key,
        image=image,
        mask=None if picture.mask is None else picture.mask[window.pixels].copy(),
        label=reference.label,
        labels=reference.labels,
        text=reference.text,
        metadata=reference.metadata,
        image_id=reference.image_id,
        file_name=paths.stem(name) + tile_suffix(window) + paths.suffix(name),
        original=Original(blank(picture.original_size), format, b"", is_plain=False),
        to_original=way_back(picture, scaling(1, 1, -window.left, -window.top)),
    )
