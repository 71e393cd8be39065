"""Layouts that people really have: each gives its right value, or a stop that names the cause."""

import numpy as np
import pytest

from beam_prep import DataError, UsageError
from tests.sources.reading import JPEG, coco_json, encoded, lay_out, read, voc_object, voc_xml

DOG = ("dog", 10, 5, 30, 35)
XML = voc_xml(voc_object())
LINE = "1 0.25 0.5 0.25 0.75"
MASK = encoded(np.full((40, 80), 3, np.uint8))


def pictures(*names):
    return dict.fromkeys(names, JPEG)


def labels_of(found):
    return {key: found.dataset.classes[sample.label] for key, sample in found.samples.items()}


def masks_of(found):
    return {key: sample.mask_path for key, sample in found.samples.items()}


CLASSES = {
    "a family of names": (
        pictures("seg_train/ant/a.jpg", "seg_train/bee/b.jpg", "seg_test/ant/c.jpg"),
        {"seg_train/ant/a.jpg": "ant", "seg_train/bee/b.jpg": "bee"},
    ),
    "words around the split": (
        pictures("Training Set/ant/a.jpg", "Training Set/bee/b.jpg", "TestImages/ant/c.jpg"),
        {"Training Set/ant/a.jpg": "ant", "Training Set/bee/b.jpg": "bee"},
    ),
    "a wrapper in each split": (
        pictures("train/train/ant/a.jpg", "train/train/bee/b.jpg", "test/test/c.jpg"),
        {"train/train/ant/a.jpg": "ant", "train/train/bee/b.jpg": "bee"},
    ),
    "splits within the classes": (
        pictures("ant/train/a.jpg", "ant/test/c.jpg", "bee/train/b.jpg"),
        {"ant/train/a.jpg": "ant", "bee/train/b.jpg": "bee"},
    ),
    "classes named after trains": (
        pictures("bullet_train/a.jpg", "test_tube/b.jpg"),
        {"bullet_train/a.jpg": "bullet_train", "test_tube/b.jpg": "test_tube"},
    ),
    "lists beside the classes": (
        pictures("images/ant/1.jpg", "images/bee/1.jpg", "images/bee/2.jpg")
        | {"meta/train.txt": "ant/1\nbee/2", "meta/test.txt": "bee/1"},
        {"ant/1.jpg": "ant", "bee/2.jpg": "bee"},
    ),
    "ids in a table, and an unlabelled test split": (
        pictures("train_images/1.jpg", "train_images/2.jpg", "test_images/1.jpg")
        | {"train.csv": ",id,breed\n0,1,ant\n1,2,bee", "test.csv": "id\n1"},
        {"train_images/1.jpg": "ant", "train_images/2.jpg": "bee"},
    ),
    "a column for the split": (
        pictures("a.jpg", "b.jpg", "c.jpg")
        | {
            "x.tsv": "file\tclass_id\tclass_name\tsplit\n"
            "a.jpg\t0\tant\ttrain\nb.jpg\t1\tbee\ttrain\nc.jpg\t0\tant\ttest"
        },
        {"a.jpg": "ant", "b.jpg": "bee"},
    ),
    "a title above the header": (
        pictures("a.jpg", "b.jpg")
        | {"x.csv": "My labels,,\n\nfile,width,kind\na.jpg,8,ant\nb.jpg,8,bee"},
        {"a.jpg": "ant", "b.jpg": "bee"},
    ),
    "a column for each class": (
        pictures("train/a.jpg", "train/b.jpg")
        | {"train/_classes.csv": "filename, ant, bee\na.jpg, 1, 0\nb.jpg, 0, 1"},
        {"train/a.jpg": "ant", "train/b.jpg": "bee"},
    ),
    "numbers and a class file": (
        pictures("images/a.jpg", "images/b.jpg", "images/c.jpg")
        | {"train.txt": "a.jpg 0\nb.jpg 1", "val.txt": "c.jpg 1", "classes.txt": "ant\nbee"},
        {"images/a.jpg": "ant", "images/b.jpg": "bee"},
    ),
    "one table for several split folders": (
        pictures("train/a.jpg", "train/b.jpg", "test/c.jpg")
        | {"labels.csv": "a.jpg;ant\nb.jpg;bee\nc.jpg;ant"},
        {"train/a.jpg": "ant", "train/b.jpg": "bee"},
    ),
}


