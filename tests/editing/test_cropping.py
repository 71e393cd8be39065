"""--crop-objects: boxes to classes, people to keypoint crops, and quads to straight words."""

import json

import apache_beam as beam
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import beam_prep
from beam_prep._reports.first_samples import first_samples
from beam_prep.transforms._affine import map_points
from beam_prep.transforms._kernels import quads
from tests.sources.reading import coco_json, encoded, lay_out, read
from tests.support import datasets
from tests.support.comparing import assert_equal
from tests.support.datasets import picture
from tests.support.running import cli, digests, findings_of, write

SCENE = picture(60, 100)


def scene(root, *objects, categories=("cat", "dog")):
    document = coco_json(
        [{"file_name": "a.png", "id": 9, "camera": "north"}],
        [{"image_id": 9} | one for one in objects],
        categories,
    )
    return lay_out(root, {"a.png": encoded(SCENE), "train.json": document})


def crops(source, recipe="pack", **options):
    return read(source, recipe, crop_objects=True, **options)


def test_each_object_is_a_sample_with_its_class_and_attributes(tmp_path):
    objects = [
        {"bbox": [10, 5, 20, 30], "score": 0.5, "segmentation": [[10, 5, 30, 5, 20, 35]]},
        {"bbox": [0, 0, 9, 9], "iscrowd": 1},
        {"bbox": [80.5, 50.5, 40, 5], "category_id": 1},
        {"bbox": [5, 5, 0, 0]},
    ]
    found = crops(scene(tmp_path, *objects), crop_margin=0.1)
    assert found.passed_over == {"a.png_object00002": "crowd"}
    dog, cat = found.samples.values()
    assert np.array_equal(dog.image, SCENE[2:38, 8:32]) and np.array_equal(
        cat.image, SCENE[50:56, 78:]
    )
    assert (dog.label, cat.label, dog.image_id) == (1, 0, 9)
    assert dog.metadata == {"camera": "north", "score": 0.5}
    assert dog.objects.boxes.tolist() == [[2, 3, 22, 33]] and dog.original_size == (60, 100)
    assert (
        map_points(dog.to_original, dog.objects.segments[0][0]).ravel().tolist()
        == objects[0]["segmentation"][0]
    )
    write("pack", tmp_path, tmp_path / "out", crop_objects=True)
    reasons = sorted(one["reason"] for one in findings_of(tmp_path / "out"))
    assert reasons == ["box_clipped", "crowd", "empty_box"]


def test_people_keep_all_their_keypoints(tmp_path):
    person = {"name": "person", "keypoints": ["left_eye", "right_eye"]}
    objects = [{"keypoints": [12, 8, 2, 34.5, 20, 1], "category_id": 1}, {"category_id": 1}]
    found = crops(scene(tmp_path, *objects, categories=[person]), set={"labels": ["keypoints"]})
    [crop] = found.samples.values()
    assert crop.objects.keypoints.tolist() == [[[2, 3, 2], [24.5, 15, 1]]] and crop.size == (30, 25)
    assert list(found.passed_over.values()) == ["no_keypoints"]


def test_a_crops_mask_shows_its_own_object(tmp_path):
    objects = [
        {"segmentation": [[10, 5, 30, 5, 30, 20, 10, 20]]},
        {"segmentation": [[10, 20, 30, 20, 30, 35, 10, 35]], "category_id": 1},
    ]
    found = crops(scene(tmp_path, *objects), "tf-segmentation", keep_classes="background,dog")
    [crop] = found.samples.values()
    assert crop.mask[:15].min() == 1 and crop.mask[15:].max() == 0


WORD = np.full((24, 96, 3), 255, np.uint8)
cv2.putText(WORD, "Exit 42", (2, 19), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (0, 0, 0), 2)
QUADS = {
    "in perspective": [[20, 30], [150, 10], [156, 60], [24, 62]],
    "upside down": [[150, 130], [40, 120], [42, 92], [152, 102]],
    "anticlockwise": [[20, 30], [24, 62], [156, 60], [150, 10]],
    "vertical": [[100, 20], [124, 20], [124, 116], [100, 116]],
}


def page_with(quad):
    corners = np.float32([[0, 0], [96, 0], [96, 24], [0, 24]])
    move = cv2.getPerspectiveTransform(corners - 0.5, np.float32(quad) - 0.5)
    return cv2.warpPerspective(WORD, move, (180, 140), borderValue=(255, 255, 255))


def words(root, page, *regions):
    regions = [{"transcription": text, "points": points} for text, points in regions]
    return lay_out(root, {"a.png": encoded(page), "train.txt": f"a.png\t{json.dumps(regions)}"})


@pytest.mark.parametrize("name", QUADS)
def test_a_quad_becomes_a_straight_word(name, tmp_path):
    quad = np.array(QUADS[name])
    order = {"anticlockwise": [0, 3, 2, 1], "vertical": [1, 2, 3, 0]}.get(name, slice(None))
    found = crops(
        words(tmp_path, page_with(quad[order]), ("Exit 42", QUADS[name])), "text-val", split="train"
    )
    [crop] = found.samples.values()
    straight = cv2.resize(crop.image, (96, 24), interpolation=cv2.INTER_AREA)
    assert crop.text == "Exit 42" and np.corrcoef(straight.ravel(), WORD.ravel())[0, 1] > 0.95
    centre = map_points(crop.to_original, np.array(crop.size[::-1]) / 2)
    assert centre == pytest.approx(quad.mean(axis=0))


