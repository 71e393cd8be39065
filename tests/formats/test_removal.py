"""No input is ever lost, and nothing that a person made or changed is lost without --overwrite."""

import json
import os
import random
import shutil
from contextlib import suppress

import pyarrow.parquet as pq
import pytest

from beam_prep import BeamPrepError, DataError, RunError, UsageError
from tests.support.running import cli, digests, write
from tests.support.scenes import some_scenes, write_coco

CLASSES = ["cat", "dog"]
SPLIT = {"resplit": "train=70,val=30"}


@pytest.fixture
def source(tmp_path):
    return write_coco(tmp_path / "source", some_scenes(8, CLASSES), CLASSES)


def everything(folder):
    return digests(folder, hidden=True)


@pytest.mark.parametrize("overwrite", [False, True])
def test_packs_are_not_merged_over_themselves(source, tmp_path, overwrite):
    packs = [tmp_path / "packed" / month for month in ("may", "june")]
    for pack in packs:
        write("pack", source, pack)
    before = everything(tmp_path)
    with pytest.raises(RunError, match="not this job's to remove: june, may") as refusal:
        write("pack", packs, tmp_path / "packed", overwrite=overwrite, **SPLIT)
    assert "--overwrite" not in str(refusal.value) and everything(tmp_path) == before


def test_a_jobs_own_splits_are_not_removed_while_it_reads_them(source, tmp_path):
    write("pack", source, output := tmp_path / "packed", **SPLIT)
    before = everything(tmp_path)
    with pytest.raises(RunError, match=r"this job reads .*packed/train"):
        write("pack", output / "train", output, resplit="train=50,test=50", overwrite=True)
    assert everything(tmp_path) == before


@pytest.mark.parametrize("way", ["--images", "a linked folder", "linked files"])
def test_images_of_an_export_survive_a_job_that_reads_them(source, tmp_path, way):
    write("pack", source, export := tmp_path / "e", format="coco")
    (fixed := tmp_path / "fixed").mkdir()
    shutil.copy(export / "annotations.json", fixed)
    options = {"images": export / "images"} if way == "--images" else {}
    if way == "a linked folder":
        (fixed / "images").symlink_to(export / "images")
    elif way == "linked files":
        (fixed / "images").mkdir()
        for image in (export / "images").iterdir():
            (fixed / "images" / image.name).symlink_to(image)
    before = everything(export)
    with pytest.raises(RunError, match=r"this job reads .*e/images"):
        write(
            "pack",
            fixed / "annotations.json",
            export,
            format="coco",
            min_box=2,
            overwrite=True,
            **options,
        )
    assert everything(export) == before


def test_other_packs_in_the_folder_are_all_named_and_none_removed(source, tmp_path):
    write("pack", source, output := tmp_path / "packed", **SPLIT)
    write("pack", source, output / "extra")
    write("pack", source, tmp_path / "outside", **SPLIT)
    (output / "test").symlink_to(tmp_path / "outside/val")
    before = everything(tmp_path)
    with pytest.raises(RunError, match="to remove: extra, test;"):
        write("pack", source, output, resplit="a=50,b=50", overwrite=True)
    assert everything(tmp_path) == before


@pytest.mark.parametrize("mistake", ["input", "class", "image", "operation"])
def test_the_old_output_stays_when_the_new_job_is_unsound(source, tmp_path, mistake):
    write("pack", source, output := tmp_path / "packed", **SPLIT)
    before, recipe, options = everything(output), "pack", {"resplit": "train=50,test=50"}
    if mistake == "input":
        source = tmp_path / "sorce"
    elif mistake == "class":
        options["keep_classes"] = "cta"
    elif mistake == "image":
        next(source.rglob("*.png")).write_bytes(b"cut off")
        options = {}
    else:
        (recipe := tmp_path / "r.yaml").write_text(
            f"operations: [{__name__}:fail]\narrangement: pack"
        )
        options = {}
    with pytest.raises((DataError, UsageError)):
        write(recipe, source, output, overwrite=True, **options)
    assert everything(output) == before


def fail(sample, rng):
    raise ValueError("a slip")


def append(path):
    path.write_bytes(path.read_bytes() + b"\n")


def drop_a_row(path):
    pq.write_table(pq.read_table(path).slice(1), path)


@pytest.mark.parametrize(
    ("format", "pattern", "edit"),
    [
        ("yolo", "val/labels/*.txt", append),
        ("yolo", "val/labels/*.txt", lambda path: path.write_text("")),
        ("yolo", "data.yaml", append),
        ("coco", "train/annotations.json", append),
        ("coco", "train/images/*", append),
        ("webdataset", "README.md", append),
        ("webdataset", "val/README.md", append),
        ("webdataset", "val/*.tar", append),
        ("parquet", "train/data/*.parquet", drop_a_row),
    ],
)
def test_a_hand_edit_is_undone_only_by_overwrite(source, tmp_path, format, pattern, edit):
    write("pack", source, output := tmp_path / "out", format=format, **SPLIT)
    written = digests(output)
    edit(path := min(output.glob(pattern)))
    edited = everything(output)
    with pytest.raises(RunError, match=f"changed after they were written: .*{path.name}"):
        write("pack", source, output, format=format, **SPLIT)
    assert everything(output) == edited
    write("pack", source, output, format=format, overwrite=True, **SPLIT)
    assert digests(output) == written


