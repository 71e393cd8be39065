"""Mixed samples: each class has its own colour, so the pixels say what the labels must be."""

import numpy as np
import pytest

import beam_prep
from beam_prep import transforms as t
from beam_prep._reports.captions import caption
from beam_prep._reports.first_samples import first_samples
from beam_prep.transforms._kernels.segments import segment_bitmap
from tests.support import datasets
from tests.support.comparing import assert_equal
from tests.support.draws import Replay
from tests.support.running import prepare, write
from tests.transforms.test_alignment import bounds, painted
from tests.transforms.test_model_fields import own_recipe

TAGS = "tests.transforms.test_mixing:tagged"
BLACK = [0, 0, 0]
MOSAIC = [
    {"mosaic": {"size": 64, "fill": BLACK}},
    {"random_affine": {"size": 64, "degrees": 30, "fill": BLACK}},
]
RESIZE = {"resize": {"size": 64}}
CROP = {"random_resized_crop": {"size": 64, "scale": [0.3, 1]}}


@pytest.fixture(scope="module")
def colours(tmp_path_factory):
    root = tmp_path_factory.mktemp("colours")
    for number in range(21):
        pixels = np.zeros((40 + number, 70 - number, 3), np.uint8)
        pixels[..., number % 3] = 255
        datasets.save(root / "abc"[number % 3] / f"{number}.png", pixels)
    return root


@pytest.mark.parametrize(
    "operations",
    [
        [RESIZE, "mixup"],
        ["mixup", RESIZE],
        [RESIZE, "cutmix"],
        ["cutmix", "random_flip", CROP],
        MOSAIC,
        [*MOSAIC, "cutmix", {"mixup": {"p": 0.5}}, CROP],
        [{"one_of": [[*MOSAIC, "mixup"], [RESIZE, "cutmix"]]}],
    ],
    ids=str,
)
def test_the_label_is_weighted_as_the_pixels_are(operations, colours, tmp_path):
    recipe = own_recipe(tmp_path, operations, "classification", image={"dtype": "uint8"})
    options = {"input": colours, "batch_size": 5, "shuffle": True}
    batches, _ = prepare(recipe, **options)
    assert_equal(list(beam_prep.load(recipe, workers=0, **options)), batches)
    labels = np.concatenate([batch["label"] for batch in batches])
    levels = np.concatenate([batch["image"] for batch in batches]).mean(axis=(2, 3))
    assert (labels.dtype, labels.shape) == (np.float32, (21, 3))
    assert (labels.max(axis=1) < 0.9).sum() > 3
    np.testing.assert_allclose(labels, levels / levels.sum(axis=1, keepdims=True), atol=0.025)


def test_the_label_keeps_its_form_once_mixing_has_ended(colours):
    chosen = {"size": 8, "mixup_epochs": 1, "smoothing": 0.3}
    batches, _ = prepare(
        "timm-train", colours, batch_size=22, remainder="pad", epochs=2, set=chosen
    )
    mixed, plain = (batch["label"] for batch in batches)
    np.testing.assert_allclose(mixed.sum(axis=1), [1] * 21 + [0], atol=1e-6)
    assert (mixed.max(axis=1) < 0.7).sum() > 3
    classes = ["abc".index(key[0]) for key in batches[1]["key"][:21]]
    np.testing.assert_allclose(plain[:21], np.eye(3)[classes] * 0.7 + 0.1, atol=1e-6)


def test_a_batch_that_is_its_own_pool_decodes_and_augments_each_image_once(tmp_path, decodings):
    root = datasets.class_folders(tmp_path, 32)
    prepare("timm-train", root, batch_size=16, shards=1, set={"size": 16})
    assert len(decodings) == 32


def test_a_preview_shows_the_samples_and_weights_of_the_run(colours):
    options = {"input": colours, "batch_size": 4, "set": {"size": 16, "dtype": "uint8"}}
    [batch, *_], _ = prepare("timm-train", **options)
    pairs = first_samples(beam_prep.Job("timm-train", **options), 3).pairs
    for pair, image, label in zip(pairs, batch["image"], batch["label"], strict=False):
        np.testing.assert_array_equal(pair.after.image, image.transpose(1, 2, 0))
        weights = [pair.after.label_weights.get(number, 0) for number in range(3)]
        np.testing.assert_allclose(np.multiply(weights, 0.9) + 0.1 / 3, label, atol=1e-4)
        assert pair.remarks[0].startswith("mixed with")
    scene = t.Scene("", None, label_weights={0: 0.25, 2: 0.75})
    assert caption(scene, "abc").endswith("c 75%, a 25%")


def tagged(request):
    references = [
        beam_prep.Reference(name, request.file(name), labels=labels)
        for name, labels in {"a/0.png": (0, 2), "b/1.png": (), "c/2.png": (1,)}.items()
    ]
    return beam_prep.Listing(references, classes="xyz", labels=["label"], is_multi_label=True)


