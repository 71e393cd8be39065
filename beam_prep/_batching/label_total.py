"""Giving every batch the same number of label characters, for accelerators with static shapes.

A sparse CTC label tensor has no harmless padding, so the batches themselves must add up. Samples
are first dealt out by length, which brings each batch within a few characters. The rest is made
up by leaving a sample out and repeating one of another length, and both are named.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby

from .._errors import DataError
from .._model.batch import Batch
from .._model.randomness import generator
from .._model.reference import Finding, Reference


def level_labels(
    batches: list[Batch], total: int, length: Callable[[Reference], int], seed: int
) -> Iterator[Batch]:
    """One shard's batches, each with exactly `total` characters."""
    for _, same_epoch in groupby(batches, lambda batch: batch.epoch):
        run = list(same_epoch)
        pool = [reference for batch in run for reference in batch.references]
        donors = defaultdict(list)
        for reference in pool:
            donors[length(reference)].append(reference)
        for batch, hand in zip(run, _deal(pool, len(run), length), strict=True):
            yield _make_up(batch.replace(references=hand), total, donors, length, seed)


def _deal(
    pool: list[Reference], hands: int, length: Callable[[Reference], int]
) -> list[list[Reference]]:
    """Back and forth from the shortest; each hand keeps the pool's order."""
    dealt: list[list[int]] = [[] for _ in range(hands)]
    for turn, position in enumerate(sorted(range(len(pool)), key=lambda n: length(pool[n]))):
        lap, hand = divmod(turn, hands)
        dealt[hands - 1 - hand if lap % 2 else hand].append(position)
    return [[pool[position] for position in sorted(hand)] for hand in dealt]


def _make_up(
    batch: Batch,
    total: int,
    donors: dict[int, list[Reference]],
    length: Callable[[Reference], int],
    seed: int,
) -> Batch:
    rng = generator("label_total", seed, batch.number)
    references, findings = list(batch.references), list(batch._findings)
    untouched = {
        slot: length(references[slot]) for slot in rng.permutation(len(references)).tolist()
    }
    while gap := total - sum(map(length, references)):
        swaps = (
            (abs(gap + old - new), old, new) for old in set(untouched.values()) for new in donors
        )
        left, old, new = min(swaps, default=(abs(gap), 0, 0))
        if left >= abs(gap):
            raise DataError(
                f"the label lengths near batch {batch.number} cannot add up to {total} characters; "
                "use fewer --shards, a larger --batch-size, or another --label-total"
            )
        slot = next(slot for slot, size in untouched.items() if size == old)
        del untouched[slot]
        lost, repeat = references[slot], donors[new][rng.integers(len(donors[new]))]
        references[slot] = repeat
        why = f"to give batch {batch.number} {total} characters"
        findings.append(Finding(lost.key, "skipped", "label_total", f"left out {why}", batch.epoch))
        findings.append(
            Finding(repeat.key, "repaired", "label_total", f"repeated {why}", batch.epoch)
        )
    return batch.replace(
        references=references, _findings=findings, _repeats=len(references) - len(untouched)
    )