@given(seed=st.integers(0, 2**32 - 1))
def test_straightening_is_opencvs_perspective_warp(seed):
    rng = np.random.default_rng(seed)
    corners = np.array([[20, 10], [80, 10], [80, 50], [20, 50]]) + rng.uniform(-14, 14, (4, 2))
    height, width = size = quads.straight_size(corners)
    straight = np.float32([[0, 0], [width, 0], [width, height], [0, height]])
    move = cv2.getPerspectiveTransform(np.float32(corners) - 0.5, straight - 0.5)
    expected = cv2.warpPerspective(SCENE, move, (width, height), borderMode=cv2.BORDER_REPLICATE)
    assert np.abs(quads.straightened(SCENE, corners, size) - expected.astype(int)).max() <= 2


def test_paddleocrs_labels_become_the_lmdb_that_ctc_reads(tmp_path):
    quad, crossed = QUADS["in perspective"], [[10, 10], [50, 30], [50, 10], [10, 30]]
    curved, far = (
        [[0, 0], [20, 4], [40, 0], [40, 12], [20, 16], [0, 12]],
        [[0, 0], [1e9, 1], [1e9, 9], [0, 8]],
    )
    regions = [
        ("exit", quad),
        ("###", quad),
        ("", quad),
        ("bow", crossed),
        ("arc", curved),
        ("far", far),
    ]
    source, output = words(tmp_path / "in", page_with(quad), *regions), tmp_path / "out"
    manifest = write("pack", source, output, format="lmdb", crop_objects=True)
    assert (
        manifest["findings"]["skipped"] == {"crowd": 1, "no_text": 1} and "left_out" not in manifest
    )
    assert [one.size for one in read(output, "ctc-train").samples.values()][1:] == [
        (20, 40),
        (16, 40),
        (9, 180),
    ]
    options = {"batch_size": 4, "workers": 0}
    direct = beam_prep.load("ctc-test", input=source, split="train", crop_objects=True, **options)
    assert_equal(
        list(beam_prep.load("ctc-test", input=output, split="train", **options)), list(direct)
    )
    packed = write("pack", source, tmp_path / "pack", crop_objects=True)
    assert {"text", "label", "corners"} <= set(packed["pack"]["labels"])


def test_a_recipe_crops_alike_in_run_and_load_and_from_the_pack(made, tmp_path):
    options = {"set": {"size": 16}, "batch_size": 4}
    manifest = write("classify-train", made.coco, tmp_path / "run", crop_objects=True, **options)
    assert manifest["classes"] == ["cat", "dog", "bird"] and manifest["counts"]["listed"] == 15
    stored = list(beam_prep.read(tmp_path / "run"))
    with pytest.warns(UserWarning, match="shuffled crops"):
        live = beam_prep.load(
            "classify-train", input=made.coco, crop_objects=True, workers=0, **options
        )
    assert_equal(list(live), stored)
    write("pack", made.coco, tmp_path / "pack", crop_objects=True, store_images="png")
    assert_equal(
        list(beam_prep.load("classify-train", input=tmp_path / "pack", workers=0, **options)),
        stored,
    )


def test_a_picture_is_decoded_once_for_its_crops(made, tmp_path, decodings):
    write("pack", made.coco, tmp_path, crop_objects=True, shards=1)
    assert len(decodings) == 8 + 1  # One sample is tried beforehand, to estimate the size.


@pytest.mark.parametrize("format", [None, "webdataset", "folders", "coco", "lmdb"])
def test_the_crops_of_a_picture_stay_on_one_side(format, tmp_path):
    source = datasets.coco(tmp_path / "in", 16)
    path = source / "annotations/instances_train.json"
    path.write_text(path.read_text().replace('"iscrowd"', '"text": "word", "iscrowd"'))
    if format:
        write("pack", source, source := tmp_path / "crops", crop_objects=True, format=format)
    write("pack", source, tmp_path / "out", resplit="train=50,val=50", crop_objects=not format)
    train, val = (
        {
            key.rpartition("/")[2][:4]
            for batch in beam_prep.read(tmp_path / "out" / name)
            for key in batch["key"]
        }
        for name in ("train", "val")
    )
    assert train and val and not train & val and len(train | val) == 16


def test_a_users_pipeline_writes_what_run_writes(made, tmp_path):
    options = {"format": "folders", "split": "train"}
    beam_prep.run(
        "pack", input=made.coco, output=tmp_path / "run", crop_objects=True, workers=1, **options
    )
    with beam.Pipeline("FnApiRunner") as pipeline:
        samples = (
            pipeline
            | beam_prep.ReadDataset(made.coco, crop_objects=True)
            | beam_prep.DecodeSamples()
        )
        _ = samples | beam_prep.WriteDataset("pack", tmp_path / "own", **options)
    assert digests(tmp_path / "own/images") == digests(tmp_path / "run/images") != {}


def test_check_and_preview_see_the_crops(made):
    report = json.loads(
        cli("check", "--input", made.coco, "--crop-objects", "--json", "--workers", 1).stdout
    )
    assert report["splits"]["train"]["samples"] == 15
    job = beam_prep.Job("classify-val", input=made.coco, split="train", crop_objects=True)
    [pair] = first_samples(job, 1).pairs
    crop = crops(made.coco).samples["0000.jpg_object00001"]
    assert np.array_equal(pair.before.image, crop.image) and pair.after.label == crop.label


def test_what_cannot_be_cropped_is_refused(made):
    with pytest.raises(beam_prep.UsageError, match="use one of them"):
        beam_prep.Job("pack", input=made.coco, crop_objects=True, tile=32)
    with pytest.raises(beam_prep.UsageError, match="--crop-margin needs --crop-objects"):
        beam_prep.Job("pack", input=made.coco, crop_margin=0.1)
    with pytest.raises(beam_prep.DataError, match="no samples with boxes"):
        crops(made.class_folders, "classify-train")
