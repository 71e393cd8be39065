"""Where an input ends: unfinished outputs, files outside it, and folders without end."""

import os
import warnings
import zipfile

import pytest

from beam_prep import DataError
from tests.imports.containers import zipped
from tests.sources.reading import JPEG, coco_json, lay_out, read, voc_object, voc_xml
from tests.support import datasets
from tests.support.running import write


@pytest.mark.parametrize("format", ["webdataset", "parquet", "tfrecord", "coco", "yolo"])
def test_an_unfinished_output_is_no_input(tmp_path, format):
    output = tmp_path / "packs/may"
    write("pack", datasets.coco(tmp_path / "in"), output, format=format)
    (output / "manifest.json").unlink()
    parts = [path for path in output.iterdir() if path.name != ".beam_prep"]
    for input in (output, output.parent, *parts):
        with pytest.raises(DataError, match="may is an unfinished output"):
            read(input, "pack")


def test_a_folder_of_splits_needs_them_all(tmp_path):
    write(
        "pack", datasets.coco(tmp_path / "in"), tmp_path / "out", resplit={"train": 50, "val": 50}
    )
    (tmp_path / "out/val").rename(tmp_path / "never begun")
    with pytest.raises(DataError, match="out/val is an unfinished output"):
        read(tmp_path / "out", "pack", split="train")
    assert read(tmp_path / "out/train", "pack").samples


def test_an_unfinished_output_beside_a_dataset_is_passed_over(tmp_path):
    write("pack", datasets.coco(tmp_path), tmp_path / "out", format="yolo")
    (tmp_path / "out/manifest.json").unlink()
    assert len(read(tmp_path, "pack").samples) == 8


def test_a_zip_is_read_from_its_own_members(tmp_path):
    lay_out(tmp_path, {"private/a.jpg": JPEG, "b.jpg": JPEG})
    names = [str(tmp_path / "private/a.jpg"), "../b.jpg"]
    for number, name in enumerate(names):
        lay_out(tmp_path, {"labels": coco_json([name], [{}])})
        archive = zipped(tmp_path / f"{number}.zip", {"a.json": (tmp_path / "labels").read_bytes()})
        assert read(archive).bad == {name: "missing_file"}
    assert list(read(tmp_path / "0.zip", images=tmp_path / "private").samples) == names[:1]


def test_a_member_may_be_there_twice_only_with_the_same_bytes(tmp_path):
    for name, second in (("same.zip", JPEG), ("other.zip", JPEG + b"\0")):
        with (
            warnings.catch_warnings(action="ignore"),
            zipfile.ZipFile(tmp_path / name, "w") as archive,
        ):
            archive.writestr("a.jpg", JPEG)
            archive.writestr("a.jpg", second)
    assert list(read(tmp_path / "same.zip", "pack").samples) == ["a.jpg"]
    with pytest.raises(DataError, match="twice, with different contents"):
        read(tmp_path / "other.zip", "pack")


@pytest.mark.parametrize(
    "files",
    [
        {"labels.json": coco_json(["../far/a.jpg"], [{}])},
        {"labels.csv": "file,label\n../far/a.jpg,dog"},
        {"labels.csv": "../far/a.jpg,10,5,30,35,dog"},
        {"gt.txt": "../far/a.jpg\tword"},
        {"data.yaml": "train: ../far\nnames: [dog]"},
        {"a.json": {"shapes": [], "imagePath": "../far/a.jpg"}},
    ],
)
def test_images_outside_the_input_are_named(tmp_path, files):
    lay_out(tmp_path, {"far/a.jpg": JPEG})
    found = read(lay_out(tmp_path / "in", files), "pack")
    assert (
        found.samples
        and "images are read from outside the input: ../far/" in found.dataset.warnings
    )


def test_images_in_a_place_that_was_given_are_not(tmp_path):
    lay_out(tmp_path, {"far/a.jpg": JPEG, "in/a.xml": voc_xml(voc_object())})
    assert read(tmp_path / "in", images=tmp_path / "far").dataset.warnings == ()


def test_a_folder_without_end(tmp_path):
    deep = str(tmp_path / "in")
    folders = [deep + "/d" * depth for depth in range(1100)]
    for folder in folders:
        os.mkdir(folder)
    try:
        for input in (deep, zipped(tmp_path / "in.zip", {"d/" * 1100 + "a.jpg": JPEG})):
            with pytest.raises(DataError, match="more than 100 folders deep"):
                read(input, "pack")
    finally:
        for folder in reversed(folders):  # Python's own removal would recurse too.
            os.rmdir(folder)
