"""Seeing how an input is read before any work, as text and as JSON."""

import json
import shutil

import pytest

from beam_prep._cli import main
from tests.support.running import cli, digests, write


def dry_run(capsys, *arguments, status=0):
    assert main(["run", *map(str, arguments), "--dry-run"]) == status
    return capsys.readouterr()


def test_it_foretells_the_run_and_touches_nothing(made, tmp_path, capsys):
    options = "ssd-train", "--input", made.coco, "--batch-size", 3, "--output", tmp_path
    write("tf-detection", made.coco, tmp_path)
    before = digests(tmp_path, hidden=True)
    told = json.loads(dry_run(capsys, *options, "--overwrite", "--json").out)
    assert digests(tmp_path, hidden=True) == before

    done = json.loads(cli("run", *options, "--overwrite", "--json").stdout)
    assert told["counts"] == {"listed": 8, "written": 6, "skipped": 2, "padded": 0, "batches": 2}
    assert (told["source"], told["classes"]) == ("coco", ["cat", "dog", "bird"])
    for name in ("source", "split", "classes", "counts", "skipped", "shards", "unused_files"):
        assert told[name] == done[name]
    assert told["estimated_bytes"] == pytest.approx(done["bytes"], rel=0.01)


def test_it_needs_no_output_and_warns_of_a_huge_one(made, capsys):
    printed = dry_run(capsys, "ssd-train", "--input", made.coco, "--batch-size", 4)
    assert "3: cat, dog, bird" in printed.out and "8 samples in 2 batches" in printed.out
    assert "times the size of the input" in printed.err and "beam_prep.load" in printed.err
    assert dry_run(capsys, "tf-detection", "--input", made.coco).err == ""


def test_bad_samples_are_told_beside_the_reading(made, tmp_path, capsys):
    dataset = shutil.copytree(made.coco, tmp_path / "set")
    (dataset / "train/0003.jpg").unlink()
    printed = dry_run(capsys, "tf-detection", "--input", dataset, status=1)
    assert "7 samples" in printed.out and "1 missing_file" in printed.out
    assert "would stop at 1 bad sample" in printed.err and "0003.jpg" in printed.err


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        (["--dry_run=true"], "did you mean --dry-run?"),
        (["--template_location", "gs://b/t"], "is for --runner DataflowRunner"),
        (["--runner=SparkRunner", "--dry_run=true"], "did you mean --dry-run?"),
    ],
)
def test_a_beam_flag_that_would_be_passed_over_is_refused(made, tmp_path, capsys, flags, remedy):
    places = ["--input", str(made.coco), "--output", str(tmp_path / "out")]
    assert main(["run", "tf-detection", *places, *flags]) == 2
    assert remedy in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
