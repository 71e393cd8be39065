"""What the audit finds. The truth is what was planted."""

import json
import re
import shutil
from collections import Counter

import numpy as np
import pytest
from PIL import ExifTags, Image

from beam_prep import RunError
from beam_prep._check.boxes import suspect_boxes
from beam_prep._check.classes import similar_classes
from beam_prep._check.outliers import odd_sizes
from beam_prep._check.records import Records
from beam_prep._cli.arguments import parse
from beam_prep._cli.findings import describe
from beam_prep._duplicates.box_index import SAME_IOU, BoxIndex
from beam_prep.transforms import Objects
from beam_prep.transforms._kernels.boxes import box_iou
from tests.support import datasets, messy
from tests.support.running import cli
from tests.support.scenes import Scene, some_scenes, write_coco, write_yolo


def found(audit):
    return messy.summary(audit.document()["findings"])


def test_the_command_finds_every_planted_problem_and_no_other(tmp_path):
    source, page = messy.shapes(tmp_path / "in"), tmp_path / "audit.html"
    result = cli("check", "--input", source, "--json", "--output", page, "--max-rejected", 1)
    document = json.loads(result.stdout)
    assert messy.summary(document["findings"]) == messy.PLANTED
    assert [one["key"] for one in document["findings"] if one["reason"] == "unused_file"] == [
        "stray.png"
    ]
    assert document["classes"] == ["cat", "dog", "Cat"]
    sizes = {split: len(list((source / "images" / split).iterdir())) for split in ("train", "val")}
    assert {name: split["samples"] for name, split in document["splits"].items()} == sizes
    assert document == json.loads(json.dumps(messy.audit(source, tmp_path).document()))
    assert "Images in more than one split" in page.read_text("utf-8")


def test_a_suspicion_fails_only_a_strict_check(tmp_path):
    source = messy.shapes(tmp_path / "in", is_clean=True)
    assert messy.audit(source, tmp_path).problems == []
    for folder, suffix in (("images", "png"), ("labels", "txt")):
        shutil.copy(source / f"{folder}/train/t0.{suffix}", source / f"{folder}/train/u.{suffix}")
    lines = cli(
        "check", "yolov3-train", "--input", source, "--strict", status=1
    ).stdout.splitlines()
    assert lines == [
        "duplicate (1 suspect)",
        "  images/train/t0: 2 images have the same pixels; with images/train/u",
        "1 suspicion, which only --strict fails on",
        "4 samples: 0 bad, 0 skipped by rule, 0 repairs",
    ]


def test_the_value_of_a_flag_of_beams_is_not_taken_for_the_recipe():
    flags = ["--runner", "SparkRunner", "--input", "in", "--temp_location", "tmp"]
    for argv, recipe in ((flags, None), ([*flags, "mine.yaml"], "mine.yaml"), (["x", *flags], "x")):
        _, given = parse(["check", *argv])
        assert given["recipe"] == recipe
        assert "=".join(given["beam_args"]) == "--runner=SparkRunner=--temp_location=tmp"


def test_edits_are_made_first(tmp_path):
    source = messy.shapes(tmp_path / "in")
    edits = {"class_map": {"Cat": "cat"}, "min_box": 6, "resplit": "train=70,val=30"}
    reasons = {reason for reason, *_ in found(messy.audit(source, tmp_path, **edits))}
    assert "duplicate_box" in reasons
    assert not reasons & {"similar_classes", "tiny_box", "sliver_box", "split_leak"}


def test_one_picture_in_two_classes_or_with_two_texts_is_a_conflict(tmp_path):
    folders = datasets.class_folders(tmp_path / "folders")
    shutil.copy(folders / "ant/0.jpg", folders / "bee/9.jpg")
    crop = datasets.jpeg_bytes(datasets.picture(20, 60))
    words = datasets.write_lmdb(tmp_path / "words", datasets.text_records(["O", "0"], [crop] * 2))
    for source, difference in ((folders, "classes ant and bee"), (words, "texts 'O' and '0'")):
        conflict, duplicate = messy.audit(source, tmp_path).problems
        assert (conflict.reason, duplicate.reason) == ("conflicting_labels", "duplicate")
        assert difference in conflict.detail


