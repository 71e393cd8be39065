"""Counting references, which is all that a plan needs to know of them."""

from collections import Counter
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from .._errors import DataError
from .._model.census import Census
from .._model.reference import Dataset, Reference, Skip
from .._model.settings import Settings
from .._output.formats.names import NAMING_FORMATS, name_digest
from .._recipes.recipe import Recipe

EXAMPLES = 5

decode_reference = msgspec.msgpack.Decoder(Reference).decode
_encode = msgspec.msgpack.Encoder().encode


def encode_reference(reference: Reference) -> bytes:
    """Without its dataset, which the plan holds once for all."""
    return _encode(replace(reference, dataset=None))


class BadExample(NamedTuple):
    index: int  # type: ignore[assignment]
    key: str
    detail: str


@dataclass
class Tally:
    """What some references add up to. Tallies merge in any order to the same result."""

    dataset: Dataset | None = None
    usable: Counter[int] = field(default_factory=Counter)
    """By bucket."""
    listed: int = 0
    digest: int = 0
    characters: int = 0
    objects: int = 0
    input_bytes: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    bad: int = 0
    first_bad: list[BadExample] = field(default_factory=list)
    probe: tuple[int, bytes] | None = None
    """The first usable reference."""
    census: Census = field(default_factory=Census)
    names: bytearray = field(default_factory=bytearray)
    """A digest of each usable sample's file name, if the format has a file for each."""

    def add(self, reference: Reference, encoded: bytes, recipe: Recipe, settings: Settings) -> None:
        if reference.dataset is not self.dataset:
            self.dataset = _one_dataset(reference.dataset, self.dataset)
        if reference.dataset and reference.dataset.origins:
            self.census.add(reference)
        self.listed += 1
        self.digest += int.from_bytes(blake2b(encoded, digest_size=16).digest())
        if reference.skip:
            self._add_skipped(reference, reference.skip)
            return
        if self.probe is None or (reference.index, encoded) < self.probe:
            self.probe = reference.index, encoded
        self.objects += len(reference.objects)
        self.input_bytes += reference.image.size
        if settings.format in NAMING_FORMATS:
            self.names += name_digest(reference.key)
        if settings.label_total:
            self.characters += recipe.arrangement.label_length(reference.text)

    def _add_skipped(self, reference: Reference, skip: Skip) -> None:
        self.skipped[skip.reason] += 1
        if skip.bad:
            self.bad += 1
            example = BadExample(reference.index, reference.key, skip.detail)
            self.first_bad = sorted([*self.first_bad, example])[:EXAMPLES]

    def merge(self, other: "Tally") -> None:
        self.dataset = _one_dataset(self.dataset, other.dataset)
        self.usable.update(other.usable)
        self.skipped.update(other.skipped)
        self.census.merge(other.census)
        self.names += other.names
        self.listed += other.listed
        self.digest += other.digest
        self.characters += other.characters
        self.objects += other.objects
        self.input_bytes += other.input_bytes
        self.bad += other.bad
        self.first_bad = sorted(self.first_bad + other.first_bad)[:EXAMPLES]
        self.probe = min(filter(None, (self.probe, other.probe)), default=None)


def _one_dataset(known: Dataset | None, other: Dataset | None) -> Dataset | None:
    if known and other and known != other:
        names = sorted(f"{one.root} ({one.split})" for one in (known, other))
        raise DataError(
            f"PlanBatches was given references of both {names[0]} and {names[1]}, whose classes "
            "and boxes may be stated differently; plan each by itself"
        )
    return known or other
