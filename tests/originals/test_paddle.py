from itertools import islice, pairwise

import cv2
import numpy as np
import pytest

from beam_prep import Job
from beam_prep._batching.serial import plan_batches
from beam_prep._dataset.in_process import references_of
from beam_prep._samples.batch_decoder import decode
from beam_prep._samples.batches import encode
from beam_prep.transforms import RandomBatchSize, RandomIouCrop, Resize, apply
from beam_prep.transforms._operations.cropping import crop_to_window
from tests.originals import paddle_operators as paddle
from tests.support.draws import Replay
from tests.support.running import prepare

COUNT = 8
SETS = {"coco": ("val", paddle.coco_records), "voc_bccd": ("test", paddle.voc_records)}
FLOATS = {"image", "im_info", "im_shape", "gt_bbox", "gt_score"}


def rcnn(record):
    paddle.normalise(record, paddle.IMAGENET)
    paddle.resize_short_side(record)


def ssd(record):
    paddle.normalise_boxes(record)
    paddle.ssd_picture(record)


def yolo(record):
    paddle.stretch(record, 608, cv2.INTER_CUBIC)
    paddle.normalise(record, paddle.IMAGENET)


FIXED_CHAINS = {
    "rcnn-eval": (rcnn, "ArrangeEvalRCNN", "im_info im_id im_shape gt_bbox gt_class difficult"),
    "rcnn-test": (
        lambda r: paddle.normalise(r, paddle.IMAGENET),
        "ArrangeTestRCNN",
        "im_info im_id im_shape",
    ),
    "ssd-eval": (ssd, "ArrangeEvalSSD", "im_shape im_id gt_bbox gt_class difficult"),
    "ssd-test": (paddle.ssd_picture, "ArrangeTestSSD", "im_id im_shape"),
    "paddle-yolo-eval": (yolo, "ArrangeEvalYOLO", "im_shape im_id gt_bbox gt_class difficult"),
    "paddle-yolo-test": (yolo, "ArrangeTestYOLO", "im_shape im_id"),
}


def assert_fields(ours, record, arrange, names, tolerance=0, level=None):
    """With `level`, the size of one grey level, returns the images' mean distance in those."""
    paddle.channels_first(record)
    theirs = dict(zip(["image", *names.split()], arrange(record), strict=True))
    assert [name for name in ours if name != "key"] == list(theirs)
    for name, expected in theirs.items():
        if name == "gt_masks":
            for outline, their_outline in zip(ours[name][0], expected, strict=True):
                for polygon, their_polygon in zip(outline, their_outline, strict=True):
                    np.testing.assert_allclose(polygon, their_polygon, atol=1e-4)
            continue
        is_float = name in FLOATS and not (name == "im_shape" and "YOLO" in type(arrange).__name__)
        expected = expected.astype(np.float32 if is_float else np.int32)
        atol = tolerance if name in ("gt_bbox", "gt_score") else 0
        if name == "image" and level:
            assert (ours[name][0].shape, ours[name].dtype) == (expected.shape, expected.dtype)
        elif name == "image":
            np.testing.assert_array_equal(ours[name][0], expected, strict=True)
        else:
            np.testing.assert_allclose(ours[name][0], expected, 0, atol, err_msg=name, strict=True)
    return level and abs(ours["image"][0] - theirs["image"]).mean() / level


@pytest.mark.parametrize("dataset", SETS)
@pytest.mark.parametrize("recipe", FIXED_CHAINS)
def test_eval_and_test_chains_are_identical(originals, data, recipe, dataset):
    (chain, arrangement, names), (split, records) = FIXED_CHAINS[recipe], SETS[dataset]
    arrange = getattr(originals.ppdet_arrange(), arrangement)()
    batches, _ = prepare(recipe, data / dataset, split=split, batch_size=1, limit=COUNT)
    expected = islice(records(data / dataset, background="yolo" not in recipe), COUNT)
    for ours, record in zip(batches, expected, strict=True):
        chain(record)
        assert_fields(ours, record, arrange, names)


class Training:
    """Our decoded samples beside the original's records, for those with a box."""

    def __init__(self, recipe, data, dataset, **parameters):
        split, records = SETS[dataset]
        self.job = Job(
            recipe,
            input=data / dataset,
            split=split,
            batch_size=1,
            shuffle=False,
            limit=COUNT,
            set=parameters,
        )
        batches = [
            decode(b, self.job.recipe) for b in plan_batches(self.job, references_of(self.job))
        ]
        self.batches = [batch for batch in batches if len(batch.samples[0].objects)]
        listed = islice(records(data / dataset, background="yolo" not in recipe), COUNT)
        self.records = [record for record in listed if len(record["gt_bbox"])]

    def run(self, batch, sample, replay, window=None, size=None):
        def fixed(operation):
            if isinstance(operation, RandomIouCrop):
                return lambda one, _: crop_to_window(one, window)
            return (
                Resize(size, filter=operation.filter)
                if isinstance(operation, RandomBatchSize)
                else operation
            )

        finished = apply(map(fixed, self.job.recipe.operations), sample, replay)
        assert replay.is_used_up()
        return encode(batch.replace(samples=[finished]), self.job.recipe, self.job.settings).fields


