"""FromRows, DecodeSamples and WriteDataset in a pipeline of the user's own."""

import io
import json
import pickle
from typing import NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow.parquet as pq
import pytest
from apache_beam.testing.test_stream import TestStream as Stream
from apache_beam.testing.util import assert_that, equal_to
from PIL import Image

import beam_prep as bp
from beam_prep._dataset.normalising import normalised
from beam_prep._samples.listed import decode_listed, fetch_listed
from beam_prep.transforms import Objects
from tests.library import pipelines
from tests.library.pipelines import NOON, animal_rows
from tests.support.datasets import picture, save
from tests.support.running import cli, digests, write


def pipeline():
    return beam.Pipeline("FnApiRunner")


def samples_of(pack):
    return {sample.key: sample for sample in bp.load("pack", input=pack, workers=0).samples}


@pytest.fixture(scope="module")
def curated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("curated")
    rows = animal_rows(folder)
    with pipeline() as p:
        failed = pipelines.curate(p, rows, folder / "out")
        assert_that(
            failed | beam.Map(lambda row: row[:2]), equal_to([("animal 9", "corrupt_image")])
        )
    return folder, rows


def test_rows_become_a_table_with_their_other_columns(curated):
    folder, _ = curated
    table = {row["key"]: row for row in pq.read_table(folder / "out/data").to_pylist()}
    numbers = (1, 2, 4, 5, 7, 8)
    assert set(table) == {f"animal {n}" for n in numbers} | {
        f"animal {n} inverted" for n in (1, 5, 7)
    }
    for number in numbers:
        row, file = table[f"animal {number}"], folder / f"{number}.jpg"
        assert row["image"]["bytes"] == file.read_bytes()
        assert (row["label"], row["camera"]) == (number % 2, f"c{number % 4}")
        assert (row["taken"] - NOON).days == number
        assert row["weight"] == (None if number == 2 else number * 1.5)
        assert row["colour"] == pytest.approx(np.mean(Image.open(file), axis=(0, 1)))
    inverted = Image.open(io.BytesIO(table["animal 5 inverted"]["image"]["bytes"]))
    assert np.array_equal(inverted, 255 - np.asarray(Image.open(folder / "5.jpg")))
    assert bp.verify(folder / "out") == []


def test_the_bytes_do_not_depend_on_the_order_of_arrival(curated, tmp_path):
    folder, rows = curated
    with pipeline() as p:
        pipelines.curate(p, rows, tmp_path, arrival=1)
    assert digests(tmp_path) == digests(folder / "out")


@pytest.mark.parametrize("format", ["webdataset", "tfrecord", "parquet"])
def test_metadata_comes_back_from_every_pack_in_its_type(curated, tmp_path, format):
    manifest = write("pack", curated[0] / "out", tmp_path, format=format)
    metadata = samples_of(tmp_path)["animal 4"].metadata
    assert metadata["colour"].dtype == np.float32 and metadata["colour"].shape == (3,)
    assert (metadata["taken"], metadata["weight"]) == (NOON.replace(day=5), 6.0)
    assert manifest["format_version"] == 3 and "left_out" not in manifest


@pytest.mark.parametrize("format", ["tfrecord", "bin"])
def test_columns_are_fields_of_each_batch_and_the_rest_is_named(curated, tmp_path, format):
    options = {"columns": ["camera", "colour", "weight"], "batch_size": 4, "set": {"size": 16}}
    manifest = write("classify-val", curated[0] / "out", tmp_path, format=format, **options)
    live = next(iter(bp.load("classify-val", input=curated[0] / "out", workers=0, **options)))
    for batch in (live, next(bp.read(tmp_path))):
        assert batch["key"] == ["animal 1", "animal 1 inverted", "animal 2", "animal 4"]
        assert batch["camera"] == ["c1", "c1", "c2", "c0"] and batch["colour"].shape == (4, 3)
        np.testing.assert_equal(batch["weight"], [1.5, 1.5, np.nan, 6])
    assert manifest["left_out"] == ["metadata:taken"]
    with pytest.raises(bp.UsageError, match="did you mean 'camera'"):
        bp.load("classify-val", input=curated[0] / "out", columns="camra")


def test_an_untouched_sample_crosses_a_shuffle_without_its_pixels(tmp_path):
    save(tmp_path / "a.png", pixels := picture(300, 400))
    [reference] = normalised([bp.Reference("a", tmp_path / "a.png")])
    sample = decode_listed(fetch_listed(reference)).replace(text="kept")
    coder = beam.coders.registry.get_coder(bp.Sample)
    for data in (coder.encode(sample), pickle.dumps(sample)):
        assert len(data) < 1000
        assert (
            np.array_equal(coder.decode(data).image, pixels) and coder.decode(data).text == "kept"
        )
    with pytest.raises(ValueError, match="read-only"):
        sample.image[0] = 0


