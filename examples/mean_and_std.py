"""Each channel's mean and standard deviation over a dataset, for a recipe's `mean` and `std`.

python examples/mean_and_std.py packed/train [Beam's options]
"""

import sys

import apache_beam as beam
import numpy as np
from apache_beam.options.pipeline_options import PipelineOptions

import beam_prep as bp


def moments(sample: bp.Sample) -> np.ndarray:
    """Whole numbers, so that their sum does not depend on the order in which they are added."""
    pixels = sample.image.reshape(-1, 3).astype(np.int64)
    return np.stack([np.full(3, len(pixels)), pixels.sum(axis=0), np.square(pixels).sum(axis=0)])


def statistics(sums: np.ndarray) -> dict[str, list[float]]:
    count, total, squares = sums
    mean = total / count
    std = np.sqrt(squares / count - mean**2)
    return {"mean": (mean / 255).round(4).tolist(), "std": (std / 255).round(4).tolist()}


class MeanAndStd(beam.PTransform):
    def expand(self, samples: beam.PCollection[bp.Sample]) -> beam.PCollection[dict]:
        return samples | beam.Map(moments) | beam.CombineGlobally(sum) | beam.Map(statistics)


if __name__ == "__main__":
    with beam.Pipeline(options=PipelineOptions(sys.argv[2:])) as pipeline:
        samples = pipeline | bp.ReadDataset(sys.argv[1]) | bp.DecodeSamples()
        _ = samples | MeanAndStd() | beam.Map(print)
