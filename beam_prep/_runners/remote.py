"""Any runner but the local one. The graph is built and submitted from this process."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from importlib import import_module
from typing import Any

from .._errors import BeamPrepError, UsageError
from .._job.job import Job
from .._storage.cloud.bucket_settings import as_experiments
from .._storage.paths import is_local
from .dataflow.running_job import refuse_running_job
from .failures import explain
from .options import logging_left_alone, pipeline_options, without_credentials

_TICK_SECONDS = 1
_CANCEL_SECONDS = 30
_MESSAGE_READER = "wait_until_finish_read"
# The modules of the runners that need more than Beam does. Each has `check` and `prepared`,
# and `run` if Beam cannot be left to follow the job.
_PLATFORMS = {"DataflowRunner": ".dataflow.submit", "SparkRunner": ".spark.job_server"}


class RemoteEngine:
    def __init__(self, beam_args: Sequence[str]) -> None:
        self._options = pipeline_options(beam_args)
        from apache_beam.options.pipeline_options import DebugOptions, StandardOptions
        from apache_beam.runners import create_runner

        for setting in as_experiments():
            self._options.view_as(DebugOptions).add_experiment(setting)
        try:
            with logging_left_alone():
                name = self._options.view_as(StandardOptions).runner
                self._runner = create_runner(name)
        except (ImportError, AttributeError, ValueError):
            raise UsageError(
                f"Beam has no runner {name!r} here; try SparkRunner or DataflowRunner, "
                "or leave --runner out to use this machine"
            ) from None
        module = _PLATFORMS.get(type(self._runner).__name__)
        self._platform = import_module(module, __package__) if module else None

    @property
    def only_builds(self) -> bool:
        is_dataflow = type(self._runner).__name__ == "DataflowRunner"
        return is_dataflow and bool(self._options.get_all_options()["dry_run"])

    def check(self, job: Job) -> None:
        with _quiet_beam():
            if self._platform:
                self._platform.check(self._options, job)
            if job.output and not is_local(job.output) and not self.only_builds:
                refuse_running_job(self._options, job.output)

    def run(self, graph: str, job: Job, tick: Callable[[], None]) -> None:
        platform, submit = self._platform, partial(self._submit, graph, job)
        with _quiet_beam(), platform.prepared(self._options, job) if platform else nullcontext():
            try:
                if self.only_builds:
                    submit()
                elif platform and hasattr(platform, "run"):
                    platform.run(self._options, job, submit, tick)
                else:
                    _wait(submit(), tick)
            except BeamPrepError:
                raise
            except Exception as error:
                raise explain(f"{type(error).__name__}: {error}") from error

    def _submit(self, graph: str, job: Job) -> Any:
        import apache_beam as beam
        from apache_beam.io.filesystems import FileSystems

        from .._beam import graphs

        try:
            pipeline = beam.Pipeline(self._runner, without_credentials(self._options))
        except ValueError as error:
            raise UsageError(" ".join(str(error).split())) from None
        finally:
            FileSystems.set_options(self._options)  # This process still needs the credentials.
        graphs.named(graph)(pipeline, job)
        return pipeline.run()


def _wait(result: Any, tick: Callable[[], None]) -> None:
    finished = _in_background(result.wait_until_finish)
    try:
        while not wait([finished], _TICK_SECONDS).done:
            tick()
    except BaseException:
        # Or the job would go on writing, and costing, after an interrupt.
        cancelled = _in_background(lambda: result.cancel())
        if not wait([cancelled], _CANCEL_SECONDS).done or cancelled.exception():
            print(
                "The runner did not confirm that the job is cancelled; "
                "if it is still running on your cluster, stop it there",
                file=sys.stderr,
            )
        raise
    finished.result()


def _in_background(task: Callable[[], object]) -> Future[object]:
    """On a thread that never keeps the process alive."""
    outcome: Future[object] = Future()

    def work() -> None:
        try:
            outcome.set_result(task())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return outcome


@contextmanager
def _quiet_beam() -> Iterator[None]:
    """Beam logs each failure with tracebacks. Only a caller who has set up logging gets them."""
    report = threading.excepthook

    def report_others(failure: Any) -> None:
        if getattr(failure.thread, "name", "") != _MESSAGE_READER:
            report(failure)

    threading.excepthook = report_others
    try:
        with logging_left_alone():
            yield
    finally:
        for thread in threading.enumerate():
            if thread.name == _MESSAGE_READER:  # It fails when the job server goes away.
                with suppress(RuntimeError):
                    thread.join(2)
        threading.excepthook = report
