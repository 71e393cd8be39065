"""Pipelines as a user writes them. Each runs here, and on Prism and Spark in the cluster suite."""

import datetime
import logging
import random
import re
import subprocess
import sys
from pathlib import Path

import apache_beam as beam
import numpy as np
from apache_beam.testing.util import assert_that, equal_to

import beam_prep as bp
from tests.support import PROJECT
from tests.support.datasets import picture, save
from tests.support.running import digests

NOON = datetime.datetime(2024, 5, 1, 12, 30)
CLASSES = ["cat", "dog"]


def animal_rows(folder, count=10):
    """The last is cut off. Every third is plain grey, and the odd ones come as bytes."""
    rows = []
    for number in range(count):
        pixels = picture(40, 60, number) if number % 3 else np.full((40, 60, 3), 90, np.uint8)
        save(path := folder / f"{number}.jpg", pixels)
        if number == count - 1:
            path.write_bytes(path.read_bytes()[:-100])
        rows.append(
            {
                "name": f"animal {number}",
                "uri": path.read_bytes() if number % 2 else str(path),
                "species": CLASSES[number % 2],
                "camera": f"c{number % 4}",
                "taken": NOON + datetime.timedelta(days=number),
                "weight": None if number == 2 else number * 1.5,
            }
        )
    return rows


def with_variants(sample):
    colour = sample.image.mean(axis=(0, 1)).astype(np.float32)
    sample = sample.replace(metadata={**sample.metadata, "colour": colour})
    yield sample
    if sample.label == 1:
        yield sample.replace(key=f"{sample.key} inverted", image=255 - sample.image)


def curate(pipeline, rows, output, arrival=0, format="parquet"):
    """Filter, multiply and change samples, with a shuffle among them. Returns the dead letters."""
    rows = random.Random(arrival).sample(rows, len(rows))
    references = (
        pipeline | beam.Create(rows) | bp.FromRows(image="uri", key="name", label="species")
    )
    samples, failed = references | bp.DecodeSamples().with_exception_handling()
    _ = (
        samples
        | beam.Filter(lambda sample: sample.image.std() > 5)
        | beam.FlatMap(with_variants)
        | beam.Reshuffle()
        | bp.WriteDataset("pack", output=output, format=format, shards=2)
    )
    return failed


def resplit(pipeline, input, output):
    references = pipeline | bp.ReadDataset(input, split="train", min_box=2)
    crowded = references | beam.Filter(lambda reference: reference.objects)
    options = {"resplit": "train=70,val=30", "set": {"size": 64}, "max_rejected": 1}
    _ = crowded | bp.WriteDataset("detect-val", output=output, **options)


def compare(input, folder, flags, **keywords):
    """Both pipelines, under these flags and on Beam's FnApiRunner."""
    for name, own in {"there": flags, "here": ["--runner=FnApiRunner"]}.items():
        command = [sys.executable, "-m", __name__, input, folder / name, *own]
        result = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True, **keywords)
        assert result.returncode == 0, result.stderr[-3000:]
        assert not re.findall("(?i).*(?:falling back to DirectRunner|type hint).*", result.stderr)
    assert bp.verify(folder / "there/out/animals") == bp.verify(folder / "there/out/boxes") == []
    assert digests(folder / "there/out") == digests(folder / "here/out")


if __name__ == "__main__":
    from tests.library import pipelines  # Workers find its functions by this name.

    logging.basicConfig(level=logging.INFO)
    input, folder = sys.argv[1], Path(sys.argv[2])
    with beam.Pipeline(argv=sys.argv[3:]) as pipeline:
        failed = pipelines.curate(pipeline, animal_rows(folder), folder / "out/animals")
        assert_that(failed | beam.Map(lambda row: row.key), equal_to(["animal 9"]))
    with beam.Pipeline(argv=sys.argv[3:]) as pipeline:
        pipelines.resplit(pipeline, input, folder / "out/boxes")