@pytest.mark.parametrize("layout", CLASSES)
def test_classes(tmp_path, layout):
    files, expected = CLASSES[layout]
    found = read(lay_out(tmp_path, files), "tf-classification", split="train")
    assert (labels_of(found), found.skips) == (expected, {})
    assert found.dataset.classes == tuple(expected.values())


@pytest.mark.parametrize(
    ("picture", "table"),
    [
        ("val/v.jpg", {"LOC_val_solution.csv": "ImageId,PredictionString\nv,bee 1 2 3 4"}),
        ("val/images/v.jpg", {"val/val_annotations.txt": "v.jpg\tbee\t0\t1\t2\t3"}),
    ],
)
def test_a_split_without_class_folders_needs_a_table(tmp_path, picture, table):
    lay_out(tmp_path, pictures("train/ant/a.jpg", "train/bee/b.jpg", picture))
    with pytest.raises(DataError, match="no table gives their classes"):
        read(tmp_path, "tf-classification", split="val")
    found = read(lay_out(tmp_path, table), "tf-classification", split="val")
    assert (labels_of(found), found.dataset.classes) == ({picture: "bee"}, ("ant", "bee"))


def test_splits_of_any_name_share_their_classes(tmp_path):
    names = "day/ant/a.jpg", "day/bee/a.jpg", "day/cat/a.jpg", "night/bee/a.jpg", "night/cat/a.jpg"
    with pytest.raises(UsageError, match="if they are splits, choose one with --split"):
        read(lay_out(tmp_path, pictures(*names)), "tf-classification")
    night = read(tmp_path, "tf-classification", split="night")
    assert (night.dataset.classes, night.skips) == (("ant", "bee", "cat"), {})
    old = read(tmp_path, "tf-classification", source="class-folders")
    assert old.dataset.classes == ("day", "night")


@pytest.mark.parametrize(
    "table",
    [
        {"labels.csv": 'filename,words\na.jpg,NA\nb.jpg,"x, y"'},
        {"gt.tsv": "id\twriter\ttext\na\t7\tNA\nb\t7\tx, y"},
        {"annotation.txt": "a.jpg 2\nb.jpg 0", "lexicon.txt": "x, y\nmoon\nNA"},
    ],
)
def test_texts(tmp_path, table):
    anything = {"alphabet": "NAxy, ", "lowercase": False}
    found = read(lay_out(tmp_path, pictures("a.jpg", "b.jpg") | table), "ctc-test", set=anything)
    assert (found.texts, found.skips) == ({"a.jpg": "NA", "b.jpg": "x, y"}, {})


MASKS = {
    "an ending": {"images/a.png": "labels/a_L.png", "images/a_2.png": "labels/a_2_L.png"},
    "an ending on each side": {"img/7_sat.jpg": "gt/7_mask.png", "img/8_sat.jpg": "gt/8_mask.png"},
    "a start on each side": {"rgb/im_1.jpg": "seg/seg_1.png", "rgb/im_2.jpg": "seg/seg_2.png"},
    "endings with digits": {
        "training/images/21_training.tif": "training/1st_manual/21_manual1.gif",
        "training/images/31_training.tif": "training/1st_manual/31_manual1.gif",
    },
    "the split alone, and with a word": {"train/a.jpg": "train_labels/a_L.png"},
    "joined words": {"train/a.jpg": "trainannot/a.png"},
    "long names": {"X_Training_Data/a.jpg": "X_Training_GroundTruth/a_segmentation.png"},
    "other spellings on each side": {"images/train/a.jpg": "masks/training/a.png"},
    "a level down": {"images/a.jpg": "annotations/trimaps/a.png"},
    "names that tell nothing": {"x/a.jpg": "y/a.png"},
    "one folder": {"train/a.jpg": "train/a_mask.png", "train/b.jpg": "train/b_mask.png"},
}


@pytest.mark.parametrize("layout", MASKS)
def test_masks_are_paired_by_the_datasets_own_names(tmp_path, layout):
    pairs = MASKS[layout]
    lay_out(tmp_path, pictures(*pairs) | dict.fromkeys(pairs.values(), MASK))
    found = read(tmp_path, "tf-segmentation", split="train")
    expected = {picture.rpartition(".")[0]: mask for picture, mask in pairs.items()}
    assert (masks_of(found), found.skips) == (expected, {})


