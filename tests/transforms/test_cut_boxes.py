"""After any cut, each box fits its mask, and nothing is left of an object that does not show."""

import numpy as np
import pytest

from beam_prep import transforms as t
from tests.support import datasets
from tests.transforms.test_alignment import bounds
from tests.transforms.test_model_fields import own_recipe, samples_of

CUTS = {
    "crop": [{"random_resized_crop": {"size": 64}}],
    "bicubic crop": [{"random_resized_crop": {"size": 64, "filter": "bicubic"}}],
    "scale and crop": [{"random_scale_crop": {"short_side": 90, "size": 64}}],
    "centre": [{"centre_crop": {"short_side": 150, "size": 40}}],
    "iou crop": [{"random_iou_crop": {"min_ious": [0.0] * 50}}, {"resize": {"size": 40}}],
    "rotation": [{"resize": {"size": 64}}, {"random_rotation": {"degrees": [30, 60]}}],
    "jitter": [{"large_scale_jitter": {"size": 64}}, "copy_paste"],
    "mosaic": [{"mosaic": {"size": 64}}, {"random_affine": {"size": 64}}, "mixup", "cutmix"],
}


@pytest.fixture(scope="module")
def thin_shapes(tmp_path_factory):
    """A diagonal bar and a hook: a window can lie in their boxes and miss them."""
    root = tmp_path_factory.mktemp("thin")
    (root / "labels/train").mkdir(parents=True)
    (root / "data.yaml").write_text("train: images/train\nnames: [bar, hook, speck]\n")
    for number in range(16):
        datasets.save(root / f"images/train/{number}.png", datasets.picture(80, 100, number))
        (root / f"labels/train/{number}.txt").write_text(
            "0 0.05 0.1 0.1 0.05 0.95 0.9 0.9 0.95\n"
            "1 0 0 1 0 1 1 0.92 1 0.92 0.08 0 0.08\n"
            "2 0.3 0.6 0.32 0.6 0.3 0.62\n"
        )
    return root


def assert_boxes_fit_masks(samples):
    assert sum(len(sample["boxes"]) for sample in samples) > 10
    for sample in samples:
        for box, mask, area in zip(sample["boxes"], sample["masks"], sample["area"], strict=True):
            assert mask.sum() == area > 0
            np.testing.assert_array_equal(box, bounds(mask))


@pytest.mark.parametrize("name", CUTS)
def test_boxes_fit_their_masks_after_any_cut(name, thin_shapes, tmp_path):
    recipe = own_recipe(tmp_path, CUTS[name], {"detection": {"masks": True}})
    samples = samples_of(recipe, thin_shapes, batch_size=4, epochs=2)
    assert_boxes_fit_masks([one for one in samples if name != "iou crop" or is_cropped(one)])


def is_cropped(sample):
    return not np.allclose(sample["to_original"] @ (40, 40, 1), (100, 80))


@pytest.mark.parametrize("recipe", ["mosaic-train", "lsj-train"])
def test_boxes_fit_the_masks_of_real_photos(recipe, data):
    chosen = {"size": 160, "masks": True, "copy_paste": 0.5}
    assert_boxes_fit_masks(samples_of(recipe, data / "coco", limit=16, set=chosen))


@pytest.mark.parametrize("name", CUTS)
def test_no_box_is_under_a_pixel(name, thin_shapes, tmp_path):
    samples = samples_of(own_recipe(tmp_path, CUTS[name], "detection"), thin_shapes, epochs=2)
    kept = [one["boxes"] for one in samples if name != "iou crop" or is_cropped(one)]
    boxes = np.concatenate(kept)
    assert (boxes[:, 2:] - boxes[:, :2]).min() >= 1


def test_a_polygon_that_bends_around_a_corner_leaves_nothing_there():
    bend = np.array([[10, -5], [-5, -5], [-5, 30], [-9, 30], [-9, -9], [14, -9], [14, 6], [10, 6]])
    objects = t.Objects.of([11, 11, 34, 50], segments=[(bend + 20.0,)])
    sample = t.Sample("", np.zeros((60, 60, 3), np.uint8), objects=objects)
    cut = t.warp(sample, [[1, 0, -20], [0, 1, -20]], (40, 40))
    assert cut.objects.boxes.tolist() == [[10, 0, 14, 6]]


def test_validation_keeps_even_the_smallest_object(thin_shapes):
    samples = samples_of("letterbox-val", thin_shapes, split="train", set={"size": 16})
    assert {len(sample["boxes"]) for sample in samples} == {3}


def test_a_letterbox_fills_its_long_side():
    letterbox, rng = t.Resize(512, "inside", "fast"), np.random.default_rng(0)
    for side in range(20, 1200):
        sample = t.Sample("", np.broadcast_to(np.uint8(0), (17, side, 3)))
        assert letterbox(sample, rng).size == (round(17 * (512 / side)), 512)


@pytest.mark.parametrize("turned", [False, True])
def test_a_picture_too_long_for_opencv_is_rotated(turned):
    strip = np.tile(datasets.picture(12, 200), (1, 165, 1))
    strip = np.ascontiguousarray(strip.swapaxes(0, 1)) if turned else strip
    middle = np.s_[16_400:16_600] if turned else np.s_[:, 16_400:16_600]
    whole, part = (
        t.RandomRotation((1, 1))(t.Sample("", image), np.random.default_rng(0)).image
        for image in (strip, strip[middle])
    )
    assert whole.shape == strip.shape
    difference = abs(whole[middle].astype(int) - part)[3:-3, 3:-3]
    assert difference.max() <= 4  # Each rounds its places to a 32nd of a pixel.
