"""LabelMe, against its owner's conversions and against drawn shapes."""

import base64
import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask

from beam_prep import UsageError
from beam_prep.transforms._kernels.segments import segment_bitmap
from tests.sources.reading import JPEG, encoded, lay_out, read

BOX = ("dog", "rectangle", [[30, 35], [10, 5]])


def document(*shapes, picture="a.jpg", **more):
    keys = ("label", "shape_type", "points", "group_id", "mask")
    drawn = [dict(zip(keys, shape, strict=False)) for shape in shapes]
    return {"shapes": drawn, "imagePath": picture, "imageHeight": 40, "imageWidth": 80} | more


def read_shapes(root, *shapes, recipe="pack"):
    return read(lay_out(root, {"a.jpg": JPEG, "a.json": document(*shapes)}), recipe)


def test_the_sample_equals_its_owners_coco_conversion(data):
    root = data / "labelme/instance_segmentation"
    truth = json.loads((root / "data_dataset_coco/annotations.json").read_text())
    found = read(root / "data_annotated", "pack", classes=root / "labels.txt")
    names = {category["id"]: category["name"] for category in truth["categories"]}
    assert list(found.dataset.classes) == list(names.values())[1:]
    assert len(found.samples) == len(truth["images"]) == 3
    for image in truth["images"]:
        key = image["file_name"].removeprefix("JPEGImages/").removesuffix(".jpg")
        sample = found.samples[key]
        regions = [one.get("ignore_region", False) for one in sample.objects.attributes]
        drawn = sample.objects[~np.array(regions)]
        boxes = [
            box for box, is_region in zip(found.boxes[key], regions, strict=True) if not is_region
        ]
        wanted = [one for one in truth["annotations"] if one["image_id"] == image["id"]]
        objects = zip(boxes, drawn.segments, wanted, strict=True)
        for (name, *box), segment, one in objects:
            x, y, width, height = one["bbox"]
            assert name == names[one["category_id"]]
            # The owner measures the box on a drawn mask, in whole pixels.
            assert box == pytest.approx([x, y, x + width, y + height], abs=1.01)
            theirs = coco_mask.merge(coco_mask.frPyObjects(one["segmentation"], *sample.size))
            assert (segment_bitmap(segment, sample.size) != coco_mask.decode(theirs)).mean() < 1e-4


def test_the_sample_agrees_with_its_owners_class_masks(data):
    root = data / "labelme/instance_segmentation"
    found = read(root / "data_annotated", "tf-segmentation", classes=root / "labels.txt")
    assert len(found.samples) == 3
    for key, sample in found.samples.items():
        truth = np.asarray(Image.open(root / f"data_dataset_voc/SegmentationClass/{key}.png"))
        assert (sample.mask == truth).mean() > 0.99


def test_every_shape_of_the_owners_primitives(data):
    found = read(data / "labelme/primitives", "pack")
    radius = round(float(np.hypot(30, 41)), 4)
    assert found.boxes["primitives"] == [
        ("rectangle", 32, 35, 132, 135),
        ("circle", *np.round([195 - radius, 84 - radius, 195 + radius, 84 + radius], 4)),
        ("rectangle", 391, 33, 542, 135),
        ("polygon", 45, 318, 198, 406),
        ("point", 344, 173, 346, 175),
        ("octagon", 417, 305, 517, 405),
    ]
    assert found.dataset.left_out == ("lines (1)", "linestrips (1)")


def test_the_owners_embedded_picture(data):
    found = read(data / "labelme/tutorial")
    assert found.samples["apc2016_obj3"].size == (907, 1210)
    assert found.boxes["apc2016_obj3"][0][0] == "shelf"


def test_groups_join_shapes_and_name_keypoints(tmp_path):
    found = read_shapes(
        tmp_path,
        ("left_eye", "point", [[12, 8]], 0),
        (*BOX, 0),
        ("right_eye", "point", [[20, 8]], 0),
        ("cat", "polygon", [[40, 0], [50, 0], [50, 10]], 1),
        ("cat", "polygon", [[60, 20], [70, 20], [70, 30]], 1),
    )
    objects = found.samples["a"].objects
    assert found.boxes["a"] == [("dog", 10, 5, 30, 35), ("cat", 40, 0, 70, 30)]
    assert (found.dataset.keypoint_names, found.dataset.flip_order) == (
        ("left_eye", "right_eye"),
        (1, 0),
    )
    assert objects.keypoints.tolist() == [[[12, 8, 2], [20, 8, 2]], [[0, 0, 0]] * 2]
    assert (len(objects.segments[1]), objects.areas[1]) == (2, 100)


