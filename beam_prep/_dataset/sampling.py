"""`--limit` with `--shuffle`: drawing samples from a listing, before any of them is loaded."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._model.randomness import generator
from .._model.reference import Reference
from .._sources import Part, Rows
from ..transforms._sample import Array

_Ticketed = tuple[Part, Array]


def drawn(parts: Iterable[Part], count: int, seed: int) -> list[Part]:
    """The `count` samples with the lowest random tickets, in their own order."""
    rng, held, size, highest = generator("limit", seed), list[_Ticketed](), 0, np.inf
    for part in parts:
        tickets = rng.random(len(part.items))
        if isinstance(part.items, list):  # What is known to be no usable sample is drawn last.
            tickets += [isinstance(one, Reference) and bool(one.skip) for one in part.items]
        held += _up_to(highest, [(part, tickets)])
        size += int(np.count_nonzero(tickets <= highest))
        if size > 2 * count:
            highest = _last_ticket(held, count)
            held, size = _up_to(highest, held), count
    return [part for part, _ in _up_to(_last_ticket(held, count), held)]


def _last_ticket(held: list[_Ticketed], count: int) -> float:
    return float(np.sort(np.concatenate([tickets for _, tickets in held]))[:count][-1])


def _up_to(highest: float, held: list[_Ticketed]) -> list[_Ticketed]:
    chosen = ((part, tickets, np.flatnonzero(tickets <= highest)) for part, tickets in held)
    return [(taken(part, rows), tickets[rows]) for part, tickets, rows in chosen if len(rows)]


def taken(part: Part, rows: Array) -> Part:
    """With only some of its samples."""
    items = part.items
    chosen: Any = items[rows] if isinstance(items, Rows) else [items[row] for row in rows.tolist()]
    return Part(chosen, part.load)
