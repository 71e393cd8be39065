"""What the views draw and count: one picture with whatever labels it has."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from ._sample import NO_OBJECTS, Array, Objects, Sample, Size

_UNKNOWN_SIZE = (256, 256)


@dataclass(frozen=True, eq=False)
class Scene:
    """Like a `Sample`, but any part may be missing, as a recipe can leave out any field."""

    key: str
    image: Array | None
    objects: Objects = NO_OBJECTS
    """In the pixels of `frame`. A class of -1 is one that was not stored."""
    mask: Array | None = None
    text: str | None = None
    label: int = -1
    stated_size: Size | None = None
    """What other fields say about a picture that was not stored."""

    @classmethod
    def of(cls, sample: Sample) -> Self:
        text = sample.text or None
        return cls(sample.key, sample.image, sample.objects, sample.mask, text, sample.label)

    @property
    def size(self) -> Size | None:
        pixels = self.mask if self.image is None else self.image
        return self.stated_size if pixels is None else (pixels.shape[0], pixels.shape[1])

    @property
    def frame(self) -> Size:
        return self.size or _UNKNOWN_SIZE

    def facts(self, classes: Sequence[str]) -> str:
        """A caption, such as `640x480, 3 boxes`."""
        count = len(self.objects)
        facts = (
            "{1}\N{MULTIPLICATION SIGN}{0}".format(*self.size) if self.size else "",
            "picture not stored" if self.image is None else "",
            f"{count} box{'es' * (count != 1)}" if count else "",
            class_name(classes, self.label) if self.label >= 0 else "",
        )
        return " \N{MIDDLE DOT} ".join(filter(None, facts))


def class_name(classes: Sequence[str], number: int) -> str:
    if number < 0:
        return "object"
    return classes[number] if number < len(classes) else f"id {number}"
