"""The audit: the workers' records, put together with what only the whole dataset shows."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import Raw
from msgspec.structs import replace

from .._model.reference import Dataset, Reference
from .._model.split_names import standard_name
from ..transforms._sample import IGNORE, Size
from .classes import class_name, missing_classes, similar_classes
from .duplicates import suspect_copies
from .outliers import odd_sizes
from .problems import UNUSED_FILE, Problem, worst_first
from .records import Records, Tally

_SPLIT_ORDER = {"train": 0, "val": 1, "test": 2}
_EXAMPLES = 10
_FEW = 100
"""Past these, only the first sample of each group may become an example."""


@dataclass(frozen=True)
class Audit:
    datasets: dict[str, Dataset]
    splits: dict[str, Tally]
    sizes: Counter[Size]
    problems: list[Problem]
    """The worst first."""
    examples: list[int]
    """The numbers of a few samples from across all splits."""
    records: Records

    @property
    def classes(self) -> tuple[str, ...]:
        return max((dataset.classes for dataset in self.datasets.values()), key=len)

    @property
    def samples(self) -> int:
        return sum(tally.samples for tally in self.splits.values())

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(w for one in self.datasets.values() for w in one.warnings))

    @property
    def gps_locations(self) -> int:
        """How many images carry one."""
        return sum(problem.reason == "gps_location" for problem in self.problems)

    def count(self, kind: str) -> int:
        return sum(problem.kind == kind for problem in self.problems)

    def reference(self, number: int) -> Reference:
        """One of a problem's `samples`, for as long as the records last."""
        split, reference = self.records.seen(number)
        return replace(reference, dataset=self.datasets[split])

    def shared_keys(self, keys: Collection[str]) -> set[str]:
        """Those of `keys` that samples of several splits have."""
        places = {(one.split, one.key) for one in self.problems if one.key in keys}
        for examined in self.records.groups() if len(self.splits) > 1 else ():
            places.update((one.split, one.key) for one in examined.seen if one.key in keys)
        return {key for key, count in Counter(key for _, key in places).items() if count > 1}

    def document(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "classes": self.classes,
            "splits": {name: self._split_document(tally) for name, tally in self.splits.items()},
            "gps_locations": self.gps_locations,
            "warnings": self.warnings,
            "findings": list(map(_problem_document, self.problems)),
        }

    def _split_document(self, tally: Tally) -> dict[str, Any]:
        classes, counts = self.classes, Counter[str]()
        for number, count in sorted(tally.classes.items()):
            counts[class_name(classes, number)] += count
        return {
            "samples": tally.samples,
            "classes": dict(counts),
            "box_sizes": {2**power: count for power, count in sorted(tally.box_sizes.items())},
            "text_lengths": dict(sorted(tally.text_lengths.items())),
            "mask_shares": self.mask_shares(tally),
        }

    def mask_shares(self, tally: Tally) -> dict[str, float]:
        """Each class's share of the mask pixels that are not ignored, the largest first."""
        pixels = Counter[str]()
        for number, count in sorted(tally.mask_pixels.items()):
            if number != IGNORE:
                pixels[class_name(self.classes, number)] += count
        return {
            name: float(f"{count / pixels.total():.6g}") for name, count in pixels.most_common()
        }


def _problem_document(problem: Problem) -> dict[str, Any]:
    names = ("reason", "kind", "split", "key", "detail", "others", "other_splits", "boxes")
    return {name: getattr(problem, name) for name in names}


def assemble(records: Records) -> Audit:
    """It holds the findings and the linked samples in memory, and no other sample."""
    tallies, sizes, problems = defaultdict[str, Tally](Tally), Counter[Size](), list[Problem]()
    links = records.links()
    wanted, linked = set(np.concatenate([links["first"], links["second"]]).tolist()), {}
    candidates = defaultdict[str, list[int]](list)
    for examined in records.groups():
        for split, tally in examined.tallies.items():
            tallies[split].merge(tally)
        problems += examined.problems
        sizes.update(seen.size for seen in examined.seen)
        for seen in examined.seen:
            if len(candidates[seen.split]) < _FEW or seen is examined.seen[0]:
                candidates[seen.split].append(seen.number)
            if seen.number in wanted:
                linked[seen.number] = replace(seen, reference=Raw())  # Or it keeps the whole file.
    datasets = records.datasets()
    order = sorted(datasets, key=lambda name: (_SPLIT_ORDER.get(standard_name(name), 3), name))
    splits = {name: tallies[name] for name in order}
    examples = _spread([candidates[name] for name in order if candidates[name]])
    audit = Audit(datasets, splits, sizes, list(_unused_files_once(problems)), examples, records)
    audit.problems.extend(suspect_copies(links, linked, audit.classes, splits.values()))
    audit.problems.extend(similar_classes(audit.classes))
    audit.problems.extend(missing_classes(audit.classes, splits))
    audit.problems.extend(_outliers(records, sizes))
    audit.problems.sort(key=worst_first)
    return audit


def _spread(splits: list[list[int]]) -> list[int]:
    chosen = []
    for numbers in splits:
        count = min(len(numbers), -(-_EXAMPLES // len(splits)))
        chosen += [numbers[step * len(numbers) // count] for step in range(count)]
    return chosen[:_EXAMPLES]


def _unused_files_once(problems: list[Problem]) -> Iterator[Problem]:
    """Each split's listing names the files that no split uses."""
    named = set()
    for problem in problems:
        if problem.reason == UNUSED_FILE:
            if problem.key in named:
                continue
            named.add(problem.key)
        yield problem


def _outliers(records: Records, sizes: Counter[Size]) -> Iterator[Problem]:
    if not (odd := odd_sizes(sizes)):
        return
    for seen in (seen for examined in records.groups() for seen in examined.seen):
        for reason, detail, _ in odd.get(seen.size, ()):
            yield Problem("suspect", reason, seen.split, seen.key, detail, samples=(seen.number,))
