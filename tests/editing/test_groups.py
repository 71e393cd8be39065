"""What a split goes by, what it keeps together, and which copies may be dropped."""

import json
from collections import Counter, defaultdict

import numpy as np
import pytest
from PIL import Image, ImageOps

import beam_prep
from beam_prep import DataError, Job, UsageError
from tests.support import copies, datasets, messy
from tests.support.editing import output, references_by_split
from tests.support.running import write
from tests.support.scenes import Scene, some_scenes, write_coco, write_yolo

CLASSES = ["cat", "dog", "bird"]
SHARES = "train=70,val=30"


def sides(input, recipe="pack", **options):
    """By the stem of each file that is written."""
    splits = references_by_split(Job(recipe, input=input, **{"resplit": SHARES} | options))
    return {
        one.image.path.rpartition("/")[2].partition(".")[0]: split
        for split, own in splits.items()
        for one in own
        if not one.skip
    }


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    scenes = [*some_scenes(24, CLASSES), *(Scene(f"e{n}.png", [], 50 + n) for n in range(6))]
    scenes += [scene._replace(name=f"copy{n}.png") for n, scene in enumerate(scenes[:3])]
    return write_coco(tmp_path_factory.mktemp("objects"), scenes, CLASSES)


@pytest.mark.parametrize(
    ("recipe", "options"),
    [
        ("detect-train", {"seed": 4}),
        ("detect-val", {"keep_classes": "dog", "keep_empty": 0}),
        ("detect-val", {"class_map": {"cat": "dog"}, "min_box": 11}),
        ("detect-val", {"drop_duplicates": True}),
        ("detect-val", {"limit": 5}),
        ("detect-val", {"exclude": ["000.png", "004.png", "007.png"]}),
        ("segment-val", {}),
        ("ssd-test", {}),
        ("pack", {"set": {"labels": []}, "format": "parquet"}),
    ],
)
def test_no_recipe_seed_or_filter_moves_a_sample(objects, recipe, options):
    found = sides(objects, recipe, **options)
    assert len(found) >= 8
    assert found.items() <= sides(objects).items()


def test_the_boxes_and_the_masks_of_one_set_split_alike(tmp_path):
    for number in range(20):
        datasets.save(tmp_path / f"JPEGImages/{number}.jpg", datasets.picture(32, 32, number))
        if number >= 4:
            box = "<xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax>"
            name = ("cat", "dog")[number % 2]
            text = f"<annotation><object><name>{name}</name><bndbox>{box}</bndbox></object>"
            (tmp_path / "Annotations").mkdir(exist_ok=True)
            (tmp_path / f"Annotations/{number}.xml").write_text(text + "</annotation>")
        if number < 14:
            mask = np.full((32, 32), number % 3, np.uint8)
            datasets.save(tmp_path / f"SegmentationClass/{number}.png", mask)
    boxes, masks = sides(tmp_path, "detect-val"), sides(tmp_path, "segment-val")
    assert boxes == sides(tmp_path)
    assert (len(masks), len(masks.items() & boxes.items())) == (14, 10)


def test_a_label_that_is_bad_for_one_recipe_moves_no_other_sample(tmp_path):
    root = write_coco(tmp_path, some_scenes(20, CLASSES), CLASSES)
    document = json.loads((path := root / "annotations/instances_train.json").read_text())
    for annotation in document["annotations"][:4]:
        annotation["segmentation"] = {"size": [1, 1], "counts": [7]}
    path.write_text(json.dumps(document))
    outlined = sides(root, "detect-val", set={"masks": True}, max_rejected=4)
    assert len(outlined) == 16
    assert outlined.items() <= sides(root, "detect-val").items()


def write_videos(root, count, folder=lambda frame: "clips"):
    for video in range(count):
        for frame, pixels in enumerate(copies.video(video, 6)):
            datasets.save(root / f"{folder(frame)}/v{video}_{frame:03d}.png", pixels)
    return root


def test_the_frames_of_a_video_stay_together(tmp_path):
    by_video = defaultdict(set)
    for name, side in sides(write_videos(tmp_path, 7)).items():
        by_video[name[:2]].add(side)
    assert Counter(map(frozenset, by_video.values())) == {
        frozenset(["train"]): 5,
        frozenset(["val"]): 2,
    }


def test_one_video_cannot_be_split_unless_the_user_says_how(tmp_path):
    with pytest.raises(DataError, match=r"6 samples make only 1.*--group-by"):
        sides(write_videos(tmp_path, 1))
    assert Counter(sides(tmp_path, group_by="(.*)").values()) == {"train": 4, "val": 2}


def test_check_reports_a_video_that_spans_splits(tmp_path):
    root = write_videos(tmp_path / "in", 2, lambda frame: ("train/a", "val/a")[frame % 3 == 1])
    leaks = [one for one in messy.audit(root, tmp_path).problems if one.reason == "split_leak"]
    assert [(one.split, len(one.others)) for one in leaks] == [("val", 5)] * 2
    assert leaks[0].detail == "frames of one video or scene are in train (4) and val (2)"


@pytest.fixture(scope="module")
def fixed_camera(tmp_path_factory):
    """Twenty parts, each with a defect that is too small for a thumbnail, and a copy of one."""
    places = [(20 + 14 * n, 20 + 47 * n % 190) for n in range(20)]
    scenes = [
        Scene(f"part_{n:02d}.png", [("cat", x, y, x + 2, y + 2)], 0, (240, 320))
        for n, (x, y) in enumerate(places)
    ]
    scenes.append(scenes[3]._replace(name="again.png"))
    return write_coco(tmp_path_factory.mktemp("fixed"), scenes, ["cat"])


