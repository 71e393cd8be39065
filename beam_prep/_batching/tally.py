"""Counting references, which is all that a plan needs to know of them."""

from collections import Counter
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import NamedTuple

from msgspec.structs import replace

from .._model import metadata
from .._model.census import Census
from .._model.label_counts import has_outline
from .._model.reference import Dataset, Reference, Skip
from .._model.settings import Settings
from .._output.formats import EXPORTS
from .._output.formats.names import name_digest
from .._recipes.recipe import Recipe
from .traits import Traits

EXAMPLES = 5

_PROBES = 32

decode_reference = metadata.decode


def encode_reference(reference: Reference) -> bytes:
    """Without its dataset, which the plan holds once for all."""
    return metadata.encode(replace(reference, dataset=None, inspection=None))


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
    """A digest of each usable sample's file name, for an export."""
    with_objects: list[tuple[int, bytes]] = field(default_factory=list)
    """A few references, drawn by their digests, on which the boxes are tried."""
    schema: metadata.Schema = field(default_factory=metadata.Schema)
    reads: set[str] = field(default_factory=set)
    """The files within the output that references lead to."""
    boxed: set[int] = field(default_factory=set)
    outlined: set[int] = field(default_factory=set)
    """The origins that have any object, and those that have any outline."""
    alphabet: set[str] = field(default_factory=set)
    traits: list[Traits] = field(default_factory=list)
    """These two only if the recipe or the settings go by them."""
    _is_edited: bool = False

    def add(self, reference: Reference, encoded: bytes, recipe: Recipe, settings: Settings) -> None:
        if reference.dataset is not self.dataset:
            self.dataset = reference.dataset
            self._is_edited = bool(self.dataset and self.dataset.is_edited)
        if self._is_edited:
            self.census.add(reference)
        self.listed += 1
        digest = int.from_bytes(blake2b(encoded, digest_size=16).digest())
        self.digest += digest
        if reference.skip:
            self._add_skipped(reference, reference.skip)
            return
        if self.probe is None or (reference.index, encoded) < self.probe:
            self.probe = reference.index, encoded
        if reference.objects:
            self._add_objects(reference, (digest, encoded))
            if "segments" in recipe.needs:
                self.add_outlines(reference)
        if recipe.alphabet_learner:
            self.alphabet.update(recipe.alphabet_learner.fold(reference.text))
        self.schema.add(reference)
        self.input_bytes += reference.image.size
        if settings.format in EXPORTS:
            self._add_exported(reference, recipe, settings)
        if settings.label_total:
            self.characters += recipe.arrangement.label_length(reference.text)

    def add_outlines(self, reference: Reference) -> None:
        self.boxed.add(origin := reference.origin)
        if origin not in self.outlined and any(map(has_outline, reference.objects)):
            self.outlined.add(origin)

    def _add_exported(self, reference: Reference, recipe: Recipe, settings: Settings) -> None:
        self.schema.labels.add(reference)
        is_sorted = settings.format == "folders" and (
            recipe.labels_from(self.dataset or Dataset()) & {"label", "mask"} == {"label"}
        )
        self.names += name_digest(reference.key, reference.label if is_sorted else 0)

    def _add_objects(self, reference: Reference, drawn: tuple[int, bytes]) -> None:
        self.objects += len(reference.objects)
        if len(self.with_objects) < _PROBES or drawn < self.with_objects[-1]:
            self.with_objects = sorted([*self.with_objects, drawn])[:_PROBES]

    def _add_skipped(self, reference: Reference, skip: Skip) -> None:
        self.skipped[skip.reason] += 1
        if skip.bad:
            self.bad += 1
            example = BadExample(reference.index, reference.key, skip.detail)
            self.first_bad = sorted([*self.first_bad, example])[:EXAMPLES]

    def merge(self, other: "Tally") -> None:
        self.dataset = self.dataset or other.dataset
        self.usable.update(other.usable)
        self.skipped.update(other.skipped)
        self.census.merge(other.census)
        self.names += other.names
        self.with_objects = sorted(self.with_objects + other.with_objects)[:_PROBES]
        self.schema.merge(other.schema)
        self.reads |= other.reads
        self.boxed |= other.boxed
        self.outlined |= other.outlined
        self.alphabet |= other.alphabet
        self.traits += other.traits
        self.listed += other.listed
        self.digest += other.digest
        self.characters += other.characters
        self.objects += other.objects
        self.input_bytes += other.input_bytes
        self.bad += other.bad
        self.first_bad = sorted(self.first_bad + other.first_bad)[:EXAMPLES]
        self.probe = min(filter(None, (self.probe, other.probe)), default=None)
