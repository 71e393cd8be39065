"""Each format's own reader on what `pack` writes. None of them may need the network."""

import json

import numpy as np
import pytest
from PIL import Image

import beam_prep
from tests.formats import labelled
from tests.formats.labelled import CLASSES, EVERY_KIND, TASKS, pack
from tests.support.running import write


@pytest.fixture(scope="module")
def rich(tmp_path_factory):
    root = tmp_path_factory.mktemp("rich")
    samples = labelled.make(root / "in", EVERY_KIND)
    pack(root / "in", root / "tar", shards=2)
    return root, samples


def test_webdataset_reads_the_tars(rich):
    webdataset = pytest.importorskip("webdataset")
    root, samples = rich
    shards = str(root / "tar/train-{00000..00001}-of-00002.tar")
    found = webdataset.WebDataset(shards, shardshuffle=False).decode("pil")
    for ours, sample in zip(found, samples, strict=True):
        assert np.array_equal(ours["jpg"], Image.open(root / "in" / sample["path"]))
        assert (ours["json"]["key"], ours["cls"]) == (sample["key"], sample["label"])
        assert ours["txt"] == sample["text"] and ours["mask.png"].size == ours["jpg"].size


def test_wids_finds_any_sample(rich, tmp_path):
    wids = pytest.importorskip("wids")
    root, samples = rich
    found = wids.ShardListDataset(str(root / "tar/shardindex.json"), cache_dir=str(tmp_path))
    assert len(found) == len(samples)
    for number in (5, 0, 3):
        assert found[number][".json"]["key"] == samples[number]["key"]
        assert found[number][".jpg"].width == samples[number]["width"]


def test_datasets_reads_the_bare_tars(rich, load_dataset):
    root, samples = rich
    table = load_dataset("webdataset", data_files=str(root / "tar/*.tar"))["train"]
    assert [row["json"]["key"] for row in table] == [sample["key"] for sample in samples]
    assert np.array_equal(table[2]["mask.png"], Image.open(root / "in" / samples[2]["mask"]))


def test_the_card_lets_datasets_read_tars_whose_first_samples_say_little(tmp_path, load_dataset):
    names = ["a.png", *(f"{number}.jpg" for number in range(6))]
    samples = labelled.make(tmp_path / "in", EVERY_KIND, names=names)
    labelled.change(tmp_path / "in", lambda all: [one.update(objects=[]) for one in all[:6]])
    pack(tmp_path / "in", tmp_path / "out", split="val-2017")
    table = load_dataset(tmp_path / "out")["val_2017"]
    assert table[0]["png"].width == samples[0]["width"] and table[0]["jpg"] is None
    ours, stored = table[6]["json"], labelled.records_of(tmp_path / "out")[6]
    assert ours.keys() == stored.keys() and ours["objects"].keys() == stored["objects"].keys()
    for name in ("boxes", "labels", "polygons", "keypoints", "corners"):
        assert np.ravel(ours["objects"][name]) == pytest.approx(np.ravel(stored["objects"][name]))
    assert table[6]["json"]["objects"]["boxes"] and table.features["cls"].names == list(CLASSES)


@pytest.mark.parametrize("format", ["parquet", "webdataset"])
def test_datasets_finds_tied_splits(format, rich, tmp_path, load_dataset):
    for split, limit in (("train", 6), ("val", 2)):
        pack(rich[0] / "in", tmp_path / "in" / split, split=split, limit=limit)
    write("pack", tmp_path / "in", tmp_path / "out", format=format, all_splits=True)
    assert load_dataset(tmp_path / "out").num_rows == {"train": 6, "val": 2}


def test_datasets_finds_the_pictures_labels_and_class_names_in_parquet(
    rich, tmp_path, load_dataset
):
    root, samples = rich
    pack(root / "in", tmp_path / "out", format="parquet", shards=2, split="test")
    table = load_dataset(tmp_path / "out")["test"]
    assert table.features["label"].names == list(CLASSES)
    assert table.features["objects"]["category"].feature.names == list(CLASSES)
    for row, sample in zip(table, samples, strict=True):
        for column, file in (("image", "path"), ("mask", "mask")):
            assert np.array_equal(row[column], Image.open(root / "in" / sample[file]))
        assert [row[n] for n in ("key", "label", "text")] == [
            sample[n] for n in ("key", "label", "text")
        ]
        assert row["objects"]["category"] == [one["label"] for one in sample["objects"]]
        corners = [(x, y, x + w, y + h) for x, y, w, h in row["objects"]["bbox"]]
        assert np.ravel(corners) == pytest.approx(np.ravel([o["box"] for o in sample["objects"]]))


