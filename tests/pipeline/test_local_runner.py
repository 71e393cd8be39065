"""Our changes to Beam's local runner, on shuffles of sizes that the other tests never reach."""

from pathlib import Path

import apache_beam as beam
import pytest

from beam_prep._runners.local.engine import LocalEngine


def count_groups(pipeline, order):
    groups, size, path = order
    _ = (
        pipeline
        | beam.Impulse()
        | beam.FlatMap(lambda _: ((key, bytes(size)) for key in range(groups)))
        | beam.GroupByKey()
        | beam.MapTuple(lambda key, values: key + sum(map(len, values)))
        | beam.CombineGlobally(sum)
        | beam.Map(lambda total: Path(path).write_text(str(total)))
    )


# More than the send queues hold, in messages and in bytes.
@pytest.mark.parametrize(
    ("workers", "groups", "size"), [(2, 0, 1), (3, 1, 1), (1, 40_000, 1000), (1, 150, 2_000_000)]
)
def test_a_shuffle_arrives_whole(tmp_path, workers, groups, size):
    ticks = iter(range(400))  # A stalled run raises when these are used up.
    with LocalEngine([], workers) as engine:
        engine.run(f"{__name__}:count_groups", (groups, size, tmp_path / "sum"), ticks.__next__)
    assert int((tmp_path / "sum").read_text()) == sum(range(groups)) + groups * size
