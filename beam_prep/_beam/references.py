"""The PTransforms that make and edit references. Each is a part of the one dataset stage."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from .._dataset import stage
from .._dataset.chunks import references_in
from .._dataset.executor import Values
from .._dataset.in_process import split_of
from .._dataset.inputs import output_names
from .._errors import UsageError
from .._job.job import Job, has_splits, tolerating_bad_samples
from .._model.reference import Reference
from .._samples.listed import as_reference
from .base import JobTransform, kilobytes_of
from .executor import Box, OnBeam

_BATCH_KILOBYTES = 32768


class ReadListing(JobTransform):
    """List the job's input, on the workers, as a PCollection of `Reference`.

    Samples that will not be written stay in it with their `skip` set, so that they are counted
    and named. Several inputs come merged.
    """

    def expand(self, begin: Any) -> beam.PCollection[Reference]:
        return references_from(stage.read(OnBeam(self._job, begin.pipeline), self._job))


class Merge(JobTransform):
    """Make one dataset of references from anywhere, such as flattened `ReadListing`s.

    Classes join by name, and labels and masks are renumbered. Keys and image ids are made to
    tell their origin. Screen, Edit and PlanBatches start with this step.
    """

    def expand(self, references: beam.PCollection[Any]) -> beam.PCollection[Reference]:
        return references_from(_merged(references, self._job)[1])


class Screen(JobTransform):
    """Decode every referenced sample once, and set `skip` on the bad ones.

    Edit and PlanBatches do this themselves under `max_rejected`. Name it to act on the verdicts.
    """

    def expand(self, references: beam.PCollection[Any]) -> beam.PCollection[Reference]:
        job = tolerating_bad_samples(self._job)
        run, chunks = _merged(references, job)
        return references_from(stage.inspect(run, job, chunks))


class Edit(JobTransform):
    """Apply the job's filters, splits, tiles and crops to a PCollection of `Reference`.

    What is left out stays in it with its `skip` set, so that it is counted and named. References
    that have been through the same edits are left as they are.
    """

    def expand(self, references: beam.PCollection[Any]) -> beam.PCollection[Reference]:
        run, chunks = _merged(references, self._job)
        return references_from(stage.refine(run, self._job, chunks))


class PartitionSplits(JobTransform):
    """Divide the references of a job with `resplit` or `all_splits`: a PCollection by each name.

    Plan and write each with `job.for_split(name)`.
    """

    def expand(self, references: beam.PCollection[Any]) -> Any:
        if not has_splits(self._job):
            raise UsageError("the job has one output; PartitionSplits needs resplit or all_splits")
        names = output_names(self._job)
        divide = beam.FlatMap(_tagged_by_split, names).with_output_types(Reference)
        parts = references | Edit(self._job) | divide.with_outputs(*map(_tag, range(len(names))))
        return {name: parts[_tag(number)] for number, name in enumerate(names)}


def _tag(number: int) -> str:
    return f"split_{number}"


def _tagged_by_split(reference: Reference, names: list[str]) -> Iterator[Any]:
    if (split := split_of(reference)) not in names:
        raise UsageError(f"{reference.key} is in the split {split}, which the job's inputs lack")
    yield beam.pvalue.TaggedOutput(_tag(names.index(split)), reference)


def references_from(chunks: Values) -> beam.PCollection[Reference]:
    return chunks | "Unpack" >> beam.FlatMap(_unpacked).with_output_types(Reference)


def _unpacked(box: Box) -> list[Reference]:
    return references_in(box.open())


def _merged(elements: beam.PCollection[Any], job: Job) -> tuple[OnBeam, Values]:
    run = OnBeam(job, elements.pipeline)
    return run, stage.merge(run, _in_batches(elements))


def in_one_window(elements: beam.PCollection[Any]) -> beam.PCollection[Any]:
    if not elements.is_bounded:
        raise UsageError(
            "a dataset is finite, but this PCollection is unbounded; write the stream to files or "
            "a table, and make the dataset from those in a batch job"
        )
    if elements.windowing.is_default():
        return elements
    return elements | "OneWindow" >> beam.WindowInto(GlobalWindows())


def _in_batches(elements: beam.PCollection[Any]) -> Values:
    """Lists of references, for the stage. A sample is made a reference first."""
    size = _BATCH_KILOBYTES
    return (
        in_one_window(elements)
        | "ToReferences" >> beam.Map(as_reference)
        | "Batch"
        >> beam.BatchElements(size, size, element_size_fn=kilobytes_of, record_metrics=False)
        | "Box" >> beam.Map(_boxed).with_output_types(Box)
    )


def _boxed(references: list[Any]) -> Box:
    return Box(references)
