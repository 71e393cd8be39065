"""The class map, and the filters of boxes, empty images and duplicates."""

import pytest

from beam_prep import Job, UsageError
from tests.support.editing import output, outputs
from tests.support.scenes import Scene, painted, some_scenes, write_coco, write_yolo

CLASSES = ["cat", "dog", "bird"]


@pytest.fixture(scope="module")
def pets(tmp_path_factory):
    shapes = [("cat", 2, 2, 12, 12), ("dog", 20, 2, 24, 22), ("bird", 30, 30, 33, 40)]
    scenes = [Scene("all.png", shapes, 0), Scene("bird.png", shapes[2:], 1)]
    scenes += (Scene(f"empty{seed}.png", [], seed) for seed in range(2, 12))
    root = tmp_path_factory.mktemp("pets")
    write_coco(root / "coco", scenes, CLASSES)
    write_yolo(root / "yolo", scenes, CLASSES)
    return root


def test_classes_are_renamed_joined_and_dropped(pets):
    renames = {"cat": "pet", "dog": "pet", "bird": None}
    edited = output("detect-val", pets / "coco", split="train", class_map=renames)
    assert edited.classes == ("pet",)
    assert edited.samples["all.png"].objects.boxes.tolist() == [[2, 2, 12, 12], [20, 2, 24, 22]]
    assert not len(edited.samples["bird.png"].objects)
    assert edited.reasons("repaired") == {"class_renamed": 2, "class_dropped": 2}


def test_kept_classes_come_after_the_map_and_in_their_own_order(pets):
    swap = {"cat": "dog", "dog": "cat"}
    edited = output(
        "detect-val", pets / "coco", split="train", class_map=swap, keep_classes="bird, dog"
    )
    assert edited.classes == ("bird", "dog")
    sample = edited.samples["all.png"]
    assert edited.names_in(sample) == ["dog", "bird"]
    assert painted(sample.image[2:12, 2:12], "cat").all()
    assert sample.objects.boxes[0].tolist() == [2, 2, 12, 12]


def test_a_sample_goes_only_where_the_dropped_class_was_its_label(made):
    edited = output("classify-val", made.class_folders, class_map={"ant": None})
    assert {(key[:3], one.label) for key, one in edited.samples.items()} == {("bee", 0)}
    assert edited.reasons("skipped") == {"class_dropped": 3}


def test_a_recipe_that_skips_empty_pictures_skips_those_that_an_edit_emptied(pets):
    edited = output("rcnn-train", pets / "coco", keep_classes=["cat"], remainder="keep")
    assert list(edited.samples) == ["all.png"]
    assert edited.reasons("repaired")["class_dropped"] == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"class_map": {"dogs": "pet"}}, "--class-map: unknown class 'dogs'; did you mean 'dog'"),
        ({"class_map": {"cat": "cats"}, "keep_classes": "cat"}, "'cat'; did you mean 'cats'"),
        ({"class_map": dict.fromkeys(CLASSES)}, "drops every class"),
    ],
)
def test_names_that_the_data_lacks_are_refused(pets, options, message):
    with pytest.raises(UsageError, match=message):
        output("detect-val", pets / "coco", split="train", **options)


def test_a_class_map_keeps_every_name_as_text(tmp_path):
    text = "\ufeff# Mine\r\nno: 007\r\n\r\n1: null\r\non: ~\r\noff: 'null'\r\n"
    (path := tmp_path / "my names.yaml").write_bytes(text.encode())
    renames = Job("detect-val", input=tmp_path, class_map=path).settings.class_map
    assert renames == {"no": "007", "1": None, "on": None, "off": "null"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cat:\ndog: pet", "'cat' has no new name"),
        ("cat: pet\ncat: dog", "line 2"),
        ("pet: [cat, dog]", "'pet' must become one name"),
        ("cat: None", "write null to drop it"),
        ("- cat", "is not a class map"),
        ("cat:pet", "is not a class map"),
        ("cat: pet\n dog: pet", "is not plain YAML at line 2"),
    ],
)
def test_an_unclear_class_map_is_refused(tmp_path, text, message):
    (path := tmp_path / "names.yaml").write_text(text)
    with pytest.raises(UsageError, match=message):
        Job("detect-val", input=tmp_path, class_map=path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"resplit": "train=80,val=10"}, "add up to 90"),
        ({"resplit": "80,20"}, "shares such as train=80,val=20"),
        ({"resplit": "train=100,val=0"}, "gives val a share of 0"),
        ({"resplit": "../train=50,val=50"}, "cannot name a folder"),
        ({"resplit": "val=50,val=50"}, "names 'val' twice"),
        ({"resplit": "a=1", "all_splits": True}, "leave out it or --resplit"),
        ({"resplit": "a=1", "group_by": r"video\d+"}, "has no group"),
        ({"resplit": "a=1", "group_by": "("}, "is not a regular expression"),
        ({"group_by": "(.)"}, "--group-by needs --resplit"),
        ({"tile_overlap": 0}, "--tile-overlap needs --tile"),
        ({"tile": 64, "tile_overlap": 64}, "from 0 to 63"),
        ({"tile": 0}, "at least 1"),
        ({"keep_empty": 10}, "must be from 0 to 1"),
        ({"min_box": float("nan")}, "0 or more pixels"),
        ({"keep_classes": "cat,cat"}, "names 'cat' twice"),
    ],
)
def test_wrong_options_are_refused_at_once(tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        Job("detect-val", input=tmp_path, **options)


@pytest.mark.parametrize("layout", ["coco", "yolo"])
def test_small_boxes_are_measured_in_pixels_however_they_are_stated(pets, layout):
    edited = output("detect-val", pets / layout, split="train", min_box=4)
    assert [edited.names_in(one) for one in edited.samples.values()][:2] == [["cat", "dog"], []]
    assert edited.reasons("repaired") == {"small_box": 2}


@pytest.mark.parametrize(("share", "kept"), [(0, 0), (0.3, 3), (0.95, 10)])
def test_a_share_of_the_empty_pictures_stays(pets, share, kept):
    edited = output("detect-val", pets / "coco", split="train", keep_empty=share)
    assert len(edited.samples) == 2 + kept
    assert {"all.png", "bird.png"} <= edited.samples.keys()
    assert edited.reasons("skipped")["no_objects"] == 10 - kept


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    root, scenes = tmp_path_factory.mktemp("leaky"), some_scenes(5, CLASSES)
    write_coco(root, [*scenes, scenes[0]._replace(name="copy.jpg")], CLASSES)
    return write_coco(root, [scenes[1]._replace(name="leak.png")], CLASSES, "val")


def test_of_copies_in_two_splits_the_evaluation_one_stays(leaky):
    splits = outputs("detect-val", leaky, all_splits=True, drop_duplicates=True)
    assert list(splits["val"].samples) == ["leak.png"]
    assert {one.key: one.detail for one in splits["train"].findings} == {
        "001.png": "it is a duplicate of leak.png in val, which stays",
        "copy.jpg": "it is a duplicate of 000.png in train, which stays",
    }


def test_a_training_split_by_itself_also_loses_its_copies_of_evaluation_pictures(leaky):
    train = output("detect-val", leaky, split="train", drop_duplicates=True)
    assert list(train.samples) == ["000.png", "002.png", "003.png", "004.png"]
    assert (train.plan.listed, train.reasons("skipped")) == (6, {"duplicate": 2})