@pytest.mark.parametrize(("dataset", "masks"), [("coco", True), ("voc_bccd", False)])
def test_rcnn_training(originals, data, dataset, masks):
    training = Training("rcnn-train", data, dataset, masks=masks)
    arrange = originals.ppdet_arrange().ArrangeRCNN(masks)
    for number, (batch, record) in enumerate(zip(training.batches, training.records, strict=True)):
        if number % 2:
            paddle.flip_pixels(record)
        rcnn(record)
        ours = training.run(batch, batch.samples[0], Replay(random=[0.2 if number % 2 else 0.8]))
        names = "im_info im_id gt_bbox gt_class is_crowd" + " gt_masks" * masks
        assert_fields(ours, record, arrange, names, tolerance=1e-4)


@pytest.mark.parametrize("dataset", SETS)
def test_ssd_training(originals, data, dataset):
    training, rng = Training("ssd-train", data, dataset), np.random.default_rng(1)
    for batch, record in zip(training.batches, training.records, strict=True):
        replay = Replay()
        paddle.normalise_boxes(record)
        paddle.distort(record, rng, replay, ordered=True)
        paddle.expand(record, rng, replay, 127.5)
        window = paddle.crop(record, rng)
        paddle.ssd_picture(record, paddle.coin(rng, replay))
        ours = training.run(batch, batch.samples[0], replay, window)
        arrange = originals.ppdet_arrange().ArrangeSSD()
        assert assert_fields(ours, record, arrange, "gt_bbox gt_class", 1e-6, level=1 / 127.5) < 1


@pytest.mark.parametrize("dataset", SETS)
def test_yolo_training(originals, data, dataset):
    training, rng = Training("paddle-yolo-train", data, dataset), np.random.default_rng(2)
    pairs = pairwise(zip(training.batches, training.records, strict=True))
    for number, ((batch, record), (other_batch, other)) in enumerate(pairs):
        replay, size = Replay(), 320 + 32 * number
        paddle.mixup(record, other, rng, replay)
        paddle.normalise_boxes(record)
        paddle.distort(record, rng, replay, ordered=False)
        paddle.expand(record, rng, replay, (123.675, 116.28, 103.53))
        window = paddle.crop(record, rng)
        paddle.stretch(record, 608, paddle.FILTERS[replay.record("integers", number % 5)])
        if paddle.coin(rng, replay):
            paddle.flip_normalised(record)
        paddle.normalise(record, paddle.IMAGENET)
        paddle.stretch(record, size, cv2.INTER_NEAREST)
        sample = batch.samples[0].replace(partners=(other_batch.samples[0],))
        ours = training.run(batch, sample, replay, window, size)
        arrange = originals.ppdet_arrange().ArrangeYOLO()
        names = "gt_bbox gt_class gt_score"
        assert assert_fields(ours, record, arrange, names, 1e-6, level=1 / 255 / 0.229) < 1


def test_the_crop_samplers_have_the_same_distribution():
    boxes, rng = np.array([[0.1, 0.2, 0.6, 0.7], [0.7, 0.7, 0.8, 0.9]]), np.random.default_rng(0)
    ours = [RandomIouCrop()._draw_windows(boxes, rng) for _ in range(600)]
    theirs = [paddle.sample_windows(boxes.tolist(), rng) for _ in range(600)]
    assert np.mean([*map(len, ours)]) == pytest.approx(np.mean([*map(len, theirs)]), abs=0.12)
    for statistic in (np.mean, np.std):
        corners = (statistic(np.vstack(windows), axis=0) for windows in (ours, theirs))
        np.testing.assert_allclose(*corners, atol=0.015)


def test_batches_are_padded_to_the_stride(data):
    options = {"split": "val", "limit": 3, "set": {"pad_to": 32}}
    [batch], _ = prepare("rcnn-eval", data / "coco", batch_size=3, **options)
    records = list(islice(paddle.coco_records(data / "coco", 1), 3))
    for record in records:
        rcnn(record)
    sides = np.max([record["image"].shape[:2] for record in records], axis=0)
    height, width = np.ceil(sides / 32).astype(int) * 32
    for image, info, record in zip(batch["image"], batch["im_info"], records, strict=True):
        h, w = record["image"].shape[:2]
        padded = np.pad(record["image"], ((0, height - h), (0, width - w), (0, 0)))
        np.testing.assert_array_equal(image, padded.transpose(2, 0, 1))
        assert info.tolist() == [height, width, record["im_info"][2]]
