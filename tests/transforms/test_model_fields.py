"""The fields of the classify, segment, detect and mosaic recipes, against their sources' files."""

import json
import shutil

import numpy as np
import pytest
import yaml
from PIL import Image
from pycocotools.coco import COCO

import beam_prep
from beam_prep import transforms as t
from beam_prep._recipes import NAMES
from beam_prep.transforms._kernels.segments import class_mask
from tests.support.running import prepare, write

ORIGIN = ["image_id", "original_size", "to_original"]
DETECTION = "image pixel_mask image_id original_size to_original boxes labels crowd area".split()


def samples_of(recipe, input, **options):
    batches, _ = prepare(recipe, input, **options)
    return [
        {name: column[slot] for name, column in batch.items()}
        for batch in batches
        for slot in range(len(batch["key"]))
    ]


def in_original(sample, points):
    matrix = sample["to_original"]
    return points @ matrix[:, :2].T + matrix[:, 2]


def annotations_by_image(path):
    document = json.loads(path.read_text())
    found = {image["id"]: [] for image in document["images"]}
    for annotation in document["annotations"]:
        found[annotation["image_id"]].append(annotation)
    return document, found


def own_recipe(folder, operations, arrangement, **sections):
    document = {"operations": operations, "arrangement": arrangement, **sections}
    (folder / "own.yaml").write_text(yaml.safe_dump(document))
    return folder / "own.yaml"


@pytest.mark.parametrize(
    ("recipe", "kind", "fields"),
    [
        ("classify-train", "classes", ["image", "label"]),
        ("classify-val", "classes", ["image", "label", *ORIGIN]),
        ("timm-val", "classes", ["image", "label", *ORIGIN]),
        ("segment-train", "masks", ["image", "label"]),
        ("segment-val", "masks", ["image", "label", *ORIGIN]),
        ("detect-train", "boxes", DETECTION),
        ("detect-val", "boxes", DETECTION),
        ("mosaic-train", "boxes", DETECTION),
        ("letterbox-val", "boxes", DETECTION),
        ("lsj-train", "boxes", DETECTION),
    ],
)
def test_floats_are_the_bytes_normalised(recipe, kind, fields, inputs):
    options = {"batch_size": 4, "split": {"masks": "val", "boxes": "train"}.get(kind)}
    floats, levels = (
        prepare(recipe, inputs[kind], set={"size": 48, "dtype": dtype}, **options)[0][0]
        for dtype in ("float32", "uint8")
    )
    assert list(floats) == [*fields, "key"]
    assert (floats["image"].dtype, levels["image"].dtype) == (np.float32, np.uint8)
    if not recipe.startswith("detect"):
        assert floats["image"].shape == (4, 3, 48, 48)
    mean, std = np.reshape([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], (2, 3, 1, 1))
    shown = floats["pixel_mask"][:, None] if "pixel_mask" in floats else 1
    expected = (levels["image"] / 255 - mean) / std * shown
    np.testing.assert_allclose(floats["image"], expected, atol=1e-6)


def test_every_recipe_for_todays_models_takes_mean_and_std():
    for name in NAMES[NAMES.index("classify-train") : NAMES.index("ocrnet")]:
        tensor = beam_prep.Job(name, set={"mean": [0.1, 0.2, 0.3], "std": 0.4}).recipe.tensor
        assert (tensor.mean, tensor.std) == ((0.1, 0.2, 0.3), 0.4)


def test_torchvision_val_gives_each_photo_as_it_is(made):
    [batch], _ = prepare(
        "torchvision-val", made.coco, split="train", batch_size=8, set={"masks": True}
    )
    assert "pixel_mask" not in batch
    for key, image, masks in zip(batch["key"], batch["image"], batch["masks"], strict=True):
        photo = np.asarray(Image.open(made.coco / "train" / key))
        np.testing.assert_allclose(image, photo.transpose(2, 0, 1) / 255, atol=1e-7)
        assert masks.shape[1:] == photo.shape[:2]
    assert set(np.concatenate(batch["labels"])) == {1, 2, 3}


def test_rtdetr_only_flips_and_stretches_in_its_last_epochs(made):
    chosen = {"size": 32, "sizes": [16, 24], "augment_epochs": 1}
    batches, _ = prepare(
        "rtdetr-train", made.coco, batch_size=8, shuffle=False, epochs=2, set=chosen
    )
    [plain], _ = prepare("rtdetr-val", made.coco, split="train", set={"size": 32})
    assert batches[0]["image"].shape[-1] in (16, 24)
    for image, expected in zip(batches[1]["image"], plain["image"], strict=True):
        assert min(abs(one - expected).max() for one in (image, image[..., ::-1])) < 1.5 / 255


