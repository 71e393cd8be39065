"""`diff`. The truth is what was changed."""

import json
import shutil
import tempfile

import numpy as np
import pytest
from PIL import Image

from beam_prep._dataset.in_process import InProcess
from beam_prep._dataset.scratch import Scratch
from beam_prep._diff.changes import KINDS, assemble
from beam_prep._diff.comparison import Comparison
from beam_prep._diff.steps import compare_versions
from beam_prep._samples import decoding
from tests.support import datasets
from tests.support.pages import browse, text_of
from tests.support.running import cli, write
from tests.support.scenes import Scene, some_scenes, write_coco, write_masks, write_yolo

CLASSES = ["cat", "dog", "bird"]
CHANGED = {
    "added": ["new"],
    "removed": ["001"],
    "image_changed": ["002"],
    "labels_changed": ["003", "004", "005"],
    "moved": ["006"],
}
CLASS_CHANGES = {
    "cat": {"gained": 0, "lost": 1, "change": -1},
    "dog": {"gained": 2, "lost": 1, "change": 1},
    "bird": {"gained": 1, "lost": 0, "change": 1},
}


def compared(old, new, **options):
    with tempfile.TemporaryDirectory() as folder:
        Scratch(folder).start()
        list(compare_versions(InProcess(Comparison(old, new, output=folder, **options), 0)))
        return assemble(Scratch(folder)).document()


def stems(document):
    found = {kind: document[kind] for kind in KINDS if document[kind]}
    return {kind: [key.split("/")[-1].split(".")[0] for key in found[kind]] for kind in found}


def write_version(root, write_format, *, is_new, classes=CLASSES):
    scenes = some_scenes(10, CLASSES)
    labelled = list(scenes)
    if is_new:
        labelled[2] = scenes[2] = scenes[2]._replace(seed=99)
        labelled[3] = scenes[3]._replace(shapes=[("dog", *scenes[3].shapes[0][1:])])
        labelled[4] = scenes[4]._replace(shapes=[("dog", 7, 4, 16, 16)])  # By one pixel.
        labelled[5] = scenes[5]._replace(shapes=[("dog", 30, 30, 40, 40), *scenes[5].shapes])
        labelled[1] = scenes[1] = Scene("new.png", [("bird", 5, 5, 20, 20)], 50)
    for split, rows in (("train", range(7 - is_new)), ("val", range(7 - is_new, 10))):
        write_format(root, [labelled[row] for row in rows], classes, split)
    for scene in scenes:  # Only the labels were corrected.
        datasets.save(next(root.rglob(scene.name)), scene.pixels())
    return root


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    root, found = tmp_path_factory.mktemp("versions"), {}
    for age, is_new in (("old", False), ("new", True)):
        found[age, "coco"] = coco = write_version(root / f"{age} coco", write_coco, is_new=is_new)
        found[age, "yolo"] = write_version(
            root / f"{age} yolo", write_yolo, is_new=is_new, classes=CLASSES[::-1]
        )
        for format in ("webdataset", "parquet", "coco"):
            found[age, f"{format} pack"] = output = root / f"{age} {format} pack"
            write("pack", coco, output, all_splits=True, format=format)
    return found


FORMATS = "coco", "yolo", "webdataset pack", "parquet pack", "coco pack"


@pytest.mark.parametrize("old", FORMATS)
@pytest.mark.parametrize("new", FORMATS)
def test_the_same_changes_are_found_between_any_two_formats(versions, old, new):
    document = compared(versions["old", old], versions["new", new])
    assert stems(document) == CHANGED
    assert (document["classes"], document["unchanged"]) == (CLASS_CHANGES, 4)
    assert stems(compared(versions["new", old], versions["new", new])) == {}


def test_of_two_packs_no_image_is_decoded(versions, monkeypatch):
    monkeypatch.delattr(decoding, "open_image")
    packs = versions["old", "webdataset pack"], versions["new", "parquet pack"]
    assert stems(compared(*packs)) == CHANGED


