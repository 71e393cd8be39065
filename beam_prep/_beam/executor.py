"""The stage's executor for Beam: each of its steps becomes a ParDo."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import apache_beam as beam

from .._codecs.blobs import from_blob, to_blob
from .._dataset.executor import All, Aside, Counted, One, Step, Values
from .._job.job import Job
from .base import JobFn, KeyedBlob, counter
from .read_ahead import ReadAhead, open_results


class Box:
    """A value that is pickled only where it leaves a worker, and opened only when it is used."""

    def __init__(self, value: object = None, blob: bytes | None = None) -> None:
        self._value, self._blob = value, blob

    def open(self) -> Any:
        return self._value if self._blob is None else from_blob(self._blob)


class _BoxCoder(beam.coders.Coder):
    def encode(self, value: Box) -> bytes:
        return to_blob(value._value) if value._blob is None else value._blob

    def decode(self, encoded: bytes) -> Box:
        return Box(blob=encoded)

    def estimate_size(self, value: Box) -> int:
        return len(value._blob or b"")  # Beam asks between fused steps, where nothing is encoded.

    def to_type_hint(self) -> type:
        return Box


beam.coders.registry.register_coder(Box, _BoxCoder)


class OnBeam:
    """Its values are PCollections of `Box`."""

    writes = True

    def __init__(self, job: Job, pipeline: beam.Pipeline) -> None:
        self._job, self._pipeline = job, pipeline

    def start(self) -> Values:
        results = self._pipeline | ReadAhead(self._job)
        return results | "Open" >> beam.Map(_opened_results).with_output_types(Box)

    def once(self, name: str, step: Step, *sides: One | All) -> Values:
        impulse = self._pipeline | f"Start{name}" >> beam.Impulse()
        return impulse | name >> self._par_do(_OnceFn, step, sides).with_output_types(Box)

    def map(
        self, name: str, step: Step, values: Values, *sides: One | All, is_slow: bool = False
    ) -> Values:
        return values | name >> self._par_do(_StepFn, step, sides).with_output_types(Box)

    def fork(
        self, name: str, step: Step, values: Values, *sides: One | All, is_slow: bool = False
    ) -> tuple[Values, Values]:
        par_do = self._par_do(_StepFn, step, sides).with_output_types(Box)
        results = values | name >> par_do.with_outputs("aside", main="main")
        results.aside.element_type = Box
        return results.main, results.aside

    def group(self, name: str, step: Step, values: Values, *sides: One | All) -> Values:
        return (
            values
            | name >> self._par_do(_KeyingFn, step, sides).with_output_types(KeyedBlob)
            | f"{name}Shuffle" >> beam.GroupByKey()
            | f"{name}Open" >> beam.Map(_opened_group).with_output_types(Box)
        )

    def batch(self, name: str, values: Values, size: int) -> Values:
        batches = values | name >> beam.BatchElements(size, size, record_metrics=False)
        return batches | f"{name}Open" >> beam.Map(_opened_batch).with_output_types(Box)

    def _par_do(self, kind: type["_StepFn"], step: Step, sides: Iterable[One | All]) -> Any:
        views = {One: beam.pvalue.AsSingleton, All: beam.pvalue.AsIter}
        return beam.ParDo(kind(self._job, step), *(views[type(one)](one.values) for one in sides))


def _opened_results(results: Any) -> Box:
    return Box(open_results(results))


def _opened_group(group: tuple[int, Iterable[bytes]]) -> Box:
    return Box((group[0], list(map(from_blob, group[1]))))


def _opened_batch(boxes: list[Box]) -> Box:
    return Box([box.open() for box in boxes])


class _Opened:
    def __init__(self, boxes: Iterable[Box]) -> None:
        self._boxes = boxes

    def __iter__(self) -> Iterator[Any]:
        return (box.open() for box in self._boxes)


class _StepFn(JobFn):
    def __init__(self, job: Job, step: Step) -> None:
        super().__init__(job)
        self._step = step

    def start_bundle(self) -> None:
        self._sides: list[Any] | None = None

    def process(self, box: Any, *sides: Any) -> Iterator[Any]:
        if self._sides is None:
            self._sides = [one.open() if isinstance(one, Box) else _Opened(one) for one in sides]
        for result in self._call(box)(*self._sides):
            if isinstance(result, Counted):
                counter(result.name).inc(result.count)
            elif isinstance(result, Aside):
                yield beam.pvalue.TaggedOutput("aside", Box(result.value))
            else:
                yield self._element(result)

    def _call(self, box: Box) -> Step:
        return partial(self._step, self.job, box.open())

    def _element(self, result: Any) -> Any:
        return Box(result)


class _OnceFn(_StepFn):
    def _call(self, box: Box) -> Step:
        return partial(self._step, self.job)


class _KeyingFn(_StepFn):
    def _element(self, result: Any) -> KeyedBlob:
        return result[0], to_blob(result[1])