def test_masks(tmp_path):
    source = tmp_path / "in"
    masks = {"empty": [0, 0], "void": [255, 255], "a": [0, 1], "b": [1, 0], "whole": [1, 1]}
    for seed, (name, ids) in enumerate(masks.items()):
        datasets.save(
            source / f"images/{name}.png", datasets.picture(2, 64, name not in "ab" and seed + 9)
        )
        datasets.save(source / f"masks/{name}.png", np.tile(np.uint8(ids), (2, 32)))
    audit = messy.audit(source, tmp_path, mask_values="ids", classes=["sky", "sea"])
    assert audit.document()["splits"]["data"]["mask_shares"] == {"sky": 0.5, "sea": 0.5}
    assert "mask pixels: sky 50.00%, sea 50.00%" in describe(audit, False)
    problems = audit.problems
    assert [(one.reason, one.key.rpartition("/")[2].partition(".")[0]) for one in problems] == [
        ("conflicting_labels", "a"),
        ("duplicate", "a"),
        ("ignored_mask", "void"),
        ("empty_mask", "empty"),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_repeats_are_those_that_comparing_all_boxes_finds(seed):
    rng = np.random.default_rng(seed)
    corners = rng.integers(0, 40, (700, 2))
    boxes = np.hstack([corners, corners + rng.integers(30, 50, (700, 2))]) + rng.random((700, 4))
    repeated = np.tril(box_iou(boxes, boxes) >= SAME_IOU, -1).any(axis=1)
    named = [one.boxes[1] for one in suspect_boxes(Objects.of(boxes), ["a"])]
    assert named
    np.testing.assert_allclose(named, boxes[repeated], atol=0.06)


@pytest.mark.parametrize("step", [(0, 0), (0, 0.001), (0, 40), (40, 0)])
def test_boxes_are_compared_with_only_a_few_others(step, monkeypatch):
    compared, is_match = [], BoxIndex._is_match
    monkeypatch.setattr(BoxIndex, "_is_match", lambda *a: compared.append(1) or is_match(*a))
    corners = np.arange(5000)[:, None] * step
    found = list(suspect_boxes(Objects.of(np.hstack([corners, corners + 100])), ["a"]))
    assert len(found) == (0 if 40 in step else 4999)
    assert len(compared) < 10 * 5000


def test_pictures_with_a_position_are_counted(tmp_path):
    for seed, (name, gps) in enumerate(
        [
            ("a.jpg", {2: (48.0, 8.0, 0.0)}),
            ("b.png", {2: (1.0, 2.0, 3.0)}),
            ("c.jpg", {0: b"\2\2\0\0"}),
        ]
    ):
        exif = Image.Exif()
        exif[ExifTags.IFD.GPSInfo] = gps
        datasets.save(tmp_path / "in" / name, datasets.picture(32, 32, seed), exif=exif)
    audit = messy.audit(tmp_path / "in", tmp_path)
    assert found(audit) == {("gps_location", "data", name, ()) for name in ("a.jpg", "b.png")}
    assert audit.document()["gps_locations"] == 2
    assert "2 images with a GPS location" in describe(audit, False)


def test_on_a_merge_the_harmless_findings_come_last(tmp_path):
    scenes = some_scenes(6, ["cat", "dog"])
    outlined = write_coco(tmp_path / "a", scenes, ["cat", "dog"])
    write_coco(outlined, scenes[:1], ["cat", "dog"], "val")
    boxed = write_yolo(tmp_path / "b", [Scene("t.png", [("cat", 1, 1, 3, 3)], 9)], ["cat"])
    lines = describe(messy.audit([outlined, boxed], tmp_path), False).splitlines()
    reasons = [line.split()[0] for line in lines if re.match(r"\w+ \(", line)]
    assert reasons[:2] == ["split_leak", "tiny_box"]
    assert "missing_class" in reasons[2:]


def test_crowds_and_crossing_oriented_boxes_are_no_repeats():
    rising = np.array([[0, 90], [90, 0], [100, 10], [10, 100]])
    falling, boxes = rising * (-1, 1) + (100, 0), [[0, 0, 100, 100]] * 2
    for objects, count in [
        (Objects.of(boxes, crowd=[True, False]), 0),
        (Objects.of(boxes, corners=[rising, falling]), 0),
        (Objects.of(boxes, corners=[rising, rising[::-1]]), 1),
    ]:
        assert len(list(suspect_boxes(objects, ["a"]))) == count


@pytest.mark.parametrize(
    ("names", "are_similar"),
    [
        (("traffic light", "Traffic_Light", "traffic-light", "trafficlight "), True),
        (("caf\u00e9", "cafe\u0301"), True),
        (("dog", "\uff44\uff4f\uff47", "dog\u200b"), True),
        (("A-", "A", "A+", "a"), False),
        (("1-2", "12", "-12"), False),
        (("cat", "cats"), False),
    ],
)
def test_similar_classes(names, are_similar):
    assert [(one.key, *one.others) for one in similar_classes(names)] == [names] * are_similar


def test_upright_photos_among_wide_ones_are_no_outliers():
    sizes = Counter({(480, 640): 90, (640, 427): 9, (240, 320): 1, (32, 32): 1, (100, 2000): 1})
    reasons = {size: [one.reason for one in own] for size, own in odd_sizes(sizes).items()}
    assert reasons == {(32, 32): ["odd_size"], (100, 2000): ["odd_aspect"]}


def test_a_worker_that_cannot_see_the_scratch_folder_stops_the_check(tmp_path):
    with pytest.raises(RunError, match="--temp_location"):
        Records(str(tmp_path / "on another machine")).check_shared()