def test_own_references_keep_their_labels_whatever_their_files_and_indexes(tmp_path):
    for name in "abc":
        save(tmp_path / f"{name}.png", picture(20, 30, ord(name)))
    images = [
        str(tmp_path / "a.png"),
        bp.File(str(tmp_path / "b.png")),
        (tmp_path / "c.png").read_bytes(),
    ]
    box = bp.Annotation((1, 2, 9, 8), 1, attributes={"score": 0.05})
    references = [
        bp.Reference(key, image, index, label=2, objects=(box,))
        for key, image, index in zip("abc", images, (-(2**62), 2**63 - 1, 12345), strict=True)
    ]
    job = bp.Job("pack", output=tmp_path / "out", classes=["x", "y", "z"])
    with pipeline() as p:
        batches = (
            p | beam.Create(references) | bp.PlanBatches(job) | bp.Decode(job) | bp.Encode(job)
        )
        _ = batches | bp.WriteShards(job) | bp.WriteManifest(job)
    samples = samples_of(tmp_path / "out")
    assert list(samples) == ["a", "c", "b"]
    for sample in samples.values():
        assert (sample.label, sample.objects.boxes.tolist()) == (2, [[1, 2, 9, 8]])
        assert sample.objects.attributes.tolist() == [{"score": 0.05}]
    [batch] = bp.load(
        "detect-val", input=tmp_path / "out", columns="score", batch_size=3, workers=0
    )
    assert np.concatenate(batch["score"]).tolist() == [0.05] * 3


def test_pseudo_labels_of_every_kind_reach_the_pack(tmp_path):
    for number in range(3):
        save(tmp_path / f"in/{number}.jpg", picture(20, 30, number))

    def predict(sample):
        objects = Objects.of([2, 2, 12, 10], 1, scores=0.5)
        return sample.replace(label=np.int64(1), objects=objects, mask=np.eye(20, 30, dtype=int))

    with pipeline() as p:
        samples = p | bp.ReadDataset(tmp_path / "in") | bp.DecodeSamples() | beam.Map(predict)
        _ = samples | bp.WriteDataset("pack", output=tmp_path / "out", classes=["no", "yes"])
    sample = samples_of(tmp_path / "out")["1.jpg"]
    assert (sample.label, sample.objects.attributes[0], sample.mask.sum()) == (
        1,
        {"score": 0.5},
        20,
    )
    assert sample.original.file == (tmp_path / "in/1.jpg").read_bytes()


def test_a_label_that_is_set_after_planning_is_refused_and_not_lost(tmp_path):
    save(tmp_path / "in/a.png", picture(20, 30))
    job = bp.Job("pack", input=tmp_path / "in")
    label = beam.Map(lambda batch: batch.replace(samples=[batch.samples[0].replace(label=0)]))
    with pytest.raises(bp.DataError, match="gained image classes after planning"), pipeline() as p:
        _ = p | bp.ReadListing(job) | bp.PlanBatches(job) | bp.Decode(job) | label | bp.Encode(job)


@pytest.mark.parametrize(
    ("recipe", "name", "options"),
    [
        ("pack", "coco", {"split": "train", "tile": 40}),
        ("detect-train", "coco", {"split": "train"}),
        ("segment-val", "coco", {"split": "train"}),
        ("segment-val", "cityscapes", {"split": "val", "class_map": {"road": None}}),
        ("ctc-test", "text_lmdb", {}),
    ],
)
@pytest.mark.parametrize("step", ["references", "samples", "copied labels"])
def test_read_then_write_gives_the_batches_of_run(made, tmp_path, recipe, name, options, step):
    def copied(sample):
        mask = None if sample.mask is None else sample.mask.copy()
        return sample.replace(objects=sample.objects[:], mask=mask)

    parameters = {"set": {"size": 48}} if "-" in recipe and name != "text_lmdb" else {}
    write(recipe, getattr(made, name), tmp_path / "run", **options, **parameters)
    with pipeline() as p:
        elements = p | bp.ReadDataset(getattr(made, name), **options)
        if step != "references":
            elements |= bp.DecodeSamples()
        if step == "copied labels":
            elements |= beam.Map(copied)
        _ = elements | bp.WriteDataset(recipe, output=tmp_path / "own", **parameters)
    np.testing.assert_equal(list(bp.read(tmp_path / "own")), list(bp.read(tmp_path / "run")))


class Row(NamedTuple):
    path: str
    tags: list
    things: list