def test_roboflows_masks_have_their_classes_in_a_table(tmp_path):
    table = "Pixel Value, Class\n0, background\n1, ant\n3, bee"
    files = {"train/a.jpg": JPEG, "train/a_mask.png": MASK, "train/_classes.csv": table}
    found = read(lay_out(tmp_path, files), "tf-segmentation")
    assert (found.dataset.classes, found.skips) == (("background", "ant", "2", "bee"), {})


@pytest.mark.parametrize("values", ["ids", "zero-ignored"])
@pytest.mark.parametrize("is_named", [False, True])
def test_a_mask_follows_the_ids_in_its_class_file(tmp_path, values, is_named):
    files = {"images/a.jpg": JPEG, "masks/a.png": MASK, "classes.txt": "1 background\n2 ant\n3 bee"}
    options = {"classes": tmp_path / "classes.txt"} if is_named else {}
    found = read(lay_out(tmp_path, files), "tf-segmentation", mask_values=values, **options)
    assert found.dataset.classes[found.samples["images/a"].mask[0, 0]] == "bee"


def test_a_picture_never_takes_anothers_mask(tmp_path):
    masks = dict.fromkeys(["masks/a_2.png", "masks/b_x.png", "masks/b_y.png", "masks/c.png"], MASK)
    files = pictures("images/a.jpg", "images/b.jpg", "images/c.jpg") | masks
    found = read(lay_out(tmp_path, files | {"masks/c_color.png": MASK}), "tf-segmentation")
    assert masks_of(found) == {"images/c": "masks/c.png"}
    assert found.bad == {"images/a": "missing_file", "images/b": "bad_mask"}
    assert found.passed_over["masks/c_color.png"] == "unused_file"


@pytest.mark.parametrize("download", ["", "{}_trainextra/"])
def test_cityscapes_coarse_masks(tmp_path, download):
    def frame(split, quality):
        picture = f"{download.format('leftImg8bit')}leftImg8bit/{split}/ulm/a_leftImg8bit.png"
        mask = f"{download.format(quality)}{quality}/{split}/ulm/a_{quality}_labelIds.png"
        return {picture: JPEG, mask: MASK}

    files = frame("train", "gtCoarse") | frame("train", "gtFine") | frame("train_extra", "gtCoarse")
    for split, quality in (("train", "gtFine"), ("train_extra", "gtCoarse")):
        found = read(lay_out(tmp_path, files), "tf-segmentation", split=split)
        [(key, path)] = masks_of(found).items()
        assert (key, path.split("/")[-1]) == (f"{split}/a", f"a_{quality}_labelIds.png")
        assert found.dataset.splits == ("train", "train_extra")


BOXES = {
    "XML under another name": {"xmls/a.xml": XML, "photos/a.jpg": JPEG},
    "XML named after the whole file": {"annots/a.jpg.xml": XML, "images/a.jpg": JPEG},
    "YOLO named after the whole file": pictures("images/a.jpg")
    | {"labels/a.jpg.txt": LINE, "classes.txt": "cat\ndog"},
    "XML beside each split": {
        "train_xml/a.xml": XML,
        "train_img/a.jpg": JPEG,
        "test_xml/a.xml": voc_xml(),
        "test_img/a.jpg": JPEG,
    },
    "XML with lists at the top": pictures("a.jpg", "b.jpg")
    | {"a.xml": XML, "b.xml": XML, "train_list.txt": "a.jpg a.xml", "val_list.txt": "b.jpg b.xml"},
    "objects in a wrapper": {
        "a.jpg": JPEG,
        "a.xml": voc_xml("<objects>", voc_object(), "</objects>"),
    },
    "YOLO under another name": {"imgs/a.jpg": JPEG, "yolo/a.txt": LINE, "x.names": "cat\ndog"},
    "YOLO with lists": pictures("images/a.jpg", "images/b.jpg")
    | {"labels/a.txt": LINE, "labels/b.txt": LINE, "classes.txt": "0: cat\n1: dog"}
    | {"train.txt": "data/images/a.jpg", "val.txt": "data/images/b.jpg"},
    "a YAML file in a folder": {
        "images/train/a.jpg": JPEG,
        "labels/train/a.txt": LINE,
        "configs/data.yaml": "train: images/train\nnames: [cat, dog]",
    },
    "addresses for names": {
        "lvis_train.json": coco_json([{"coco_url": "http://x.invalid/train2017/a.jpg"}], [{}]),
        "train2017/a.jpg": JPEG,
    },
    "names without their folder": {
        "train.json": coco_json(["a.jpg"], [{}]),
        "images/train/patch0/a.jpg": JPEG,
    },
    "a box only in run lengths": {
        "a.json": coco_json(
            ["a.jpg"],
            [
                {
                    "bbox": None,
                    "segmentation": {"size": [40, 80], "counts": [405, *[30, 10] * 19, 30, 2005]},
                }
            ],
        ),
        "a.jpg": JPEG,
    },
}