def test_a_lone_point_makes_no_box_for_a_detector(tmp_path):
    found = read_shapes(tmp_path, BOX, ("spot", "point", [[5, 5]]), recipe="ssd-eval")
    assert found.boxes["a"] == [("dog", 10, 5, 30, 35)]
    assert found.dataset.left_out == ("single points (1)",)


def test_an_oriented_rectangle(tmp_path):
    corners = [[20, 5], [30, 15], [25, 20], [15, 10]]
    found = read_shapes(tmp_path, ("ship", "oriented_rectangle", corners))
    assert found.samples["a"].objects.corners == pytest.approx(np.array([corners]))


@pytest.mark.parametrize(("left", "top"), [(0, 0), (30, 11), (73, 35), (-3, -2), (76, 38)])
def test_a_mask_lands_on_its_pixels(tmp_path, left, top):
    pixels = np.random.default_rng(left + 3).random((5, 7)) < 0.6
    png = base64.b64encode(encoded(pixels.astype(np.uint8))).decode()
    found = read_shapes(tmp_path, ("dog", "mask", [[left, top], [left + 6, top + 4]], None, png))
    canvas = np.zeros((60, 100), bool)
    canvas[top + 10 : top + 15, left + 10 : left + 17] = pixels
    assert (found.samples["a"].objects.segments[0] == canvas[10:50, 10:90]).all()


@pytest.mark.parametrize(
    "files",
    [
        {"a.jpg": JPEG, "a.json": document(BOX, picture="C:\\Users\\me\\a.jpg")},
        {"a.jpg": JPEG, "a.json": document(BOX, picture="before renaming.png")},
        {"a.jpg": JPEG, "a.json": "\ufeff" + json.dumps(document(BOX), indent=2)},
        {"pics/a.jpg": JPEG, "json/a.json": document(BOX, picture="..\\pics\\a.jpg")},
        {"images/a.JPG": JPEG, "labels/a.json": document(BOX)},
        {"images/val/a.jpg": JPEG, "labels/val/a.json": document(BOX)},
        {"a.json": document(BOX, imageData=base64.encodebytes(JPEG).decode())},
    ],
)
def test_the_picture_is_found(tmp_path, files):
    found = read(lay_out(tmp_path, files))
    assert (list(found.boxes.values()), found.skips) == ([[("dog", 10, 5, 30, 35)]], {})


def test_splits_share_their_classes(tmp_path):
    cat = document(("cat", *BOX[1:]))
    files = {"train/a.json": cat, "val/a.json": document(BOX)}
    found = read(lay_out(tmp_path, files | {"train/a.jpg": JPEG, "val/a.jpg": JPEG}), split="val")
    assert (found.dataset.classes, found.skips) == (("cat", "dog"), {})
    assert found.boxes == {"val/a": [("dog", 10, 5, 30, 35)]}


def test_folders_with_class_lists_of_their_own_are_not_merged(tmp_path):
    for name in ("first", "second"):
        lay_out(tmp_path / name, {"a.json": document(BOX), "a.jpg": JPEG, "labels.txt": "dog"})
    with pytest.raises(UsageError, match="several datasets"):
        read(tmp_path)


def test_flags_are_classes_of_the_picture(tmp_path):
    flags = {"a": ["cat"], "b": ["dog"], "c": [], "d": ["cat", "dog"]}
    for name, chosen in flags.items():
        stated = {flag: flag in chosen for flag in ("__ignore__", "cat", "dog")}
        content = document(picture=f"{name}.jpg", flags=stated)
        lay_out(tmp_path, {f"{name}.json": content, f"{name}.jpg": JPEG})
    found = read(tmp_path, "tf-classification")
    assert {k: found.dataset.classes[s.label] for k, s in found.samples.items()} == {
        "a": "cat",
        "b": "dog",
    }
    assert (found.passed_over, found.bad) == ({"c": "no_label"}, {"d": "bad_annotation"})


def test_each_fault_is_named(tmp_path):
    files = {
        "a.json": document(BOX),
        "cut.json": '{"shapes": [',
        "kind.json": document(("dog", "star", [[1, 2]]), picture="kind.jpg"),
        "lost.json": document(BOX, picture="lost.jpg"),
        "swapped.json": document(BOX),
        "settings.json": {"theme": "dark"},
    }
    pictures = dict.fromkeys(["a.jpg", "kind.jpg", "swapped.jpg", "bare.jpg"], JPEG)
    found = read(lay_out(tmp_path, files | pictures))
    assert list(found.samples) == ["a"]
    assert found.bad == {"lost": "missing_file"} | dict.fromkeys(
        ["cut", "kind", "swapped"], "bad_annotation"
    )
    assert found.passed_over["bare.jpg"] == "no_annotation"
    assert found.passed_over["settings.json"] == "unused_file"
