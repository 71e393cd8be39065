"""Live progress, read from the receipts in the output, so that it works on every runner."""

import sys
import time
from typing import NoReturn

from tqdm import tqdm

from .. import _storage
from .._errors import RunError
from .._model.reference import File
from .._output.claim import CLAIM, load_claim
from .._output.receipts import RECEIPTS

_SECONDS_BETWEEN_LINES = 5
_BAR = (
    "{desc} {percentage:3.0f}%|{bar}| {n:,}/{total:,} samples [{elapsed}<{remaining}, {rate_fmt}]"
)


class Progress:
    """A bar on a terminal, and plain lines elsewhere, on standard error."""

    def __init__(self, output: str, *, is_shown: bool) -> None:
        self._output, self._is_shown = output, is_shown
        self._earlier = set(self._receipts())
        self._claim_file, self._shards, self._samples = File(""), 0, 0
        self._bar: tqdm[NoReturn] | None = None
        self._next_look = self._next_line = 0.0
        self._line = ""

    def kept_shards(self) -> int:
        """How many shards an earlier run had already written."""
        return len(self._earlier.intersection(self._receipts()))

    def tick(self) -> None:
        started = time.monotonic()
        if not self._is_shown or started < self._next_look:
            return
        try:
            self._show(self._finished_shards(), started)
        except RunError:
            return  # If storage is really gone, the job will say so.
        # Looking must stay cheap beside the job, however many receipts there are.
        self._next_look = started + 50 * (time.monotonic() - started)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _receipts(self) -> list[File]:
        return _storage.walk(f"{self._output}/{RECEIPTS}")

    def _finished_shards(self) -> int:
        file = _storage.stat(f"{self._output}/{CLAIM}")
        if file != self._claim_file and (claim := load_claim(self._output)):
            self._claim_file, self._shards, self._samples = file, claim.shards, claim.samples
        return min(self._shards, len(self._receipts()))

    def _show(self, finished: int, now: float) -> None:
        samples = self._samples * finished // max(1, self._shards)
        line = f"{finished}/{self._shards} shards" if self._shards else "listing"
        if sys.stderr.isatty():
            if self._bar is None:
                self._bar = tqdm(
                    unit="",
                    leave=False,
                    dynamic_ncols=True,
                    smoothing=0,
                    bar_format="{desc} [{elapsed}]",
                )
            if self._shards and self._bar.total != self._samples:
                self._bar.bar_format, self._bar.initial = _BAR, samples
                self._bar.reset(self._samples)
            self._bar.n = samples
            self._bar.set_description_str(line)
        elif line != self._line and (now >= self._next_line or self._line == "listing"):
            counts = f", {samples:,}/{self._samples:,} samples" if self._shards else ""
            print(line + counts, file=sys.stderr, flush=True)
            self._line, self._next_line = line, now + _SECONDS_BETWEEN_LINES
