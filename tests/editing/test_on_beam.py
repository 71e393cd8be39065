"""Edited jobs on the local runner, and as steps of a user's own pipeline."""

import json
import shutil

import apache_beam as beam
import pytest

import beam_prep
from beam_prep import Edit, Job, PartitionSplits, PlanBatches, ReadListing, RunError, UsageError
from beam_prep._runners.engines import start_engine
from tests.support.editing import messy_exports
from tests.support.running import cli, digests, findings_of, write

EDITS = {
    "class_map": {"fox": "dog", "bird": None},
    "drop_duplicates": True,
    "resplit": "train=70,val=30",
    "tile": 40,
    "tile_keep_empty": 0.5,
    "max_rejected": 1,
}


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    return messy_exports(tmp_path_factory.mktemp("exports"))


@pytest.fixture(scope="module")
def packed(exports, tmp_path_factory):
    output = tmp_path_factory.mktemp("packed") / "out"
    return output, beam_prep.run("pack", input=exports, output=output, workers=2, **EDITS)


def test_a_run_gives_the_bytes_of_the_plain_functions(exports, packed, tmp_path):
    output, returned = packed
    manifests = write("pack", exports, tmp_path, **EDITS)
    assert returned == {"splits": manifests}
    for name in manifests:
        assert digests(output / name) == digests(tmp_path / name)
        assert beam_prep.verify(output / name) == []


def test_the_manifest_records_the_edits(packed):
    train, val = packed[1]["splits"].values()
    assert train["classes"] == val["classes"] == ["cat", "dog"]
    assert train["settings"]["class_map"] == EDITS["class_map"]
    assert train["settings"]["resplit"] == {"train": 70, "val": 30}
    assert train["findings"]["skipped"]["duplicate"] == 2
    inputs = train["edits"]["inputs"]
    assert inputs[-1]["classes"] == {"bird": None, "fox": "dog"}
    assert sum(one["kept"] for one in inputs) == train["counts"]["written"]
    records = [
        json.loads(one) for batch in beam_prep.read(packed[0] / "val") for one in batch["json"]
    ]
    labels = [label for record in records for label in record["objects"]["labels"]]
    assert val["edits"]["class_counts"] == {"cat": labels.count(0), "dog": labels.count(1)}


def test_the_command_resumes_and_shows_each_class_in_each_split(exports, packed, tmp_path):
    output, returned = packed
    before = digests(output)
    next((output / "val").glob("*.tar")).unlink()
    kept = {path: path.stat().st_mtime_ns for path in (output / "train").glob("*.tar")}
    (names := tmp_path / "names.yaml").write_text("fox: dog\nbird: null\n")
    flags = [f"--input={one}" for one in exports] + [f"--class-map={names}", "--drop-duplicates"]
    flags += "--resplit=train=70,val=30 --tile=40 --tile-keep-empty=.5 --max-rejected=1".split()
    lines = cli("run", "pack", *flags, "--output", output, "--workers=1").stdout.splitlines()
    assert digests(output) == before
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    counts = [str(one["edits"]["class_counts"]["dog"]) for one in returned["splits"].values()]
    assert ["dog", *counts] in [line.split() for line in lines]


def test_a_split_left_by_an_earlier_job_is_refused_or_removed(exports, tmp_path):
    write("pack", exports, tmp_path, resplit="train=50,test=50")
    (tmp_path / "test/notes.txt").write_text("mine")
    with pytest.raises(RunError, match="test holds an earlier output"):
        write("pack", exports, tmp_path, resplit="train=50,val=50")
    boxes = {"format": "yolo", "set": {"labels": ["boxes"]}}
    write("pack", exports, tmp_path, resplit="train=50,val=50", overwrite=True, **boxes)
    assert not (tmp_path / "README.md").exists()
    assert [path.name for path in (tmp_path / "test").iterdir()] == ["notes.txt"]
    assert beam_prep.verify(tmp_path / "train") == []


def flattened(pipeline, job):
    listings = [
        pipeline | path >> ReadListing(Job("tf-detection", input=path, split="train"))
        for path in job.inputs
    ]
    batches = listings | beam.Flatten() | PlanBatches(job) | beam_prep.Decode(job)
    encoded = batches | beam_prep.Augment(job) | beam_prep.Encode(job)
    _ = encoded | beam_prep.WriteShards(job) | beam_prep.WriteManifest(job)


def test_flattened_listings_give_what_repeated_inputs_do(exports, tmp_path):
    options = {"split": "train", "keep_classes": "dog,cat"}
    write("tf-detection", exports[::-1], tmp_path / "inputs", **options)
    job = Job("tf-detection", input=exports[::-1], output=tmp_path / "flattened", **options)
    with start_engine([], 1) as engine:
        engine.run(f"{__name__}:flattened", job, lambda: None)
    assert digests(tmp_path / "flattened") == digests(tmp_path / "inputs")


def run_graph(graph, job):
    with start_engine([], 2) as engine:
        engine.run(f"{__name__}:{graph.__name__}", job, lambda: None)


def write_chain(references, job):
    batches = references | PlanBatches(job) | beam_prep.Decode(job) | beam_prep.Augment(job)
    shards = batches | beam_prep.Encode(job) | beam_prep.WriteShards(job)
    return shards | beam_prep.WriteManifest(job)


def edited_twice(pipeline, job):
    """A side input hides from the graph where the references came from."""
    edited = pipeline | ReadListing(job) | Edit(job)
    again = beam.FlatMap(lambda _, references: references, beam.pvalue.AsList(edited))
    write_chain(pipeline | beam.Create([None]) | again | "Again" >> Edit(job), job)


def test_edits_are_made_once_however_often_they_are_asked_for(exports, tmp_path):
    options = {"class_map": {"cat": "dog", "dog": "cat"}, "keep_empty": 0.5, "all_splits": True}
    write("pack", exports, tmp_path / "once", **options)
    run_graph(edited_twice, Job("pack", input=exports, output=tmp_path / "twice", **options))
    for split in ("train", "val"):
        assert digests(tmp_path / "twice" / split) == digests(tmp_path / "once" / split)


def plain_chain(pipeline, job):
    write_chain(pipeline | ReadListing(job), job)


def test_max_rejected_holds_in_a_chain_without_screen(made, tmp_path):
    root = shutil.copytree(made.coco, tmp_path / "in")
    (root / "train/0005.jpg").write_bytes(b"no image")
    run_graph(
        plain_chain,
        Job("ssd-train", input=root, output=tmp_path / "out", max_rejected=1, batch_size=1),
    )
    assert [one["reason"] for one in findings_of(tmp_path / "out") if one["key"] == "0005.jpg"] == [
        "corrupt_image"
    ]


def other_job(pipeline, job):
    _ = pipeline | ReadListing(job) | PlanBatches(Job("pack"))


def test_the_edits_of_the_job_that_lists_are_never_passed_over(exports):
    job = Job("pack", input=exports, resplit="train=80,val=20")
    with pytest.raises(UsageError, match="has --resplit, which this one lacks"):
        run_graph(other_job, job)
    assert list(beam.Pipeline() | ReadListing(job) | PartitionSplits(job)) == ["train", "val"]
