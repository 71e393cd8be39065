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
from .._model.reference import File, Reference
from ..transforms._sample import Sample

KeyedBlob = tuple[int, bytes]


class JobTransform(beam.PTransform):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def display_data(self) -> dict[str, Any]:
        job = self._job
        shown = {
            name: value for name, value in vars(job.settings).items() if job.settings.is_set(name)
        }
        shown |= {"recipe": job.recipe.name, "input": ", ".join(job.inputs), "output": job.output}
        return {name: str(value) for name, value in shown.items() if value}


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


def kilobytes_of(reference: Reference) -> int:
    """Roughly, in memory: one for itself and for each object, and the bytes that it carries."""
    carried = 0
    for value in (reference.image, reference.mask, *reference.metadata.values()):
        data = value.data if isinstance(value, File) else value
        carried += len(data) if isinstance(data, bytes) else getattr(data, "nbytes", 0)
    return 1 + len(reference.objects) + (carried >> 10)


class _PickleCoder(beam.coders.Coder):
    def encode(self, value: object) -> bytes:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)

    def decode(self, encoded: bytes) -> Any:
        return pickle.loads(encoded)


class _ReferenceCoder(_PickleCoder):
    def estimate_size(self, value: Reference) -> int:
        # Beam measures some elements between fused steps, by encoding them unless told otherwise.
        return 1024 * kilobytes_of(value)

    def to_type_hint(self) -> type:
        return Reference


class _SampleCoder(_PickleCoder):
    """A sample pickles as its reference, with only what was changed."""

    def estimate_size(self, value: Sample) -> int:
        return 3 * prod(value.size)

    def to_type_hint(self) -> type:
        return Sample


class _BatchCoder(_PickleCoder):
    def estimate_size(self, value: Batch) -> int:
        # Asking for `image` would make pixels that the output may never need.
        pictures = sum(3 * prod(sample.size) for sample in value.samples)
        return pictures + sum(getattr(array, "nbytes", 0) for array in value.fields.values())

    def to_type_hint(self) -> type:
        return Batch


beam.coders.registry.register_coder(Reference, _ReferenceCoder)
beam.coders.registry.register_coder(Sample, _SampleCoder)
beam.coders.registry.register_coder(Batch, _BatchCoder)
