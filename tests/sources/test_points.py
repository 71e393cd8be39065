"""Keypoints and oriented boxes, from COCO and Ultralytics."""

import json

import numpy as np
import pytest
import yaml

from beam_prep import DataError, Job
from beam_prep._dataset.in_process import references_of
from beam_prep._sources.common.keypoints import flip_order
from tests.sources.reading import JPEG, coco_json, lay_out, read

BOX = "0 0.25 0.5 0.25 0.75"
DIAMOND = (0.5, 0.1, 0.7, 0.5, 0.5, 0.9, 0.3, 0.5)


def listed(root, **options):
    references = [r for r in references_of(Job("pack", input=root, **options)) if not r.skip]
    return references[0].dataset, [one for r in references for one in r.objects]


def ultralytics(root, lines, more=""):
    files = {"images/a.jpg": JPEG, "labels/a.txt": lines}
    return lay_out(root, files | {"data.yaml": f"train: images\nnames: [cat]\n{more}"})


@pytest.mark.parametrize(
    ("names", "order"),
    [
        ("nose left_eye right_eye", (0, 2, 1)),
        ("LShoulder neck RShoulder", (2, 1, 0)),
        ("eye.l eye.r leftear rightear", (1, 0, 3, 2)),
        ("top-left top-right bottom-right bottom-left", (1, 0, 3, 2)),
        ("nose left_eye", ()),
        ("0 1 2", ()),
    ],
)
def test_names_give_the_pairs_only_if_all_are_clear(names, order):
    assert flip_order(names.split()) == order


def test_coco_categories_share_one_list_of_points(tmp_path):
    categories = [
        {"name": "cat", "keypoints": ["left_ear", "right_ear"]},
        {"name": "dog", "keypoints": ["tail", "left_ear"]},
    ]
    objects = [{"keypoints": [1, 2, 2, 3, 4, 1]}, {"category_id": 1, "keypoints": [0] * 6}]
    lay_out(tmp_path, {"a.jpg": JPEG, "x.json": coco_json(["a.jpg"], objects, categories)})
    dataset, (dog, cat) = listed(tmp_path)
    assert dataset.keypoint_names == ("left_ear", "right_ear", "tail")
    assert (dataset.flip_order, dataset.labels) == ((1, 0, 2), ("boxes", "keypoints"))
    assert (dog.keypoints, cat.keypoints) == ((3, 4, 1, 0, 0, 0, 1, 2, 2), ())


@pytest.mark.parametrize("points", [[1, 2, 2], [1, 2, 2, 3, 4, 7], "none"])
def test_broken_keypoints_are_bad_only_where_they_are_read(tmp_path, points):
    objects = [{"keypoints": [1, 2, 2] * 2}, {"keypoints": points}]
    categories = ["cat", {"name": "dog", "keypoints": ["a", "b"]}]
    lay_out(tmp_path, {"a.jpg": JPEG, "x.json": coco_json(["a.jpg"], objects, categories)})
    assert read(tmp_path, "pack").bad == {"a.jpg": "bad_annotation"}
    assert read(tmp_path, "ssd-eval").bad == {}


@pytest.mark.parametrize(
    ("values", "points"),
    [(3, "0.2 0.3 2.0 0.4 0.4 0"), (2, "0.2 0.3 0 0"), (3, "0.2 0.3 .9 1 1 .1")],
)
def test_poses(tmp_path, values, points):
    more = f"kpt_shape: [2, {values}]\nkpt_names: {{0: [left, right]}}"
    dataset, [one] = listed(ultralytics(tmp_path, f"{BOX} {points}", more))
    assert one.keypoints == (0.2, 0.3, 2, 0, 0, 0)
    assert (dataset.keypoint_names, dataset.flip_order) == (("left", "right"), (1, 0))


def test_a_wrong_flip_order_is_refused(tmp_path):
    with pytest.raises(DataError, match="`flip_idx` must hold each number from 0 to 1 once"):
        listed(ultralytics(tmp_path, BOX, "kpt_shape: [2, 3]\nflip_idx: [1, 1]"))


@pytest.mark.parametrize(
    ("corners", "task", "is_oriented"),
    [
        (DIAMOND, "", True),
        (DIAMOND, "task: segment", False),
        ((0.4, 0.1, 0.5, 0.1, 0.9, 0.9, 0.1, 0.9), "", False),
        ((0.4, 0.1, 0.5, 0.1, 0.9, 0.9, 0.1, 0.9), "task: obb", True),
    ],
)
def test_four_corners_are_a_box_if_they_look_it_or_the_task_says_so(
    tmp_path, corners, task, is_oriented
):
    dataset, [one] = listed(ultralytics(tmp_path, " ".join(map(str, (0, *corners))), task))
    assert dataset.labels == ("boxes", "corners" if is_oriented else "segments")
    assert one.corners == (corners if is_oriented else ())


def test_real_oriented_boxes(data):
    dataset, objects = listed(data / "yolo_dota8", split="train_val")
    corners = np.array([one.corners for one in objects])
    assert (dataset.labels, corners.shape) == (("boxes", "corners"), (133, 8))
    assert ((corners < 0) | (corners > 1)).any(axis=1).sum() == 17


def test_real_keypoints_and_the_pairs_that_ultralytics_states(data):
    pose, people = listed(data / "yolo_coco8_pose", split="train_val")
    assert [len(one.keypoints) for one in people] == [51] * 21
    coco, people = listed(data / "coco_keypoints")
    stated = json.loads((data / "coco_keypoints/test_coco.json").read_bytes())["annotations"]
    assert sorted(list(one.keypoints) or [0] * 51 for one in people) == sorted(
        one["keypoints"] for one in stated
    )
    pairs = yaml.safe_load((data / "yolo_coco8_pose/coco8-pose.yaml").read_bytes())["flip_idx"]
    assert coco.flip_order == pose.flip_order == tuple(pairs)


def test_a_single_letter_is_a_side_where_both_sides_are_there():
    assert flip_order(["lwrist", "rump", "rwrist", "Lear", "Rear"]) == (2, 1, 0, 4, 3)
    assert flip_order(["rear", "leg"]) == ()
