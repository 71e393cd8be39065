"""With the cache, a loader gives the batches that it gives without, and decodes only once."""

import io
import os
import pickle
import shutil
import time
import zipfile

import numpy as np
import pytest
from PIL import Image

import beam_prep
from beam_prep import DataError, load
from beam_prep._cache import files
from beam_prep._recipes import NAMES
from tests.loader.test_equals_stored import small_case
from tests.support import SHARED, datasets
from tests.support.comparing import assert_equal
from tests.support.running import prepare, write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(params=["memory", "folder"])
def cache(request, tmp_path):
    return "auto" if request.param == "memory" else tmp_path / "cache"


def settle():
    """Wait until the files that were just written count as unchanging."""
    time.sleep(files._FINE_TICK / 1e9)


def epochs(loader, count=3):
    return [list(loader.epoch(number)) for number in range(count)]


def compare(recipe, cache, count=3, **options):
    """Gives the cache's figures."""
    settle()
    plain, cached = (load(recipe, workers=0, cache=one, **options) for one in (False, cache))
    assert_equal(epochs(cached, count), epochs(plain, count))
    assert cached.repaired == plain.repaired
    return cached.cache_info()


@pytest.mark.parametrize("recipe", NAMES)
def test_every_recipe(recipe, cache, inputs):
    info = compare(recipe, cache, 2, batch_size=2, limit=6, **small_case(recipe, inputs))
    looks_at_pixels = recipe != "pack" and not recipe.startswith("tf-")
    assert info.hits > 0 or not looks_at_pixels


def test_each_reduced_scale_of_a_jpeg_is_its_own(cache, tmp_path, decodings):
    for number in range(4):
        datasets.save(
            tmp_path / f"in/{number % 2}/{number}.jpg", datasets.picture(403, 517, number)
        )
    options = {"input": tmp_path / "in", "batch_size": 4, "set": {"size": 24}}
    stored, _ = prepare("classify-train", epochs=12, **options)
    assert len(set(decodings)) >= 3
    settle()
    loader = load("classify-train", workers=0, cache=cache, **options)
    decodings.clear()
    assert_equal([batch for epoch in epochs(loader, 12) for batch in epoch], stored)
    assert len(decodings) == loader.cache_info().misses <= 4 * 4
    decodings.clear()
    assert_equal([batch for epoch in epochs(loader, 12) for batch in epoch], stored)
    assert not decodings


@pytest.mark.skipif(not SHARED.exists(), reason="needs the real datasets")
@pytest.mark.parametrize("recipe", ["classify-train", "classify-val", "tf-classification", "pack"])
def test_odd_images(recipe, cache):
    options = {"input": SHARED / "data/odd_images", "max_rejected": 100, "batch_size": 4}
    info = compare(recipe, cache, 2, source="class-folders", **options)
    assert info.hits >= 20 or recipe == "pack"


def test_large_masks_and_tiles_are_read_in_parts(cache, tmp_path):
    streets = datasets.cityscapes(tmp_path / "in", 2, "train", size=(300, 700))
    options = {"input": streets, "batch_size": 2, "set": {"size": 100}}
    assert compare("segment-train", cache, 6, **options)[:2] == (20, 4)
    assert compare("segment-train", cache, tile=200, **options).hits > 0


def test_masks_that_are_read_in_two_ways_are_two_entries(cache, tmp_path):
    datasets.save(tmp_path / "in/images/a.png", datasets.picture(40, 40))
    datasets.save(tmp_path / "in/masks/a.png", np.tile(np.arange(40, dtype=np.uint8) % 3, (40, 1)))
    settle()
    options = {"input": tmp_path / "in", "batch_size": 1, "workers": 0, "set": {"size": 40}}
    ways = "ids", "zero-ignored"
    loaders = [load("segment-val", mask_values=way, cache=cache, **options) for way in ways]
    masks = [next(iter(loader))["label"] for loader in loaders]
    assert [np.unique(mask).tolist() for mask in masks] == [[0, 1, 2], [0, 1, 255]]


