"""The element that flows from planning to writing."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec import Struct

from ..transforms._sample import Replaceable, Sample
from .census import Census
from .layout import Layout
from .reference import Dataset, Finding, Reference


class Plan(Struct, frozen=True):
    """What is known once everything has been listed."""

    dataset: Dataset
    layout: Layout
    listed: int
    """In each epoch, with the skipped samples and with those that sampling adds."""
    input_digest: str
    label_total: int | None = None
    census: Census | None = None
    input_bytes: int = 0
    """Of the usable samples' images."""
    probe: Reference | None = None
    """The first usable sample, on which the output's size is estimated."""
    unused_files: int = 0
    """Among `listed`."""
    objects: int = 0
    """On the usable samples."""
    repeats: int = 0
    """Among `listed`: by how many sampling makes an epoch longer."""

    @property
    def listed_samples(self) -> int:
        """What a percentage of `max_rejected` is taken of."""
        return self.listed - self.unused_files - self.repeats


UNPLANNED = Plan(Dataset(), Layout(2**40), 0, "")
"""That of a batch which was made by hand, as in a test."""


class Cast(NamedTuple):
    """The samples that a batch is made from: its own, and then partners from other batches."""

    positions: Sequence[int] = ()
    """Each one's place in the epoch."""
    partners: Sequence[Sequence[int]] = ()
    """For each, the numbers in this cast of those that are mixed into it. Empty if none is."""


_NO_CAST = Cast()


@dataclass(frozen=True, eq=False)
class Batch(Replaceable):
    """One batch on its way: planning gives `references`, decoding `samples`, encoding `fields`.

    A step of your own may `replace` the samples or the fields, but must keep their number.
    A padding slot has the key "". A test can make one: `Batch(0, samples=[...])`.
    """

    number: int
    """Its place in the whole output."""
    references: list[Reference] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)
    _plan: Plan = field(default=UNPLANNED, kw_only=True, repr=False)
    _cast: Cast = field(default=_NO_CAST, repr=False)
    _partners: list[Reference] = field(default_factory=list, repr=False)
    """Those of its cast that belong to other batches."""
    _partner_samples: list[Sample] = field(default_factory=list, repr=False)
    _pool: int = 0
    """Batches of one pool follow each other, and take their partners from each other."""
    _findings: list[Finding] = field(default_factory=list, repr=False)
    _keys: list[str] = field(default_factory=list, repr=False)
    """As written, padding included."""
    _repeats: int = 0
    """Slots that hold a second copy of a sample."""
    _fingerprint: str = ""
    """Of its shard."""
    _kept_receipt: int | None = None
    """Set, to the receipt's checksum, if this only stands for a shard that is already written."""

    @property
    def epoch(self) -> int:
        return self.number // self._plan.layout.batches_per_epoch

    @property
    def shard(self) -> int:
        return self._plan.layout.shard_of(self.number)
