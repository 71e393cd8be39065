"""Plan a table's rows on the local runner, and stop: `rows IMAGE COUNT`."""

import os
import sys

from beam_prep._runners.engines import start_engine

_PART, _CLASSES = 20_000, [f"class {number}" for number in range(100)]


def _rows(start: int, image: str, count: int):
    for number in range(start, min(count, start + _PART)):
        label, camera = _CLASSES[number % 100], f"camera {number % 37}"
        yield {"id": f"{number:09d}", "uri": image, "label": label, "camera": camera}


def _check(planned: int, count: int) -> None:
    if planned != count:
        raise ValueError(f"{planned} of {count} rows were planned")


def graph(pipeline, job) -> None:
    import apache_beam as beam

    import beam_prep as bp

    image, count = os.environ["IMAGE"], int(os.environ["COUNT"])
    _ = (
        pipeline
        | beam.Create(range(0, count, _PART))
        | beam.FlatMap(_rows, image, count)
        | bp.FromRows(image="uri", key="id", label="label", classes=_CLASSES)
        | bp.PlanBatches(job)
        | beam.Map(lambda batch: len(batch.references))
        | beam.CombineGlobally(sum)
        | beam.Map(_check, count)
    )


if __name__ == "__main__":
    os.environ["IMAGE"], os.environ["COUNT"] = sys.argv[1:]
    with start_engine([], None) as engine:
        from beam_prep import Job

        engine.run("benchmarks.sides.rows:graph", Job("pack", batch_size=64), lambda: None)
