import random
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageFilter

from beam_prep import Job
from beam_prep.transforms import RandomEnhance, Sample, apply
from beam_prep.transforms._kernels.colours import blur
from tests.support.draws import Replay
from tests.support.originals import DanetSteps
from tests.support.running import prepare

STD = np.array([0.229, 0.224, 0.225])[:, None, None]


@pytest.fixture(scope="module")
def lists(data, originals, tmp_path_factory):
    """DANet's layout over three real frames, in an order that is not sorted."""
    root = tmp_path_factory.mktemp("danet") / "cityscapes"
    root.mkdir()
    images, labels = [], []
    for number in (2, 0, 1):
        stem = f"train/aachen/aachen_00000{number}_000019"
        images.append(root / f"{number}.png")
        images[-1].symlink_to(data / f"cityscapes/leftImg8bit/{stem}_leftImg8bit.png")
        ids = np.array(Image.open(data / f"cityscapes/gtFine/{stem}_gtFine_labelIds.png"))
        labels.append(root / f"{number}_labelTrainIds.png")
        Image.fromarray(originals.ocrnet_bins().convert_label(ids)).save(labels[-1])
    for split in ("val", "test"):
        for kind, files in (("Images", images), ("Labels", labels)):
            (root / f"{split}{kind}.txt").write_text("\n".join(path.name for path in files))
    return SimpleNamespace(root=root, images=images, labels=labels)


@pytest.mark.parametrize(("base", "crop"), [(1024, 768), (601, 480), (1100, 257)])
def test_val_is_byte_identical(originals, lists, base, crop):
    steps = DanetSteps(lists.images, lists.labels, base, crop)
    theirs = list(originals.danet_reader(steps).cityscapes_val()())
    [batch], _ = prepare(
        "danet-val", lists.root.parent, batch_size=3, set={"base_size": base, "crop_size": crop}
    )
    for field, expected in zip(
        ("image", "label"), map(np.stack, zip(*theirs, strict=True)), strict=True
    ):
        np.testing.assert_array_equal(batch[field], expected, strict=True)


def test_test_is_byte_identical(originals, lists):
    theirs = originals.danet_reader(DanetSteps(lists.images, lists.labels)).cityscapes_test()()
    batches, _ = prepare("danet-test", lists.root)
    for batch, (image, label_path) in zip(batches, theirs, strict=True):
        np.testing.assert_array_equal(batch["image"][0], np.asarray(image), strict=True)
        assert str(lists.root / batch["label_path"][0]) == label_path


def test_label_ids_map_to_the_published_train_ids(data):
    [batch], _ = prepare("ocrnet", data / "cityscapes_small")
    [published] = (data / "cityscapes_small").rglob("*_labelTrainIds.png")
    # The two published masks were shrunk apart, and differ along some borders.
    assert (batch["label"][0] == np.asarray(Image.open(published))).mean() > 0.997


@pytest.mark.parametrize(
    ("base", "crop", "seeds"), [(1024, 768, range(6)), (200, 301, range(6, 14))]
)
def test_train_agrees_given_the_same_draws(originals, lists, base, crop, seeds):
    recipe = Job("danet-train", input=lists.root, set={"base_size": base, "crop_size": crop}).recipe
    paths = lists.images[0], lists.labels[0]
    sample = Sample("frame", *(np.asarray(Image.open(path)) for path in paths))
    for seed in seeds:
        source, replay = random.Random(seed), Replay()
        draws = SimpleNamespace(
            randint=lambda *ends, s=source, r=replay: r.record("integers", s.randint(*ends)),
            uniform=lambda *ends, s=source, r=replay: r.record("uniform", s.uniform(*ends)),
            # The original acts above a threshold, and we below its complement.
            random=lambda s=source, r=replay: 1 - r.record("random", s.random()),
        )
        steps = DanetSteps([], [], base, crop, draws, draws)
        image, label = originals.danet_reader(steps).mapper_train((*paths, steps))

        ours = apply(recipe.operations, sample, replay)

        assert replay.is_used_up()
        np.testing.assert_array_equal(ours.mask, label)
        assert (abs(recipe.tensor.stack([ours.image])[0] - image) * STD * 255).mean() < 0.5


def test_train_draws_every_scale_from_three_quarters_to_twice_the_base():
    crop = Job("danet-train", input=".", set={"base_size": 8, "crop_size": 40}).recipe.operations[1]
    sample = Sample("square", np.zeros((8, 8, 3), np.uint8), np.zeros((8, 8), np.uint8))
    rng = np.random.default_rng(0)
    sides = {int((crop(sample, rng).mask == 0).any(axis=0).sum()) for _ in range(300)}
    assert sides == set(range(6, 17))


@pytest.mark.parametrize("radius", [0, 0.1, 0.3, 0.6, 1, 2, 5])
def test_blur_stays_within_half_a_grey_level_of_pillow(lists, radius):
    picture = Image.open(lists.images[0]).crop((800, 300, 1200, 700))
    theirs = np.asarray(picture.filter(ImageFilter.GaussianBlur(radius)), int)
    assert abs(blur(np.asarray(picture), radius) - theirs).mean() < 0.5


@pytest.mark.parametrize("factor", [0.75, 0.9, 1.25])
def test_enhancing_stays_within_half_a_grey_level_of_pillow(lists, factor):
    picture = Image.open(lists.images[0]).crop((800, 300, 1200, 700))
    enhance = RandomEnhance(1, (factor, factor))
    ours = enhance(Sample("", np.asarray(picture)), np.random.default_rng(0)).image
    for name in ("Brightness", "Color", "Contrast", "Sharpness"):
        picture = getattr(ImageEnhance, name)(picture).enhance(factor)
    assert abs(ours - np.asarray(picture, int)).mean() < 0.5