def test_the_command_and_its_page(versions, tmp_path):
    old, new, page = (
        versions["old", "yolo"],
        versions["new", "webdataset pack"],
        tmp_path / "d.html",
    )
    lines = cli("diff", old, new, "--output", page, status=1).stdout.splitlines()
    assert "  [train] 003.png: 1 cat became dog" in lines
    assert "  [val] 006.png: moved from train to val" in lines
    assert lines[-1].endswith("1 added, 1 removed, 1 image_changed, 3 labels_changed, 1 moved")
    html = page.read_text("utf-8")
    assert text_of(html, "labels_changed").split().count("before") == 3
    facts = browse(html, tmp_path)
    assert (facts["pictures"], facts["labels"], facts["overflows"]) == (10, [10, 0], False)
    assert sorted(facts["classes"]) == sorted(CLASSES)
    same = json.loads(cli("diff", new, "--source", "pack", new, "--json").stdout)
    assert (stems(same), same["unchanged"]) == ({}, 10)


def test_files_are_followed_by_their_bytes_and_compared_by_their_pixels(tmp_path):
    old = datasets.class_folders(tmp_path / "old")
    new = shutil.copytree(old, tmp_path / "new")
    (new / "ant/0.jpg").rename(new / "ant/7.jpg")
    (new / "ant/2.jpg").rename(new / "bee/1b.jpg")
    (new / "bee/1.jpg").write_bytes((old / "bee/1.jpg").read_bytes() + b"\0")
    (new / "bee/3.jpg").write_bytes(b"no image")
    document = compared(old, new)
    assert {kind: document[kind] for kind in KINDS if document[kind]} == {
        "image_changed": ["bee/3.jpg"],
        "labels_changed": ["bee/1b.jpg"],
        "renamed": ["ant/7.jpg", "bee/1b.jpg"],
    }
    assert {name: own["change"] for name, own in document["classes"].items()} == {
        "ant": -1,
        "bee": 1,
    }


def test_masks_are_compared_by_their_classes_names(tmp_path):
    scenes = some_scenes(3, CLASSES)
    old = write_masks(tmp_path / "old", scenes, ["background", *CLASSES])
    new = write_masks(tmp_path / "new", scenes, ["background", *CLASSES[::-1]])
    mask = np.array(Image.open(new / "masks/001.png"))
    mask[40, 40:43] = 1
    datasets.save(new / "masks/001.png", mask)
    write("pack", new, tmp_path / "pack")
    for one in (new, tmp_path / "pack"):
        document = compared(old, one)
        assert [change["detail"] for change in document["changes"]] == ["3 mask pixels changed"]
        assert document["classes"] == {"bird": {"gained": 1, "lost": 0, "change": 1}}


def test_outlines_keypoints_and_flags_count(tmp_path):
    def written(root, **changes):
        write_coco(root, some_scenes(5, ["cat"]), ["cat"])
        document = json.loads((path := root / "annotations/instances_train.json").read_text())
        document["categories"][0]["keypoints"] = ["nose"]
        for one in document["annotations"]:
            one["keypoints"] = [8, 8, 2]
        for one, (name, value) in zip(document["annotations"], changes.items(), strict=False):
            one[name] = value
        path.write_text(json.dumps(document))
        return root

    changes = {"segmentation": [[2, 4, 12, 4, 12, 16]], "keypoints": [8, 8, 1], "iscrowd": 1}
    document = compared(written(tmp_path / "old"), written(tmp_path / "new", **changes, id=77))
    assert stems(document) == {"labels_changed": ["000", "001", "002"]}


def test_a_smaller_copy_has_other_pixels_and_the_same_labels(versions, tmp_path):
    write("pack", versions["old", "coco"], tmp_path, all_splits=True, set={"size": 40})
    assert stems(compared(versions["old", "coco"], tmp_path)).keys() == {"image_changed"}
