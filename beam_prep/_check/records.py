"""What the workers of an audit leave in a scratch folder, for the command to put together."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec
from msgspec import Raw, Struct

from .. import _storage
from .._dataset.scratch import Scratch
from .._duplicates.labels import Labels
from .._duplicates.links import links_from
from .._model import metadata
from .._model.reference import Dataset, Reference
from .._output.formats.base import write_file
from ..transforms._sample import Array, Size
from .problems import Problem

ROW_BITS = 28
"""A sample's number is that of its group, then this many bits for its row there."""


class Seen(Struct, array_like=True, gc=False):
    """A sample that was decoded."""

    number: int
    split: str
    key: str
    size: Size
    classes: list[int]
    """As a `Tally` counts them."""
    labels: Labels
    fingerprint: bytes
    reference: Raw
    """Unpacked only if it is to be drawn."""


@dataclass
class Tally:
    """The counts of one split."""

    samples: int = 0
    classes: dict[int, int] = field(default_factory=Counter)
    """Boxes; and the images that have it as their label or in their mask."""
    box_sizes: dict[int, int] = field(default_factory=Counter)
    """By the power of two that the square root of their area reaches."""
    text_lengths: dict[int, int] = field(default_factory=Counter)
    mask_pixels: dict[int, int] = field(default_factory=Counter)
    """By class, with the ignored ones."""

    def merge(self, other: "Tally") -> None:
        self.samples += other.samples
        for name in ("classes", "box_sizes", "text_lengths", "mask_pixels"):
            getattr(self, name).update(getattr(other, name))


class Examined(Struct):
    """A group of neighbouring samples."""

    number: int
    tallies: dict[str, Tally]
    problems: list[Problem]
    seen: list[Seen]


class Records(Scratch):
    def add_dataset(self, dataset: Dataset) -> None:
        if not _storage.stat(f"{self._folder}/datasets/{dataset.split}").exists:
            self.write(f"datasets/{dataset.split}", dataset)

    def add_group(self, examined: Examined) -> None:
        count = sum(tally.samples for tally in examined.tallies.values())
        self.write(_group_name(examined.number), examined)
        self.note_progress(examined.number, count)

    def add_links(self, links: bytes) -> None:
        if links:  # Named by their content, so that a second attempt adds nothing.
            write_file(self._folder, f"links/{hashlib.sha256(links).hexdigest()}", [links])

    def datasets(self) -> dict[str, Dataset]:
        found = (msgspec.msgpack.decode(data, type=Dataset) for data in self.read_all("datasets"))
        return {dataset.split: dataset for dataset in found}

    def groups(self) -> Iterator[Examined]:
        """In listing order."""
        return map(msgspec.msgpack.Decoder(Examined).decode, self.read_all("groups"))

    def links(self) -> Array:
        return links_from(self.read_all("links"))

    def seen(self, number: int) -> tuple[str, Reference]:
        """A decoded sample's split and reference."""
        data = _storage.read(f"{self._folder}/{_group_name(number >> ROW_BITS)}")
        rows = msgspec.msgpack.decode(data, type=Examined).seen
        seen = next(row for row in rows if row.number == number)
        return seen.split, metadata.decode(seen.reference)


def _group_name(number: int) -> str:
    return f"groups/{number:015d}"