@pytest.fixture
def ultralytics_labels(ultralytics_dataset):
    def labels_of(output, task):
        description, dataset = ultralytics_dataset(output, task)
        assert all(dataset[number]["img"].ndim == 3 for number in range(min(4, len(dataset))))
        return description, dataset.labels

    return labels_of


@pytest.mark.parametrize("task", TASKS)
def test_ultralytics_reads_the_labels_that_the_source_has(task, tmp_path, ultralytics_labels):
    samples = labelled.make(tmp_path / "in", TASKS[task])
    pack(tmp_path / "in", tmp_path / "packs/train", split="train")
    write("pack", tmp_path / "packs", tmp_path / "out", format="yolo", all_splits=True)
    description, labels = ultralytics_labels(tmp_path / "out", task)
    assert tuple(description["names"].values()) == CLASSES
    for found, sample in zip(labels, samples, strict=True):
        size, objects = (sample["width"], sample["height"]), sample["objects"]
        assert found["cls"].ravel().tolist() == [one["label"] for one in objects]
        centres, sides = np.split(found["bboxes"] * (size * 2), 2, axis=1)
        ours = {"box": np.hstack([centres - sides / 2, centres + sides / 2])}
        if task == "pose":
            ours["keypoints"] = found["keypoints"] * (*size, 1)
        elif task != "detect":
            ours["corners" if task == "obb" else "segmentation"] = [
                ring * size for ring in found["segments"]
            ]
        for name, values in ours.items():
            expected = np.ravel([one[name] for one in objects])
            assert np.ravel(values) == pytest.approx(expected, abs=1e-3)
    assert beam_prep.verify(tmp_path / "out/train") == []


@pytest.mark.parametrize(
    ("name", "split", "task"),
    [
        ("voc_bccd", "train", "detect"),
        ("coco", "val", "segment"),
        ("yolo_dota8", "train", "obb"),
        ("dota", None, "obb"),
        ("coco_keypoints", None, "pose"),
    ],
)
def test_ultralytics_drops_no_picture_of_a_real_set(
    name, split, task, data, tmp_path, ultralytics_labels
):
    manifest = write("pack", data / name, tmp_path / "out", format="yolo", split=split)
    description, labels = ultralytics_labels(tmp_path / "out", task)
    assert description["task"] == task and len(labels) == manifest["counts"]["written"]
    records = [json.loads(batch["json"][0]) for batch in beam_prep.read(tmp_path / "out")]
    objects = sum(len(record["objects"]["boxes"]) for record in records)
    assert sum(len(one["cls"]) for one in labels) == objects > 0
    assert beam_prep.verify(tmp_path / "out") == []


def test_ultralytics_keeps_pictures_whose_labels_pass_the_edge(tmp_path, ultralytics_labels):
    far = {
        "obb": {"corners": (-90, 10, 30, 5, 31, 20, -89, 25)},
        "pose": {"keypoints": (-9, 5, 2, 400, 5, 1, 9, 9, 2)},
        "segment": {"segmentation": [[-90, 10, 30, 5, 31, 300]]},
    }
    for task, labels in far.items():
        labelled.make(tmp_path / task, TASKS[task], count=1)
        objects = [{"box": (0, 5, 31, 25), "label": 1} | labels]
        labelled.change(tmp_path / task, lambda all, own=objects: all[0].update(objects=own))
        pack(tmp_path / task, tmp_path / f"{task}.out", format="yolo")
        _, [found] = ultralytics_labels(tmp_path / f"{task}.out", task)
        assert found["cls"].tolist() == [[1]]


def test_tensorflow_reads_a_packed_tfrecord(rich, tmp_path):
    tf = pytest.importorskip("tensorflow")
    root, samples = rich
    pack(root / "in", tmp_path, format="tfrecord", shards=1)
    features = {name: tf.io.FixedLenFeature((), tf.string) for name in ("key", "image", "json")}
    records = tf.data.TFRecordDataset(str(tmp_path / "train-00000-of-00001.tfrecord"))
    for record, sample in zip(records, samples, strict=True):
        found = tf.io.parse_single_example(record, features)
        assert found["key"] == json.loads(found["json"].numpy())["key"] == sample["key"]
        assert tf.io.decode_jpeg(found["image"]).shape == (sample["height"], sample["width"], 3)
