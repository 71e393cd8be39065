"""A JPEG that is decoded when its pixels are wanted: at a reduced scale, and as far as needed."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import simplejpeg

from .._errors import BadSample, SampleError
from ..transforms._deferred import Deferred, Window
from ..transforms._sample import Array
from .images import Decoded, decode_image, jpeg_header

REDUCTIONS = 1, 2, 4, 8
"""The scales in between take longer than the whole."""
_SMALLEST_SIDE = 64
"""Smaller images are never reduced: several scales could give them the same width."""
_BLOCK = 8
_WORTH_SKIPPING = 16
"""Rows."""
_SEQUENTIAL, _RESTARTS, _SCAN = (0xC0, 0xC1), 0xDD, 0xDA
_END = b"\xff\xd9"
_HOLE = bytes(256)
"""What a failed copy or download leaves in a file."""


def open_image(
    data: bytes, name: str, key: str, bits: int | None = None, max_pixels: int | None = None
) -> Decoded:
    """As `decode_image`, but of an ordinary JPEG only the header is read yet."""
    header = jpeg_header(data, name, max_pixels)
    if header is None:
        return decode_image(data, name, bits, max_pixels)
    picture = Jpeg(data, name, key, header.size)
    return Decoded(picture, header.orientation, "jpeg", header.is_plain)


class Jpeg(Deferred):
    """Damage is raised as a `SampleError` with `key`."""

    is_shared = False
    """Whether several samples draw on it, so that what is decoded is worth keeping."""
    may_stop_early = False
    """Whether to leave unread the rows that are not needed, and any damage that only they show."""

    def __init__(self, data: bytes, name: str, key: str, size: tuple[int, int]) -> None:
        self.size = size
        if min(size) >= _SMALLEST_SIDE:
            self.reductions = REDUCTIONS
        self._data, self._name, self._key = data, name, key
        self._is_regular: bool | None = None
        self._kept: dict[int, Array] = {}

    def _make(self) -> Array:
        return self._kept[1] if 1 in self._kept else self._decode(1)

    def read(self, reduction: int, window: Window) -> Array:
        if reduction == 1 and self._image is not None:
            return self._image
        if self.is_shared:
            if reduction not in self._kept:
                self._kept[reduction] = self._decode(reduction)
            return self._kept[reduction]
        if self.may_stop_early and (top := self._decode_top(reduction, window[2])) is not None:
            return top
        return self._decode(reduction)

    def check(self) -> bool:
        if self._is_regular is None:
            self._decode(8, "GRAY")  # The cheapest way through all of the data.
        return bool(self._is_regular)

    def _decode(self, reduction: int, colours: str = "RGB") -> Array:
        try:
            pixels = self._call_decoder(self._data, reduction, colours)
        except ValueError:
            with self._named():
                # It tells damage from the faults that leave every pixel in place.
                whole = decode_image(self._data, self._name, None, self.size[0] * self.size[1])
            self._is_regular = False
            if reduction == 1:
                return whole.pixels
            return self._call_decoder(self._data, reduction, colours, strict=False)
        self._is_regular = True
        return pixels

    def _decode_top(self, reduction: int, rows: int) -> Array | None:
        """None if that saves nothing, or if the file shows any sign of damage.

        The decoder is told that the image ends there. It then skips to the next marker, which
        must be the file's last, and complains of the bytes that were left over.
        """
        # Two rows more, because chroma is blended with that of the next row.
        data, height = self._data, ((rows + 2) * reduction // _BLOCK + 1) * _BLOCK
        if height + _WORTH_SKIPPING > self.size[0] or not data.endswith(_END):
            return None
        if (at := _height_offset(data)) is None or data.find(_HOLE, at) >= 0:
            return None
        shortened = bytearray(data)
        struct.pack_into(">H", shortened, at, height)
        top = np.empty((height // reduction, -(-self.size[1] // reduction), 3), np.uint8)
        try:
            self._call_decoder(shortened, reduction, "RGB", buffer=top)
        except ValueError as complaint:
            if str(complaint).endswith("extraneous bytes before marker 0xd9"):
                self._is_regular = True
                return top
        return None

    def _call_decoder(
        self, data: bytes | bytearray, reduction: int, colours: str, **options: object
    ) -> Array:
        if reduction > 1:
            options |= {"min_width": -(-self.size[1] // reduction), "min_height": 1}
        pixels: Array = simplejpeg.decode_jpeg(data, colours, **options)
        return pixels

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except BadSample as problem:
            raise SampleError(problem.reason, problem.detail, self._key) from problem


def _height_offset(data: bytes) -> int | None:
    """Where the height is stated, in a file whose rows all follow each other in one run of data."""
    position, frame = 2, None
    while position + 5 <= len(data) and data[position] == 0xFF:
        marker = data[position + 1]
        if marker in _SEQUENTIAL:
            frame = position
        elif marker == _RESTARTS:
            return None
        elif marker == _SCAN:
            has_all_components = frame is not None and data[position + 4] == data[frame + 9]
            return frame + 5 if frame and has_all_components else None
        position += 2 + int.from_bytes(data[position + 2 : position + 4])
    return None
