"""The `torchvision-` recipes in the real models, and operations beside torchvision's own."""

from collections import defaultdict
from unittest import mock

import numpy as np
import pytest
from PIL import Image

from beam_prep import transforms as t
from beam_prep.transforms._operations.policies import CHANGES
from tests.frameworks.test_timm import assert_same_distribution, seeded  # noqa: F401
from tests.frameworks.test_todays_models import targets_of
from tests.support.draws import Replay
from tests.support.running import prepare

torch = pytest.importorskip("torch")
torchvision = pytest.importorskip("torchvision")
v2 = pytest.importorskip("torchvision.transforms.v2")

NAMES = dict(zip(v2.TrivialAugmentWide._AUGMENTATION_SPACE, (
    "identity shear_x shear_y translate_x translate_y rotate brightness saturation contrast "
    "sharpness posterise solarise autocontrast equalise"
).split(), strict=True))  # fmt: skip
BOXES = [[20, 10, 90, 70], [100, 50, 130, 85]]


@pytest.fixture(scope="module")
def photo(data):
    return Image.open(min((data / "coco/val2017").glob("*.jpg"))).convert("RGB").resize((224, 192))


def blank():
    return t.Sample("", np.zeros((90, 140, 3), np.uint8), objects=t.Objects.of(BOXES))


def their_inputs():
    boxes = torchvision.tv_tensors.BoundingBoxes(BOXES, format="xyxy", canvas_size=(90, 140))
    return [torchvision.tv_tensors.Image(torch.zeros(3, 90, 140)), boxes]


def test_a_model_as_built_resizes_our_samples_as_it_does_the_references(data):
    [path] = (data / "coco").rglob("instances_val*.json")
    reference = torchvision.datasets.wrap_dataset_for_transforms_v2(
        torchvision.datasets.CocoDetection(data / "coco/val2017", path), ["boxes", "image_id"]
    )
    model = torchvision.models.detection.fasterrcnn_mobilenet_v3_large_fpn(weights_backbone=None)
    [batch], _ = prepare("torchvision-val", data / "coco", batch_size=3, limit=3)
    theirs = [reference[reference.ids.index(number)] for number in batch["image_id"]]
    to_float = v2.Compose([v2.ToImage(), v2.ToDtype(torch.float, scale=True)])
    images, targets = model.transform(
        [to_float(image) for image, _ in theirs], [{"boxes": one["boxes"]} for _, one in theirs]
    )
    our_images, ours = model.transform(
        list(map(torch.from_numpy, batch["image"])), targets_of(batch, boxes="boxes")
    )
    np.testing.assert_allclose(our_images.tensors, images.tensors, atol=1e-5)
    for one, other in zip(ours, targets, strict=True):
        np.testing.assert_allclose(one["boxes"], other["boxes"], atol=0.05)


@pytest.mark.parametrize("augmentation", ["hflip", "multiscale", "lsj", "ssd", "ssdlite"])
def test_a_training_batch_feeds_mask_r_cnn(augmentation, made):
    detection = torchvision.models.detection
    backbone = torch.nn.Conv2d(3, 8, 32, stride=32)
    backbone.out_channels = 8
    anchors = detection.rpn.AnchorGenerator(((64, 128),), ((1,),))
    model = detection.MaskRCNN(
        backbone, 4, rpn_anchor_generator=anchors, box_batch_size_per_image=8
    )
    chosen = {"augmentation": augmentation, "masks": True}
    [batch], _ = prepare("torchvision-train", made.coco, limit=2, set=chosen)
    targets = targets_of(batch, boxes="boxes", labels="labels", masks="masks")
    losses = model(list(map(torch.from_numpy, batch["image"])), targets)
    assert "loss_mask" in losses
    assert torch.isfinite(sum(losses.values()))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("level", [5, 27])
@pytest.mark.parametrize("name", NAMES)
def test_each_change_of_trivial_augment_is_torchvisions(name, level, sign, photo):
    policy = v2.TrivialAugmentWide()
    amounts, is_signed = policy._AUGMENTATION_SPACE[name]
    amounts = amounts(31, 0, 0)
    amount = 0 if amounts is None else float(amounts[level]) * (sign if is_signed else 1)
    bilinear, black = v2.InterpolationMode.BILINEAR, {"others": 0}
    theirs = policy._apply_image_or_video_transform(photo, name, amount, bilinear, black)
    names = [one for one in CHANGES if one in NAMES.values()]
    draws = Replay(integers=[names.index(NAMES[name]), level], random=[0.2 if sign < 0 else 0.8])
    ours = t.TrivialAugment()(t.Sample("", np.asarray(photo)), draws).image
    difference = abs(ours.astype(int) - theirs)
    if name.startswith(("Rotate", "Shear")):
        assert difference.mean() < 1
    else:
        assert difference.max() <= {"Color": 2, "Sharpness": 2, "Contrast": 1, "Brightness": 1}.get(
            name, 0
        )


