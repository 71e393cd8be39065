"""`timm-train`, `timm-val` and their operations beside timm itself."""

import random
from collections import defaultdict
from unittest import mock

import numpy as np
import pytest
from PIL import Image

from beam_prep import transforms as t
from beam_prep.transforms._arrangements.plain import Classification
from beam_prep.transforms._operations.policies import CHANGES
from tests.support.draws import Replay
from tests.support.running import prepare

torch = pytest.importorskip("torch")
timm = pytest.importorskip("timm")
hub = pytest.importorskip("huggingface_hub")

MODEL = "timm/resnet18.a1_in1k"
FILL = 124, 116, 104
MEAN, STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
NAMES = dict(zip(timm.data.auto_augment.rand_augment_choices("", increasing=True), (
    "autocontrast equalise invert rotate posterise solarise solarise_add saturation contrast "
    "brightness sharpness shear_x shear_y translate_x translate_y"
).split(), strict=True))  # fmt: skip


def assert_same_distribution(ours, theirs):
    """Column by column: Kolmogorov and Smirnov's test, at a level of about one in 10,000."""
    ours, theirs = (np.reshape(one, (len(one), -1)).round(5) for one in (ours, theirs))
    for first, second in zip(np.sort(ours.T), np.sort(theirs.T), strict=True):
        both = np.concatenate([first, second])
        below = (np.searchsorted(one, both, "right") / len(one) for one in (first, second))
        assert abs(np.subtract(*below)).max() < 2.2 * np.sqrt(1 / len(first) + 1 / len(second))


def window_of(is_inside):
    rows, columns = (np.flatnonzero(is_inside.any(axis=axis)) for axis in (1, 0))
    return (rows[0], columns[0], len(rows), len(columns)) if len(rows) else (0, 0, 0, 0)


@pytest.fixture(autouse=True)
def seeded():
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def photos(data):
    return sorted((data / "coco/val2017").glob("*.jpg"))


def test_timm_val_gives_timms_own_top_1(photos):
    if not hub.try_to_load_from_cache(MODEL, "model.safetensors"):
        pytest.skip(f"needs {MODEL} in the Hugging Face cache")
    weights = {"file": hub.try_to_load_from_cache(MODEL, "model.safetensors")}
    name = MODEL.removeprefix("timm/")
    model = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=weights).eval()
    config = timm.data.resolve_model_data_config(model)
    chosen = {name: config[name] for name in ("mean", "std", "crop_pct", "crop_mode")}
    chosen |= {"filter": config["interpolation"], "labels": False}
    [batch], _ = prepare("timm-val", photos[0].parent, set=chosen)
    transform = timm.data.create_transform(**config)
    theirs = torch.stack([transform(Image.open(path).convert("RGB")) for path in photos])
    assert abs(batch["image"] - theirs.numpy()).mean() < 0.3 / 255 / 0.224
    with torch.inference_mode():
        ours, expected = (model(one).argmax(1) for one in (torch.tensor(batch["image"]), theirs))
    assert len(ours) == 50
    assert ours.tolist() == expected.tolist()


@pytest.mark.parametrize("crop_mode", ["center", "squash"])
def test_with_pillows_filter_timm_val_is_exact(crop_mode, photos):
    chosen = {"size": 160, "crop_pct": 0.9, "crop_mode": crop_mode, "mean": 0.5, "std": 0.5}
    exact = chosen | {"filter": "pillow-bicubic", "labels": False}
    [batch], _ = prepare("timm-val", photos[0].parent, set=exact, limit=8)
    transform = timm.data.create_transform(chosen.pop("size"), interpolation="bicubic", **chosen)
    theirs = [transform(Image.open(path).convert("RGB")) for path in photos[:8]]
    np.testing.assert_allclose(batch["image"], np.stack(theirs), atol=1e-6)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("magnitude", [2, 9])
@pytest.mark.parametrize("name", NAMES)
def test_each_change_of_rand_augment_is_timms(name, magnitude, sign, photos):
    settings = {"img_mean": FILL, "interpolation": Image.BILINEAR}
    theirs = timm.data.auto_augment.AugmentOp(name, 1, magnitude, settings)
    # Pillow's matrices run from the result to the source, so its shears and shifts are opposite.
    our_sign = -sign if name.startswith("Translate") else sign
    draws = Replay(
        integers=[[one for one in CHANGES if one != "identity"].index(NAMES[name])],
        normal=[magnitude],
        random=[0, 0.2 if our_sign < 0 else 0.8],
    )
    photo = Image.open(photos[3]).convert("RGB").resize((224, 192)).point(lambda v: 20 + v * 0.8)
    ours = t.RandAugment(count=1)(t.Sample("", np.asarray(photo)), draws).image
    with mock.patch("random.random", return_value=0.8 if sign < 0 else 0.2):
        difference = abs(ours.astype(int) - theirs(photo))
    if name.startswith(("Rotate", "Shear", "Translate")):
        assert difference.mean() < 1
    else:
        assert difference.max() <= (2 if name.startswith(("Color", "Sharp")) else "Incr" in name)


