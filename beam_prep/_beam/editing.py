"""Edit and PartitionSplits: what a job's options change about its references, before planning."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from .._codecs.blobs import from_blob, to_blob
from .._dataset.decisions import Fates, decide
from .._dataset.editor import Editor, compares_pictures, needs_fates
from .._dataset.inputs import split_jobs
from .._dataset.serial import split_of
from .._dataset.survey import look, survey
from .._duplicates.links import links_from
from .._errors import UsageError
from .._job.job import Job, has_splits, only_merges
from .._model.reference import Dataset, Reference
from .._model.settings import flag
from .base import JobFn, JobTransform, KeyedBlob
from .find_copies import LinkFingerprints
from .lineage import MakesDataset, makers_of
from .merging import Merge, merged_if_mixed
from .read_listing import GroupNeighbours, open_group


class Edit(MakesDataset):
    """Apply the job's edits to a PCollection of `Reference`.

    In order: classes, small boxes, duplicates, pictures without objects, new splits and tiles.
    What is left out stays in it with its `skip` set, so that it is counted and named. Duplicates
    and splits decode every picture once; one worker then decides, from a few numbers for each.
    PlanBatches and PartitionSplits add this step themselves where it is missing.
    """

    _applies_edits = True

    @property
    def _has_origins(self) -> bool:
        return True

    def expand(self, references: beam.PCollection) -> beam.PCollection:
        job, makers = self._job, makers_of(references)
        if len(makers) != 1 or not makers[0]._has_origins:
            references |= Merge(job)
        if job.settings.tile:  # A scene is work enough for a group of its own.
            groups = references | beam.Map(_alone).with_output_types(KeyedBlob) | beam.GroupByKey()
        else:
            groups = references | GroupNeighbours(job)
        if not needs_fates(job.settings):
            return groups | "Apply" >> beam.ParDo(_EditFn(job)).with_output_types(Reference)
        look_at = beam.ParDo(_SurveyFn(job)).with_output_types(bytes)
        tags = "origins", "surveys", "fingerprints"
        seen = groups | "Survey" >> look_at.with_outputs(*tags, main="runs")
        found = [beam.pvalue.AsIter(seen.origins), beam.pvalue.AsIter(seen.surveys)]
        if compares_pictures(job.settings):
            found.append(beam.pvalue.AsIter(seen.fingerprints | LinkFingerprints()))
        choose = beam.ParDo(_DecideFn(job), *found).with_output_types(bytes)
        fates = beam.pvalue.AsSingleton(references.pipeline | beam.Impulse() | "Decide" >> choose)
        select = beam.ParDo(_SelectFn(job), fates).with_output_types(Reference)
        return seen.runs | "Select" >> select


def _alone(reference: Reference) -> KeyedBlob:
    return reference.index, to_blob([reference])


class _EditorFn(JobFn):
    def start_bundle(self) -> None:
        self._editor: Editor | None = None
        self._fates: Fates | None = None

    def editor(self, merged: Dataset) -> Editor:
        self._editor = self._editor or Editor(self.job, merged)
        return self._editor


class _EditFn(_EditorFn):
    def process(self, group: Any) -> Iterator[Reference]:
        merged, references = open_group(self.job, group)
        editor = self.editor(merged)
        for reference in references:
            yield from editor.select(editor.relabel(reference), None)


class _SurveyFn(_EditorFn):
    def process(self, group: Any) -> Iterator[Any]:
        recipe, settings = self.job.recipe, self.job.settings
        merged, references = open_group(self.job, group)
        if self._editor is None:
            yield beam.pvalue.TaggedOutput("origins", to_blob(merged.origins))
        editor = self.editor(merged)
        references = list(map(editor.relabel, references))
        if compares_pictures(settings):
            references, fingerprints = look(recipe, settings, editor.dataset, references)
            yield beam.pvalue.TaggedOutput("fingerprints", fingerprints.tobytes())
        found = survey(settings, editor.dataset, references)
        yield beam.pvalue.TaggedOutput("surveys", to_blob(found))
        yield to_blob((merged, references))


class _DecideFn(JobFn):
    def process(self, _: Any, origins: Any, surveys: Any, links: Any = ()) -> Iterator[bytes]:
        fates = decide(
            self.job.settings,
            next(map(from_blob, origins), ()),
            lambda: map(from_blob, surveys),
            links_from(links),
        )
        yield to_blob(fates)


class _SelectFn(_EditorFn):
    def process(self, run: bytes, fates: Any) -> Iterator[Reference]:
        merged, references = from_blob(run)
        editor = self.editor(merged)
        self._fates = self._fates or from_blob(fates)
        for reference in references:
            yield from editor.select(reference, self._fates)


class PartitionSplits(JobTransform):
    """Divide the references of a job with `resplit` or `all_splits`: a PCollection by each name.

    Plan and write each with `job.for_split(name)`.
    """

    def expand(self, references: beam.PCollection) -> dict[str, beam.PCollection]:
        if not (names := list(split_jobs(self._job))):
            raise UsageError("the job has one output; PartitionSplits needs resplit or all_splits")
        divide = beam.FlatMap(_tagged_by_split, names).with_output_types(Reference)
        parts = _edited(references, self._job) | divide.with_outputs(*map(_tag, range(len(names))))
        return {name: parts[_tag(number)] for number, name in enumerate(names)}


def _tag(number: int) -> str:
    return f"split_{number}"


def _tagged_by_split(reference: Reference, names: list[str]) -> Iterator[Any]:
    if (split := split_of(reference)) not in names:
        raise UsageError(f"{reference.key} is in the split {split}, which the job's inputs lack")
    yield beam.pvalue.TaggedOutput(_tag(names.index(split)), reference)


def ready_to_plan(references: beam.PCollection, job: Job) -> beam.PCollection:
    """Merged and edited, as the job asks. It adds no step that is not needed."""
    if has_splits(job):
        raise UsageError(
            "this job has several splits; divide its references with PartitionSplits, and plan "
            "each part with job.for_split(name)"
        )
    return _edited(references, job)


def _edited(references: beam.PCollection, job: Job) -> beam.PCollection:
    makers = makers_of(references)
    for maker in (maker for maker in makers if not maker._applies_edits):
        if missed := maker._job.settings.edits.keys() - job.settings.edits.keys():
            raise UsageError(
                f"the job that lists {maker._job.input} has {flag(min(missed))}, which this one "
                "lacks; put Edit(job) after that ReadListing"
            )
    done = [maker._job.settings.edits if maker._applies_edits else {} for maker in makers]
    if only_merges(job) or (done and all(edits == job.settings.edits for edits in done)):
        return merged_if_mixed(references, job)
    return references | Edit(job)
