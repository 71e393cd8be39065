"""The process that runs Beam's local runner.

It imports Beam once and forks the workers from itself, which is seconds faster than starting each
afresh. It also does what that runner does not: it ends the run as soon as a worker fails or dies.
"""

import faulthandler
import gc
import logging
import os
import pickle
import signal
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import IO, Any, NoReturn

from ..failures import worker_death
from ..options import import_beam, pipeline_options
from .engine import Order


def main(report_handle: int) -> NoReturn:
    logging.basicConfig(level=logging.ERROR)
    logging.getLogger("apache_beam").setLevel(logging.CRITICAL + 1)
    # gRPC's threads complain when a worker goes away, which is reported once, properly, below.
    threading.excepthook = lambda _: None
    pool = _WorkerPool(report_handle)
    try:
        pool.run(*_await_order())
    except BaseException:
        pool.end(traceback.format_exc())
    pool.end(None)


def _await_order() -> tuple[Any, int, Callable[[Any], None]]:
    """Beam's options, the number of workers, and the function that builds the pipeline."""
    # Imports make no garbage, and frozen objects stay shared with the workers.
    gc.disable()
    _import_beam_without_connectors()
    from ..._beam import graphs

    try:
        order: Order = pickle.load(sys.stdin.buffer)
    except EOFError:
        os._exit(0)
    sys.path[:] = order.import_path
    options = pipeline_options(order.beam_args)
    job = pickle.loads(order.pickled_job)
    graph = graphs.named(order.graph)
    gc.freeze()
    gc.enable()
    return options, order.workers, lambda pipeline: graph(pipeline, job)


def _import_beam_without_connectors() -> None:
    """Beam imports these if it can, which is a third of its start-up; our graphs use none."""
    unused = "apache_beam.io.gcp.bigquery", "bson", "pandas", "pyarrow", "pymongo"
    sys.modules.update(dict.fromkeys(unused))  # type: ignore[arg-type]
    import_beam()
    for name in unused:
        del sys.modules[name]


class _WorkerPool:
    def __init__(self, report_handle: int) -> None:
        self._report_handle = report_handle
        self._workers: dict[Connection, int] = {}
        self._crash_logs: dict[Connection, IO[bytes]] = {}
        self._ending = threading.Lock()

    def run(self, options: Any, workers: int, build: Callable[[Any], None]) -> None:
        from . import fn_api

        # Before any thread or gRPC channel exists: only then is it safe to fork.
        for _ in range(workers):
            ours, theirs = Pipe()
            self._crash_logs[ours] = tempfile.TemporaryFile()  # noqa: SIM115
            if (pid := os.fork()) == 0:
                faulthandler.enable(self._crash_logs[ours], all_threads=False)
                os.close(self._report_handle)
                for connection in (ours, *self._workers):
                    connection.close()
                fn_api.serve(theirs)
            theirs.close()
            self._workers[ours] = pid
        threading.Thread(target=self._watch, daemon=True).start()
        fn_api.run(build, options, list(self._workers))

    def _watch(self) -> None:
        """A worker speaks only to report a failure, and the caller only by hanging up."""
        wait([sys.stdin.fileno(), *self._workers])
        self.end("stopped")

    def _failure_of(self, connection: Connection) -> str:
        with suppress(EOFError, OSError):
            return str(connection.recv())
        code = os.waitstatus_to_exitcode(os.waitpid(self._workers.pop(connection), 0)[1])
        self._crash_logs[connection].seek(0)
        error = worker_death(code, self._crash_logs[connection].read().decode(errors="replace"))
        return "".join(traceback.format_exception_only(error))

    def end(self, failure: str | None) -> NoReturn:
        self._ending.acquire()  # Never released: the first outcome is the one reported.
        if failure is not None and (failed := [one for one in self._workers if one.poll()]):
            failure = self._failure_of(failed[0])
        for pid in self._workers.values():
            os.kill(pid, signal.SIGKILL)
        for pid in self._workers.values():
            os.waitpid(pid, 0)
        with suppress(OSError), open(self._report_handle, "wb") as report:
            pickle.dump(failure and failure[-30_000:], report)  # Little enough never to block.
        os._exit(0)