def test_rand_augment_draws_as_timms_does():
    ours, theirs, count = defaultdict(list), defaultdict(list), 15_000
    policy = timm.data.auto_augment.rand_augment_transform("rand-m9-mstd0.5-inc1", {})

    def recorder(found, name):
        def record(image, amount=0, *_, **__):
            found[name].append(amount)
            return image

        return record

    for operation in policy.ops:
        operation.aug_fn = recorder(theirs, NAMES[operation.name])
    pixel, rng = t.Sample("", np.zeros((1, 1, 3), np.uint8)), np.random.default_rng(0)
    with mock.patch.dict(CHANGES, {name: recorder(ours, name) for name in CHANGES}):
        for _ in range(count):
            policy(None), t.RandAugment()(pixel, rng)
    assert ours.keys() == theirs.keys()
    for name in ours:
        assert len(ours[name]) == pytest.approx(len(theirs[name]), rel=0.17)
        assert_same_distribution(ours[name], theirs[name])


def test_the_crop_draws_as_timms_does():
    photo, rng = Image.new("RGB", (200, 90)), np.random.default_rng(0)
    draw = timm.data.RandomResizedCropAndInterpolation.get_params
    theirs = [draw(photo, (0.08, 1), (3 / 4, 4 / 3)) for _ in range(3000)]
    ours = [t.RandomResizedCrop()._draw_window(90, 200, rng) for _ in range(3000)]
    assert_same_distribution(ours, theirs)


def test_random_erasing_draws_as_timms_does():
    eraser = timm.data.random_erasing.RandomErasing(0.6, mode="pixel", device="cpu")
    theirs = [eraser(torch.full((3, 40, 60), 9.0)).numpy() for _ in range(3000)]
    white, rng = t.Sample("", np.full((40, 60, 3), 255, np.uint8)), np.random.default_rng(0)
    ours = [t.RandomErasing(0.6)(white, rng).image for _ in range(3000)]
    assert_same_distribution(
        [window_of((image != 255).any(axis=2)) for image in ours],
        [window_of(image[0] != 9) for image in theirs],
    )
    noise = np.concatenate([image[(image != 255).any(axis=2)] for image in ours[:30]])
    reachable = np.clip(rng.normal(size=noise.shape), -MEAN / STD, (1 - MEAN) / STD)
    assert_same_distribution(noise, np.rint((reachable * STD + MEAN) * 255))


def mixed_by_us(operation, images, rng):
    own, other = (t.Sample("k", image, label=label) for label, image in enumerate(images))
    mixed = operation(own.replace(partners=(other,)), rng)
    context = t.Context(classes="abcde")
    return mixed.image, Classification(smoothing=0.1)([mixed], context)["label"][0]


def mixed_by_timm(images, **alphas):
    mixup = timm.data.Mixup(**{"mixup_alpha": 0, **alphas}, label_smoothing=0.1, num_classes=5)
    batch, labels = mixup(torch.tensor(np.float32(images)).permute(0, 3, 1, 2), torch.arange(2))
    return batch[0].permute(1, 2, 0).numpy(), labels[0].numpy()


@pytest.mark.parametrize("weight", [0.125, 0.6])
def test_mixup_and_cutmix_are_timms_for_the_same_draws(weight):
    images = np.random.default_rng(0).integers(0, 256, (2, 41, 60, 3), np.uint8)
    with mock.patch("numpy.random.beta", return_value=weight):
        blended = mixed_by_timm(images, mixup_alpha=1)
        with mock.patch("numpy.random.randint", side_effect=[30, 7]):
            cut = mixed_by_timm(images, cutmix_alpha=1)
    image, label = mixed_by_us(t.Mixup(), images, Replay(beta=[weight]))
    np.testing.assert_allclose(image, blended[0], atol=1.5)
    np.testing.assert_allclose(label, blended[1], atol=1 / 512)
    image, label = mixed_by_us(t.CutMix(), images, Replay(beta=[weight], integers=[30, 7]))
    np.testing.assert_array_equal(image, cut[0])
    np.testing.assert_allclose(label, cut[1], atol=1e-6)


def test_the_choice_of_mixup_or_cutmix_draws_as_timms_does():
    images = np.stack([np.full((30, 40, 3), level, np.uint8) for level in (0, 255)])
    choice, rng = t.OneOf([t.Mixup(0.8), t.CutMix(1)], p=0.8), np.random.default_rng(0)
    ours = [mixed_by_us(choice, images, rng) for _ in range(3000)]
    theirs = [mixed_by_timm(images, mixup_alpha=0.8, cutmix_alpha=1, prob=0.8) for _ in range(3000)]
    assert_same_distribution(
        *(
            [(label[0], *window_of(image[..., 0] > 254.5)) for image, label in one]
            for one in (ours, theirs)
        )
    )


def test_label_smoothing_of_several_labels_is_timms():
    samples = [t.Sample("k", np.zeros((1, 1, 3), np.uint8), labels=one) for one in ((0, 2), ())]
    ours = Classification(smoothing=0.2)(samples, t.Context("abc", is_multi_label=True))["label"]
    hard = torch.tensor([[1, 0, 1], [0, 0, 0]])
    theirs = timm.data.mixup.mixup_target(hard, 3, smoothing=0.2, multi_label=True)
    np.testing.assert_allclose(ours, theirs, atol=1e-7)
