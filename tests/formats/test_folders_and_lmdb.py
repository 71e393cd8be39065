"""The exports for classifiers, segmenters and text recognisers."""

import os
import shutil

import lmdb
import numpy as np
import pytest
from PIL import Image

import beam_prep
from beam_prep._reports.report import write_report
from tests.formats import labelled
from tests.sources.reading import JPEG, lay_out, read
from tests.support import datasets
from tests.support.running import cli, digests, write, write_shards


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_class_names_become_safe_folders_and_come_back(tmp_path):
    names = ["../up", "Cat", "cat", "Thumbs.db", "train"]
    rows = "".join(f"{number}/a.jpg,{name}\n" for number, name in enumerate(names))
    lay_out(
        tmp_path / "in", {f"{n}/a.jpg": JPEG for n in range(5)} | {"t.csv": f"file,label\n{rows}"}
    )
    write("pack", tmp_path / "in", tmp_path / "out", format="folders", source="label-table")
    folders = ["_._up", "Cat", "Thumbs.db_", "cat (2)", "train"]
    assert files_in(tmp_path / "out/images") == sorted(f"{name}/a.jpg" for name in folders)
    assert (tmp_path / "out/classes.txt").read_text().splitlines() == folders
    found = read(tmp_path / "out", "pack")
    assert sorted(found.dataset.classes[one.label] for one in found.samples.values()) == sorted(
        names
    )


def test_moving_a_file_changes_its_class_and_is_not_undone(made, tmp_path):
    write("pack", made.class_folders, tmp_path, format="folders")
    (tmp_path / "images/wasp").mkdir()
    (tmp_path / "images/ant/0.jpg").rename(tmp_path / "images/wasp/0.jpg")
    found = read(tmp_path, "pack")
    assert found.dataset.classes == ("ant", "bee", "wasp") and not found.skips
    assert found.samples["wasp/0.jpg"].label == 2
    assert beam_prep.verify(tmp_path) == ["images/ant/0.jpg is missing"]
    with pytest.raises(beam_prep.RunError, match=r"wasp/0\.jpg was not written by beam_prep"):
        write("pack", made.class_folders, tmp_path, format="folders")


def test_every_split_has_the_same_folders(tmp_path):
    lay_out(
        tmp_path / "in", {"train/ant/a.jpg": JPEG, "train/bee/b.jpg": JPEG, "val/bee/c.jpg": JPEG}
    )
    made = write("pack", tmp_path / "in", tmp_path / "out", format="folders", all_splits=True)
    assert files_in(tmp_path / "out/val/images") == ["ant/.keep", "bee/c.jpg"]
    assert "allow_empty" in made["val"]["warnings"][0] and beam_prep.verify(tmp_path / "out") == []
    assert len(read(tmp_path / "out", "pack", split="train,val").samples) == 3
    alone = write("pack", tmp_path / "in", tmp_path / "val", format="folders", split="val")
    assert "--all-splits" in alone["warnings"][0]


@pytest.mark.parametrize("labels", [None, ["mask"]])
def test_polygons_become_mask_folders(labels, made, tmp_path):
    write("pack", made.coco, tmp_path, format="folders", set={"labels": labels})
    drawn = read(made.coco, "tf-segmentation")
    assert (tmp_path / "classes.txt").read_text() == "background\ncat\ndog\nbird\n"
    for key, sample in drawn.samples.items():
        assert np.array_equal(
            Image.open(tmp_path / "masks" / key.replace("jpg", "png")), sample.mask
        )
        assert (tmp_path / "images" / key).read_bytes() == sample.original.file
    shutil.rmtree(tmp_path / ".beam_prep")
    (tmp_path / "classes.txt").write_text("background\nkitten\ndog\nbird\n")
    for source in (None, "mask-folders"):
        found = read(tmp_path, "tf-segmentation", source=source)
        assert found.dataset.classes[1] == "kitten" and len(found.samples) == 8


