"""A VOC set's boxes and masks have classes and lists of their own, and a pack keeps both."""

import io

import numpy as np
import pytest
from PIL import Image

import beam_prep
from tests.formats.labelled import records_of
from tests.formats.test_pack_source import assert_stands_for
from tests.support.datasets import picture, save
from tests.support.running import cli, write

CLASSES = ["background", "dog", "cat"]
COLOURS = np.uint8([[0, 0, 0], [9, 9, 200], [200, 9, 9]])
IDS = np.uint8(np.indices((20, 30)).sum(axis=0) // 9 % 3)
BOX = "<bndbox><xmin>2</xmin><ymin>3</ymin><xmax>19</xmax><ymax>15</ymax></bndbox>"


def make(root, *, has_colours=False, names=CLASSES):
    """Of the training images, b and c have a mask. That of a is one for validation."""
    texts = {
        "ImageSets/Main/train.txt": "a\nb\nc\nd",
        "ImageSets/Main/val.txt": "e",
        "ImageSets/Segmentation/train.txt": "b\nc",
        "ImageSets/Segmentation/val.txt": "a\ne",
    }
    if has_colours:
        rows = zip(names, COLOURS.tolist(), strict=True)
        texts["labelmap.txt"] = "\n".join(f"{name}:{r},{g},{b}::" for name, (r, g, b) in rows)
    elif names:
        texts["classes.txt"] = "\n".join(names)
    for number, key in enumerate("abcde"):
        one = f"<object><name>{CLASSES[1 + number % 2]}</name>{BOX}</object>"
        texts[f"Annotations/{key}.xml"] = f"<annotation>{one}</annotation>"
        save(root / f"JPEGImages/{key}.jpg", picture(20, 30, number))
        if key != "d":
            save(root / f"SegmentationClass/{key}.png", COLOURS[IDS] if has_colours else IDS)
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


@pytest.mark.parametrize("has_colours", [False, True])
@pytest.mark.parametrize("format", ["webdataset", "parquet", "tfrecord"])
def test_a_pack_has_both_under_one_class_list(format, has_colours, tmp_path):
    voc, output = make(tmp_path / "voc", has_colours=has_colours), tmp_path / "pack"
    manifest = write("pack", voc, output, split="train", format=format)
    assert (manifest["classes"], manifest["pack"]["labels"]) == (CLASSES, ["boxes", "mask"])
    assert [one["objects"]["labels"] for one in records_of(output)] == [[1], [2], [1], [2]]
    masks = [mask for batch in beam_prep.read(output) for mask in batch["mask"]]
    assert list(map(bool, masks)) == [False, True, True, False]
    assert np.array_equal(Image.open(io.BytesIO(masks[1])), IDS)


@pytest.mark.parametrize("names", [CLASSES, None])
@pytest.mark.parametrize(
    ("recipe", "options"),
    [
        ("tf-detection", {}),
        ("tf-segmentation", {}),
        ("segment-train", {"set": {"size": 16}, "batch_size": 2}),
        ("pack", {}),
        ("pack", {"format": "yolo"}),
    ],
)
def test_each_task_gets_its_own_samples_and_classes_back(recipe, options, names, tmp_path):
    voc = make(tmp_path / "voc", names=names)
    write("pack", voc, tmp_path / "pack", split="train")
    assert_stands_for(voc, tmp_path / "pack", recipe, tmp_path, split="train", **options)


def test_the_loader_gives_the_boxes_own_classes(tmp_path):
    write("pack", make(tmp_path / "voc"), tmp_path / "pack", split="train")
    options = {"batch_size": 4, "workers": 0, "set": {"size": 16}, "split": "train"}
    loader = beam_prep.load("detect-val", input=tmp_path / "pack", **options)
    [batch] = loader.epoch(0)
    assert [loader.classes[one] for [one] in batch["labels"]] == ["dog", "cat", "dog", "cat"]
    assert list(loader.classes) == ["dog", "cat"]


def test_edited_splits_keep_both_lists(tmp_path):
    (tmp_path / "map.yaml").write_text("cat: kitten")
    edits = "--all-splits", "--class-map", tmp_path / "map.yaml", "--workers", 1
    cli("run", "pack", "--input", make(tmp_path / "voc"), "--output", tmp_path / "pack", *edits)
    boxes = write("tf-detection", tmp_path / "pack", tmp_path / "boxes", split="train")
    masks = write("tf-segmentation", tmp_path / "pack", tmp_path / "masks", split="train")
    assert (boxes["classes"], boxes["counts"]["written"]) == (["dog", "kitten"], 4)
    assert (masks["classes"], masks["counts"]["written"]) == (["background", "dog", "kitten"], 2)


def test_what_is_left_out_is_said(tmp_path):
    voc = make(tmp_path / "voc")
    assert write("tf-detection", voc, tmp_path / "boxes", split="val")["left_out"] == ["mask"]
    [warning] = write("pack", voc, tmp_path / "val", split="val")["warnings"]
    assert warning.startswith("1 of the split's 2 masks, such as a, are left out")
    # Here 0 is a class of the boxes, so nothing tells how the masks count.
    unnamed = make(tmp_path / "unnamed", names=CLASSES[1:])
    manifest = write("pack", unnamed, tmp_path / "without", split="train")
    assert (manifest["classes"], manifest["pack"]["labels"]) == (CLASSES[1:], ["boxes"])
    assert "the masks are left out" in manifest["warnings"][0]
