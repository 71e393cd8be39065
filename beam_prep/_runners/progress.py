"""Live progress, read from the receipts in the output, so that it works on every runner."""

import logging
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from tqdm import tqdm

from .. import _storage
from .._dataset.in_process import terminal
from .._dataset.inspection_cache import samples_in_names
from .._errors import RunError
from .._model.reference import File
from .._output.claim import CLAIM, load_claim, load_split_names
from .._output.folder import INSPECTIONS
from .._output.receipts import RECEIPTS

_SECONDS_BETWEEN_LINES = 5
_LONGEST_PAUSE = 60
_BAR = (
    "{desc} {percentage:3.0f}%|{bar}| {n:,}/{total:,} samples [{elapsed}<{remaining}, {rate_fmt}]"
)


class _Watched:
    """One output, as its claim and its receipts show it."""

    def __init__(self, folder: str, *, is_new: bool = False) -> None:
        self._folder = folder
        self._earlier = set(() if is_new else self._receipts())
        self._earlier_claim = File("") if is_new else _storage.stat(f"{folder}/{CLAIM}")
        self._claim_file = File("")
        self.shards = self.samples = self.finished = 0
        self.warning = ""

    def kept_shards(self) -> int:
        return len(self._earlier.intersection(self._receipts()))

    def count_receipts(self) -> None:
        self.finished = min(self.shards, len(self._receipts()))

    def read_claim(self) -> None:
        """Its warning is taken up, unless an earlier run has already given it."""
        file = _storage.stat(f"{self._folder}/{CLAIM}")
        if file == self._claim_file or not (claim := load_claim(self._folder)):
            return
        self._claim_file, self.shards, self.samples = file, claim.shards, claim.samples
        if file != self._earlier_claim:
            self.warning = claim.warning

    def _receipts(self) -> list[File]:
        return _storage.walk(f"{self._folder}/{RECEIPTS}")


class Progress:
    """A bar on a terminal, and plain lines elsewhere, on standard error."""

    def __init__(self, root: str, has_splits: bool, *, is_shown: bool) -> None:
        self._root, self._has_splits = root, has_splits
        self._known = {output: _Watched(output) for output in self.outputs()}
        self._outputs = dict(self._known)
        self._inspected = 0
        self._is_shown = is_shown
        self._bar: tqdm[NoReturn] | None = None
        self._next_look = self._next_line = 0.0
        self._line = ""
        self._has_warned = False

    def outputs(self) -> list[str]:
        """Which splits there are is known once the job is planned."""
        if not self._has_splits:
            return [self._root]
        return [f"{self._root}/{name}" for name in load_split_names(self._root) or ()]

    def kept_shards(self, output: str) -> int:
        """How many shards an earlier run had already written."""
        return self._known[output].kept_shards() if output in self._known else 0

    def _read_claims(self) -> None:
        for output in set(outputs := self.outputs()) - self._known.keys():
            self._known[output] = _Watched(output, is_new=True)
        self._outputs = {output: self._known[output] for output in outputs}
        for watched in self._outputs.values():
            watched.read_claim()

    def tick(self) -> None:
        started = time.monotonic()
        if started < self._next_look:
            return
        try:
            self._read_claims()
            for output in self._outputs.values() if self._is_shown else ():
                output.count_receipts()
            if self._is_shown and not any(one.shards for one in self._outputs.values()):
                self._inspected = samples_in_names(f"{self._root}/{INSPECTIONS}")
        except RunError:
            return  # If storage is really gone, the job will say so.
        self._warn()
        if self._is_shown:
            self._show(started)
        # Looking must stay cheap beside the job, however many receipts there are.
        self._next_look = started + min(50 * (time.monotonic() - started), _LONGEST_PAUSE)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        with suppress(RunError):  # The job may have been quicker than a tick.
            self._read_claims()
        self._warn()

    def _warn(self) -> None:
        """Once for all splits, whose remedy is the same, and on a line of its own."""
        warnings = [one.warning for one in self._outputs.values() if one.warning]
        if warnings and not self._has_warned:
            self._has_warned = True
            if self._bar is not None:
                self._bar.clear()
            logging.getLogger("beam_prep").warning("%s", warnings[0])

    def _show(self, now: float) -> None:
        outputs = self._outputs.values()
        shards, finished = sum(one.shards for one in outputs), sum(one.finished for one in outputs)
        total = sum(one.samples for one in outputs)
        samples = sum(one.samples * one.finished // max(1, one.shards) for one in outputs)
        before = f"{self._inspected:,} samples inspected" if self._inspected else "listing"
        line = f"{finished}/{shards} shards" if shards else before
        if terminal():
            if self._bar is None:
                self._bar = tqdm(
                    file=terminal(),
                    unit="",
                    leave=False,
                    dynamic_ncols=True,
                    smoothing=0,
                    bar_format="{desc} [{elapsed}]",
                )
            self._bar.set_description_str(line, refresh=False)
            if shards and self._bar.total != total:
                self._bar.bar_format, self._bar.initial = _BAR, samples
                self._bar.reset(total)
            self._bar.n = samples
            self._bar.refresh()
        elif line != self._line and (now >= self._next_line or self._line == "listing"):
            counts = f", {samples:,}/{total:,} samples" if shards else ""
            print(line + counts, file=sys.stderr, flush=True)
            self._line, self._next_line = line, now + _SECONDS_BETWEEN_LINES


class SampleCount:
    """How many samples are done, where their total is not known beforehand."""

    def __init__(self, verb: str, count: Callable[[], int], *, is_shown: bool) -> None:
        self._verb, self._count, self._is_shown = verb, count, is_shown
        self._is_terminal = bool(terminal())
        self._bar: tqdm[NoReturn] = tqdm(
            desc=verb,
            unit=" samples",
            file=terminal(),
            leave=False,
            disable=not (is_shown and self._is_terminal),
        )
        self._next_look = time.monotonic() + (0 if self._is_terminal else _SECONDS_BETWEEN_LINES)

    def tick(self) -> None:
        if not self._is_shown or (started := time.monotonic()) < self._next_look:
            return
        with suppress(RunError):
            if self._is_terminal:
                self._bar.update(self._count() - self._bar.n)
            else:
                print(f"{self._count():,} samples {self._verb}", file=sys.stderr, flush=True)
        pause = max(
            50 * (time.monotonic() - started), 0 if self._is_terminal else _SECONDS_BETWEEN_LINES
        )
        self._next_look = started + min(pause, _LONGEST_PAUSE)

    def close(self) -> None:
        self._bar.close()