@pytest.mark.parametrize("format", ["webdataset", "tfrecord", "parquet"])
@pytest.mark.parametrize("share", [0, 0.6])
def test_a_power_cut_is_mended_by_the_same_command(source, tmp_path, format, share):
    write("pack", source, output := tmp_path / "out", format=format)
    whole = everything(output)
    for page in output.glob(".beam_prep/written/*"):
        page.write_bytes(b"")
    shard = min(output.rglob("train-0*"))
    os.truncate(shard, int(shard.stat().st_size * share))
    write("pack", source, output, format=format)
    assert everything(output) == whole


def test_everything_is_synced_before_the_manifest_appears(source, tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(
        "beam_prep._storage.local.sync_all", lambda _: seen.append(digests(tmp_path / "out"))
    )
    write("pack", source, tmp_path / "out")
    assert digests(tmp_path / "out").keys() - seen[0].keys() == {"manifest.json"}


@pytest.mark.parametrize("name", ["images", "train", ".beam_prep"])
def test_nothing_is_written_through_a_link(source, tmp_path, name):
    (outside := tmp_path / "outside/tmp").mkdir(parents=True)
    (outside / "mine").write_text("mine")
    (output := tmp_path / "out").mkdir()
    (output / name).symlink_to(outside.parent)
    flags = ["--resplit", SPLIT["resplit"]] if name == "train" else []
    result = cli(
        "run",
        "pack",
        "--input",
        source,
        "--output",
        output,
        "--format=yolo",
        "--overwrite",
        *flags,
        status=1,
    )
    assert f"{name} is a link" in result.stderr
    assert list(everything(outside.parent)) == ["tmp/mine"]


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_view_replaces_a_link_and_not_what_it_leads_to(source, tmp_path, link):
    write("pack", source, tmp_path / "out")
    (mine := tmp_path / "mine").write_text("mine")
    for name, command in {
        "a.png": ["preview", "--input", source],
        "a.html": ["report", tmp_path / "out"],
    }.items():
        link(mine, tmp_path / name)
        cli(*command, "--output", tmp_path / name, "--overwrite")
        assert mine.read_text() == "mine" and (tmp_path / name).stat().st_size > 1000


def test_the_dry_run_lists_what_overwrite_removes(source, tmp_path):
    write("pack", source, output := tmp_path / "out", resplit="train=50,test=50")
    before = everything(output)
    flags = "--input", source, "--output", output, "--resplit", SPLIT["resplit"], "--dry-run"
    assert "test holds an earlier output" in cli("run", "pack", *flags, status=1).stderr
    assert "test/: README.md" in cli("run", "pack", *flags, "--overwrite").stdout
    splits = json.loads(cli("run", "pack", *flags, "--overwrite", "--json").stdout)["splits"]
    assert everything(output) == before
    assert set(splits["train"]["would_remove"]) == {
        name for name in before if ".beam_prep" not in name
    }


def test_an_output_of_format_version_2_can_be_overwritten(source, tmp_path):
    write("pack", source, output := tmp_path / "out", format="yolo", **SPLIT)
    for page in output.glob("*/.beam_prep/written/*"):
        page.write_text(json.dumps([entry["path"] for entry in json.loads(page.read_text())]))
    shutil.rmtree(output / ".beam_prep/written")
    (output / ".beam_prep/splits").write_text("Each folder here is the output of one split.\n")
    write("pack", source, output, format="tfrecord", overwrite=True)
    write("pack", source, tmp_path / "fresh", format="tfrecord")
    assert everything(output) == everything(tmp_path / "fresh")


@pytest.mark.parametrize("seed", range(25))
def test_no_sequence_of_jobs_links_and_edits_loses_a_byte(source, tmp_path, seed):
    rng, theirs = random.Random(seed), {}
    places = [tmp_path / name for name in ("a", "a/b", "a/train", "c", "source/out")]

    def files_in(folder):
        return {
            path.resolve(): path.read_bytes()
            for path in sorted(folder.rglob("*"))
            if path.is_file()
        }

    def job():
        input = rng.choice([source, *(place for place in places if place.exists())])
        output, overwrite = rng.choice(places), rng.random() < 0.6
        options = rng.choice([{}, SPLIT, {"all_splits": True}, {"min_box": 2}])
        format = rng.choice(["yolo", "coco", "webdataset"])
        inside = output.resolve()
        holds_output = inside.is_relative_to(input.resolve())
        kept = {
            path: data
            for path, data in files_in(tmp_path).items()
            if not path.is_relative_to(inside)
            or (path.is_relative_to(input.resolve()) and not holds_output)
        }
        kept |= {path: data for path, (data, is_new) in theirs.items() if is_new or not overwrite}
        with suppress(BeamPrepError):
            write("pack", input, output, format=format, overwrite=overwrite, **options)
        assert {path: path.read_bytes() for path in kept if path.exists()} == kept
        for path, (data, _) in list(theirs.items()):
            if not path.exists() or path.read_bytes() != data:
                del theirs[path]

    def edit():
        place = rng.choice(places)
        if files := [path for path in files_in(place) if ".beam_prep" not in path.parts]:
            append(path := rng.choice(files))
            theirs[path] = path.read_bytes(), theirs.get(path, (b"", False))[1]

    def add():
        path = rng.choice(places) / rng.choice(["README.md", "notes.txt", "labels/a.txt", "val/x"])
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(b"mine")
            theirs[path.resolve()] = b"mine", True

    def link():
        path, target = rng.choice(places) / rng.choice(["val", "images", "x"]), rng.choice(places)
        if target.exists() and not path.resolve().is_relative_to(target.resolve()):
            with suppress(OSError):
                path.symlink_to(target)

    for action in [job, *rng.choices([job, edit, add, link], [5, 2, 1, 1], k=11)]:
        action()
