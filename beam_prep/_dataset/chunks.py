"""References in bulk, which is how they go through the stage."""

from collections.abc import Iterator
from typing import NamedTuple

from .._model.reference import Dataset, Reference

_MOST_IN_CHUNK = 256
_CHUNKS_PER_DOUBLING = 16


class Chunk(NamedTuple):
    dataset: Dataset
    references: list[Reference]


def references_in(chunk: Chunk) -> list[Reference]:
    for reference in chunk.references:
        reference.dataset = chunk.dataset
    return chunk.references


def small_runs(first_index: int, count: int) -> Iterator[slice]:
    """Cuts for work on pixels. They grow with the index, so a set of any size is spread evenly."""
    start = 0
    while start < count:
        length = min(max(1, (first_index + start) // _CHUNKS_PER_DOUBLING), _MOST_IN_CHUNK)
        yield slice(start, start + length)
        start += length
