"""Edited jobs in this process: their decoded samples and their findings, split by split."""

from collections import Counter, defaultdict
from typing import NamedTuple

from beam_prep import Job
from beam_prep._batching.serial import plan_batches
from beam_prep._dataset.inputs import split_jobs
from beam_prep._dataset.serial import edited_references
from beam_prep._model.batch import Plan
from beam_prep._model.reference import Finding
from beam_prep._samples.decoding import decode

from . import running
from .scenes import Scene, some_scenes, write_coco, write_yolo


class Output(NamedTuple):
    plan: Plan
    samples: dict
    """By key, decoded but not augmented."""
    findings: list

    @property
    def classes(self):
        return self.plan.dataset.classes

    def names_in(self, sample):
        return [self.classes[label] for label in sample.objects.classes]

    def reasons(self, action):
        return Counter(one.reason for one in self.findings if one.action == action)


def references_by_split(job):
    splits = defaultdict(list)
    for reference in edited_references(job):
        splits[reference.dataset.split].append(reference)
    return dict(splits)


def outputs(recipe, input, **options):
    job = Job(recipe, input=input, **options)
    return {name: _output(job, own) for name, own in references_by_split(job).items()}


def output(recipe, input, **options):
    [only] = outputs(recipe, input, **options).values()
    return only


def _output(job, references):
    planned = sorted(plan_batches(job, references), key=lambda batch: batch.number)
    batches = [decode(batch, job.recipe) for batch in planned]
    samples = [sample for batch in batches for sample in batch.samples]
    findings = [finding for batch in batches for finding in batch._findings]
    findings += (Finding(one.key, "repaired", *note, 0) for one in samples for note in one.notes)
    by_key = {sample.key: sample for sample in samples}
    assert len(by_key) == len(samples), "a key is used twice"
    return Output(batches[0]._plan, by_key, findings)


def write_splits(recipe, input, output, **options):
    """The manifest of each split's output."""
    jobs = split_jobs(Job(recipe, input=input, output=output, **options))
    return {name: running.write_job(job) for name, job in jobs.items()}


def messy_exports(root):
    """COCO with two splits and YOLO with one: 18 pictures, two of them copies, and 17 objects."""
    first, second = ["cat", "dog"], ["bird", "dog", "fox"]
    scenes = some_scenes(6, first)
    tiny = Scene("tiny.png", [("fox", 1, 1, 3, 9), ("dog", 20, 20, 40, 40)], 60)
    write_coco(root / "a", [*scenes, Scene("e.png", [], 61), Scene("f.png", [], 62)], first)
    write_coco(root / "a", [scenes[1], *some_scenes(1, ["dog"], 10)], first, "val")
    write_yolo(
        root / "b", [*some_scenes(6, second, 20), tiny, scenes[3]._replace(name="c.png")], second
    )
    return [root / "a", root / "b"]
