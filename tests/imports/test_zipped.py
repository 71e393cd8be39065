"""A zip gives the shards that its folder gives."""

import shutil
import subprocess

import pytest

from beam_prep import DataError
from tests.imports.containers import zipped
from tests.sources.reading import JPEG, lay_out, read
from tests.support import datasets
from tests.support.running import cli, digests, write


def zip_of(folder, path, wrapper=""):
    files = sorted((p for p in folder.rglob("*") if p.is_file()), reverse=True)
    contents = {f"{wrapper}{p.relative_to(folder)}": p.read_bytes() for p in files}
    litter = {f"__MACOSX/{name}": b"\0\5\26\7" for name in contents} | {".DS_Store": b""}
    return zipped(path, contents | litter)


def assert_same_output(recipe, folder, archive, tmp_path, **options):
    write(recipe, folder, tmp_path / "from folder", **options)
    write(recipe, archive, tmp_path / "from zip", **options)
    assert digests(tmp_path / "from zip") == digests(tmp_path / "from folder")


@pytest.mark.parametrize("wrapper", ["", "my export/"])
@pytest.mark.parametrize(
    ("recipe", "make"),
    [
        ("tf-detection", datasets.coco),
        ("tf-segmentation", datasets.cityscapes),
        ("tf-classification", datasets.class_folders),
    ],
)
def test_generated_sets(tmp_path, recipe, make, wrapper):
    make(folder := tmp_path / "set")
    assert_same_output(recipe, folder, zip_of(folder, tmp_path / "set.zip", wrapper), tmp_path)


@pytest.mark.parametrize("wrapper", ["", "my export/"])
@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("voc_bccd", "val"),
        ("yolo_coco8_seg", "val"),
        ("keras_yolo3_mushrooms", "valid"),
        ("box_table", "test"),
        ("labelme/tutorial", None),
        ("labelme/bbox_detection", None),
        ("cvat_points", None),
        ("webdataset_cc12m", None),
        ("parquet_pandas", None),
        ("tfrecord_raccoon", None),
    ],
)
def test_real_sets(data, tmp_path, name, split, wrapper):
    archive = zip_of(data / name, tmp_path / "set.zip", wrapper)
    assert_same_output("pack", data / name, archive, tmp_path, split=split, limit=4)


@pytest.mark.parametrize("options", [[], ["-0"], ["-fz"]], ids=["deflated", "stored", "zip64"])
def test_zips_of_the_zip_command(tmp_path, options):
    if not shutil.which("zip"):
        pytest.skip("needs the zip command")
    folder = lay_out(tmp_path / "pets", {"猫/a b.jpg": JPEG, "dog/é.jpg": JPEG})
    subprocess.run(["zip", "-qr", *options, "pets.zip", "pets"], cwd=tmp_path, check=True)
    assert_same_output("tf-classification", folder, tmp_path / "pets.zip", tmp_path)


@pytest.mark.parametrize("wrapper", ["", "packed/"])
@pytest.mark.parametrize("recipe", ["pack", "tf-detection"])
def test_our_own_outputs(tmp_path, recipe, wrapper):
    datasets.coco(tmp_path / "coco")
    write(recipe, tmp_path / "coco", folder := tmp_path / "packed")
    archive = zip_of(folder, tmp_path / "packed.zip", wrapper)
    assert_same_output("tf-detection", folder, archive, tmp_path)


def test_a_colour_table_above_the_dataset(data, tmp_path):
    folder = data / "colour_masks"
    archive = zip_of(folder, tmp_path / "set.zip")
    assert_same_output("tf-segmentation", folder, archive, tmp_path, split="train", limit=1)


def test_paths_may_lead_into_a_zip(tmp_path):
    contents = {"sets/a/cat/1.jpg": JPEG, "sets/b/dog/1.jpg": JPEG, "names.txt": "fox\ncat"}
    archive = zipped(tmp_path / "all.zip", contents)
    found = read(archive / "sets/a", "tf-classification", classes=archive / "names.txt")
    assert {key: sample.label for key, sample in found.samples.items()} == {"cat/1.jpg": 1}


def test_an_lmdb_is_refused(tmp_path):
    datasets.text_lmdb(tmp_path / "words", 2)
    with pytest.raises(DataError, match="unpack it"):
        read(zip_of(tmp_path / "words", tmp_path / "words.zip"), "ctc-test")


def test_workers_read_records_in_a_zip_and_leave_no_copy(tmp_path, scratch, monkeypatch):
    datasets.coco(tmp_path / "coco")
    write("tf-detection", tmp_path / "coco", tmp_path / "records", compression="gzip")
    write("tf-detection", tmp_path / "records", tmp_path / "serial", shuffle=True)
    (own := scratch / "of the command").mkdir()
    monkeypatch.setenv("TMPDIR", str(own))
    archive = zip_of(tmp_path / "records", tmp_path / "records.zip")
    arguments = ("--input", archive, "--output", tmp_path / "out", "--workers", 2, "--shuffle")
    cli("run", "tf-detection", *arguments)
    assert digests(tmp_path / "out") == digests(tmp_path / "serial")
    assert [path.name for path in own.glob("beam_prep-unpacked-*/*")] == ["in-use"]
