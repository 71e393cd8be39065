"""A generated dataset in disguise gives the clean result, or stops. It never gives another."""

import random

import numpy as np
import pytest

from beam_prep import DataError, Job, UsageError
from beam_prep._dataset.in_process import references_of
from tests.sources.reading import JPEG, coco_json, encoded, lay_out, voc_object, voc_xml

SEEDS = range(16)
CLASSES = ["wolf", "ant", "bee"]
MASK = encoded(np.ones((40, 80), np.uint8))
SPELLINGS = [
    ("train", "val"),
    ("Train", "Valid"),
    ("training", "validation"),
    ("train2017", "val2017"),
    ("train_set", "val_set"),
    ("seg_train", "seg_val"),
    ("Training Data", "Validation Data"),
    ("train", "dev"),
]
WRAPPERS = ["", "", "export/", "my data (1)/dataset/", "archive/v2/data/"]
CLASS_FILES = ["classes.txt", "meta/classes.txt", "{train}/classes.txt", "cfg/obj.names"]
CLASS_LINES = ["{name}", "{id} {name}", "{id}: {name}", "{name},{id}"]
EXTRAS = {
    "README.md": "# Data",
    "README.roboflow.txt": "Exported today",
    "notes.txt": "more to come",
    "stats.csv": "class,count\nant,3",
    "config.json": {"version": 2},
    "model.yaml": "depth: 3",
    "docs/about.xml": "<about/>",
    "scripts/convert.py": "pass",
    "cover.jpg": JPEG,
}
RECIPES = {
    "class-folders": "tf-classification",
    "label-table": "tf-classification",
    "voc": "tf-detection",
    "coco": "tf-detection",
    "darknet": "tf-detection",
    "keras-yolo": "tf-detection",
    "mask-folders": "tf-segmentation",
    "label-list": "ctc-test",
}


def files_of(source, split, samples):
    """One split, in a folder of its own. `samples` gives each image's name its class's number."""
    names = {name: CLASSES[label] for name, label in samples.items()}
    pictures = {f"{split}/images/{name}.jpg": JPEG for name in samples}
    if source == "class-folders":
        return {f"{split}/{names[name]}/{name}.jpg": JPEG for name in samples}
    if source == "coco":
        objects = [{"image_id": n, "category_id": c + 1} for n, c in enumerate(samples.values(), 1)]
        document = coco_json([f"{name}.jpg" for name in samples], objects, CLASSES)
        return pictures | {f"{split}/labels.json": document}
    for_each = {
        "voc": lambda n: {f"{split}/Annotations/{n}.xml": voc_xml(voc_object(names[n]))},
        "darknet": lambda n: {f"{split}/labels/{n}.txt": f"{samples[n]} 0.5 0.5 0.2 0.2"},
        "mask-folders": lambda n: {f"{split}/masks/{n}.png": MASK},
    }
    if source in for_each:
        return pictures | {k: v for name in samples for k, v in for_each[source](name).items()}
    file, line = {
        "label-table": ("table.csv", "{name}.jpg,{word}"),
        "keras-yolo": ("boxes.txt", "{name}.jpg 1,2,3,4,{label}"),
        "label-list": ("gt.txt", "{name}.jpg {word}"),
    }[source]
    lines = (line.format(name=name, word=names[name], label=samples[name]) for name in samples)
    return pictures | {f"{split}/{file}": "\n".join(lines)}


def dataset(source, samples, spellings=SPELLINGS[0], class_file="classes.txt", line="{name}"):
    files = {}
    for split, own in zip(spellings, samples, strict=True):
        files |= files_of(source, split, own)
    if source in ("voc", "darknet", "keras-yolo", "mask-folders"):
        lines = [line.format(id=number, name=name) for number, name in enumerate(CLASSES)]
        files[class_file.format(train=spellings[0])] = "\n".join(lines)
    return files


def result(root, source, split):
    """The classes, and each image's labels by its name."""
    references = list(references_of(Job(RECIPES[source], input=root, split=split)))
    if any(one.skip and one.skip.bad for one in references):
        raise DataError("a bad sample ends the run")
    samples = [
        (one.image.path.rpartition("/")[2], one.label, one.text, one.objects, bool(one.mask))
        for one in references
        if not one.skip
    ]
    return references[0].dataset.classes, samples


@pytest.mark.parametrize("source", RECIPES)
def test_a_disguise_gives_the_clean_result_or_a_stop(tmp_path, source):
    stops = 0
    for seed in SEEDS:
        rng = random.Random(f"{source} {seed}")
        # Both splits use the same names, so that a mix-up cannot pass as a missing file.
        samples = [{f"p{n}": (n + rng.randrange(2)) % 3 for n in range(size)} for size in (4, 2)]
        files = dataset(source, samples, *map(rng.choice, (SPELLINGS, CLASS_FILES, CLASS_LINES)))
        wrapper = rng.choice(WRAPPERS)
        files = {wrapper + name: content for name, content in files.items()}
        for name in rng.sample(sorted(EXTRAS), rng.randrange(4)):
            files[rng.choice(["", wrapper]) + name] = EXTRAS[name]
        clean = lay_out(tmp_path / f"clean{seed}", dataset(source, samples))
        disguised = lay_out(tmp_path / f"disguised{seed}", files)
        for split in ("train", "val"):
            expected = result(clean, source, split)
            try:
                assert result(disguised, source, split) == expected, sorted(files)
            except (DataError, UsageError):
                stops += 1
    # Stopping at everything would pass too, and help nobody.
    assert stops <= len(SEEDS) // 5
