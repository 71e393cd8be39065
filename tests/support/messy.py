"""A dataset with one of each planted problem, and an audit of it without Beam."""

import shutil
import tempfile

import numpy as np
from PIL import Image, ImageOps

from beam_prep import Job
from beam_prep._check.audit import assemble
from beam_prep._check.per_sample import examine_dataset
from beam_prep._check.records import Records
from beam_prep._dataset.in_process import InProcess
from beam_prep._runners.auditing import job_options
from tests.support.datasets import picture, save

BOXES = "0 0.3 0.3 0.2 0.2\n1 0.7 0.6 0.3 0.3\n"
MIRRORED_BOXES = "0 0.7 0.3 0.2 0.2\n1 0.3 0.6 0.3 0.3\n"
ROBOFLOW = "leaf_jpg.rf.{:032x}".format
PLANTED = {
    ("corrupt_image", "train", "cut", ()),
    ("split_leak", "val", "leak", ("t0",)),
    ("split_leak", "val", "mirror", ("t1",)),
    ("split_leak", "val", ROBOFLOW(2), (ROBOFLOW(1),)),
    ("duplicate", "train", "t2", ("t2_again", "t2_relabelled")),
    ("conflicting_labels", "train", "t2", ("t2_relabelled", "t2_again")),
    ("near_duplicate", "val", "v0", ("v0_small",)),
    ("duplicate_box", "train", "twice", ()),
    ("conflicting_labels", "train", "two_classes", ()),
    ("tiny_box", "train", "speck", ()),
    ("sliver_box", "train", "thread", ()),
    ("no_label_file", "train", "unlabelled", ()),
    ("blank_picture", "train", "grey", ()),
    ("dark_picture", "train", "night", ()),
    ("bright_picture", "train", "snow", ()),
    ("odd_size", "train", "icon", ()),
    ("odd_aspect", "train", "banner", ()),
    ("similar_classes", "", "cat", ("Cat",)),
    ("missing_class", "val", "Cat", ()),
}


def shapes(root, *, is_clean=False):
    """In Ultralytics' layout, with the problems of `PLANTED`."""
    seeds = iter(range(1000))

    def add(split, name, pixels=None, labels=BOXES):
        pixels = picture(120, 160, next(seeds)) if pixels is None else np.asarray(pixels)
        save(root / f"images/{split}/{name}.png", pixels, compress_level=1)
        (root / "labels" / split).mkdir(parents=True, exist_ok=True)
        if labels is not None:
            (root / f"labels/{split}/{name}.txt").write_text(labels)
        return pixels

    train = [add("train", f"t{number}") for number in range(3)]
    val = [add("val", f"v{number}") for number in range(3)]
    names = "[cat, dog]" if is_clean else "[cat, dog, Cat]"
    (root / "data.yaml").write_text(f"train: images/train\nval: images/val\nnames: {names}\n")
    if is_clean:
        return root
    add("train", "t3", labels="2 0.5 0.5 0.4 0.4\n")
    add("train", "cut")
    cut = root / "images/train/cut.png"
    cut.write_bytes(cut.read_bytes()[:-2000])
    add("val", "leak", train[0])
    add("val", "mirror", ImageOps.mirror(Image.fromarray(train[1])), MIRRORED_BOXES)
    add("train", ROBOFLOW(1))
    add("val", ROBOFLOW(2))
    add("train", "t2_again", train[2], "".join(reversed(BOXES.splitlines(keepends=True))))
    add("train", "t2_relabelled", train[2], BOXES.replace("1 0.7", "0 0.7"))
    add("val", "v0_small", Image.fromarray(val[0]).resize((96, 72)))
    add("train", "twice", labels=BOXES + "0 0.301 0.3 0.2 0.2\n")
    add("train", "two_classes", labels=BOXES + "1 0.3 0.3 0.2 0.2\n")
    add("train", "speck", labels="0 0.5 0.5 0.0125 0.02\n")
    add("train", "thread", labels="0 0.5 0.5 0.9 0.04\n")
    add("train", "unlabelled", labels=None)
    add("train", "background", labels="")
    add("train", "grey", np.full((120, 160, 3), 128, np.uint8))
    add("train", "night", picture(120, 160, 2000) // 12)
    add("train", "snow", 255 - picture(120, 160, 2001) // 12)
    add("train", "icon", picture(18, 24, 2002), "0 0.5 0.5 0.8 0.8\n")
    add("train", "banner", picture(40, 480, 2003))
    shutil.copy(root / "images/train/t0.png", root / "stray.png")
    return root


def summary(findings):
    """As `PLANTED` has them. `findings` are those of the JSON."""

    def name(key):
        return key.rpartition("/")[2]

    return {
        (one["reason"], one["split"], name(one["key"]), tuple(map(name, one["others"])))
        for one in findings
        if one["reason"] != "unused_file"
    }


def audit(input, folder, recipe=None, **options):
    """With the graph's own functions, in this process."""
    scratch = tempfile.mkdtemp(dir=folder)
    job, records = (
        Job(**job_options(recipe, options), input=input, output=scratch),
        Records(scratch),
    )
    records.start()
    list(examine_dataset(InProcess(job, 0), job))
    return assemble(records)
