"""ReadDataset, WriteDataset and ReadBatches: whole datasets, in and out of a pipeline."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self, Unpack

import apache_beam as beam

from .._dataset import stage
from .._job.job import Inputs, Job, tolerating_bad_samples
from .._model.reference import Reference
from .._model.settings import Options, PathLike
from .._output.reader import StoredOutput
from .._storage import paths
from .base import JobTransform
from .executor import OnBeam
from .pixels import Augment, Decode, Encode
from .plan_batches import PlanEdited
from .references import Edit, references_from
from .samples import Rejected
from .write import WriteManifest, WriteShards


class ReadDataset(JobTransform):
    """The references of any dataset or pack, with the input and edit options of `run`.

    They have every label that the dataset has. Where it has labels for several tasks, a `recipe`
    chooses as it does for `run`. Samples that are left out stay, with their `skip` set.
    """

    def __init__(
        self, input: Inputs, *, recipe: PathLike = "pack", **options: Unpack[Options]
    ) -> None:
        super().__init__(Job(recipe, input=input, **options))

    @classmethod
    def _of(cls, job: Job) -> Self:
        transform = cls.__new__(cls)
        JobTransform.__init__(transform, job)
        return transform

    def expand(self, begin: Any) -> beam.PCollection[Reference]:
        return references_from(stage.dataset(OnBeam(self._job, begin.pipeline), self._job))


class Written(NamedTuple):
    """What `WriteDataset` gives."""

    manifest: beam.PCollection[str]
    """The path of each finished output's manifest."""
    rejected: beam.PCollection[Rejected]
    """A row of `key`, `reason` and `detail` for each bad sample that was left out."""


class WriteDataset(JobTransform):
    """Write references or samples as a finished output, with the recipe and options of `run`.

    The bytes depend neither on the runner nor on the order of arrival, and running the same again
    resumes. The first bad sample fails the job, unless `max_rejected` allows for it.
    """

    _is_edited = False

    def __init__(
        self,
        recipe: PathLike,
        output: PathLike,
        *,
        set: Mapping[str, Any] | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(Job(recipe, output=output, set=set, **options))

    @classmethod
    def _after_reading(cls, job: Job) -> Self:
        """For the references of `ReadDataset._of(job)`, which have been through the stage."""
        transform = cls.__new__(cls)
        JobTransform.__init__(transform, job)
        transform._is_edited = True
        return transform

    def with_exception_handling(self) -> Self:
        """Leave out bad samples, however many unless `max_rejected` says, and give them as rows."""
        self._job = tolerating_bad_samples(self._job)
        return self

    def expand(self, elements: beam.PCollection[Any]) -> Any:
        """Gives a `Written`, which Beam would warn of as a type hint."""
        job = self._job
        references = elements if self._is_edited else elements | Edit(job)
        manifest = (
            references
            | "PlanBatches" >> PlanEdited(job, resume=True)
            | Decode(job)
            | Augment(job)
            | Encode(job)
            | WriteShards(job)
            | WriteManifest(job)
        )
        rejected = references | "Rejected" >> beam.FlatMap(_rejected).with_output_types(Rejected)
        return Written(manifest, rejected)


def _rejected(reference: Reference) -> tuple[Rejected, ...]:
    skip = reference.skip
    return (Rejected(reference.key, skip.reason, skip.detail),) if skip and skip.bad else ()


class ReadBatches(beam.PTransform):
    """A stored output's batches, as `beam_prep.read` gives them, from all its shards at once."""

    def __init__(self, output: PathLike) -> None:
        super().__init__()
        self._output = paths.absolute(output)

    def expand(self, begin: Any) -> beam.PCollection[dict[str, Any]]:
        return (
            begin
            | beam.Create([self._output])
            | "Shards" >> beam.FlatMap(_shards_of)
            | beam.Reshuffle()
            | "Read" >> beam.ParDo(_ReadShardFn(self._output)).with_output_types(dict[str, Any])
        )

    def display_data(self) -> dict[str, Any]:
        return {"output": self._output}


def _shards_of(output: str) -> list[int]:
    stored = StoredOutput(output)
    stored.check_sizes(shards := list(range(stored.manifest.layout.shards)))
    return shards


class _ReadShardFn(beam.DoFn):
    def __init__(self, output: str) -> None:
        self._output = output

    def start_bundle(self) -> None:
        self._stored: StoredOutput | None = None

    def process(self, shard: int) -> Iterator[dict[str, Any]]:
        stored = self._stored = self._stored or StoredOutput(self._output)
        yield from map(stored.batch, stored.manifest.layout.batches_in(shard))
