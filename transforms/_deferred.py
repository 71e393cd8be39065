"""Pixels that are made only when someone looks at them."""

from typing import Any

from numpy.typing import NDArray

Window = tuple[int, int, int, int]
"""Top, left, bottom and right, in whole pixels. The last two lie just outside it."""


class Deferred:
    """Says what an image will be. Its pixels follow from that alone, whoever asks, and when."""

    size: tuple[int, int]
    reductions: tuple[int, ...] = (1,)
    """The factors by which `read` can shrink it for less than the cost of the whole."""
    _image: NDArray[Any] | None = None

    def image(self) -> NDArray[Any]:
        """(height, width, 3) uint8 RGB, or a mask's (height, width) ids. It is made once."""
        if self._image is None:
            self._image = self._make()
            self._image.setflags(write=False)  # Copies of the sample share it.
        return self._image

    def _make(self) -> NDArray[Any]:
        raise NotImplementedError

    def read(self, reduction: int, window: Window) -> NDArray[Any]:
        """The image as shrunk by one of `reductions`, of which only `window` need be right.

        The array has the full width, and at least the rows down to the window's last. The window
        is not empty, and lies inside the shrunk image.
        """
        return self.image()

    def check(self) -> bool:
        """Raise if its file is damaged. False if the file is only irregular."""
        return True


Picture = NDArray[Any] | Deferred


def pixels_of(picture: Picture) -> NDArray[Any]:
    return picture.image() if isinstance(picture, Deferred) else picture


def last_look(picture: Picture) -> NDArray[Any]:
    """As `pixels_of`, but they are not kept, so the next image can have their memory."""
    if isinstance(picture, Deferred) and picture._image is None:
        return picture._make()
    return pixels_of(picture)


def read_window(picture: Picture, window: Window, reduction: int = 1) -> NDArray[Any]:
    """As `Deferred.read`."""
    return picture.read(reduction, window) if isinstance(picture, Deferred) else picture


def part_of(picture: Picture, window: Window, reduction: int = 1) -> NDArray[Any]:
    """The pixels of `window`, as far as it lies in the image. No others need be made."""
    (top, left, bottom, right), (height, width) = window, reduced_size(picture, reduction)
    bottom, right = min(bottom, height), min(right, width)
    window = (top, left, bottom, right) if top < bottom and left < right else (0, 0, 1, 1)
    return read_window(picture, window, reduction)[top:bottom, left:right]


def reduced_size(picture: Picture, reduction: int) -> tuple[int, int]:
    height, width = size_of(picture)
    return -(-height // reduction), -(-width // reduction)


def size_of(picture: Picture) -> tuple[int, int]:
    return picture.size if isinstance(picture, Deferred) else (picture.shape[0], picture.shape[1])


def is_same(earlier: Picture, picture: Picture) -> bool:
    """Whether `picture` is `earlier` itself, or the very array that was made from it."""
    return picture is earlier or (isinstance(earlier, Deferred) and picture is earlier._image)


class PixelsField:
    """A dataclass field that may be given a `Deferred`, and always reads as an array.

    What it was given is in the attribute `_picture`.
    """

    def __get__(self, instance: Any, owner: type | None = None) -> NDArray[Any]:
        if instance is None:
            raise AttributeError  # This tells dataclasses that there is no default.
        return pixels_of(instance._picture)

    def __set__(self, instance: object, picture: Picture) -> None:
        vars(instance)["_picture"] = picture


class MaskField:
    """As `PixelsField`, in `_mask`. It may be None, as it is by default."""

    def __get__(self, instance: Any, owner: type | None = None) -> NDArray[Any] | None:
        mask = None if instance is None else instance._mask
        return None if mask is None else pixels_of(mask)

    def __set__(self, instance: object, mask: Picture | None) -> None:
        vars(instance)["_mask"] = mask