@pytest.mark.parametrize("form", ["zip", "webdataset", "parquet"])
def test_members_of_other_files(form, cache, made, tmp_path):
    if form == "zip":
        input = shutil.make_archive(tmp_path / "in", "zip", made.class_folders)
    else:
        write("pack", made.class_folders, input := tmp_path / "in", format=form)
    info = compare("classify-train", cache, input=input, batch_size=3, set={"size": 16})
    assert info[:2] == (12, 6)


def flat_image(level):
    """All of one length."""
    file = io.BytesIO()
    Image.new("RGB", (32, 32), (level,) * 3).save(file, "BMP")
    return file.getvalue()


def level_of(loader):
    return next(iter(loader))["image"].flat[0]


_FLAT = {"workers": 0, "batch_size": 1, "set": {"size": 32, "dtype": "uint8"}}


@pytest.mark.parametrize("is_zipped", [False, True])
def test_a_changed_file_is_not_served_stale_whatever_its_size_and_time(cache, tmp_path, is_zipped):
    path = tmp_path / ("in.zip" if is_zipped else "in/ant/0.bmp")
    path.parent.mkdir(parents=True, exist_ok=True)

    def change_to(level):
        if is_zipped:
            with zipfile.ZipFile(path, "w") as archive:
                archive.writestr("ant/0.bmp", flat_image(level))
                archive.writestr("bee/0.bmp", flat_image(level))
        else:
            path.write_bytes(flat_image(level))
        os.utime(path, ns=(0, level if is_zipped else 0))

    change_to(10)
    settle()
    options = _FLAT | {"input": path if is_zipped else tmp_path / "in", "cache": cache}
    first = load("classify-val", source="class-folders", **options)
    assert [level_of(first), level_of(first), first.cache_info().hits] == [10, 10, 1]
    for level in 20, 30, 40:
        change_to(level)
        if level == 30:
            settle()
        assert is_zipped or level_of(first) == level
        assert level_of(load("classify-val", source="class-folders", **options)) == level


def test_a_file_that_may_still_change_within_the_clocks_tick_is_not_kept(tmp_path, monkeypatch):
    path = datasets.save(tmp_path / "in/ant/0.png", datasets.picture(32, 32))
    monkeypatch.setattr(files.time, "time_ns", lambda: path.stat().st_ctime_ns + 1000)
    loader = load("classify-val", input=tmp_path / "in", source="class-folders", **_FLAT)
    epochs(loader)
    assert loader.cache_info()[:2] == (0, 3)


def test_a_file_that_goes_bad_is_named_although_it_was_kept(cache, made, tmp_path):
    photos = shutil.copytree(made.class_folders, tmp_path / "in")
    settle()
    loader = load("classify-val", input=photos, cache=cache, **_FLAT)
    epochs(loader, 1)
    (photos / "ant/2.jpg").write_bytes((photos / "ant/2.jpg").read_bytes()[:700])
    settle()
    for _ in range(2):
        with pytest.raises(DataError, match=r"2\.jpg is corrupt"):
            list(loader)


def test_single_samples_are_served_too_and_stand_alone(cache, made):
    loader = load("segment-val", input=made.cityscapes, cache=cache)
    plain = load("segment-val", input=made.cityscapes, cache=False).samples[0]
    for _ in range(2):
        data = pickle.dumps(sample := loader.samples[0])
        assert b"_cache" not in data
        assert_equal([sample.image, sample.mask], [plain.image, plain.mask])
        assert sample.original.file == plain.original.file
        sample.image[:] = sample.mask[:] = 0
    assert loader.cache_info()[:2] == (2, 2)


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("ram", "'auto' for memory, False, or the path of a local folder; got 'ram'"),
        (None, "got None"),
        ("s3://bucket/cache", "local folder; got s3://bucket/cache"),
        ("{input}/cache", "would be taken for a part of"),
        ("{file}", "cannot keep a cache in .*; choose another folder"),
    ],
)
def test_mistakes(choice, message, made):
    choice = choice and choice.format(input=made.class_folders, file=__file__)
    with pytest.raises(beam_prep.UsageError, match=message):
        load("classify-train", input=made.class_folders, cache=choice)
    assert not (made.class_folders / "cache").exists()
