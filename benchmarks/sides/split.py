"""Split generated references with the pipeline's own functions, and check it: `split COUNT`.

They pass in runs, as they do on workers. No image is decoded, so the copies are given.
"""

import sys
from collections.abc import Iterator

import numpy as np

from beam_prep import Annotation, File, Job, Reference
from beam_prep._dataset.decisions import decide
from beam_prep._dataset.editor import Editor
from beam_prep._dataset.survey import survey
from beam_prep._duplicates.groups import Kind, links_between
from beam_prep._model.reference import Dataset, Inspection, Origin

CLASSES, OBJECTS, FRAMES, RUN = 1000, 3, 10, 4096
SHARES = {"train": 80, "val": 10, "test": 10}


def runs_of(labels: np.ndarray) -> Iterator[list[Reference]]:
    """The first half are frames of videos, and the rest are photos."""
    objects = [Annotation((0, 0, 9, 9), label) for label in range(CLASSES)]
    for start in range(0, len(labels), RUN):
        run = []
        for index, own in enumerate(labels[start : start + RUN].tolist(), start):
            is_frame = index < len(labels) // 2
            key = f"video{index // FRAMES}_{index}.jpg" if is_frame else f"{index}.jpg"
            seen = Inspection(fingerprint=b"given", content=index)
            labelled = tuple(objects[n] for n in own)
            run.append(Reference(key, File(key, 1), index, objects=labelled, inspection=seen))
        yield run


def main(count: int) -> None:
    rng, weights = np.random.default_rng(0), 1 / np.arange(1, CLASSES + 1)
    labels = rng.choice(CLASSES, (count, OBJECTS), p=weights / weights.sum()).astype(np.int16)
    copies = rng.integers(0, count, (2, count // 50))
    listed = Dataset(classes=tuple(map(str, range(CLASSES))), labels=("boxes",))
    dataset = Dataset(classes=listed.classes, origins=(Origin("made", listed, samples=count),))
    job = Job("detect-val", input="made", resplit=SHARES, group_by=r"(video\d+)_")

    editor = Editor(job, dataset)
    surveys = [
        survey(job.settings, dataset, run, map(editor.relabel, run)) for run in runs_of(labels)
    ]
    links = links_between(*copies, Kind.EQUAL)
    fates = decide(job.settings, surveys, links)
    splits = fates.by_index["side"]
    numbers = {name: number for number, name in enumerate(SHARES)}

    videos = splits[: count // 2 // FRAMES * FRAMES].reshape(-1, FRAMES)
    if (videos != videos[:, :1]).any() or (splits[copies[0]] != splits[copies[1]]).any():
        raise SystemExit("a group spans two splits")
    if abs(np.bincount(splits) / count * 100 - list(SHARES.values())).max() > 0.1:
        raise SystemExit("the splits are not of the asked sizes")
    frequent = np.bincount(labels.ravel(), minlength=CLASSES) >= 20
    for split in numbers.values():
        if not np.bincount(labels[splits == split].ravel(), minlength=CLASSES)[frequent].all():
            raise SystemExit("a class is missing from a split")


if __name__ == "__main__":
    main(int(sys.argv[1]))
