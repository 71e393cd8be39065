"""Small datasets that are easy to misread, each with its right value.

The expected values are model-labelled. test_layouts.py builds the like of each from scratch.
"""

import shutil

import numpy as np
import pytest

from beam_prep import DataError, UsageError
from tests.sources.reading import read
from tests.support import SHARED
from tests.support.running import digests, findings_of, write

CASES = SHARED / "cases"
BOX = (4, 2, 20, 10)

pytestmark = pytest.mark.skipif(not CASES.is_dir(), reason=f"{CASES} is missing")


def objects(found):
    return [one for boxes in found.boxes.values() for one in boxes]


def class_names(found):
    return [found.dataset.classes[sample.label] for sample in found.samples.values()]


@pytest.mark.parametrize(
    ("case", "split", "expected"),
    [
        ("voc-objects-wrapper", None, [("cat", *BOX)]),
        ("yolo-conf-and-track-id", None, [("dog", *BOX)]),
        ("voc-declared-gbk", None, [("猫", *BOX)]),
        ("exif-upright-boxes-stored-size", None, [("cat", 2, 22, 18, 38)]),
        ("class-file-per-split", "val", [("dog", *BOX)]),
        ("class-file-comment", None, [("cat", *BOX)]),
        ("coco-foreign-json", "val2017", [("dog", *BOX)]),
        ("voc-annots-folder", None, [("cat", *BOX)]),
        ("lvis-no-file-name", None, [("cat", *BOX)]),
        ("coco-names-in-subfolders", None, [("cat", *BOX), ("dog", *BOX)]),
        ("coco-empty-bbox", None, [("cat", *BOX)]),
        ("yolo-confidence-column", None, [("dog", *BOX)]),
    ],
)
def test_boxes(case, split, expected):
    found = read(CASES / case, split=split)
    assert (objects(found), found.bad) == (expected, {})


@pytest.mark.parametrize(
    ("case", "split", "expected"),
    [
        ("prefixed-split-folders", "train", ["forest", "sea"]),
        ("wrapper-folder", None, ["rose", "tulip"]),
        ("avif-jp2-unlisted", None, ["cat", "cat", "cat", "dog"]),
        ("flat-val-with-csv", "val", ["n02"]),
    ],
)
def test_classes(case, split, expected):
    found = read(CASES / case, "tf-classification", split=split)
    assert (class_names(found), found.skips) == (expected, {})


@pytest.mark.parametrize(
    ("case", "expected"),
    [("lexicon-index-list", ["river", "apple"]), ("text-labels-csv", ["ab", "cd"])],
)
def test_texts(case, expected):
    found = read(CASES / case, "ctc-test")
    assert (list(found.texts.values()), found.skips) == (expected, {})


@pytest.mark.parametrize(
    ("case", "option", "counts"),
    [
        ("mask-0-255", "binary", {0: 400, 1: 400}),
        ("jpeg-binary-mask", "binary", {0: 400, 1: 400}),
        ("mask-zero-is-ignore", "zero-ignored", {2: 400, 255: 400}),
        ("colour-mask", None, {0: 400, 1: 400}),
    ],
)
def test_mask_values(case, option, counts):
    found = read(CASES / case, "tf-segmentation", mask_values=option)
    [sample] = found.samples.values()
    assert dict(zip(*np.unique(sample.mask, return_counts=True), strict=True)) == counts
    assert found.skips == {}


@pytest.mark.parametrize(
    ("case", "recipe", "split", "keys"),
    [
        ("trainval-beside-test", "ssd-train", None, ["trainval0", "trainval1", "trainval2"]),
        ("voc-class-called-train", "tf-detection", "train_val", ["a", "b", "c"]),
        ("yaml-path-to-sibling/a", "tf-detection", "val", ["../holdout/valid/images/far"]),
        ("coco-test-dev", "ssd-test", None, ["a.jpg"]),
        ("mask-suffixes", "tf-segmentation", None, ["images/a", "images/b"]),
        ("mask-folders-split-suffix", "tf-segmentation", "train", ["images_prepped_train/a"]),
    ],
)
def test_samples(case, recipe, split, keys):
    found = read(CASES / case, recipe, split=split)
    assert (list(found.samples), found.bad) == (keys, {})


@pytest.mark.parametrize(
    ("case", "classes"),
    [("class-file-per-split", ("cat", "dog")), ("class-file-in-one-split", ("dog", "cat"))],
)
def test_splits_share_their_ids(case, classes):
    for split in ("train", "val"):
        assert read(CASES / case, split=split).dataset.classes == classes


def test_a_foreign_file_adds_no_classes():
    found = read(CASES / "coco-foreign-json", split="val2017")
    assert (found.dataset.classes, found.dataset.class_ids) == (("cat", "dog"), (1, 13))
    assert found.passed_over == {"annotations/lvis_v1_val.json": "unused_file"}


@pytest.mark.parametrize(
    ("case", "fact"), [("coco-text-ids", "img_397"), ("yolo-conf-and-track-id", "triangle")]
)
def test_findings_tell_what_the_records_cannot(tmp_path, case, fact):
    write("tf-detection", CASES / case, tmp_path)
    [finding] = findings_of(tmp_path)
    assert fact in finding["detail"]


def test_stops():
    with pytest.raises(UsageError, match=r"several datasets.*darknet.*two/.*one/ \(voc\)"):
        read(CASES / "two-exports")
    with pytest.raises(DataError, match="--mask-values binary"):
        read(CASES / "mask-0-255", "tf-segmentation")


def test_findings_hold_no_absolute_path(tmp_path):
    for place in ("here", "far/away"):
        root = shutil.copytree(CASES / "absolute-path-in-findings", tmp_path / place / "in")
        options = {"source": "voc", "images": root / "images", "max_rejected": 1}
        (root / "images/b.jpg").unlink()
        write("tf-detection", root / "annots", tmp_path / place / "out", **options)
    assert findings_of(tmp_path / "here/out")[0]["detail"] == "b.jpg does not exist"
    assert digests(tmp_path / "here/out") == digests(tmp_path / "far/away/out")


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("cvat-coco-rotation", [("pen", 28, 4, 36, 44)]),
        ("coco-fractions", [("a", 8, 12, 40, 36), ("a", 16, 6, 48, 42)]),
        ("labelme-image-data", [("white", 10, 10, 40, 40)]),
        ("icdar-gt-prefix", [("text", 4, 6, 40, 20)] * 2),
        ("image-info-beside-labels", [("kite", 4, 4, 20, 20)]),
        ("label-studio-yolo", [("fork", 24, 18, 40, 30)] * 2),
        ("cvat-old-mask", [("a", 10, 10, 20, 20)]),
        ("via", [("spot", 4, 4, 40, 30)]),
        ("label-studio-json", [("door", 16, 12, 48, 36)]),
        ("createml", [("plate", 22, 19, 42, 29)]),
        ("kitti-boxes", [("Car", 10, 12, 40, 30)]),
        ("rolabelimg", [("ship", 27, 9, 37, 39)]),
        ("paddleocr-detection", [("text", 4, 6, 40, 20)]),
        ("coco-panoptic", [("kite", 4, 4, 20, 20)]),
    ],
)
def test_exports_of_tools(case, expected):
    found = read(CASES / "1.1" / case, "pack")
    assert (objects(found), found.bad) == (expected, {})
