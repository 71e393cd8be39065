"""Several inputs as one dataset. The painted pixels are the truth that labels are held to."""

import json
import shutil

import numpy as np
import pytest

from beam_prep import DataError, Job, UsageError
from beam_prep._dataset.merging import short_names
from tests.support import datasets
from tests.support.editing import output, outputs
from tests.support.scenes import painted, some_scenes, write_coco, write_masks, write_yolo


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    root = tmp_path_factory.mktemp("exports")
    first, second = ["cat", "dog"], ["bird", "dog", "cat"]
    write_coco(root / "old", some_scenes(4, first), first)
    write_coco(root / "old", some_scenes(2, first, 10), first, "val2017")
    write_yolo(root / "new", some_scenes(3, second, 20), second)
    write_yolo(root / "new", some_scenes(3, second, 30), second, "valid")
    return [root / "old", root / "new"]


def assert_boxes_are_painted(merged):
    for sample in merged.samples.values():
        [name], [box] = merged.names_in(sample), sample.objects.boxes
        rows, columns = np.nonzero(painted(sample.image, name))
        assert box == pytest.approx([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


def test_classes_join_by_name_and_each_input_keeps_its_box_convention(exports):
    merged = output("detect-train", exports, remainder="keep")
    assert merged.classes == ("cat", "dog", "bird")
    assert merged.plan.dataset.class_ids == (1, 2, 3)
    assert [key.split("/")[0] for key in sorted(merged.samples)] == ["new"] * 3 + ["old"] * 4
    assert_boxes_are_painted(merged)


def test_image_ids_differ_and_end_in_the_number_of_their_input(exports):
    merged = output("detect-val", exports)
    assert [sample.image_id for sample in merged.samples.values()] == [1, 11, 2, 12, 22]


def test_all_splits_join_by_their_usual_spellings(exports):
    splits = outputs("detect-val", exports, all_splits=True)
    assert {name: len(one.samples) for name, one in splits.items()} == {"train": 7, "val": 5}
    assert splits["train"].classes == splits["val"].classes
    assert_boxes_are_painted(splits["val"])


def test_each_split_of_one_input_is_as_if_it_were_run_alone(exports):
    for name, split in outputs("detect-val", exports[0], all_splits=True).items():
        alone = output("detect-val", exports[0], split=name)
        assert split.plan.dataset.class_ids == alone.plan.dataset.class_ids == (10, 11)
        ids = [{key: one.image_id for key, one in own.samples.items()} for own in (split, alone)]
        assert ids[0] == ids[1]


def test_inputs_of_one_split_each_are_pooled(tmp_path):
    first = write_coco(tmp_path / "a", some_scenes(2, ["cat"]), ["cat"], "train")
    second = write_coco(tmp_path / "b", some_scenes(3, ["dog"], 5), ["dog"], "test")
    [(split, pooled)] = outputs("tf-detection", [first, second]).items()
    assert (split, len(pooled.samples)) == ("data", 5)


def test_an_input_without_the_split_is_left_out_with_a_warning(exports, tmp_path):
    extra = write_coco(tmp_path / "extra", some_scenes(2, ["fox"], 40), ["fox"])
    merged = output("detect-val", [*exports, extra], split="val")
    assert len(merged.samples) == 5
    assert merged.plan.dataset.warnings == ("extra has no split val, so none of it is here",)


def test_mask_files_and_masks_drawn_from_outlines_are_renumbered(exports, tmp_path):
    scenes = some_scenes(2, ["fox", "dog"], 50)
    masks = write_masks(tmp_path / "masks", scenes, ["background", "fox", "dog"])
    inputs = [masks, exports[0]]
    merged = output("segment-val", inputs, split="train", keep_classes="dog,cat,background")
    assert len(merged.samples) == 6
    for sample in merged.samples.values():
        wanted = np.full(sample.size, 2)
        for label, name in ((0, "dog"), (1, "cat"), (255, "fox")):
            wanted[painted(sample.image, name)] = label
        assert np.array_equal(sample.mask, wanted)


def test_a_mask_id_that_only_another_input_knows_is_still_refused(tmp_path):
    classes = ["background", "cat", "dog"]
    first = write_masks(tmp_path / "a", some_scenes(2, classes[1:]), classes)
    second = shutil.copytree(first, tmp_path / "b")
    (second / "classes.txt").write_text("background\nfox")
    with pytest.raises(DataError, match=r"001\.png holds the id 2, but only 0 to 1"):
        output("segment-val", [first, second])


def test_masks_without_names_cannot_join_those_with(tmp_path):
    classes = ["background", "cat", "dog"]
    first = write_masks(tmp_path / "a", some_scenes(2, classes[1:]), classes)
    second = shutil.copytree(first, tmp_path / "b")
    (second / "classes.txt").unlink()
    with pytest.raises(DataError, match="b have no class names"):
        output("segment-val", [first, second])


def test_labels_of_whole_pictures_are_renumbered(tmp_path):
    first, second = (datasets.class_folders(tmp_path / name) for name in "ab")
    (second / "ant").rename(second / "wasp")
    merged = output("classify-val", [first, second])
    assert merged.classes == ("ant", "bee", "wasp")
    assert all(
        merged.classes[one.label] == key.split("/")[1] for key, one in merged.samples.items()
    )


@pytest.mark.parametrize(
    ("inputs", "names"),
    [
        (["/d/cvat.zip", "/d/coco.v2", "s3://bucket/yolo"], ["cvat", "coco.v2", "yolo"]),
        (["/d/a/train", "/d/b/train"], ["a-train", "b-train"]),
        (["/d/a.zip", "/d/a"], ["a-1", "a-2"]),
    ],
)
def test_inputs_get_short_names_that_differ(inputs, names):
    assert short_names(inputs) == names


def test_an_input_may_not_be_given_twice(exports):
    with pytest.raises(UsageError, match=r"names .*old twice"):
        Job("detect-val", input=[exports[0], exports[1] / "../old"])


def test_a_stray_file_is_named_once_however_many_splits_are_pooled(exports, tmp_path):
    root = shutil.copytree(exports[0], tmp_path / "old")
    datasets.save(root / "stray.png", datasets.picture(8, 8))
    assert output("detect-val", root, resplit="all=100").reasons("skipped") == {"unused_file": 1}


def test_inputs_must_agree_on_their_keypoints_if_those_are_read(tmp_path):
    for name, points in (("a", ["head", "tail"]), ("b", ["tail", "head"])):
        root = write_coco(tmp_path / name, some_scenes(1, ["cat"]), ["cat"])
        document = json.loads((path := root / "annotations/instances_train.json").read_text())
        document["categories"][0]["keypoints"] = points
        document["annotations"][0]["keypoints"] = [3, 5, 2, 9, 9, 2]
        path.write_text(json.dumps(document))
    inputs = [tmp_path / "a", tmp_path / "b"]
    with pytest.raises(DataError, match=r"keypoints head, tail, but .* has tail, head"):
        output("pack", inputs)
    assert len(output("detect-val", inputs, split="train").samples) == 2


def test_an_input_without_the_others_labels_is_packed_with_a_warning(exports, tmp_path):
    masks = write_masks(tmp_path / "masks", some_scenes(1, ["fox"]), ["background", "fox"])
    merged = output("pack", [masks, exports[0]], split="train")
    assert [one.mask is None for one in merged.samples.values()] == [False] + [True] * 4
    assert [one.split(",")[0] for one in merged.plan.dataset.warnings] == [
        "masks has no boxes",
        "old has no masks",
    ]
