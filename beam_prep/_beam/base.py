"""What the steps share: the job, counters, and how batches are measured."""

import pickle
from math import prod
from typing import Any

import apache_beam as beam
import cv2
from apache_beam.metrics import Metrics
from apache_beam.transforms.window import GlobalWindows

from .._errors import RunError
from .._job.identity import library_versions
from .._job.job import Job, identity_of
from .._model.batch import Batch

KeyedBlob = tuple[int, bytes]


class JobTransform(beam.PTransform):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job


class JobFn(beam.DoFn):
    def __init__(self, job: Job) -> None:
        self.job = job

    def setup(self) -> None:
        # The runner already has a worker on each core.
        cv2.setNumThreads(1)
        for name, version in library_versions().items():
            if version != (wanted := identity_of(self.job)["libraries"][name]):
                raise RunError(
                    f"a worker has {name} {version} but the driver has {wanted}, so their bytes "
                    "could differ; install the same versions on both"
                )


def counter(name: str) -> Any:
    return Metrics.counter("beam_prep", name)


def at_bundle_end(value: object, tag: str | None = None) -> Any:
    """What `finish_bundle` must yield in place of a plain element."""
    windowed = GlobalWindows.windowed_value(value)
    return beam.pvalue.TaggedOutput(tag, windowed) if tag else windowed


class _BatchCoder(beam.coders.Coder):
    """Beam measures some elements between fused steps by encoding them; this spares the pixels."""

    def encode(self, value: Batch) -> bytes:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)

    def decode(self, encoded: bytes) -> Any:
        return pickle.loads(encoded)

    def estimate_size(self, value: Batch) -> int:
        # Asking for `image` would make pixels that the output may never need.
        pictures = sum(3 * prod(sample.size) for sample in value.samples)
        return pictures + sum(getattr(array, "nbytes", 0) for array in value.fields.values())

    def to_type_hint(self) -> type:
        return Batch


beam.coders.registry.register_coder(Batch, _BatchCoder)
