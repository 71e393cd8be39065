import os

import numpy as np
import pytest
import yaml

import beam_prep
from beam_prep.transforms import Albumentations, Objects, Sample
from tests.support.running import cli, digests, prepare
from tests.transforms.test_alignment import centres_of, depth_in, painted_aslant

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
pytest.importorskip("albumentations")

RANDOM = [
    {"Affine": {"rotate": [-20, 20], "p": 1}},
    {"OneOf": {"transforms": [{"GaussNoise": None}, {"ColorJitter": None}], "p": 1}},
    {"Resize": {"height": 48, "width": 48}},
]


def recipe(folder, transforms):
    operations = [{"albumentations": {"transforms": transforms}}]
    document = {"operations": operations, "arrangement": {"paddle_ssd": {"mode": "train"}}}
    (folder / "own.yaml").write_text(yaml.safe_dump(document))
    return folder / "own.yaml"


def test_our_seed_decides_the_draws(inputs, tmp_path):
    def images(seed):
        batches, _ = prepare(recipe(tmp_path, RANDOM), inputs["boxes"], batch_size=8, seed=seed)
        return batches[0]["image"]

    assert np.array_equal(images(0), images(0))
    assert (images(0) != images(1)).any(axis=(1, 2, 3)).all()


def test_one_and_two_workers_write_the_same_bytes(inputs, tmp_path):
    arguments = ["run", recipe(tmp_path, RANDOM), "--input", inputs["boxes"], "--shards", 4]
    for workers in (1, 2):
        cli(*arguments, "--output", tmp_path / str(workers), "--workers", workers)
    assert digests(tmp_path / "1") == digests(tmp_path / "2") != {}


def test_boxes_outlines_and_the_mask_follow_the_picture():
    image, mask = np.zeros((40, 60, 3), np.uint8), np.zeros((40, 60), np.uint8)
    image[10:20, 30:50], mask[10:20, 30:50] = 255, 7
    boxes = [[0, 0, 8, 8], [30, 10, 50, 20]]
    outlines = [(np.array([[a, b], [c, b], [c, d], [a, d]], float),) for a, b, c, d in boxes]
    sample = Sample("a", image, mask, Objects.of(boxes, [1, 2], segments=outlines))
    steps = (
        {"Crop": {"x_min": 20, "y_min": 0, "x_max": 60, "y_max": 40}},
        {"VerticalFlip": {"p": 1}},
        {"PadIfNeeded": {"min_height": 40, "min_width": 50}},
    )
    result = Albumentations(steps)(sample, np.random.default_rng(0))
    white = np.zeros((40, 50), bool)
    white[20:30, 15:35] = True
    assert np.array_equal(result.image[..., 0] == 255, white)
    assert np.array_equal(result.mask == 7, white)
    assert (result.mask[:, :5] == 255).all()
    assert result.objects.classes.tolist() == [2]
    np.testing.assert_allclose(result.objects.boxes, [[15, 20, 35, 30]], atol=1e-3)
    assert np.array_equal(result.objects.segments[0], white)


@pytest.mark.parametrize(
    "steps",
    [
        ({"HorizontalFlip": {"p": 1}}, {"Resize": {"height": 200, "width": 170}}),
        ({"Affine": {"rotate": [35, 35], "scale": 1.2, "p": 1}}, {"ColorJitter": {"hue": 0}}),
        ({"LongestMaxSize": {"max_size": 90}}, {"Pad": {"padding": 11}}),
        ({"Transpose": {"p": 1}},),
    ],
)
def test_keypoints_corners_and_the_way_back_follow_the_picture(steps):
    before = painted_aslant((150, 180), 25)
    after = Albumentations(steps)(before, np.random.default_rng(0))
    [keypoints], [corners], matrix = (
        after.objects.keypoints,
        after.objects.corners,
        after.to_original,
    )
    is_mirrored = np.linalg.det(matrix[:, :2]) < 0
    assert is_mirrored == bool({"HorizontalFlip", "Transpose"} & set(steps[0]))
    for row, channel in enumerate((1, 2)):
        dot = centres_of(after.image[..., channel] > after.image.max() * 0.6).mean(axis=0)
        np.testing.assert_allclose(keypoints[row ^ is_mirrored, :2], dot, atol=0.6)
        np.testing.assert_allclose(
            matrix @ [*dot, 1], before.objects.keypoints[0, row, :2], atol=0.6
        )
    assert not keypoints[2].any()
    assert abs(depth_in(corners, centres_of(after.mask == 1))) < 1.5
    assert abs((corners[1] - corners[0]) @ (corners[2] - corners[1])) < 1e-6


def test_what_cannot_be_followed_is_unknown_or_refused():
    sample, rng = painted_aslant((150, 180), 25), np.random.default_rng(0)
    assert Albumentations(({"Perspective": {"p": 1}},))(sample, rng).to_original is None
    with pytest.raises(ValueError, match="does not pair"):
        Albumentations(({"HorizontalFlip": {"p": 1}},))(sample.replace(flip_order=()), rng)
    with pytest.raises(ValueError, match="constant border"):
        Albumentations(({"Pad": {"padding": 100, "border_mode": 4}},))(sample, rng)


def test_a_picture_without_labels():
    image = np.arange(48, dtype=np.uint8).reshape(4, 4, 3)
    flip = Albumentations(({"HorizontalFlip": {"p": 1}},))
    assert np.array_equal(flip(Sample("a", image), np.random.default_rng(0)).image, image[:, ::-1])


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"HorizontalFlp": None}, "did you mean 'HorizontalFlip'"),
        ({"Blur": {"blur_limt": 3}}, "did you mean 'blur_limit'"),
        ({"OneOf": {"transforms": [{"Blurr": None}]}}, "did you mean 'Blur'"),
        ({"Blur": {"p": 7}}, "Blur refuses its arguments"),
        ({"Normalize": None}, "leave out Normalize"),
    ],
)
def test_mistakes_are_refused_before_the_job(step, message, tmp_path):
    with pytest.raises(beam_prep.UsageError, match=message):
        beam_prep.Job(recipe(tmp_path, [step]), input=tmp_path)