@pytest.mark.parametrize("layout", BOXES)
def test_boxes(tmp_path, layout):
    found = read(lay_out(tmp_path, BOXES[layout]), split="train")
    assert (list(found.boxes.values()), found.skips) == ([[DOG]], {})


@pytest.mark.parametrize(
    ("name", "encoding"), [("猫", "GBK"), ("犬", "Shift_JIS"), ("é", "latin1")]
)
def test_xml_is_read_in_the_encoding_that_it_declares(tmp_path, name, encoding):
    xml = f'<?xml version="1.0" encoding="{encoding}"?>{voc_xml(voc_object(name))}'
    found = read(lay_out(tmp_path, {"a.jpg": JPEG, "a.xml": xml.encode(encoding)}))
    assert found.dataset.classes == (name,)


@pytest.mark.parametrize(
    ("text", "classes"),
    [
        ("# pets\ncat\n#more\ndog  # barks", ("cat", "dog")),
        ("1 dog\n0 cat", ("cat", "dog")),
        ("cat,0\ndog,1", ("cat", "dog")),
        ("0\tcat\n1\tdog\n3\tfox", ("cat", "dog", "2", "fox")),
        ("1 euro\n2 euro", ("1 euro", "2 euro")),
        ("speed 30\nlimit 50", ("speed 30", "limit 50")),
        ("#\nC#", ("#", "C#")),
        ("0\n1", ("0", "1")),
    ],
)
def test_class_files(tmp_path, text, classes):
    found = read(lay_out(tmp_path, {"a.jpg": JPEG, "a.txt": LINE, "classes.txt": text}))
    assert found.dataset.classes == classes


@pytest.mark.parametrize(
    ("lines", "labels"),
    [
        (f"{LINE} 0.9", ("boxes",)),
        (f"{LINE} 0.9 17\n{LINE} 0.8", ("boxes",)),
        ("1 0.125 0.125 0.375 0.125 0.25 0.875 0.9", ("boxes", "segments")),
        ("1 0.125 0.125 0.375 0.125 0.25 0.875 0.9 17", ("boxes", "segments")),
        (f"{LINE} 0.2 0.2 2 0.3 0.3 0", ("boxes", "keypoints")),
    ],
)
def test_further_columns_are_decided_for_the_whole_set(tmp_path, lines, labels):
    found = read(lay_out(tmp_path, {"a.jpg": JPEG, "a.txt": lines, "classes.txt": "cat\ndog"}))
    assert (set(found.boxes["a"]), found.dataset.labels) == ({DOG}, labels)


def test_a_triangle_that_ends_at_the_edge_stays_one_among_outlines(tmp_path):
    lines = "1 0.125 0.125 0.375 0.125 0.25 1\n1 0.125 0.125 0.375 0.125 0.25 0.875"
    found = read(lay_out(tmp_path, {"a.jpg": JPEG, "a.txt": lines, "classes.txt": "cat\ndog"}))
    assert found.boxes == {"a": [("dog", 10, 5, 30, 40), DOG]}


def test_a_missing_picture_is_never_taken_from_another_split(tmp_path):
    files = {f"annotations/{split}.json": coco_json(["a.jpg"]) for split in ("train", "val")}
    found = read(lay_out(tmp_path, files | pictures("train/x/a.jpg")), split="val")
    assert found.bad == {"a.jpg": "missing_file"}


def test_ultralytics_tries_the_stated_path_first(tmp_path):
    def split(folder):
        return {f"{folder}/images/a.jpg": JPEG, f"{folder}/labels/a.txt": LINE}

    lay_out(tmp_path, split("in/valid") | {"in/data.yaml": "val: ../valid/images\nnc: 2"})
    assert list(read(tmp_path / "in").samples) == ["valid/images/a"]
    found = read(lay_out(tmp_path, split("valid")) / "in")
    assert list(found.samples) == ["../valid/images/a"]
    assert "valid/images is not read" in found.dataset.warnings[0]


