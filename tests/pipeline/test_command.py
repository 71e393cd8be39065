import json
import os
import pty
import shutil
import subprocess
import sys

import numpy as np
import pytest

import beam_prep
from beam_prep._cli import main
from beam_prep._recipes.parameters import Typed
from tests.support import datasets
from tests.support.running import COMMAND, cli, digests, findings_of, prepare


@pytest.fixture
def spoilt(made, tmp_path):
    """Six frames, of which one is cut off, one has no mask and one has a small mask."""
    root = shutil.copytree(made.cityscapes, tmp_path / "spoilt")
    cut = root / "leftImg8bit/val/bonn/bonn_000002_000019_leftImg8bit.png"
    cut.write_bytes(cut.read_bytes()[:-40])
    (root / "gtFine/val/ulm/ulm_000001_000019_gtFine_labelIds.png").unlink()
    datasets.save(
        root / "gtFine/val/ulm/ulm_000005_000019_gtFine_labelIds.png", np.zeros((4, 8), np.uint8)
    )
    return root


def test_a_run_ends_with_a_summary_and_no_noise(made, tmp_path):
    result = cli(
        "run",
        "ctc-test",
        "--input",
        made.text_lmdb,
        "--output",
        tmp_path,
        "--set",
        "alphabet=0123456789",
        "--runner=DirectRunner",
    )
    assert "written  3 samples in 1 batch" in result.stdout
    assert "skipped  37: 37 foreign_character" in result.stdout and "'a' in " in result.stdout
    *progress, warning = result.stderr.splitlines()
    assert all(line == "listing" or " shards, " in line for line in progress)
    assert "92% of the samples were filtered out" in warning


def test_a_terminal_gets_a_bar(made, tmp_path):
    screen, terminal = pty.openpty()
    subprocess.run(["stty", "cols", "100", "rows", "24"], stdin=terminal, check=True)
    options = (
        "--input",
        made.coco,
        "--output",
        tmp_path,
        "--epochs",
        "40",
        "--batch-size",
        "2",
        "--store-images",
        "jpeg",
    )
    with subprocess.Popen(
        [*COMMAND, "run", "ssd-train", *options], stderr=terminal, stdout=subprocess.DEVNULL
    ) as run:
        os.close(terminal)
        shown = b""
        while b"/320 samples [" not in shown:
            shown += os.read(screen, 4096)
    assert run.returncode == 0 and b"%|" in shown
    # Only the warning of a huge output ends a line, and the bar is wiped before it.
    warned, _ = shown.split(b"\r\n")
    assert warned.rpartition(b"\r")[2].startswith(b"beam-prep: warning: this will store")


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_huge_output_is_warned_of_once_for_all_splits(made, tmp_path, flags):
    dataset = datasets.coco(shutil.copytree(made.coco, tmp_path / "set"), 3, "val")
    places = "--input", dataset, "--output", tmp_path / "out"
    result = cli("run", "ssd-train", *places, "--all-splits", "--batch-size", 1, *flags)
    assert result.stderr.count("this will store") == 1


def test_unused_files_buy_no_tolerance(made, tmp_path):
    dataset = shutil.copytree(made.coco, tmp_path / "set")
    for number in range(40):
        (dataset / f"notes{number}.csv").write_text("a")
    loader = beam_prep.load("ssd-train", input=dataset, batch_size=2, workers=0, max_rejected="10%")
    (dataset / "train/0003.jpg").write_bytes(b"no image")
    with pytest.raises(beam_prep.DataError, match=r"0003\.jpg"):
        list(loader)
    (dataset / "train/0003.jpg").unlink()
    options = ["tf-detection", "--input", str(dataset), "--max-rejected"]
    for command in (["run", "--dry-run"], ["run", "--output", str(tmp_path / "out")], ["check"]):
        assert [main([*command, *options, share]) for share in ("10%", "13%")] == [1, 0]


def test_a_bad_sample_ends_the_run_with_the_file_the_fact_and_the_remedy(spoilt, tmp_path):
    (spoilt / "leftImg8bit/val/ulm/ulm_000001_000019_leftImg8bit.png").unlink()
    failure = cli(
        "run", "ocrnet", "--input", spoilt, "--output", tmp_path / "out", "--limit", 3, status=1
    ).stderr
    assert "bonn_000002_000019_leftImg8bit.png is corrupt or cut off" in failure
    assert "--max-rejected" in failure and "while running" not in failure
    assert not (tmp_path / "out/manifest.json").exists() and not list(tmp_path.rglob("tmp"))


def test_tolerated_samples_are_named_and_batches_stay_full(spoilt, tmp_path):
    options = {"input": spoilt, "output": tmp_path / "out", "batch_size": 2}
    with pytest.raises(
        beam_prep.DataError, match="3 of 6 samples are bad, and --max-rejected allows 2"
    ):
        beam_prep.run("ocrnet", max_rejected=2, **options)
    counts = beam_prep.run("ocrnet", max_rejected="50%", **options)["counts"]
    assert (counts["listed"], counts["written"], counts["skipped"]) == (6, 2, 4)
    findings = findings_of(tmp_path / "out")
    assert {finding["key"][4:-7]: finding["reason"] for finding in findings} == {
        "bonn_000002": "corrupt_image",
        "ulm_000001": "missing_file",
        "ulm_000005": "size_mismatch",
        "ulm_000003": "remainder",
    }
    # Nothing in the output says where the input lay.
    moved = shutil.copytree(spoilt, tmp_path / "moved", copy_function=shutil.copy)
    beam_prep.run("ocrnet", input=moved, output=tmp_path / "again", batch_size=2, max_rejected=9)
    assert digests(tmp_path / "again") == digests(tmp_path / "out")


