"""The local engine, as its caller sees it: one child process to start, watch and stop.

Beam's local runner and its workers live in that child (see `driver`). Whatever goes wrong there,
stopping the child ends it all, and the caller's own process is left as it was.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from typing import TYPE_CHECKING, NamedTuple, Self

from ..._errors import RunError
from ..._pool.processes import WORKER_ENVIRONMENT as _SAMPLE_ENVIRONMENT
from ..._pool.processes import python_command
from ..._storage.paths import is_local
from ..failures import explain
from ..options import pipeline_options

if TYPE_CHECKING:
    from ..._job.job import Job

_TICK_SECONDS = 0.25
WORKER_ENVIRONMENT = _SAMPLE_ENVIRONMENT | {"GRPC_VERBOSITY": "NONE", "no_grpc_proxy": "127.0.0.1"}


class Order(NamedTuple):
    """What the driver process is told to run."""

    import_path: list[str]
    beam_args: list[str]
    workers: int
    graph: str
    pickled_job: bytes
    """It stays pickled until `import_path` is set: it may name a user's own module."""


class LocalEngine:
    only_builds = False

    def __init__(self, beam_args: Sequence[str], workers: int) -> None:
        self._beam_args, self._workers = list(beam_args), workers
        self._has_order = False

    def __enter__(self) -> Self:
        (self._reports, theirs), (their_input, orders) = os.pipe(), os.pipe()
        self._orders = os.fdopen(orders, "wb")
        self._driver = subprocess.Popen(
            python_command("beam_prep._runners.local.driver:main", theirs),
            stdin=their_input,
            pass_fds=[theirs],
            env=WORKER_ENVIRONMENT | os.environ,
        )
        os.close(theirs)
        os.close(their_input)
        return self

    def __exit__(self, *_: object) -> None:
        if not self._has_order:
            self._driver.kill()  # It is still importing, and has no workers yet.
        self._stop()
        os.close(self._reports)

    def _stop(self) -> None:
        # The end of its input is the driver's order to stop. It sees the same if we are killed.
        with suppress(BrokenPipeError):
            self._orders.close()
        self._driver.wait()

    def check(self, job: "Job") -> None:
        if job.output and not is_local(job.output):
            from ..dataflow.running_job import (
                refuse_running_job,  # Only a bucket's run pays for the import.
            )

            # This process, too, will look at the bucket.
            refuse_running_job(pipeline_options(self._beam_args), job.output)

    def run(self, graph: str, job: "Job", tick: Callable[[], None]) -> None:
        order = Order(sys.path, self._beam_args, self._workers, graph, pickle.dumps(job))
        self._has_order = True
        try:
            with suppress(BrokenPipeError):
                self._orders.write(pickle.dumps(order))
                self._orders.flush()
            report = self._await_report(tick)
        finally:
            self._stop()
        if not report:
            raise RunError(
                "the local runner was killed, perhaps for lack of memory; "
                "run the same command again to resume"
            )
        if (failure := pickle.loads(report)) is not None:
            raise explain(failure)

    def _await_report(self, tick: Callable[[], None]) -> bytes:
        while not wait([self._reports], _TICK_SECONDS):
            tick()
        with open(self._reports, "rb", closefd=False) as reports:
            return reports.read()
