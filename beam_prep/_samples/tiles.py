"""Cutting a window's pixels from its image: those of a tile, or of an object's crop."""

import re
import threading
from collections.abc import Callable

import numpy as np

from .._codecs import documents
from .._errors import BadSample
from .._model.reference import File, Reference, Window
from .._storage import paths
from ..transforms._affine import invert, scaling
from ..transforms._deferred import part_of
from ..transforms._kernels import quads
from ..transforms._kernels.geometry import way_back
from ..transforms._sample import Array, Original, Sample, Size

_CUT_KEY = re.compile(r"(.*?)(?:_y\d{5,}_x\d{5,}|(_object\d{5,}))+(\.\w+)?", re.DOTALL)
_FILE_NUMBER = re.compile(r"^\d{9}_")


class _LastPicture(threading.local):
    source: object = None
    sample: Sample | None = None


_last = _LastPicture()


def last_picture(source: object, open: Callable[[], Sample]) -> Sample:
    """The windows of an image follow each other unless they are shuffled, so it is opened once."""
    if _last.sample is None or _last.source != source:
        _last.sample = None  # Let go of first, so that two scenes are never held.
        _last.source, _last.sample = source, open()
    return _last.sample


def read_on_demand(file: File, limit: int) -> Callable[[], bytes]:
    return lambda: documents.read_later(file, limit)()


def blank(size: Size) -> Array:
    """An image that takes no memory, for when only its size matters."""
    return np.broadcast_to(np.uint8(0), (*size, 3))


def window_suffix(window: Window) -> str:
    """Padded, so that an image's tiles sort row by row, and its crops as their objects do."""
    if window.number:
        return f"_object{window.number:05d}"
    return f"_y{window.top:05d}_x{window.left:05d}"


def picture_of(key: str) -> str | None:
    """For the key of a tile or a crop, or a file that it was written to: its image's name."""
    if not ("_object" in key or "_x" in key) or not (match := _CUT_KEY.fullmatch(key)):
        return None
    picture, is_crop, is_file = match.groups()
    # The crops of one image lie in the folders of their several classes.
    return _FILE_NUMBER.sub("", paths.name(picture)) if is_crop and is_file else picture


def cut(picture: Sample, reference: Reference, window: Window) -> Sample:
    """The pixels are copied, so that a window does not keep its scene in memory."""
    size = window.height, window.width
    part = window.top, window.left, window.top + window.height, window.left + window.width
    if window.corners:
        corners = np.reshape(window.corners, (4, 2))
        image = quads.straightened(picture.image, corners, size)
        move = invert(quads.nearest_affine(corners, size))
    else:
        image = part_of(picture._picture, part).copy()
        move = scaling(1, 1, -window.left, -window.top)
    if image.shape[:2] != size:
        fact = "is not of the size that its header states; save it again"
        raise BadSample("corrupt_image", f"{reference.image.path} {fact}")
    format = picture.original.format if picture.original else ""
    name = paths.name(reference.image.path)
    return picture.replace(
        key=reference.key,
        image=image,
        mask=None if picture._mask is None else part_of(picture._mask, part).copy(),
        label=reference.label,
        labels=reference.labels,
        text=reference.text,
        metadata=reference.metadata,
        image_id=reference.image_id,
        file_name=paths.stem(name) + window_suffix(window) + paths.suffix(name),
        original=Original(blank(picture.original_size), format, b"", is_plain=False),
        to_original=way_back(picture, move),
    )