def test_check_names_every_problem_by_reason(spoilt, made):
    lines = cli("check", "ocrnet", "--input", spoilt, status=1).stdout.splitlines()
    assert lines.pop(-2).startswith("mask pixels: rider")
    assert lines[::2] == [
        "corrupt_image (1 bad)",
        "missing_file (1 bad)",
        "size_mismatch (1 bad)",
        "6 samples: 3 bad, 0 skipped by rule, 0 repairs",
    ]
    assert "is 8x4 but the image is 64x32" in lines[5]
    assert "0 bad" in cli("check", "ocrnet", "--input", made.cityscapes).stdout


def test_mixed_sizes_in_a_batch_name_both_samples(tmp_path):
    datasets.cityscapes(tmp_path, 2)
    datasets.cityscapes(tmp_path, 1, size=(16, 16))
    with pytest.raises(
        beam_prep.DataError,
        match=r"bonn_000000_000019 is 16x16 but .*ulm.* is 64x32.*--batch-size 1",
    ):
        prepare("ocrnet", tmp_path, batch_size=2)


def test_an_empty_input_leaves_nothing(tmp_path):
    (tmp_path / "in/leftImg8bit/val/city").mkdir(parents=True)
    failure = cli(
        "run", "ocrnet", "--input", tmp_path / "in", "--output", tmp_path / "out", status=1
    ).stderr
    assert "lists no samples" in failure and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ocrnt"], "did you mean 'ocrnet'"),
        (
            ["ocrnet", "--batch-sise", "2"],
            "unknown option '--batch-sise'; did you mean '--batch-size'",
        ),
        (["ocrnet", "--runner=NoSuchRunner"], "NoSuch"),
        (["ocrnet", "--batch-size", "0"], "--batch-size must be from 1"),
        (["ocrnet", "--workers", "0"], "--workers must be at least 1"),
        (["ocrnet", "--set", "aip=true"], "did you mean 'aipp'"),
        (["ocrnet", "--aipp_mode", "perhaps"], "aipp must be true or false"),
        (["ocrnet", "--max-rejected", "lots"], "a count or a percentage"),
        (["ocrnet", "--compression", "gzip"], "is for --format tfrecord"),
        (["ocrnet", "--source", "keras-yolo"], "needs masks"),
        (["ocrnet", "--replicas", "4", "--shards", "2"], "at least --replicas"),
        (["yolov3-val", "--set", "input_shape=[100, 100]"], "multiples of 32"),
        (["yolov3-val", "--set", "anchors=[1, 2, 3, 4]"], "6 or 9 pairs"),
        (["ctc-test", "--set", "alphabet=aba"], "'a' more than once"),
        (["tf-detection", "--remainder", "pad"], "nothing to pad"),
    ],
)
def test_wrong_usage_exits_with_2(made, tmp_path, capsys, arguments, message):
    assert (
        main(
            ["run", *arguments, "--input", str(made.cityscapes), "--output", str(tmp_path / "out")]
        )
        == 2
    )
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("recipe", "name", "typed", "value"),
    [
        ("ctc-test", "alphabet", "01234567", "01234567"),
        ("ctc-test", "alphabet", "#a: b,", "#a: b,"),
        ("ctc-test", "alphabet", "'abc '", "abc "),
        ("ctc-test", "input_shape", "32,128", [32, 128]),
        ("ctc-test", "input_shape", "[32, 128]", [32, 128]),
        ("ocrnet", "aipp", "0", 0),
    ],
)
def test_set_reads_values_as_people_type_them(recipe, name, typed, value):
    job = beam_prep.Job(recipe, input=".", set={name: Typed(typed)})
    assert job.recipe.document["parameters"][name] == value


def test_credentials_reach_neither_the_output_nor_the_screen(made, tmp_path):
    options = "run", "ctc-test", "--input", made.text_lmdb, "--output", tmp_path
    results = [
        cli(*options, "--s3_secret_access_key=hunter2"),
        cli(*options, "--s3_secret_key=hunter2", status=2),
        cli(*options, "--input", "s3://me:hunter2@bucket/data", status=2),
    ]
    assert not any("hunter2" in result.stdout + result.stderr for result in results)
    assert not any(
        b"hunter2" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()
    )
    assert json.loads((tmp_path / "manifest.json").read_bytes())["format_version"] == 1


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import beam_prep._cli", "numpy"),
        ("from beam_prep import read, transforms, verify", "apache_beam"),
    ],
)
def test_light_uses_import_nothing_heavy(code, unwanted):
    script = f"{code}; import sys; assert {unwanted!r} not in sys.modules"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
