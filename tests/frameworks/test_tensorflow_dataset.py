import numpy as np
import pytest

import beam_prep
from tests.support.running import write

tf = pytest.importorskip("tensorflow")
dataset = pytest.importorskip("beam_prep.tensorflow").dataset

TRAIN = {"split": "train", "batch_size": 3}
RCNN = TRAIN | {"set": {"masks": True, "size": 70, "max_size": 100, "pad_to": 32}}
SSD = TRAIN | {"set": {"size": 40}, "remainder": "pad"}
MASKS = TRAIN | {"set": {"masks": True}}
CASES = {
    "dense": ("ctc-test", "text", {"batch_size": 16}),
    "dense gzip": ("ctc-test", "text", {"batch_size": 7, "compression": "gzip"}),
    "bin names": ("ocrnet", "masks", {"batch_size": 2, "set": {"aipp": True}}),
    "text bin": ("danet-test", "masks", {"split": "val", "batch_size": 4, "format": "bin"}),
    "polygons": ("rcnn-train", "boxes", RCNN | {"remainder": "pad"}),
    "polygons bin": ("rcnn-train", "boxes", RCNN | {"format": "bin", "remainder": "pad"}),
    "png": ("ssd-eval", "boxes", SSD | {"store_images": "png", "format": "bin"}),
    "jpeg": ("ssd-eval", "boxes", SSD | {"store_images": "jpeg"}),
    "uint8 zoomed": ("rcnn-train", "boxes", RCNN | {"store_images": "uint8"}),
    "samples": ("tf-detection", "boxes", MASKS),
    "samples gzip": ("tf-detection", "boxes", MASKS | {"compression": "gzip"}),
    "pack": ("pack", "masks", {"split": "val", "batch_size": 4}),
    "jpeg gzip": ("ssd-eval", "boxes", SSD | {"store_images": "jpeg", "compression": "gzip"}),
    "png records": ("ssd-eval", "boxes", SSD | {"store_images": "png"}),
    "bitmaps": ("detect-val", "boxes", TRAIN | {"set": {"masks": True, "size": 40}}),
    "unstacked": ("torchvision-train", "boxes", MASKS),
    "unstacked png": ("torchvision-val", "boxes", TRAIN | {"store_images": "png"}),
    "samples bin": ("tf-detection", "boxes", MASKS | {"format": "bin"}),
}


def assert_same(tensor, expected, tolerance):
    if isinstance(expected, list):
        assert tensor.shape[0] == len(expected)
        for position, one in enumerate(expected):
            assert_same(tensor[position], one, tolerance)
    elif isinstance(expected, str | bytes):
        assert tensor.numpy() == (expected.encode() if isinstance(expected, str) else expected)
    elif isinstance(tensor, tf.RaggedTensor):
        dense = tensor.to_tensor(shape=None if len(expected) else expected.shape)
        assert tf.size(tensor) == expected.size
        assert_same(dense, expected, tolerance)
    else:
        np.testing.assert_allclose(tensor.numpy(), expected, rtol=0, atol=tolerance, strict=True)


@pytest.mark.parametrize("case", CASES)
def test_batches_equal_those_of_read(case, inputs, tmp_path):
    recipe, kind, options = CASES[case]
    write(recipe, inputs[kind], tmp_path, **options)
    for batch, expected in zip(dataset(tmp_path), beam_prep.read(tmp_path), strict=True):
        assert batch.keys() == expected.keys()
        for name in expected:
            assert_same(batch[name], expected[name], 1e-4 if "zoomed" in case else 0)


@pytest.mark.parametrize("case", ["dense", "polygons", "samples", "bitmaps"])
def test_a_loader_gives_its_own_batches(case, inputs):
    recipe, kind, options = CASES[case]
    with beam_prep.load(recipe, input=inputs[kind], workers=1, **options) as loader:
        batches = dataset(loader, epoch=3, start_step=1)
        assert batches.cardinality() == len(loader) - 1
        for batch, expected in zip(list(batches), loader.epoch(3, start_step=1), strict=True):
            assert batch.keys() == expected.keys()
            for name in expected:
                assert_same(batch[name], expected[name], 0)


def test_each_pass_over_a_loader_is_the_next_epoch(inputs):
    loader = beam_prep.load("ctc-train", input=inputs["text"], batch_size=20, workers=0)
    passes = [batch["key"] for batch in dataset(loader).repeat(2)]
    for keys, expected in zip(passes, [*loader.epoch(0), *loader.epoch(1)], strict=True):
        assert_same(keys, expected["key"], 0)


@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}, {"format": "bin"}])
def test_order_equals_that_of_read(options, inputs, tmp_path):
    write("ctc-train", inputs["text"], tmp_path, batch_size=3, epochs=2, replicas=2, **options)
    for choice in (
        {"rank": 1, "world_size": 2, "epoch": 3, "shuffle": True, "seed": 5},
        {"rank": 2, "world_size": 4, "start_step": 1},
        {"start_step": 1000},
    ):
        batches = dataset(tmp_path, **choice)
        keys = [[key.decode() for key in batch["key"].numpy()] for batch in batches]
        assert keys == [batch["key"] for batch in beam_prep.read(tmp_path, **choice)]
        assert batches.cardinality() == len(keys)
    assert batches.element_spec["images"] == tf.TensorSpec([3, 3, 32, 100], tf.float32)
    assert (b"PyFunc" in batches._as_serialized_graph().numpy()) == bool(options)


@pytest.mark.parametrize(
    ("recipe", "options", "files"),
    [
        ("ctc-test", {}, "*.tfrecord"),
        ("ctc-test", {"compression": "gzip"}, "*.gz"),
        ("ctc-test", {"format": "bin"}, "images/*.bin"),
        ("pack", {}, "*.tar"),
        ("pack", {"format": "tfrecord"}, "*.tfrecord"),
        ("pack", {"format": "parquet"}, "data/*.parquet"),
    ],
)
def test_a_flipped_bit_is_raised_wherever_read_raises_it(recipe, options, files, inputs, tmp_path):
    write(recipe, inputs["text"], tmp_path, batch_size=8, limit=8, shards=1, **options)
    [path] = tmp_path.glob(files)
    sound, raised = path.read_bytes(), 0
    for offset in np.random.default_rng(0).integers(len(sound), size=10):
        path.write_bytes(sound[:offset] + bytes([sound[offset] ^ 4]) + sound[offset + 1 :])
        try:
            [expected] = beam_prep.read(tmp_path)
        except beam_prep.DataError:
            raised += 1
            with pytest.raises(tf.errors.OpError, match=r"damaged|corrupted"):
                list(dataset(tmp_path))
        else:  # The bit was in a tar's padding, say.
            [batch] = dataset(tmp_path)
            for name in expected:
                assert_same(batch[name], expected[name], 0)
    assert raised


def test_a_cut_file_and_mistakes_are_raised_at_once(inputs, tmp_path):
    write("ctc-test", inputs["text"], tmp_path, batch_size=8, shards=1)
    with pytest.raises(beam_prep.UsageError, match="rank"):
        dataset(tmp_path, rank=1)
    [shard] = tmp_path.glob("*.tfrecord")
    shard.write_bytes(shard.read_bytes()[:-1])
    with pytest.raises(beam_prep.DataError, match="damaged"):
        dataset(tmp_path)
