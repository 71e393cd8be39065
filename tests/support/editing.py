"""Edited jobs in this process: their decoded samples and their findings, split by split."""

from collections import Counter, defaultdict
from itertools import groupby
from typing import NamedTuple

from beam_prep import Job
from beam_prep._batching.serial import plan_batches
from beam_prep._dataset.in_process import references_of
from beam_prep._model.batch import Plan
from beam_prep._model.reference import Finding
from beam_prep._samples.batch_decoder import decode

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
    for reference in references_of(job):
        splits[reference.dataset.split].append(reference)
    return dict(splits)


def outputs(recipe, input, **options):
    job = Job(recipe, input=input, **options)
    planned = sorted(plan_batches(job, references_of(job)), key=_place)
    splits = groupby(planned, lambda batch: batch._plan.dataset.split)
    return {name: _output(job, own) for name, own in splits}


def _place(batch):
    dataset = batch._plan.dataset
    return (*dataset.outputs, dataset.split).index(dataset.split), batch.number


def output(recipe, input, **options):
    [only] = outputs(recipe, input, **options).values()
    return only


def _output(job, planned):
    batches = [decode(batch, job.recipe) for batch in planned]
    samples = [sample for batch in batches for sample in batch.samples]
    findings = [finding for batch in batches for finding in batch._findings]
    findings += (Finding(one.key, "repaired", *note, 0) for one in samples for note in one.notes)
    by_key = {sample.key: sample for sample in samples}
    assert len(by_key) == len(samples), "a key is used twice"
    return Output(batches[0]._plan, by_key, findings)


def messy_exports(root):
    """COCO with two splits and YOLO with one: 18 images, two of them copies, and 17 objects."""
    first, second = ["cat", "dog"], ["bird", "dog", "fox"]
    scenes = some_scenes(6, first)
    tiny = Scene("tiny.png", [("fox", 1, 1, 3, 9), ("dog", 20, 20, 40, 40)], 60)
    write_coco(root / "a", [*scenes, Scene("e.png", [], 61), Scene("f.png", [], 62)], first)
    write_coco(root / "a", [scenes[1], *some_scenes(1, ["dog"], 10)], first, "val")
    write_yolo(
        root / "b", [*some_scenes(6, second, 20), tiny, scenes[3]._replace(name="c.png")], second
    )
    return [root / "a", root / "b"]
