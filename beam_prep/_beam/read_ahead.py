"""ReadAhead: the walking and parsing that all workers do before one of them scans the input."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from .._codecs.blobs import from_blob, to_blob
from .._job.job import Job, queries_of
from .._sources import prefetch
from .._storage.folder_files import Folders
from .base import JobFn, JobTransform, KeyedBlob, at_bundle_end

_RESULTS = 0
"""The key of all results, so that they meet on one worker."""


class ReadAhead(JobTransform):
    """One element, for `open_results`."""

    def expand(self, begin: Any) -> beam.PCollection:
        results = begin | beam.Impulse()
        for step in prefetch.steps_for(queries_of(self._job)):
            results |= step.name >> _Spread(self._job, step)
        return results


def open_results(results: Any) -> tuple[dict[str, Folders], dict[str, Any]]:
    """What `open_listing` takes as `walked` and `parsed`."""
    return prefetch.gather(map(from_blob, _blobs_in(results)))


class _Spread(JobTransform):
    """From one element with the results so far, to one with the step's results as well."""

    def __init__(self, job: Job, step: prefetch.Step) -> None:
        super().__init__(job)
        self._step = step

    def expand(self, results: beam.PCollection) -> beam.PCollection:
        return (
            results
            | "Plan" >> beam.ParDo(_PlanFn(self._job, self._step)).with_output_types(KeyedBlob)
            | "ByTask" >> beam.GroupByKey()
            | "Do" >> beam.ParDo(_TaskFn(self._job, self._step)).with_output_types(KeyedBlob)
            | "Gather" >> beam.GroupByKey()
        )


def _blobs_in(results: Any) -> Iterator[bytes]:
    """The impulse that starts the graph has none."""
    return filter(None, () if isinstance(results, bytes) else results[1])


class _StepFn(JobFn):
    def __init__(self, job: Job, step: prefetch.Step) -> None:
        super().__init__(job)
        self.step = step


class _PlanFn(_StepFn):
    def process(self, results: Any) -> Iterator[KeyedBlob]:
        yield _RESULTS, b""  # Without any element, the next step would never run.
        earlier = list(_blobs_in(results))
        yield from ((_RESULTS, blob) for blob in earlier)
        for number, item in enumerate(
            self.step.plan(queries_of(self.job), map(from_blob, earlier)), 1
        ):
            yield _RESULTS if isinstance(item, prefetch.Result) else number, to_blob(item)


class _TaskFn(_StepFn):
    def start_bundle(self) -> None:
        self._tasks: list[Any] = []

    def process(self, group: Any) -> Iterator[KeyedBlob]:
        key, blobs = group
        if key == _RESULTS:
            yield from ((key, blob) for blob in blobs)
            return
        self._tasks += map(from_blob, blobs)
        if len(self._tasks) >= self.step.tasks_at_once:
            yield from self._flush()

    def finish_bundle(self) -> Iterator[Any]:
        yield from map(at_bundle_end, self._flush())

    def _flush(self) -> Iterator[KeyedBlob]:
        tasks, self._tasks = self._tasks, []
        return ((_RESULTS, to_blob(result)) for result in self.step.do(tasks))