def test_folders_refuse_what_they_cannot_hold(made, tmp_path):
    labelled.make(tmp_path / "boxes", ("boxes",))
    with pytest.raises(beam_prep.UsageError, match=r"every label.*--crop-objects"):
        labelled.pack(tmp_path / "boxes", tmp_path / "out", format="folders")
    unlabelled = lay_out(tmp_path / "bare", {"a.jpg": JPEG})
    with pytest.raises(beam_prep.UsageError, match=r"1 of 7 have none, such as bare/a\.jpg"):
        write("pack", [made.class_folders, unlabelled], tmp_path / "out", format="folders")
    assert not (tmp_path / "out").exists()


def records_in(folder):
    with lmdb.open(str(folder), readonly=True, lock=False) as database, database.begin() as reading:
        return dict(reading.cursor())


def test_the_database_has_the_usual_records(made, tmp_path, monkeypatch):
    monkeypatch.setattr("beam_prep._output.formats.text_lmdb._TRANSACTION_BYTES", 3000)
    source = shutil.copytree(made.text_lmdb, tmp_path / "in")
    given = records_in(source)
    write("pack", source, tmp_path / "out", format="lmdb")
    assert {k: v for k, v in records_in(tmp_path / "out").items() if k[:4] != b"key-"} == given
    assert read(tmp_path / "out", "ctc-test").texts == read(source, "ctc-test").texts
    images = [batch["image"][0] for batch in beam_prep.read(tmp_path / "out")]
    assert images == [given[b"image-%09d" % number] for number in range(1, 41)]


def test_a_databases_bytes_do_not_depend_on_what_was_in_memory(made, tmp_path):
    for fill in ("17", "201"):
        arguments = "--input", made.text_lmdb, "--output", tmp_path / fill, "--workers", 1
        cli(
            "run",
            "pack",
            *arguments,
            "--format",
            "lmdb",
            env=os.environ | {"MALLOC_PERTURB_": fill},
        )
    assert digests(tmp_path / "17") == digests(tmp_path / "201")


def test_shards_are_databases_that_resume(made, tmp_path):
    options = {"format": "lmdb", "shards": 3, "epochs": 2}
    write("pack", made.text_lmdb, tmp_path, **options)
    before = digests(tmp_path)
    (tmp_path / "data/data-00001-of-00003/data.mdb").unlink()
    job = beam_prep.Job("pack", input=made.text_lmdb, output=tmp_path, **options)
    assert write_shards(job)[1] == {1}
    write("pack", made.text_lmdb, tmp_path, **options)
    assert digests(tmp_path) == before
    assert (
        len(read(tmp_path, "ctc-test").samples)
        == len(read(tmp_path / "data", "ctc-test", source="lmdb").samples)
        == 80
    )


def test_an_edit_to_the_database_counts_and_is_kept(made, tmp_path):
    write("pack", made.text_lmdb, tmp_path, format="lmdb")
    with lmdb.open(str(tmp_path)) as database, database.begin(write=True) as writing:
        writing.put(b"label-000000001", b"mended")
    assert read(tmp_path, "ctc-test").texts["000000001"] == "mended"
    assert "data.mdb" in beam_prep.verify(tmp_path)[0]
    with pytest.raises(beam_prep.RunError, match=r"changed after they were written: data\.mdb"):
        write("pack", made.text_lmdb, tmp_path, format="lmdb")


@pytest.mark.parametrize(
    ("make", "format", "shown"),
    [
        (datasets.class_folders, "folders", "bee"),
        (datasets.coco, "folders", "bird"),
        (datasets.text_lmdb, "lmdb", "shard"),
    ],
)
def test_the_report_shows_them(make, format, shown, tmp_path):
    write("pack", make(tmp_path / "in"), tmp_path / "out", format=format)
    write_report(str(tmp_path / "out"), str(tmp_path / "report.html"))
    page = (tmp_path / "report.html").read_text()
    assert shown in page and page.count("data:image/") >= 4