def test_parts_under_a_fixed_camera_are_kept_split_and_shown_as_a_conflict(fixed_camera, tmp_path):
    kept = output("detect-val", fixed_camera, split="train", drop_duplicates=True)
    assert (len(kept.samples), kept.reasons("skipped")) == (20, {"duplicate": 1})
    assert "labels differ" in kept.plan.dataset.warnings[-1]
    found = sides(fixed_camera)
    assert Counter(found.values()) == {"train": 15, "val": 6}
    assert found["again"] == found["part_03"]
    problems = messy.audit(fixed_camera, tmp_path, resplit=SHARES).problems
    conflict, *others = (one for one in problems if one.reason != "tiny_box")
    assert (conflict.reason, len(conflict.others)) == ("conflicting_labels", 20)
    assert [one.reason for one in others] == ["duplicate"]


def test_a_class_of_mirror_images_is_kept_and_each_pair_stays_together(tmp_path):
    for number in range(10):
        left = Image.fromarray(datasets.picture(48, 64, number))
        datasets.save(tmp_path / f"left/l{number}.png", np.asarray(left))
        datasets.save(tmp_path / f"right/r{number}.png", np.asarray(ImageOps.mirror(left)))
    found = sides(tmp_path, drop_duplicates=True)
    assert Counter(found.values()) == {"train": 14, "val": 6}
    assert all(found[f"l{n}"] == found[f"r{n}"] for n in range(10))
    joined = sides(tmp_path, drop_duplicates=True, class_map={"right": "left"})
    assert sorted(joined) == [f"l{n}" for n in range(10)]


@pytest.mark.parametrize("turn", [*Image.Transpose, "crop"])
def test_labels_are_compared_where_the_turn_or_the_crop_has_put_them(turn, tmp_path):
    def changed(pixels):
        image = Image.fromarray(pixels)
        return np.asarray(image.crop((8, 6, 200, 150)) if turn == "crop" else image.transpose(turn))

    scene = Scene("a.png", [("cat", 20, 30, 44, 50)], 3, (150, 200))
    root = write_yolo(tmp_path, [scene], ["cat"])
    pixels = changed(scene.pixels())
    (top, bottom), (left, right) = (
        np.array([axis.min(), axis.max() + 1]) / side
        for axis, side in zip(np.nonzero(pixels[..., 0] == 255), pixels.shape, strict=False)
    )
    for name, shift in (("b", 0), ("wrong", 0.08)):
        datasets.save(root / f"images/train/{name}.png", pixels)
        box = (left + right) / 2 + shift, (top + bottom) / 2, right - left, bottom - top
        (root / f"labels/train/{name}.txt").write_text(" ".join(map(str, [0, *box])))
    kept = output("pack", root, drop_duplicates=True).samples
    assert [key.rpartition("/")[2] for key in kept] == ["a", "wrong"]


def test_copies_with_other_masks_are_kept(tmp_path):
    for name, size, left in (("a", 96, 8), ("b", 64, 8), ("c", 64, 40)):
        mask = np.zeros((96, 96), np.uint8)
        mask[20:50, left : left + 30] = 1
        for folder, pixels, how in (("images", datasets.picture(96, 96), 3), ("masks", mask, 0)):
            resized = Image.fromarray(pixels).resize((size, size), how)
            datasets.save(tmp_path / f"{folder}/{name}.png", np.asarray(resized))
    kept = output("pack", tmp_path, drop_duplicates=True, mask_values="ids").samples
    assert [key.rpartition("/")[2][0] for key in kept] == ["a", "c"]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    root, lines = tmp_path_factory.mktemp("table"), ["image,label,patient,fold"]
    for n in range(24):
        datasets.save(root / f"{n}.png", datasets.picture(24, 24, n))
        lines.append(f"{n}.png,{CLASSES[n % 2]},p{n % 8},{n % 3}")
    (root / "labels.csv").write_text("\n".join(lines))
    return root


def test_a_column_keeps_a_patient_together(table):
    found = sides(table, "classify-val", resplit="train=75,val=25", group_by="column:patient")
    assert Counter(found.values()) == {"train": 18, "val": 6}
    assert all(found[str(n)] == found[str(n % 8)] for n in range(24))
    with pytest.raises(UsageError, match="unknown column 'patent'; did you mean 'patient'"):
        sides(table, group_by="column:patent")


def test_a_column_of_folds_gives_the_splits(table, tmp_path):
    def keys(input, split, **options):
        loader = beam_prep.load("classify-val", input=input, split=split, workers=0, **options)
        return sorted(int(key.split("/")[-1][:-4]) for batch in loader for key in batch["key"])

    manifests = write("pack", table, tmp_path, resplit="column:fold")
    assert {name: one["counts"]["written"] for name, one in manifests.items()} == dict.fromkeys(
        "012", 8
    )
    others = [n for n in range(24) if n % 3 != 1]
    assert keys(table, "0,2", resplit="column:fold") == keys(tmp_path, "0,2") == others
    folds = {"resplit": "a=25,b=25,c=25,d=25"}
    assert sorted(keys(table, "a, b,d", **folds) + keys(table, "c", **folds)) == list(range(24))
    with pytest.raises(UsageError, match="unknown split 'e'"):
        keys(table, "a,e", **folds)
