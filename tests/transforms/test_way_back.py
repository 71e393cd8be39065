"""`to_original` on every validation recipe, and `warp` in a user's operation."""

import shutil

import numpy as np
import pytest
from PIL import Image

import beam_prep
from beam_prep import transforms as t
from beam_prep._recipes import NAMES
from tests.support import datasets
from tests.support.running import prepare
from tests.transforms.test_alignment import bounds, painted_aslant
from tests.transforms.test_model_fields import own_recipe

VALIDATION = [
    name for name in NAMES if name.endswith("-val") and not name.startswith(("danet", "yolov3"))
]
BOX = 50, 30, 80, 56


@pytest.fixture(scope="module")
def unlabelled(tmp_path_factory):
    root = tmp_path_factory.mktemp("unlabelled")
    for number, size in enumerate([(90, 140), (100, 120)]):
        pixels = np.zeros((*size, 3), np.uint8)
        pixels[BOX[1] : BOX[3], BOX[0] : BOX[2]] = 255
        datasets.save(root / f"{number}.png", pixels)
    return root


@pytest.mark.parametrize("recipe", VALIDATION)
def test_what_is_found_in_the_tensor_goes_back_to_its_place(recipe, unlabelled):
    size = {"height": 64} if recipe == "text-val" else {"size": 96}
    chosen = {"labels": False, "mean": 0, "std": [1, 1, 1]} | size
    [batch] = beam_prep.load(recipe, input=unlabelled, set=chosen, workers=0)
    assert not {"label", "labels", "boxes", "text"} & batch.keys()
    for slot, key in enumerate(batch["key"]):
        truth = np.asarray(Image.open(unlabelled / key))[..., 0] > 0
        assert batch["original_size"][slot].tolist() == list(truth.shape)
        scores = batch["image"][slot][0]
        found = scores > 0.6
        box = t.to_original(batch, slot, boxes=[bounds(found)])
        np.testing.assert_allclose(box, [BOX], atol=1.1)
        point = t.to_original(batch, slot, keypoints=[[*bounds(found)[2:], 0.9], [0, 0, 0]])
        np.testing.assert_allclose(point, [[*BOX[2:], 0.9], [0, 0, 0]], atol=1.1)
        for masks in (found[None], scores[None], scores[None, ::2, ::2]):
            [mask] = t.to_original(batch, slot, masks=masks)
            assert (mask.dtype, mask.shape) == (masks.dtype, truth.shape)
            np.testing.assert_allclose(bounds(mask > 0.6), BOX, atol=3)


def test_segment_val_can_keep_the_full_resolution(made, tmp_path):
    root = shutil.copytree(made.cityscapes, tmp_path / "in")
    datasets.cityscapes(root, 1, size=(20, 80))
    [batch], _ = prepare("segment-val", root, set={"size": None})
    [alone], _ = prepare("ocrnet", root, limit=1)
    assert batch["label"].shape == (6, 32, 80)
    assert (batch["label"][0, 20:] == 255).all()
    np.testing.assert_array_equal(
        t.to_original(batch, 0, masks=batch["label"][0]), alone["label"][0]
    )


def lower_right(sample, rng, own_pixels):
    height, width = sample.size
    image = sample.image[9:, 7:] if own_pixels else None
    return t.warp(sample, [[1, 0, -7], [0, 1, -9]], (height - 9, width - 7), image=image)


@pytest.mark.parametrize("own_pixels", [False, True])
def test_an_own_operation_that_warps_keeps_the_way_back(own_pixels, made, tmp_path):
    name = "tests.transforms.test_way_back:lower_right"
    operations = [{name: {"own_pixels": own_pixels}}, {"resize": {"size": 50}}]
    [moved], findings = prepare(own_recipe(tmp_path, operations, "detection"), made.coco, limit=1)
    [plain], _ = prepare(own_recipe(tmp_path, [], "detection"), made.coco, limit=1)
    assert not findings
    expected = np.maximum(plain["boxes"][0], (7, 9, 7, 9))
    np.testing.assert_allclose(
        t.to_original(moved, 0, boxes=moved["boxes"][0]), expected, atol=1e-3
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"matrix": np.eye(2)}, "2x3 affine map"),
        ({"matrix": np.zeros((2, 3))}, "can be undone"),
        ({"matrix": np.eye(3), "size": (5, 5), "image": np.zeros((4, 4, 3))}, "size must be"),
        ({"matrix": [[-1, 0, 160], [0, 1, 0]]}, "does not pair"),
    ],
)
def test_warp_refuses_what_it_cannot_follow(arguments, message):
    with pytest.raises(ValueError, match=message):
        t.warp(painted_aslant((150, 160), 30).replace(flip_order=()), **arguments)


def test_a_way_back_that_is_unknown_is_refused():
    batch = {"to_original": np.full((1, 2, 3), np.nan), "original_size": [[4, 4]]}
    with pytest.raises(ValueError, match="did not say where it moved"):
        t.to_original(batch, 0, boxes=[])
