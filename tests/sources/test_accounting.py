"""Every file is used, is another split's, or is named; and what a listing says of its dataset."""

from pathlib import Path

import numpy as np
import pytest

from beam_prep import Job, Listing, Reference, UsageError
from beam_prep._dataset.in_process import references_of
from beam_prep._job.job import queries_of
from beam_prep._model import split_names
from beam_prep._sources.listing import input_splits
from beam_prep._storage import local
from tests.sources.reading import JPEG, coco_json, encoded, lay_out, read, voc_object, voc_xml
from tests.support.running import write

XML = voc_xml(voc_object())
LINE = "1 0.25 0.5 0.25 0.75"
MASK = encoded(np.full((40, 80), 3, np.uint8))
PICTURES = {"images/a.jpg": JPEG, "images/b.jpg": JPEG}
YOLO = PICTURES | {"labels/a.txt": LINE, "labels/b.txt": LINE}
LISTS = {"train.txt": "images/a.jpg", "val.txt": "images/b.jpg"}

# In each, the two splits share one folder of images.
SHARED_FOLDER = {
    "coco": PICTURES | {"train.json": coco_json(["a.jpg"]), "val.json": coco_json(["b.jpg"])},
    "voc": PICTURES
    | {"Annotations/a.xml": XML, "Annotations/b.xml": XML}
    | {
        f"ImageSets/Main/{n}.txt": ids
        for n, ids in [("train", "a"), ("val", "b"), ("trainval", "a\nb")]
    },
    "keras-yolo": PICTURES
    | {name: f"{line} 1,2,3,4,0" for name, line in LISTS.items()}
    | {"classes.txt": "cat"},
    "ultralytics": YOLO | LISTS | {"data.yaml": "train: train.txt\nval: val.txt\nnc: 2"},
    "darknet": YOLO
    | LISTS
    | {"obj.data": "train=train.txt\nval=val.txt\nnames=obj.names", "obj.names": "cat\ndog"},
    "paired-lists": PICTURES
    | {"a.png": MASK, "trainImages.txt": "images/a.jpg", "trainLabels.txt": "a.png"}
    | {"b.png": MASK, "valImages.txt": "images/b.jpg", "valLabels.txt": "b.png"},
    "mask-folders": PICTURES | LISTS | {"masks/a.png": MASK, "masks/b.png": MASK},
    "label-list": PICTURES | {name: f"{line} word" for name, line in LISTS.items()},
    "label-table": PICTURES | {"train.csv": "id,class\na,ant", "val.csv": "id,class\nb,bee"},
}
STRAYS = {"images/z.jpg": JPEG, "images/y.heic": b"", "notes/x.csv": "1,2", "README.txt": "Hello"}


@pytest.mark.parametrize("source", SHARED_FOLDER)
def test_only_what_no_split_uses_is_reported_and_it_comes_last(tmp_path, source):
    job = Job("pack", input=lay_out(tmp_path, SHARED_FOLDER[source] | STRAYS), split="train")
    sample, *unused = references_of(job)
    assert (sample.dataset.source, sample.index, sample.skip) == (source, 0, None)
    assert [(one.key, one.skip.reason, one.skip.bad) for one in unused] == [
        (key, "unused_file", False) for key in ("images/y.heic", "images/z.jpg", "notes/x.csv")
    ]
    assert "cannot be read" in unused[0].skip.detail
    assert sample.dataset.splits == input_splits(queries_of(job)[0]) == ("train", "val")


def test_a_split_with_its_list_in_its_own_folder_is_not_unused(tmp_path):
    for split in ("valid", "test"):
        files = {"_annotations.txt": "a.jpg 1,2,3,4,0", "_classes.txt": "cat", "a.jpg": JPEG}
        lay_out(tmp_path / split, files)
    assert read(tmp_path, split="test").skips == {}


def test_no_folder_is_listed_twice(tmp_path, monkeypatch):
    listed, children = [], local.children
    monkeypatch.setattr(local, "children", lambda folder: listed.append(folder) or children(folder))
    read(lay_out(tmp_path, SHARED_FOLDER["voc"] | STRAYS), split="train")
    assert f"{tmp_path}/notes" in listed and len(listed) == len(set(listed))


def test_files_past_a_limit_are_not_unused(tmp_path):
    assert read(lay_out(tmp_path, PICTURES), "ssd-test", limit=1).skips == {}


def test_a_link_to_a_missing_label_file_is_bad(tmp_path):
    lay_out(tmp_path, YOLO | {"classes.txt": "cat\ndog"})
    (tmp_path / "labels/b.txt").unlink()
    (tmp_path / "labels/b.txt").symlink_to("../.git/annex/b")
    assert read(tmp_path).bad == {"images/b": "missing_file"}


