"""A pack of image classes is mixed for those who stream it, and in order for our recipes."""

import tarfile

import pytest

import beam_prep
from tests.support import datasets
from tests.support.comparing import assert_equal
from tests.support.running import digests, write


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return datasets.class_folders(tmp_path_factory.mktemp("classes") / "train", 48)


def keys_of(batches):
    return [key for batch in batches for key in batch["key"]]


def classes_by_tar(output):
    for path in sorted(output.glob("*.tar")):
        with tarfile.open(path) as tar:
            yield {tar.extractfile(one).read() for one in tar if one.name.endswith(".cls")}


def test_every_tar_has_every_class_unless_the_order_is_asked_for(classes, tmp_path):
    write("pack", classes, tmp_path / "mixed", shards=4)
    assert list(map(len, classes_by_tar(tmp_path / "mixed"))) == [2] * 4
    manifest = write("pack", classes, tmp_path / "sorted", shards=4, shuffle=False)
    assert list(map(len, classes_by_tar(tmp_path / "sorted"))) == [1] * 4
    assert manifest["format_version"] == 2


@pytest.mark.parametrize(
    "options",
    [{}, {"format": "parquet"}, {"format": "tfrecord", "replicas": 2}, {"tile": 16, "replicas": 2}],
    ids=str,
)
def test_a_recipe_gets_from_the_pack_what_it_gets_from_the_source(options, classes, tmp_path):
    write("pack", classes, tmp_path / "pack", shards=4, **options)
    tile = options.get("tile")
    listed = keys_of(beam_prep.load("pack", input=classes, shuffle=False, tile=tile, workers=0))
    assert keys_of(beam_prep.read(tmp_path / "pack")) != listed
    live = beam_prep.load("pack", input=tmp_path / "pack", shuffle=False, workers=0)
    assert keys_of(live) == listed
    if not tile:
        for name, source in (("direct", classes), ("packed", tmp_path / "pack")):
            write("tf-classification", source, tmp_path / name, shuffle=False, limit=30, shards=1)
        [shard] = (name for name in digests(tmp_path / "direct") if name.endswith(".tfrecord"))
        assert digests(tmp_path / "direct")[shard] == digests(tmp_path / "packed")[shard]


@pytest.mark.parametrize("options", [{}, {"tile": 16}], ids=str)
def test_load_equals_what_is_stored_and_tiles_stay_together(options, classes, tmp_path):
    write("pack", classes, tmp_path, batch_size=5, **options)
    stored = list(beam_prep.read(tmp_path))
    for source, own in ((classes, options), (tmp_path, {})):
        live = list(beam_prep.load("pack", input=source, batch_size=5, workers=0, **own))
        assert_equal(live, stored)
    pictures = [key.partition("_y")[0] for key in keys_of(stored)]
    assert pictures == sorted(pictures, key=pictures.index)


def test_a_shuffled_pack_keeps_its_own_order(classes, tmp_path):
    write("pack", classes, tmp_path, shuffle=True)
    live = beam_prep.load("pack", input=tmp_path, shuffle=False, workers=0)
    assert keys_of(live) == keys_of(beam_prep.read(tmp_path))
