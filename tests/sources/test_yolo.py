"""keras-yolo3 lists, Ultralytics folders and Darknet folders."""

import pytest

from beam_prep import DataError, UsageError
from tests.sources.reading import JPEG, lay_out, read

DOG = ("dog", 10, 5, 30, 35)
LINE = "1 0.25 0.5 0.25 0.75\n"
NAMES = "names: [cat, dog]\n"
PAIR = {"images/val/a.jpg": JPEG, "labels/val/a.txt": LINE}


def labelled(root, label, more=""):
    files = PAIR | {"labels/val/a.txt": label, "data.yaml": f"val: images/val\n{NAMES}{more}"}
    return lay_out(root, files)


def keras(root, text):
    return lay_out(
        root, {"train.txt": text, "classes.txt": "cat\ndog", "a.jpg": JPEG, "b.jpg": JPEG}
    )


def test_a_keras_list_keeps_its_order_and_its_empty_pictures(tmp_path):
    found = read(keras(tmp_path, "/gone/b.jpg\n/gone/a.jpg 10,5,30,35,1  1.5, 2, 3, 4, 0.0"))
    assert list(found.boxes.items()) == [("b.jpg", []), ("a.jpg", [DOG, ("cat", 1.5, 2, 3, 4)])]


@pytest.mark.parametrize(
    ("box", "reason"),
    [
        ("1,2,3,4,2", "unknown_class"),
        ("1,2,3,4,-1", "unknown_class"),
        ("1,2,3,4,0.5", "unknown_class"),
        ("1,2,3,4", "bad_annotation"),
        ("1,2,3,4,dog", "bad_annotation"),
        ("1,2,inf,4,0", "bad_annotation"),
    ],
)
def test_a_bad_keras_box_names_the_file_and_line(tmp_path, box, reason):
    found = read(keras(tmp_path, f"a.jpg 10,5,30,35,1\n\nb.jpg {box}"))
    assert (found.boxes, found.bad) == ({"a.jpg": [DOG]}, {"b.jpg": reason})
    assert "train.txt line 3" in found.detail("b.jpg")


def test_a_keras_list_needs_one_class_file(tmp_path):
    (keras(tmp_path, "a.jpg 10,5,30,35,1") / "classes.txt").rename(names := tmp_path / "names")
    with pytest.raises(UsageError, match="name one with --classes"):
        read(tmp_path)
    lay_out(tmp_path, {"model_data/voc_classes.txt": "a", "model_data/coco_classes.txt": "b"})
    with pytest.raises(UsageError, match="several class files"):
        read(tmp_path)
    assert read(tmp_path, classes=names).boxes == {"a.jpg": [DOG]}
    names.write_text("\n")
    with pytest.raises(DataError, match="names names no class"):
        read(tmp_path, classes=names)


def test_keras_splits_are_matched_by_class_name(tmp_path):
    for split, classes in (("train", "cat\ndog"), ("valid", "dog\ncat")):
        files = {"_annotations.txt": "a.jpg 1,2,3,4,0", "_classes.txt": classes, "a.jpg": JPEG}
        lay_out(tmp_path / split, files)
    train, val = (read(tmp_path, split=split) for split in ("train", "val"))
    assert train.dataset.classes == val.dataset.classes == ("cat", "dog")
    assert val.boxes == {"valid/a.jpg": [("dog", 1, 2, 3, 4)]}


@pytest.mark.parametrize(
    ("description", "folder"),
    [
        ("path: ../datasets/pets\nval: images/val\ntest:", "images/val"),
        ("val: ../valid/images", "valid/images"),
        ("validation: [images/val]", "images/val"),
        ("val: /content/pets/valid/images", "valid/images"),
        ("val: /content/pets/valid", "valid/images"),
        ("val: C:\\pets\\images\\val\\", "images/val"),
        ("val: val.txt", "images/val"),
        ("val: İİ/images", "İİ/images"),
    ],
)
def test_ultralytics_layouts(tmp_path, description, folder):
    files = {f"{folder}/a.jpg": JPEG, f"{folder.replace('images', 'labels')}/a.txt": LINE}
    files |= {"val.txt": "./images/val/a.jpg", "data.yaml": f"{description}\n{NAMES}"}
    for input in (lay_out(tmp_path, files), tmp_path / "data.yaml"):
        assert read(input, split="val").boxes == {f"{folder}/a": [DOG]}


def test_a_missing_split_is_never_replaced_by_another(tmp_path):
    lay_out(tmp_path, PAIR | {"data.yaml": f"test: test/images\n{NAMES}"})
    with pytest.raises(DataError, match="test/images does not exist"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("text", "classes"),
    [
        ("names: {1: dog, 0: cat}", ("cat", "dog")),
        ("nc: 2", ("0", "1")),
        ("nc: 3\nnames: [no, 007, null]", ("no", "007", "null")),
    ],
)
def test_ultralytics_class_names_stay_text(tmp_path, text, classes):
    lay_out(tmp_path, PAIR | {"data.yaml": f"val: images/val\n{text}"})
    assert read(tmp_path).dataset.classes == classes