@pytest.mark.parametrize(("recipe", "format"), [("tf-classification", None), ("pack", "parquet")])
def test_an_output_in_a_class_folder_does_not_hide_it(tmp_path, recipe, format):
    lay_out(tmp_path, {"ant/a.jpg": JPEG, "bee/b.jpg": JPEG})
    write(recipe, tmp_path, tmp_path / "ant", overwrite=True, format=format)
    found = read(tmp_path, "tf-classification")
    assert (list(found.samples), found.skips) == (["ant/a.jpg", "bee/b.jpg"], {})


@pytest.mark.parametrize("output", ["out", "runs/first"])
def test_an_output_with_pictures_is_no_part_of_the_input(tmp_path, output):
    lay_out(tmp_path, YOLO | {"classes.txt": "cat\ndog"})
    write("pack", tmp_path, tmp_path / output, format="yolo")
    found = read(tmp_path)
    assert (list(found.samples), found.skips) == (["images/a", "images/b"], {})


def test_the_folder_that_a_run_has_just_made_is_no_class(tmp_path):
    (lay_out(tmp_path, {"ant/a.jpg": JPEG, "bee/b.jpg": JPEG}) / "a_out").mkdir()
    found = read(tmp_path, "tf-classification", output=tmp_path / "a_out")
    assert found.dataset.classes == ("ant", "bee")


@pytest.mark.parametrize(
    ("files", "source", "labels"),
    [
        ({"a.jpg": JPEG, "notes.txt": "taken in May"}, "images", ()),
        ({"train/a.jpg": JPEG}, "images", ()),
        ({"ant/a.jpg": JPEG, "bee/a.jpg": JPEG}, "class-folders", ("label",)),
        ({"mask/a.jpg": JPEG, "normal/a.jpg": JPEG}, "class-folders", ("label",)),
        ({"images/a.jpg": JPEG, "masks/a.png": MASK}, "mask-folders", ("mask",)),
        ({"a.jpg": JPEG, "gt.txt": "a.jpg word"}, "label-list", ("text",)),
        ({"a.jpg": JPEG, "x.csv": "file,text\na.jpg,word"}, "label-table", ("text",)),
        ({"x/a.jpg": JPEG, "x/a.xml": XML}, "voc", ("boxes",)),
        (
            {"a.jpg": JPEG, "x.json": coco_json(["a.jpg"], [{"segmentation": []}])},
            "coco",
            ("boxes",),
        ),
        (
            {
                "a.jpg": JPEG,
                "x.json": coco_json(["a.jpg"], [{"segmentation": [[1, 1, 9, 1, 9, 9]]}]),
            },
            "coco",
            ("boxes", "segments"),
        ),
    ],
)
def test_a_recipe_that_wants_everything_finds_the_labels(tmp_path, files, source, labels):
    found = read(lay_out(tmp_path, files), "pack")
    assert (found.dataset.source, found.dataset.labels, found.bad) == (source, labels, {})


def test_outlines_feed_a_segmentation_recipe(tmp_path):
    square = {"segmentation": [[10, 5, 30, 5, 30, 35, 10, 35]]}
    lay_out(tmp_path, {"a.jpg": JPEG, "x.json": coco_json(["a.jpg"], [square])})
    [reference] = references_of(Job("tf-segmentation", input=tmp_path))
    assert reference.dataset.classes == ("background", "cat", "dog")
    assert [one.label for one in reference.objects] == [2]


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("val", "Validation Set", True),
        ("valid", "val2017", True),
        ("seg_train", "training", True),
        ("dev", "val", True),
        ("train2014", "train2017", False),
        ("train", "train_extra", False),
        ("train", "trainval", False),
        ("test2017", "test-dev2017", False),
    ],
)
def test_spellings_of_a_split(first, second, is_same):
    assert split_names.same_split(first, second) == split_names.same_split(second, first) == is_same


def plain_paths(request):
    pictures = ["a.jpg", Path(request.root) / "b.jpg", "gone.jpg"]
    return Listing([Reference(str(n), path, text="word") for n, path in enumerate(pictures)])


def no_paths(request):
    return Listing([Reference("a", JPEG)])


def test_a_source_of_ones_own_may_give_plain_paths(tmp_path):
    lay_out(tmp_path, {"a.jpg": JPEG, "b.jpg": JPEG})
    found = read(tmp_path, "pack", source=f"{__name__}:plain_paths")
    assert (found.texts, found.bad) == ({"0": "word", "1": "word"}, {"2": "missing_file"})
    with pytest.raises(UsageError, match="gave bytes as the image of 'a'; give a path"):
        read(tmp_path, "pack", source=f"{__name__}:no_paths")
