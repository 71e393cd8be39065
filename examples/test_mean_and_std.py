"""A unit test of a step of your own, on samples that are made by hand."""

import apache_beam as beam
import numpy as np
from apache_beam.testing.test_pipeline import TestPipeline
from apache_beam.testing.util import assert_that, equal_to
from mean_and_std import MeanAndStd

import beam_prep as bp


def test_black_and_white_average_to_grey():
    samples = [
        bp.Sample(key, np.full((4, 6, 3), level, np.uint8))
        for key, level in {"black": 0, "white": 255}.items()
    ]
    with TestPipeline("FnApiRunner") as pipeline:
        found = pipeline | beam.Create(samples) | MeanAndStd()
        assert_that(found, equal_to([{"mean": [0.5] * 3, "std": [0.5] * 3}]))