@pytest.mark.parametrize(
    ("text", "fact"),
    [
        ("nc: 3\n" + NAMES, "make them agree"),
        ("names: {0: cat, 2: dog}", "without gaps"),
        ("names: cat", "needs `names`"),
        ("names:\n\t- cat", "not plain YAML at line 3"),
    ],
)
def test_a_wrong_description_is_named(tmp_path, text, fact):
    with pytest.raises(DataError, match=rf"data\.yaml.*{fact}"):
        read(lay_out(tmp_path, PAIR | {"data.yaml": f"val: images/val\n{text}"}))


def test_a_class_without_a_name_is_reported(tmp_path):
    description = "val: images/val\nnames:\n  0:\n  1: dog"
    found = read(lay_out(tmp_path, PAIR | {"data.yaml": description}))
    assert found.dataset.warnings == ("class 0 has no name in data.yaml",)


def test_polygons_and_boxes_may_share_a_file(tmp_path):
    root = labelled(tmp_path, f"1 0.125 0.125 0.375 0.125 .25 8.75e-1\n{LINE}")
    found = read(root, set={"masks": True})
    assert found.boxes == {"images/val/a": [DOG, DOG]}
    [polygon], none = found.samples["images/val/a"].objects.segments
    assert (polygon.tolist(), none) == ([[10, 5], [30, 5], [20, 35]], ())


def test_keypoints_are_not_taken_for_a_polygon(tmp_path):
    root = labelled(tmp_path, f"{LINE.strip()} 0.2 0.2 2 0.3 0.3 1", "kpt_shape: [2, 3]")
    assert read(root).boxes == {"images/val/a": [DOG]}


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("2 0.5 0.5 0.1 0.1", "unknown_class"),
        ("dog 0.5 0.5 0.1 0.1", "bad_annotation"),
        ("1 0,5 0,5 0,1 0,1", "bad_annotation"),
        ("1 0.5 0.5 0.1 0.1 0.98", "bad_annotation"),
        ("1 20 20 20 30", "bad_annotation"),
    ],
)
def test_a_bad_label_names_the_file_and_line(tmp_path, line, reason):
    found = read(labelled(tmp_path, f"{LINE}\n{line}"))
    assert found.bad == {"images/val/a": reason}
    assert "labels/val/a.txt line 3" in found.detail("images/val/a")


@pytest.mark.parametrize(("pictures", "labels"), [("images/val", "labels/val"), ("val", "val")])
def test_no_label_file_means_no_objects_and_a_spare_one_is_named(tmp_path, pictures, labels):
    files = {f"{pictures}/{name}.jpg": JPEG for name in "abc"}
    files |= {
        f"{labels}/{name}.txt": text for name, text in {"a": LINE, "b": "", "z": LINE}.items()
    }
    found = read(
        lay_out(
            tmp_path,
            files | {f"{labels}/classes.txt": "cat\ndog", "data.yaml": f"val: {pictures}\n{NAMES}"},
        )
    )
    assert list(found.boxes.values()) == [[DOG], [], []]
    assert found.passed_over == {f"{labels}/z.txt": "no_image"}


def test_a_split_without_any_label_file_is_refused_unless_none_is_needed(tmp_path):
    (labelled(tmp_path, "") / "labels/val/a.txt").unlink()
    with pytest.raises(DataError, match="has a label file; expected"):
        read(tmp_path)
    assert list(read(tmp_path, "ssd-test").samples) == ["images/val/a"]


@pytest.mark.parametrize("prefix", ["", "data/", "/home/me/darknet/data/", "C:\\darknet\\data\\"])
def test_darknet_paths_may_carry_a_prefix_that_is_gone(tmp_path, prefix):
    files = {
        "obj.data": f"classes= 2 # pets\n#train = x\ntrain={prefix}train.txt\n"
        f'names = "{prefix}obj.names"',
        "obj.names": "cat\ndog\n",
        "train.txt": f"{prefix}obj/b.jpg\n{prefix}obj/a.jpg\n",
    }
    found = read(
        lay_out(tmp_path, files | {"obj/a.jpg": JPEG, "obj/a.txt": LINE, "obj/b.jpg": JPEG})
    )
    assert list(found.boxes.items()) == [("obj/b", []), ("obj/a", [DOG])]


@pytest.mark.parametrize(
    "files",
    [
        {"valid/a.jpg": JPEG, "valid/a.txt": LINE, "valid/_darknet.labels": "cat\ndog"},
        {"images/a.jpg": JPEG, "labels/a.txt": LINE, "classes.txt": "cat\ndog"},
        {"a.jpg": JPEG, "a.txt": LINE, "classes.txt": "cat\ndog"},
    ],
)
def test_label_files_need_only_a_class_file(tmp_path, files):
    assert list(read(lay_out(tmp_path, files)).boxes.values()) == [[DOG]]


def test_darknets_class_count_must_agree_with_its_names(tmp_path):
    lay_out(tmp_path, {"obj.data": "classes = 3\ntrain = t.txt\nnames = n", "n": "cat\ndog"})
    with pytest.raises(DataError, match="says classes = 3, but n names 2"):
        read(tmp_path)
