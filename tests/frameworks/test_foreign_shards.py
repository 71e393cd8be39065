"""Shards as their owners' libraries write them."""

import pytest

from tests.sources.reading import JPEG, read

DOG = [("dog", 10, 5, 30, 35)]


def test_parquet_from_datasets(tmp_path):
    datasets = pytest.importorskip("datasets")
    objects = {
        "bbox": datasets.List(datasets.List(datasets.Value("float32"), length=4)),
        "category": datasets.List(datasets.ClassLabel(names=["cat", "dog"])),
    }
    label = datasets.ClassLabel(names=["indoors", "outdoors"])
    features = datasets.Features(image=datasets.Image(), objects=objects, scene=label)
    rows = [
        {
            "image": {"bytes": JPEG + bytes(number), "path": f"{number}.jpg"},
            "objects": {"bbox": [[10, 5, 20, 30]] * (number % 2), "category": [1] * (number % 2)},
            "scene": number % 2,
        }
        for number in range(5)
    ]
    path = tmp_path / "data/train-00000-of-00001.parquet"
    path.parent.mkdir()
    datasets.Dataset.from_list(rows, features).to_parquet(path, batch_size=2)
    found = read(tmp_path, "pack", input_boxes="xywh")
    assert found.boxes == {f"{number}.jpg": DOG * (number % 2) for number in range(5)}
    for row, sample in zip(rows, found.samples.values(), strict=True):
        assert sample.original.file == row["image"]["bytes"]
        assert found.dataset.classes[sample.label] == label.names[row["scene"]]
    assert read(tmp_path, "tf-classification").dataset.classes == ("indoors", "outdoors")


@pytest.mark.parametrize("suffix", ["tar", "tar.gz"])
def test_tars_from_webdataset(tmp_path, suffix):
    webdataset = pytest.importorskip("webdataset")
    keys = ["a", "folder/" + "long" * 40]
    with webdataset.TarWriter(str(tmp_path / f"train-000.{suffix}")) as writer:
        for number, key in enumerate(keys):
            writer.write({"__key__": key, "jpg": JPEG, "cls": number, "txt": "café"})
    found = read(tmp_path, "pack")
    assert {key: (s.label, s.text) for key, s in found.samples.items()} == {
        key: (number, "café") for number, key in enumerate(keys)
    }


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_records_from_tensorflow(tmp_path, compression):
    tf = pytest.importorskip("tensorflow")
    example = tf.train.Example()
    features = example.features.feature
    features["image/encoded"].bytes_list.value.append(JPEG)
    features["image/source_id"].bytes_list.value.append(b"42")
    features["image/object/class/text"].bytes_list.value.append(b"dog")
    for name, value in {"xmin": 0.125, "ymin": 0.125, "xmax": 0.375, "ymax": 0.875}.items():
        features[f"image/object/bbox/{name}"].float_list.value.append(value)
    with tf.io.TFRecordWriter(str(tmp_path / "val.record-00000-of-00001"), compression) as writer:
        writer.write(example.SerializeToString())
    found = read(tmp_path)
    assert (found.boxes, found.samples["42"].image_id) == ({"42": DOG}, 42)