@pytest.mark.parametrize("recipe", ["classify-train", "classify-val", "timm-val"])
def test_a_multi_label_dataset_gives_a_row_of_ones_and_zeros(recipe, colours, tmp_path):
    options = {"source": TAGS, "shuffle": False, "batch_size": 3, "set": {"size": 8}}
    manifest = write(recipe, colours, tmp_path, **options)
    [batch] = beam_prep.read(tmp_path)
    assert_equal(batch["label"], np.float32([[1, 0, 1], [0, 0, 0], [0, 1, 0]]))
    assert manifest["fields"]["label"] == {"dtype": "float32", "shape": [3, 3], "nesting": 0}
    first = first_samples(beam_prep.Job(recipe, input=colours, **options), 1).pairs[0]
    assert [caption(one, "xyz")[-4:] for one in (first.before, first.after)] == ["x, z"] * 2


def test_several_labels_are_mixed_and_smoothed_one_by_one(colours, tmp_path):
    arrangement = {"classification": {"smoothing": 0.2}}
    recipe = own_recipe(tmp_path, [RESIZE, "cutmix"], arrangement)
    [batch], _ = prepare(recipe, colours, source=TAGS, batch_size=3)
    red, _, blue = batch["image"].mean(axis=(2, 3)).T
    np.testing.assert_allclose(batch["label"], np.stack([red, blue, red], 1) * 0.8 + 0.1, atol=1e-5)


def test_what_holds_one_label_refuses_several(colours, tmp_path):
    for arrangement in ("tf_classification", "text"):
        with pytest.raises(beam_prep.UsageError, match="so samples cannot be mixed"):
            beam_prep.Job(own_recipe(tmp_path, ["mixup"], arrangement))
    with pytest.raises(beam_prep.DataError, match="this dataset is multi-label"):
        prepare("tf-classification", colours, source=TAGS)
    with pytest.raises(beam_prep.DataError, match="no place for the weights"):
        prepare(own_recipe(tmp_path, ["cutmix"], "pack", defaults={"format": "parquet"}), colours)


def shape(box, number, *, outlined=True):
    """One object in the channel `number`, with a keypoint in each of two corners."""
    sample, (x1, y1, x2, y2) = painted((100, 100), box), box
    objects = t.Objects.of(
        [box],
        number,
        segments=list(sample.objects.segments[:1]) if outlined else None,
        keypoints=[[[x1 + 1, y1 + 1, 2], [x2 - 1, y2 - 1, 2]]],
        attributes=[{"name": number}],
    )
    return t.Sample("", np.roll(sample.image, number, 2), sample.mask * (number + 1), objects)


@pytest.mark.parametrize("outlined", [True, False])
@pytest.mark.parametrize("operation", [t.CutMix(), t.CopyPaste()], ids=["cutmix", "copy_paste"])
def test_boxes_masks_and_keypoints_are_those_that_show(operation, outlined):
    rng, changed = np.random.default_rng(0), 0
    for _ in range(60):
        (x, y, u, v), sides = rng.integers(0, 50, 4).tolist(), rng.integers(20, 50, 4).tolist()
        own = shape((x, y, x + sides[0], y + sides[1]), 0, outlined=outlined)
        other = shape((u, v, u + sides[2], v + sides[3]), 1, outlined=outlined)
        mixed = operation(own.replace(partners=(other,)), rng)
        objects = mixed.objects
        for number, before in enumerate((own, other)):
            shown = mixed.image[..., number] > 0
            np.testing.assert_array_equal(mixed.mask == number + 1, shown)
            if number not in objects.classes:
                assert shown.sum() <= (0 if outlined else 0.1) * before.mask.astype(bool).sum()
                continue
            row = objects.classes.tolist().index(number)
            np.testing.assert_array_equal(objects.boxes[row], bounds(shown))
            assert objects.attributes[row] == {"name": number}
            assert (
                not outlined or (segment_bitmap(objects.segments[row], (100, 100)) == shown).all()
            )
            for column, line, visibility in objects.keypoints[row].astype(int):
                assert visibility == 1 + shown[line, column]
            changed += (objects.boxes[row] != before.objects.boxes[0]).any()
    assert changed > 2


def test_the_mask_of_a_mixup_is_that_of_the_stronger_picture():
    own, other = shape((0, 0, 9, 9), 0), shape((20, 20, 40, 40), 1)
    for weight, stronger in ((0.7, own), (0.3, other)):
        mixed = t.Mixup()(own.replace(partners=(other,)), Replay(beta=[weight]))
        np.testing.assert_array_equal(mixed.mask, stronger.mask)


def test_copy_paste_reads_outlines_that_the_fields_do_not_need(made):
    plain, masked = (
        prepare("lsj-train", made.coco, set={"size": 64, "copy_paste": 1, "masks": masks})[0]
        for masks in (False, True)
    )
    assert_equal(plain, [{n: v for n, v in one.items() if n != "masks"} for one in masked])


def test_mosaic_epochs_ends_the_mosaic_the_mixup_and_the_pasting(made):
    chosen = {"size": 64, "mixup": 1, "copy_paste": 1, "mosaic_epochs": 1}
    batches, _ = prepare("mosaic-train", made.coco, batch_size=8, epochs=2, set=chosen)
    mixed, closed = (sum(map(len, batch["boxes"])) for batch in batches)
    assert closed <= 15 < 25 < mixed