def test_tag_lists_objects_windows_and_dead_letters_at_the_write(tmp_path):
    save(tmp_path / "a.png", picture(20, 30))
    thing = {"bbox": [1, 2, 10, 5], "category": "b", "track_id": 7}
    rows = [
        Row(str(tmp_path / name), tags, [thing])
        for name, tags in [("a.png", ["b", "a"]), ("gone.png", [])]
    ]
    with pipeline() as p:
        windowed = p | beam.Create(rows) | beam.WindowInto(beam.window.FixedWindows(5))
        references = windowed | bp.FromRows(image="path", label="tags", objects="things")
        written = (
            references
            | bp.WriteDataset("pack", tmp_path / "out", format="parquet").with_exception_handling()
        )
        assert_that(written.manifest, equal_to([f"{tmp_path}/out/manifest.json"]), label="manifest")
        assert_that(written.rejected | beam.Map(lambda row: row.reason), equal_to(["missing_file"]))
    [row] = pq.read_table(tmp_path / "out/data").to_pylist()
    assert row["label"] == [0, 1]
    assert (row["objects"]["bbox"], row["objects"]["track_id"]) == ([[1, 2, 10, 5]], [7])


@pytest.mark.parametrize(
    ("rows", "arguments", "message"),
    [
        ([{"uri": "a.png"}], {"image": "url"}, "unknown column 'url'; did you mean 'uri'"),
        ([{"uri": "gone.png"}], {"image": "uri"}, "gone.png does not exist"),
        ([{"uri": "a.png"}] * 2, {"image": "uri"}, "is used twice"),
        (
            [{"uri": "a.png", "y": "cta"}],
            {"image": "uri", "label": "y", "classes": ["cat"]},
            "did you mean 'cat'",
        ),
        ([{"uri": "a.png", "y": 0.7}], {"image": "uri", "label": "y"}, "has the label 0.7"),
        ([], {"image": "uri"}, "nothing to write"),
    ],
)
def test_a_mistake_fails_the_job_and_is_named(tmp_path, monkeypatch, rows, arguments, message):
    save(tmp_path / "a.png", picture(20, 30))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(bp.BeamPrepError, match=message), pipeline() as p:
        _ = p | beam.Create(rows) | bp.FromRows(**arguments) | bp.WriteDataset("pack", "out")


@pytest.mark.parametrize("transform", [bp.FromRows(image="uri"), bp.WriteDataset("pack", "out")])
def test_unbounded_input_is_refused_when_the_graph_is_built(transform):
    with pytest.raises(bp.UsageError, match="unbounded"):
        _ = pipeline() | Stream().add_elements([{"uri": "a"}]) | transform


def test_a_batch_can_be_made_by_hand():
    job = bp.Job("classify-val", set={"size": 8})
    batch = bp.Batch(0, samples=[bp.Sample("a", picture(20, 30), label=3)])
    with pipeline() as p:
        fields = (
            p
            | beam.Create([batch])
            | bp.Augment(job)
            | bp.Encode(job)
            | beam.Map(lambda one: one.fields)
        )
        shapes = fields | beam.Map(lambda one: (one["image"].shape, one["label"].tolist()))
        assert_that(shapes, equal_to([((1, 3, 8, 8), [3])]))


def test_a_float_is_never_stored_in_a_field_of_integers(made, tmp_path):
    job = bp.Job("classify-val", input=made.class_folders, output=tmp_path, set={"size": 8})
    halve = beam.Map(
        lambda one: one.replace(fields=one.fields | {"label": one.fields["label"] + 0.7})
    )
    with (
        pytest.raises(bp.DataError, match=r"'label' is int64, which cannot hold 0\.7"),
        pipeline() as p,
    ):
        batches = p | bp.ReadListing(job) | bp.PlanBatches(job) | bp.Decode(job) | bp.Augment(job)
        _ = batches | bp.Encode(job) | halve | bp.WriteShards(job)


def test_stored_batches_are_read_in_a_pipeline(made, tmp_path):
    write("ctc-test", made.text_lmdb, tmp_path, batch_size=4, shards=3)
    expected = [(batch["key"], batch["labels"].tolist()) for batch in bp.read(tmp_path)]
    with pipeline() as p:
        batches = (
            p
            | bp.ReadBatches(tmp_path)
            | beam.Map(lambda one: (one["key"], one["labels"].tolist()))
        )
        assert_that(batches, equal_to(expected))


def test_check_gives_what_the_command_prints(made):
    printed = json.loads(cli("check", "--input", made.coco, "--json").stdout)
    assert bp.check(made.coco) == printed and printed["splits"]["train"]["samples"]


def test_a_transform_shows_its_options():
    shown = bp.WriteDataset("pack", "s3://bucket/out", format="parquet").display_data()
    assert shown == {"recipe": "pack", "output": "s3://bucket/out", "format": "parquet"}