def test_trivial_augment_draws_as_torchvisions_does():
    ours, theirs, rng = defaultdict(list), defaultdict(list), np.random.default_rng(0)

    def record(image, name, amount, **_):
        as_ours = {"solarise": 255 * amount, "translate_x": int(amount), "translate_y": int(amount)}
        is_factor = name in ("Brightness", "Color", "Contrast", "Sharpness")
        theirs[NAMES[name]].append(as_ours.get(NAMES[name], amount + is_factor))
        return image

    policy, pixel = v2.TrivialAugmentWide(), Image.new("RGB", (1, 1))
    with mock.patch.object(policy, "_apply_image_or_video_transform", record):
        for _ in range(7000):
            policy(pixel)
            name, amount = t.TrivialAugment().draw(rng)
            ours[name].append(amount)
    assert ours.keys() == theirs.keys()
    for name in ours:
        assert len(ours[name]) == pytest.approx(len(theirs[name]), rel=0.25)
        assert_same_distribution(ours[name], theirs[name])


def window_of(sample):
    return *sample.to_original[:, 2].tolist(), *sample.size


def test_the_iou_crop_draws_as_torchvisions_does():
    whole, rng = {"left": 0, "top": 0, "height": 90, "width": 140}, np.random.default_rng(0)
    drawn = (whole | v2.RandomIoUCrop().make_params(their_inputs()) for _ in range(1000))
    theirs = [
        [*map(one.get, whole), int(sum(one.get("is_within_crop_area", [2])))] for one in drawn
    ]
    crops = (t.RandomMinIouCrop()(blank(), rng) for _ in range(1000))
    assert_same_distribution([(*window_of(one), len(one.objects)) for one in crops], theirs)


def test_expanding_draws_as_torchvisions_zoom_out_does():
    paddings = (v2.RandomZoomOut().make_params(their_inputs())["padding"] for _ in range(2000))
    theirs = [
        (-left, -top, 90 + top + low, 140 + left + right) for left, top, right, low in paddings
    ]
    rng = np.random.default_rng(0)
    assert_same_distribution(
        [window_of(t.RandomExpand(1)(blank(), rng)) for _ in range(2000)], theirs
    )


def test_distorting_draws_as_torchvisions_does(photo):
    small, rng = photo.resize((16, 12)), np.random.default_rng(0)
    distort = t.RandomDistort("ordered", (0.875, 1.125), hue=12.75, swap_channels=True)
    ours = [distort(t.Sample("", np.asarray(small)), rng).image for _ in range(1000)]
    theirs = [np.asarray(v2.RandomPhotometricDistort()(small)) for _ in range(1000)]
    assert_same_distribution(
        *(np.hstack([np.mean(one, (1, 2)), np.std(one, (1, 2))]) for one in (ours, theirs))
    )


@pytest.mark.parametrize(("scale", "place"), [(0.4, 0.5), (1.7, 0.3)])
def test_large_scale_jitter_is_torchvisions_for_the_same_draws(scale, place, photo):
    boxes = torchvision.tv_tensors.BoundingBoxes(
        np.float32(BOXES), format="xyxy", canvas_size=(192, 224)
    )
    image, boxes = v2.ScaleJitter((256, 256), (scale, scale))(photo, boxes)
    top, left = (int(max(0, side - 256) * place) for side in image.size[::-1])
    image, boxes = (v2.functional.crop(one, top, left, 256, 256) for one in (image, boxes))
    sample = t.Sample("", np.asarray(photo), objects=t.Objects.of(BOXES))
    ours = t.LargeScaleJitter(256, fill=(0, 0, 0))(sample, Replay(uniform=[scale], random=[place]))
    np.testing.assert_allclose(ours.image, image, atol=2)
    np.testing.assert_allclose(ours.objects.boxes, boxes, atol=1e-3)


def test_large_scale_jitter_draws_its_size_as_torchvisions_does():
    jitter, rng = v2.ScaleJitter((256, 256)), np.random.default_rng(0)
    theirs = [jitter.make_params(their_inputs())["size"] for _ in range(2000)]
    zooms = (t.LargeScaleJitter(256)(blank(), rng).to_original.diagonal() for _ in range(2000))
    assert_same_distribution([(90 / y, 140 / x) for x, y in zooms], theirs)