STOPS = {
    "two datasets": (
        "tf-detection",
        {
            "one/a.xml": XML,
            "one/a.jpg": JPEG,
            "two/x/b.json": coco_json(["b.jpg"]),
            "two/x/b.jpg": JPEG,
        },
        r"several datasets: one/ \(voc\), two/ \(coco\)",
    ),
    "a dataset within another": (
        "tf-detection",
        {"a.xml": XML, "a.jpg": JPEG, "more/b.txt": LINE, "more/b.jpg": JPEG},
        r"several datasets.*more/ \(darknet\).*--source voc",
    ),
    "most images left over": (
        "tf-detection",
        {"a.xml": XML} | pictures("a.jpg", *(f"batch2/{n}.jpg" for n in range(12))),
        r"more are left over: 12 \.jpg files in batch2/.*--source voc",
    ),
    "labels without images": (
        "tf-detection",
        {"annots/a.xml": XML, "annots/b.xml": XML, "images/c.jpg": JPEG},
        r"2 \.xml files in annots/, but no folder beside them holds images",
    ),
    "two files for one split": (
        "yolov3-val",
        dict.fromkeys(["instances_val2017.json", "lvis_val.json"], coco_json(["a.jpg"])),
        "both .* describe 'val'; give one as --input",
    ),
    "one file for two splits": (
        "ssd-train",
        pictures("train/a.jpg", "test/b.jpg")
        | {"x.json": coco_json(["train/a.jpg", "test/b.jpg"])},
        "would take the images of both train and test",
    ),
    "a class file from 1": (
        "tf-detection",
        {"a.jpg": JPEG, "a.txt": LINE, "classes.txt": "1 cat\n2 dog"},
        "numbers its classes from 1",
    ),
    "splits for classes": (
        "tf-classification",
        pictures("train/a.jpg", "test/b.jpg"),
        r"\(test, train\) look like splits.*--source class-folders",
    ),
    "boxes for classes": (
        "tf-classification",
        {"Annotations/a.xml": XML, "JPEGImages/a.jpg": JPEG},
        "It fits voc, which has no image classes",
    ),
    "folders against a table": (
        "tf-classification",
        pictures("part1/a.jpg", "part1/b.jpg", "part2/c.jpg")
        | {"x.csv": "file,label\na.jpg,ant\nb.jpg,bee\nc.jpg,ant"},
        "--source class-folders or --source label-table",
    ),
    "two folders of masks": (
        "tf-segmentation",
        {"images/a.jpg": JPEG, "mask/a.png": MASK, "1st_manual/a.png": MASK},
        "both .*mask and .*1st_manual label the images",
    ),
    "a missing lexicon": (
        "ctc-test",
        {"7_river_2.jpg": JPEG, "gt.txt": "7_river_2.jpg 2"},
        "line numbers in a lexicon.txt, which is missing",
    ),
    "labels in no known form": (
        "pack",
        {"a.jpg": JPEG, "a.json": {"regions": []}},
        r"1 \.json file in the top folder.*--source images",
    ),
}


@pytest.mark.parametrize("layout", STOPS)
def test_stops(tmp_path, layout):
    recipe, files, fact = STOPS[layout]
    with pytest.raises((DataError, UsageError), match=fact):
        read(lay_out(tmp_path, files), recipe)


@pytest.mark.parametrize(
    ("recipe", "files", "fact"),
    [
        ("ssd-train", {"test/a.xml": XML, "test/a.jpg": JPEG}, "the only split is 'test'"),
        ("tf-classification", pictures("ant/a.jpg"), "only one class"),
        ("tf-classification", pictures("a/1.jpg", "b/1.jpg", "val/1.jpg", "test/1.jpg"), "splits"),
        (
            "tf-classification",
            pictures("a.jpg", "b.jpg") | {"x.csv": "a,Ant\nb,ant"},
            "two classes",
        ),
        ("tf-classification", pictures("a/a.jpg", "b/c/a.jpg", "b/d/a.jpg"), "holds only folders"),
        (
            "ctc-test",
            pictures("a.jpg", "b.jpg") | {"gt.txt": "a.jpg 1\nb.jpg 2"},
            "count its lines",
        ),
    ],
)
def test_an_absurd_result_is_warned_of(tmp_path, recipe, files, fact):
    [warning] = read(lay_out(tmp_path, files), recipe).dataset.warnings
    assert fact in warning
