"""`letterbox-val`, and the mixing in `mosaic-train`, beside Ultralytics' own."""

from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from PIL import Image

from beam_prep import transforms as t
from tests.support import datasets
from tests.support.draws import Replay
from tests.support.running import prepare

augment = pytest.importorskip("ultralytics.data.augment")
Instances = pytest.importorskip("ultralytics.utils.instance").Instances

OWN = [[10, 10, 50, 50], [70, 60, 95, 90]]
OTHER = [[5, 5, 45, 45], [40, 40, 66, 66], [5, 70, 25, 95]]


def outlines(boxes):
    return np.float32(boxes)[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)


def ours(boxes, seed):
    objects = t.Objects.of(boxes, seed, segments=[(one,) for one in outlines(boxes)])
    return t.Sample("", datasets.picture(100, 100, seed), objects=objects)


def theirs(boxes, seed):
    instances = Instances(np.float32(boxes), outlines(boxes), None, "xyxy", normalized=False)
    classes = np.full((len(boxes), 1), seed)
    return {"img": datasets.picture(100, 100, seed), "cls": classes, "instances": instances}


def mixed_by(form, **options):
    dataset = mock.MagicMock(SimpleNamespace(__len__=0, get_image_and_label=0))
    dataset.get_image_and_label.return_value = theirs(OTHER, 1)
    operation = form(dataset, p=1, **options)
    operation.get_indexes = lambda: 0
    return operation(theirs(OWN, 0))


@pytest.mark.parametrize("size", [640, 416])
def test_letterbox_val_gives_ultralytics_pixels(size, data):
    batches, _ = prepare("letterbox-val", data / "coco", set={"size": size, "dtype": "uint8"})
    pairs = [pair for batch in batches for pair in zip(batch["key"], batch["image"], strict=True)]
    assert len(pairs) == 50
    for key, image in pairs:
        photo = np.asarray(Image.open(data / "coco/val2017" / key).convert("RGB"))
        expected = augment.LetterBox((size, size))(image=photo)
        np.testing.assert_array_equal(image.transpose(1, 2, 0), expected)


def test_mixup_is_ultralytics_for_the_same_weight():
    with mock.patch("numpy.random.beta", return_value=0.45) as beta:
        expected = mixed_by(augment.MixUp)
    assert beta.call_args.args == (32, 32)
    mixed = t.Mixup(32)(ours(OWN, 0).replace(partners=(ours(OTHER, 1),)), Replay(beta=[0.45]))
    np.testing.assert_allclose(mixed.image, expected["img"], atol=1)
    np.testing.assert_array_equal(mixed.objects.boxes, expected["instances"].bboxes)


def test_copy_paste_takes_ultralytics_candidates_and_pixels():
    expected = mixed_by(augment.CopyPaste, mode="mixup")
    every_candidate = SimpleNamespace(integers=lambda count, size: np.arange(count))
    sample = ours(OWN, 0).replace(partners=(ours(OTHER, 1),))
    mixed = t.CopyPaste(max_overlap=0.3)(sample, every_candidate)
    assert mixed.objects.classes.tolist() == expected["cls"].ravel().tolist() == [0, 0, 1, 1]
    assert sorted(mixed.objects.boxes.tolist()) == sorted(expected["instances"].bboxes.tolist())
    # OpenCV also fills the pixels that a polygon's right and lower edges only touch.
    rows, columns = np.nonzero((mixed.image != expected["img"]).any(axis=2))
    assert (np.isin(rows, (66, 95)) | np.isin(columns, (66, 25))).all()


def test_copy_paste_draws_its_subset_as_torchvisions_reference_does():
    """That is as many draws as there are objects, with replacement."""
    sample, rng = ours(OWN[1:], 0).replace(partners=(ours(OTHER, 1),)), np.random.default_rng(0)
    counts = [t.CopyPaste()(sample, rng).objects.classes.sum() for _ in range(900)]
    np.testing.assert_allclose(np.bincount(counts) / 900, [0, 3 / 27, 18 / 27, 6 / 27], atol=0.05)
