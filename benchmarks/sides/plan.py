"""List and plan on the local runner, and stop before any pixel: `plan RECIPE INPUT`."""

import sys

from beam_prep._runners.engines import start_engine


def graph(pipeline, job):
    from beam_prep import ReadDataset
    from beam_prep._beam.plan_batches import PlanEdited

    _ = pipeline | ReadDataset._of(job) | PlanEdited(job)


if __name__ == "__main__":
    with start_engine([], None) as engine:
        from beam_prep import Job

        engine.run("benchmarks.sides.plan:graph", Job(sys.argv[1], input=sys.argv[2]), lambda: None)