@pytest.mark.parametrize("absent", [None, [], [[]]])
@pytest.mark.parametrize("recipe", ["detect-val", "tf-detection"])
def test_masks_of_an_input_without_outlines_are_refused(recipe, absent, made, tmp_path):
    root = shutil.copytree(made.coco, tmp_path / "boxes")
    document = json.loads((path := root / "annotations/instances_train.json").read_text())
    for annotation in document["annotations"]:
        annotation["segmentation"] = absent
    path.write_text(json.dumps(document, indent=2))
    write("pack", root, tmp_path / "pack")
    for inputs, remedy in (
        (root, "use an export that has polygons"),
        (tmp_path / "pack", "use an export that has polygons"),
        ([made.coco, root], "leave out this input"),
    ):
        for read in (prepare, beam_prep.load):
            with pytest.raises(beam_prep.DataError, match=f"has boxes but no polygons.*{remedy}"):
                read(recipe, input=inputs, split="train", set={"masks": True})


def test_detect_val_holds_the_ground_truth_of_the_json(data):
    [path] = (data / "coco").rglob("instances_val*.json")
    document, annotations = annotations_by_image(path)
    sizes = {image["id"]: [image["height"], image["width"]] for image in document["images"]}
    ids = np.array([category["id"] for category in document["categories"]])
    samples = samples_of("detect-val", data / "coco", batch_size=5, set={"size": 64})
    assert sorted(sample["image_id"] for sample in samples) == sorted(sizes)
    assert any(sample["crowd"].any() for sample in samples)
    for sample in samples:
        stated = annotations[sample["image_id"]]
        assert sample["original_size"].tolist() == sizes[sample["image_id"]]
        assert ids[sample["labels"]].tolist() == [one["category_id"] for one in stated]
        assert sample["crowd"].tolist() == [one["iscrowd"] for one in stated]
        low, high = (in_original(sample, half) for half in np.hsplit(sample["boxes"], 2))
        boxes = np.reshape([one["bbox"] for one in stated], (-1, 4))
        np.testing.assert_allclose(np.hstack([low, high - low]), boxes, atol=0.02)
        areas = sample["area"] * np.linalg.det(sample["to_original"][:, :2])
        np.testing.assert_allclose(areas, [one["area"] for one in stated], rtol=1e-3)


