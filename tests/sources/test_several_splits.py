"""`--split a,b`, and what a validation recipe takes."""

import pytest

from beam_prep import UsageError
from tests.imports.containers import tar_bytes
from tests.imports.test_shards import PICTURE, parquet_bytes
from tests.sources.reading import JPEG, coco_json, lay_out, read, voc_object, voc_xml
from tests.support import datasets
from tests.support.running import write

SPLITS = ("train", "val", "test")
EACH = {
    "coco": {"{}/a.jpg": JPEG, "annotations/instances_{}.json": coco_json(["a.jpg"], [{}])},
    "voc": {"{}/a.jpg": JPEG, "{}/a.xml": voc_xml(voc_object())},
    "darknet": {"{}/images/a.jpg": JPEG, "{}/labels/a.txt": "0 .5 .5 .2 .2", "classes.txt": "dog"},
    "class-folders": {"{}/cat/a.jpg": JPEG, "train/dog/": None},
    "label-list": {"{}/a.jpg": JPEG, "{}/gt.txt": "a.jpg\tword"},
    "labelme": {"{}/a.jpg": JPEG, "{}/a.json": {"shapes": [], "imagePath": "a.jpg"}},
    "webdataset": {"{}-0.tar": tar_bytes({"a.jpg": JPEG})},
    "parquet": {"data/{}-00000-of-00001.parquet": parquet_bytes([{"image": PICTURE}])},
    "images": {"{}/a.jpg": JPEG},
}


@pytest.mark.parametrize("source", EACH)
def test_two_splits_as_one(tmp_path, source):
    files = {
        name.format(split): data for name, data in EACH[source].items() for split in SPLITS if data
    }
    found = read(lay_out(tmp_path, files), "pack", split="train,test", source=source)
    assert (len(found.samples), found.skips, found.dataset.split) == (2, {}, "train_test")
    assert not any("val" in key for key in found.samples)
    with pytest.raises(UsageError, match="no split 'train,tset'"):
        read(tmp_path, "pack", split="train,tset", source=source)


FOLDS = ("a", "b", "c")
TABLES = {
    "labels.csv": "file,label,split\n" + "\n".join(f"{n}.jpg,dog,{n}" for n in FOLDS),
    "boxes.csv": "file,x1,y1,x2,y2,class,split\n"
    + "\n".join(f"{n}.jpg,1,1,9,9,dog,{n}" for n in FOLDS),
    "metadata.jsonl": "\n".join(f'{{"file_name": "{n}.jpg", "split": "{n}"}}' for n in FOLDS),
    "train.parquet": parquet_bytes(
        [{"key": f"{n}.jpg", "image": PICTURE, "split": n} for n in FOLDS]
    ),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_tables_own_split_column(tmp_path, name):
    images = {} if name.endswith(".parquet") else {f"{fold}.jpg": JPEG for fold in FOLDS}
    found = read(lay_out(tmp_path, images | {name: TABLES[name]}), "pack", split="a, c")
    assert (list(found.samples), found.skips, found.dataset.splits) == (
        ["a.jpg", "c.jpg"],
        {},
        FOLDS,
    )


@pytest.mark.parametrize("format", ["webdataset", "coco", "yolo"])
def test_folds_of_our_own(tmp_path, format):
    shares = {"a": 25, "b": 25, "c": 50}
    write("pack", datasets.coco(tmp_path / "in"), tmp_path / "out", resplit=shares, format=format)
    apart = [read(tmp_path / "out", split=name).boxes.values() for name in "ac"]
    assert list(read(tmp_path / "out", split="a,c").boxes.values()) == [*apart[0], *apart[1]]


def test_a_validation_recipe_does_not_take_the_training_split(tmp_path):
    datasets.coco(tmp_path)
    for input in (tmp_path, tmp_path / "annotations/instances_train.json"):
        with pytest.raises(UsageError, match=r"only split .* is 'train'.*--split train"):
            read(input, "detect-val")
    assert len(read(tmp_path, "detect-val", split="train").samples) == 8


def test_an_input_without_splits_is_taken_whole_and_says_so(tmp_path):
    lay_out(tmp_path, {"a.jpg": JPEG, "a.xml": voc_xml(voc_object())})
    assert "all of it was used" in read(tmp_path, "detect-val").dataset.warnings[0]
    assert read(tmp_path, "detect-train").dataset.warnings == ()
    with pytest.raises(UsageError, match="has no splits"):
        read(tmp_path, split="a,b")
