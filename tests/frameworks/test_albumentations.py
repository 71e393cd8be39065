import os

import numpy as np
import pytest
import yaml

import beam_prep
from beam_prep.transforms import Albumentations, Objects, Sample
from tests.support.running import cli, digests, prepare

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