def test_box_formats(made):
    def first(box_format):
        return samples_of(
            "detect-val", made.coco, split="train", set={"size": 50, "box_format": box_format}
        )[0]

    sample = first("xyxy")
    [[x1, y1, x2, y2]] = sample["boxes"]
    height, width = sample["pixel_mask"][:, 0].sum(), sample["pixel_mask"][0].sum()
    assert (height, width) != sample["pixel_mask"].shape
    centred = np.array([(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1])
    for box_format, expected in {
        "xywh": [x1, y1, x2 - x1, y2 - y1],
        "cxcywh": centred,
        "cxcywh_normalised": centred / [width, height, width, height],
    }.items():
        np.testing.assert_allclose(first(box_format)["boxes"], [expected], rtol=1e-5)


@pytest.mark.parametrize("recipe", ["detect-train", "mosaic-train"])
def test_masks_lie_in_their_boxes(recipe, made):
    for sample in samples_of(recipe, made.coco, batch_size=4, set={"size": 160, "masks": True}):
        assert sample["masks"].shape == (len(sample["boxes"]), *sample["image"].shape[1:])
        assert sample["masks"].any()
        for mask, box in zip(sample["masks"], sample["boxes"], strict=True):
            centres = np.argwhere(mask)[:, ::-1] + 0.5
            assert ((centres > box[:2] - 1) & (centres < box[2:] + 1)).all()


def test_coco_keypoints_come_back_to_the_json(data):
    root, chosen = data / "coco_keypoints", {"keypoints": True}
    _, annotations = annotations_by_image(next(root.rglob("*.json")))
    samples = samples_of("detect-val", root, set=chosen | {"size": 64})
    records = samples_of("tf-detection", root, set=chosen)
    assert len(samples) == 4
    for sample, record in zip(samples, records, strict=True):
        people = annotations[sample["image_id"]]
        stated = np.reshape([one["keypoints"] for one in people], (-1, 17, 3))
        np.testing.assert_array_equal(sample["keypoints"][..., 2], stated[..., 2])
        places = in_original(sample, sample["keypoints"][..., :2])
        np.testing.assert_allclose(places, stated[..., :2], atol=1e-3)

        x, y, visibility, count, names = (
            record[f"image/object/keypoint/{key}"] for key in "x y visibility num text".split()
        )
        stored = np.stack([x * record["image/width"], y * record["image/height"], visibility], 1)
        np.testing.assert_allclose(stored, stated.reshape(-1, 3), atol=1e-3)
        assert count.tolist() == [one["num_keypoints"] for one in people]
        assert names[::17] == ["nose"] * len(people)


def test_oriented_boxes_of_a_mosaic_are_rectangles(data):
    chosen = {"size": 128, "oriented": True}
    samples = samples_of("mosaic-train", data / "yolo_dota8", batch_size=4, set=chosen)
    corners = np.concatenate([sample["corners"] for sample in samples])
    assert len(corners) == sum(len(sample["boxes"]) for sample in samples) > 0
    sides = np.roll(corners, -1, axis=1) - corners
    np.testing.assert_allclose((sides * np.roll(sides, 1, axis=1)).sum(axis=2), 0, atol=0.01)


def test_outlines_become_the_class_mask_that_pycocotools_draws(made, tmp_path):
    coco = COCO(made.coco / "annotations/instances_train.json")
    samples = samples_of(own_recipe(tmp_path, [], "segmentation"), made.coco)
    assert len(samples) == 8
    for sample, image_id in zip(samples, coco.imgs, strict=True):
        expected = np.zeros_like(sample["label"])
        for one in sorted(coco.imgToAnns[image_id], key=lambda one: -one["area"]):
            expected[coco.annToMask(one) > 0] = {1: 1, 2: 2, 5: 3}[one["category_id"]]
        np.testing.assert_array_equal(sample["label"], expected)


def test_crowds_and_bare_boxes_are_ignored_in_a_class_mask():
    def strip(x1, x2):
        return (np.array([[x1, 0], [x2, 0], [x2, 1], [x1, 1]], float),)

    objects = t.Objects.of(
        [[1, 0, 2, 1], [0, 0, 3, 1], [4, 0, 5, 1]],
        [1, 2, 3],
        crowd=[False, True, False],
        segments=[strip(1, 2), strip(0, 3), ()],
    )
    assert class_mask(objects, (1, 6)).tolist() == [[255, 1, 255, 0, 255, 0]]


def test_a_lost_way_back_is_nan_and_reported(made, tmp_path):
    recipe = own_recipe(tmp_path, ["tests.transforms.test_alignment:halve"], "detection")
    [batch], findings = prepare(recipe, made.coco, limit=1)
    assert np.isnan(batch["to_original"]).all()
    assert [finding.reason for finding in findings] == ["way_back_unknown"]


@pytest.mark.parametrize("fit", ["stretch", "letterbox", "inside"])
@pytest.mark.parametrize("name", ["paddle_yolo", "paddle_ssd", "paddle_rcnn"])
def test_paddle_evaluation_describes_the_original_after_any_resize(name, fit, made, tmp_path):
    resize = {"resize": {"size": [50, 200], "fit": fit}}
    recipe = own_recipe(tmp_path, [resize], {name: {"mode": "eval"}})
    [batch], findings = prepare(recipe, made.coco, limit=1)
    _, annotations = annotations_by_image(made.coco / "annotations/instances_train.json")
    [(x, y, across, down)] = (one["bbox"] for one in annotations[100])
    width, height = Image.open(made.coco / "train/0000.jpg").size
    assert batch["im_shape"][0][:2].tolist() == [height, width]
    box = batch["gt_bbox"][0][0] * ([width, height] * 2 if name == "paddle_ssd" else 1)
    np.testing.assert_allclose(box, [x, y, x + across, y + down], atol=1e-4)
    can_undo = fit == "inside" or (fit == "stretch" and name != "paddle_rcnn")
    assert [one.reason for one in findings] == ([] if can_undo else ["predictions_displaced"])
    if name == "paddle_rcnn" and can_undo:
        assert batch["im_info"][0][2] == pytest.approx(50 / height, rel=0.02)


@pytest.mark.parametrize(
    ("recipe", "name", "value"),
    [
        *((recipe, "size", 100_000) for recipe in ("classify-train", "classify-val", "ssd-train")),
        *((recipe, "size", 100_000) for recipe in ("detect-val", "mosaic-train", "rcnn-eval")),
        ("segment-train", "size", [8, 100_000]),
        ("tf-detection", "size", 100_000),
        ("danet-train", "crop_size", 100_000),
        ("danet-val", "base_size", 100_000),
        ("rcnn-train", "pad_to", 100_000),
        ("yolov3-train", "input_shape", [320_000, 320_000]),
        ("yolov3-train", "size_offsets", [0, 320_000]),
        ("yolov3-val", "max_boxes", 10**9),
        ("paddle-yolo-train", "max_boxes", 10**9),
        ("paddle-yolo-train", "sizes", [320, 100_000]),
        ("ctc-train", "input_shape", [32, 100_000]),
        ("ctc-train", "sequence_length", 10**10),
    ],
)
def test_an_absurd_parameter_is_refused_by_name(recipe, name, value):
    with pytest.raises(beam_prep.UsageError, match=rf"\b{name}\b"):
        beam_prep.Job(recipe, input=".", set={name: value})


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize(
    ("operation", "name"),
    [
        (t.RandomHsv, "hue"),
        (t.RandomHsv, "value"),
        (t.RandomDistort, "hue"),
        (t.RandomBlur, "max_radius"),
        (t.RandomExpand, "max_ratio"),
        (t.RandomRotation, "degrees"),
        (t.RandomAffine, "shear"),
        (t.Mixup, "alpha"),
    ],
)
def test_an_operation_refuses_what_is_no_number(operation, name, value):
    with pytest.raises(ValueError, match=name):
        operation(**{name: value})
