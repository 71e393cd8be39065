"""Pixels that are made only when someone looks at them."""

from typing import Any

from numpy.typing import NDArray


class Deferred:
    """Says what a picture will be. Its pixels follow from that alone, whoever asks, and when."""

    size: tuple[int, int]
    reductions: tuple[int, ...] = (1,)
    """The factors by which `read` can shrink it for less than the cost of the whole."""
    _image: NDArray[Any] | None = None

    def image(self) -> NDArray[Any]:
        """(height, width, 3) uint8 RGB. It is made once."""
        if self._image is None:
            self._image = self._make()
            self._image.setflags(write=False)  # Copies of the sample share it.
        return self._image

    def _make(self) -> NDArray[Any]:
        raise NotImplementedError

    def read(self, reduction: int, rows: int) -> NDArray[Any]:
        """At least the first `rows` rows of the picture as shrunk by one of `reductions`."""
        return self.image()

    def check(self) -> bool:
        """Raise if its file is damaged. False if the file is only irregular."""
        return True


Picture = NDArray[Any] | Deferred


def pixels_of(picture: Picture) -> NDArray[Any]:
    return picture.image() if isinstance(picture, Deferred) else picture


def size_of(picture: Picture) -> tuple[int, int]:
    return picture.size if isinstance(picture, Deferred) else (picture.shape[0], picture.shape[1])


def is_same(earlier: Picture, picture: Picture) -> bool:
    """Whether `picture` is `earlier` itself, or the very array that was made from it."""
    return picture is earlier or (isinstance(earlier, Deferred) and picture is earlier._image)


class PixelsField:
    """A dataclass field that may be given a `Deferred`, and always reads as an array."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type | None = None) -> NDArray[Any]:
        if instance is None:
            raise AttributeError(self._name)  # This tells dataclasses that there is no default.
        return pixels_of(vars(instance)[self._name])

    def __set__(self, instance: object, picture: Picture) -> None:
        vars(instance)[self._name] = picture
