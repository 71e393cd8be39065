"""Opening the samples of planned batches, with their partners, while their files are fetched."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

from .. import _storage
from .._cache.cache import Cache
from .._errors import BadSample, SampleError
from .._model.batch import Batch
from .._model.reference import Dataset, Reference
from .._recipes.recipe import Recipe
from .._storage import paths
from ..transforms._deferred import pixels_of
from ..transforms._sample import Sample
from .decoding import Fetched, fetch, open_sample

_READ_AHEAD_BYTES = 64 << 20
_BURST = 32
"""Requests cost far less processor time in a row than one by one between images."""


@dataclass
class _Opening:
    """A sample that is opened once, however often it is used."""

    fetched: Fetched
    sample: Sample | None = None

    def open(self, dataset: Dataset, needs: frozenset[str]) -> Sample:
        if self.sample is None:
            try:
                self.sample = open_sample(self.fetched, dataset, needs)
            except BadSample as problem:
                key = self.fetched.reference.key
                raise SampleError(problem.reason, problem.detail, key) from None
        return self.sample


class _Waiting(NamedTuple):
    """A batch that is held back until that many files or bytes have been asked for."""

    batch: Batch
    openings: list[_Opening]
    until_files: int
    until_bytes: int


class BatchDecoder:
    """Opens batches' samples in order, holding a few back while a bucket fetches their files.

    With `may_stop_early`, a JPEG that shows no sign of damage is read only down to the last row
    that is used. The pixels are the same.
    """

    def __init__(
        self, recipe: Recipe, cache: Cache | None = None, *, may_stop_early: bool = False
    ) -> None:
        self._recipe, self._cache, self._may_stop_early = recipe, cache, may_stop_early
        self._waiting: deque[_Waiting] = deque()
        self._files = self._bytes = 0  # Of all batches so far.
        self._pool_number = -1
        self._pool: dict[str, _Opening] = {}

    def add(self, batch: Batch) -> Iterator[Batch]:
        references = (*batch.references, *batch._partners)
        if batch._pool != self._pool_number or not batch._cast.partners:
            self._pool_number, self._pool = batch._pool, {}
        needs = self._recipe.labels_from(batch._plan.dataset)
        # A mosaic is drawn from its partners' files; other mixtures from their finished pixels.
        is_redrawn = bool(batch._partners) or any(len(own) > 1 for own in batch._cast.partners[:1])
        is_shared = is_redrawn or len({one.key for one in references}) < len(references)
        openings = []
        for reference in references:
            if (opening := self._pool.get(reference.key)) is None:
                opening = self._start(reference, needs, is_shared=is_shared)
            openings.append(opening)
        self._waiting.append(_Waiting(batch, openings, *self._due_at(batch)))
        while self._waiting and self._is_due(self._waiting[0]):
            yield self._decode_next()

    def _start(self, reference: Reference, needs: frozenset[str], *, is_shared: bool) -> _Opening:
        self._files += 1
        self._bytes += reference.image.size
        fetched = fetch(reference, needs, self._cache)
        opening = _Opening(
            fetched._replace(is_shared=is_shared, may_stop_early=self._may_stop_early)
        )
        if is_shared:
            self._pool[reference.key] = opening
        return opening

    def finish(self) -> Iterator[Batch]:
        while self._waiting:
            yield self._decode_next()

    def _due_at(self, batch: Batch) -> tuple[int, int]:
        if all(one.record or paths.is_local(one.image.path) for one in batch.references[:1]):
            return 0, 0
        bursts = ceil((self._files + _storage.READ_AHEAD) / _BURST)
        return bursts * _BURST, self._bytes + _READ_AHEAD_BYTES

    def _is_due(self, waiting: _Waiting) -> bool:
        return self._files >= waiting.until_files or self._bytes >= waiting.until_bytes

    def _decode_next(self) -> Batch:
        waiting = self._waiting.popleft()
        batch = waiting.batch
        needs = self._recipe.labels_from(batch._plan.dataset)
        samples = [opening.open(batch._plan.dataset, needs) for opening in waiting.openings]
        if "text" in self._recipe.needs:
            # Word crops are used whole, and decode faster in a row than between other work.
            for sample in samples:
                pixels_of(sample._picture)
        own = len(batch.references)
        return batch.replace(samples=samples[:own], _partner_samples=samples[own:])


def decode(batch: Batch, recipe: Recipe, cache: Cache | None = None) -> Batch:
    decoder = BatchDecoder(recipe, cache)
    [decoded] = [*decoder.add(batch), *decoder.finish()]
    return decoded
