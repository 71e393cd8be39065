"""Bad samples, random access, and mistakes in the arguments."""

import pickle
import shutil

import numpy as np
import pytest
from PIL import Image

from beam_prep import DataError, UsageError, load
from tests.support.comparing import assert_equal
from tests.support.running import prepare

_OPTIONS = {"batch_size": 2, "set": {"size": 32}}


@pytest.fixture
def photos(made, tmp_path):
    return shutil.copytree(made.coco, tmp_path / "photos")


def spoil(photos, *numbers):
    for number in numbers:
        path = photos / f"train/{number:04d}.jpg"
        path.write_bytes(path.read_bytes()[:900])


def keys_of(batches):
    return [key for batch in batches for key in batch["key"]]


def test_a_bad_sample_is_named(photos):
    spoil(photos, 3)
    with pytest.raises(DataError, match=r"0003\.jpg.*--max-rejected"):
        list(load("ssd-train", input=photos, workers=1, **_OPTIONS))
    with pytest.raises(DataError, match=r"0003\.jpg"):
        load("ssd-train", input=photos, **_OPTIONS).samples[3]


def test_under_max_rejected_the_epochs_are_those_without_it(photos, made):
    spoil(photos, 6)
    (photos / "train/0007.jpg").unlink()
    with pytest.warns(UserWarning, match=r"(?s)0006\.jpg.*0007\.jpg"):
        loader = load("ssd-train", input=photos, workers=1, max_rejected=2, **_OPTIONS)
    assert [one["key"][-8:] for one in loader.skipped] == ["0006.jpg", "0007.jpg"]
    with loader:
        sound, _ = prepare("ssd-train", made.coco, exclude=["0006.jpg", "0007.jpg"], **_OPTIONS)
        assert_equal(list(loader), sound)
    with pytest.raises(DataError, match="2 of 8 samples are bad"):
        load("ssd-train", input=photos, workers=0, max_rejected=1, **_OPTIONS)


@pytest.mark.parametrize("recipe", ["ssd-train", "paddle-yolo-train", "mosaic-train"])
def test_a_sample_that_goes_bad_later_is_replaced(photos, recipe):
    loader = load(recipe, input=photos, workers=0, max_rejected=1, **_OPTIONS)
    before, lost = keys_of(loader.epoch(0)), loader.samples.keys[3]
    spoil(photos, 3)
    with pytest.warns(UserWarning, match=r"0003\.jpg.*takes its place"):
        after = keys_of(loader.epoch(0))
    assert [old for old, new in zip(before, after, strict=True) if old != new] == [lost]
    assert [one["key"] for one in loader.skipped] == [lost]
    spoil(photos, 4)
    with pytest.raises(DataError, match=r"max.rejected"):
        list(loader.epoch(0))


def test_start_step_reads_nothing_that_it_skips(photos):
    loader = load("ssd-eval", input=photos, split="train", workers=0, **_OPTIONS)
    spoil(photos, 0, 1, 2, 3)
    assert keys_of(loader.epoch(0, start_step=2)) == loader.samples.keys[4:]
    assert list(loader.epoch(0, start_step=4)) == []


@pytest.mark.filterwarnings("error")
def test_masks_without_outlines_are_not_empty_in_silence(made, tmp_path):
    options = {"batch_size": 1, "set": {"masks": True}}
    load("detect-train", input=made.coco, **options)
    (boxes := tmp_path / "train.txt").write_text("0000.jpg 2,2,20,20,0\n")
    (tmp_path / "classes.txt").write_text("cat\n")
    shutil.copy(made.coco / "train/0000.jpg", tmp_path)
    with pytest.raises(DataError, match="no polygons, so every mask would be empty"):
        load("detect-train", input=boxes, **options)


def test_random_access(made):
    loader = load("ssd-train", input=made.coco, **_OPTIONS)
    samples = pickle.loads(pickle.dumps(loader.samples))
    assert (len(samples), loader.classes) == (8, ["cat", "dog", "bird"])
    assert loader.class_ids == [1, 2, 5]
    for sample in (samples[5], samples[-3], samples[np.int64(5)], samples[samples.keys[5]]):
        assert_equal(sample.image, np.asarray(Image.open(made.coco / "train/0005.jpg")))
        assert (sample.image_id, len(sample.objects)) == (105, 3)
        assert sample.image.flags.writeable
    with pytest.raises(IndexError):
        samples[8]
    with pytest.raises(KeyError):
        samples["absent"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"rank": 2, "world_size": 2}, "rank must be below world_size"),
        ({"workers": -1}, "workers must be a whole number"),
        ({"replicas": 2}, "world_size=2"),
        ({"num_workers": 2}, "as workers"),
        ({"size": 320}, "write set={'size': 320}"),
        ({"output": "out"}, "writes nothing"),
        ({"store_images": "jpeg"}, "stores no image"),
        ({"batch_sise": 2}, "did you mean 'batch_size'"),
    ],
)
def test_mistakes_show_at_once(made, mistake, message):
    with pytest.raises(UsageError, match=message):
        load("ssd-train", input=made.coco, **mistake)


def test_a_wrong_epoch_shows_before_the_first_batch(made):
    loader = load("ssd-train", input=made.coco, **_OPTIONS)
    for arguments in ([-1], [1.5], [0, -1]):
        with pytest.raises(UsageError, match="whole number"):
            loader.epoch(*arguments)
