"""A table of images to a Parquet pack, without the blurred ones, and with dead letters.

python examples/rows_to_shards.py animals.csv out/animals [Beam's options]

The table has the columns `path` and `species`; any others are kept as metadata.
"""

import sys

import apache_beam as beam
import cv2
from apache_beam.options.pipeline_options import PipelineOptions

import beam_prep as bp

LEAST_SHARPNESS = 50


def with_sharpness(sample: bp.Sample) -> bp.Sample:
    grey = cv2.cvtColor(sample.image, cv2.COLOR_RGB2GRAY)
    sharpness = cv2.Laplacian(grey, cv2.CV_64F).var()
    return sample.replace(metadata={**sample.metadata, "sharpness": round(sharpness, 2)})


def build(pipeline: beam.Pipeline, table: str, output: str) -> None:
    samples, failed = (
        pipeline
        | beam.io.ReadFromCsv(table)
        | bp.FromRows(image="path", label="species")
        | bp.DecodeSamples().with_exception_handling()
    )
    _ = (
        samples
        | beam.Map(with_sharpness)
        | beam.Filter(lambda sample: sample.metadata["sharpness"] >= LEAST_SHARPNESS)
        | bp.WriteDataset("pack", output=output, format="parquet")
    )
    _ = failed | beam.io.WriteToJson(f"{output}-failed/rows", lines=True)


if __name__ == "__main__":
    with beam.Pipeline(options=PipelineOptions(sys.argv[3:])) as pipeline:
        build(pipeline, *sys.argv[1:3])
