"""Choosing the engine from Beam's flags."""

import argparse
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Protocol

from .._errors import UsageError
from .._pool.cores import usable_cores
from .local.engine import LocalEngine

if TYPE_CHECKING:
    from .._job.job import Job

# Beam's own DirectRunner may download Prism, or fall back without a word to one core.
_LOCAL_RUNNERS = {"direct", "fnapi", "switchingdirect"}


class Engine(Protocol):
    @property
    def only_builds(self) -> bool:
        """Whether the runner was asked to build the job without running it."""

    def check(self, job: "Job") -> None:
        """Raise if the job cannot run here."""

    def run(self, graph: str, job: "Job", tick: Callable[[], None]) -> None:
        """Run a graph of `_beam.graphs` to its end, calling `tick` every so often."""


def start_engine(beam_args: Sequence[str], workers: int | None) -> AbstractContextManager[Engine]:
    """Call this before anything slow: the local engine imports Beam meanwhile."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--runner", default="DirectRunner")
    parser.add_argument("--direct_num_workers", type=int)
    parser.add_argument("--direct_running_mode")
    try:
        known, others = parser.parse_known_args(beam_args)
    except argparse.ArgumentError as error:
        raise UsageError(str(error)) from None
    if workers is not None and workers < 1:
        raise UsageError(f"--workers must be at least 1, got {workers}")
    if known.runner.lower().removesuffix("runner") in _LOCAL_RUNNERS:
        return LocalEngine(others, workers or known.direct_num_workers or usable_cores())
    if workers is not None:
        raise UsageError(
            f"--workers is for local runs; {known.runner} has flags of its own for that"
        )
    from .remote import RemoteEngine

    return nullcontext(RemoteEngine(beam_args))
