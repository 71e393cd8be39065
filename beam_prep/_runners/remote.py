"""Any runner but the local one. The graph is built and submitted from this process."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from threading import Thread

from .._errors import BeamPrepError
from .._job import Job
from .failures import explain
from .options import pipeline_options

_TICK_SECONDS = 2


class RemoteEngine:
    def __init__(self, beam_args: Sequence[str]) -> None:
        self._options = pipeline_options(beam_args)

    def accepts(self, job: Job) -> bool:
        return True

    def run(self, graph: str, job: Job, tick: Callable[[], None]) -> None:
        import apache_beam as beam

        from .._steps import graphs

        try:
            pipeline = beam.Pipeline(options=self._options)
            getattr(graphs, graph)(pipeline, job)
            result = pipeline.run()
            _wait(result.wait_until_finish, tick)
        except BeamPrepError:
            raise
        except Exception as error:
            raise explain(f"{type(error).__name__}: {error}") from error


def _wait(finish: Callable[[], object], tick: Callable[[], None]) -> None:
    outcome: Future[object] = Future()

    def watch() -> None:
        try:
            outcome.set_result(finish())
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=watch, daemon=True).start()
    while not wait([outcome], _TICK_SECONDS).done:
        tick()
    outcome.result()
