"""Other people's WebDataset tars, Parquet files and TFRecords, and our own records."""

import gzip
import io
import json
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from beam_prep import DataError, UsageError
from beam_prep._output.formats import example, framing
from tests.imports.containers import tar_bytes
from tests.sources.reading import JPEG, encoded, lay_out, read
from tests.support import datasets
from tests.support.running import write

MASK = np.repeat([[0] * 40 + [1] * 40], 40, axis=0).astype(np.uint8)
PICTURE = {"bytes": JPEG, "path": None}
DOG = [("dog", 10, 5, 30, 35)]


def classes_of(found):
    return {key: found.dataset.classes[sample.label] for key, sample in found.samples.items()}


def test_the_real_tar(data):
    found = read(data / "webdataset_cc12m", "pack")
    with tarfile.open(data / "webdataset_cc12m/cc12m-train-0000.tar") as tar:
        truth = {entry.name: tar.extractfile(entry).read() for entry in tar}
    assert (len(found.samples), found.skips, found.dataset.split) == (12, {}, "train")
    for key, sample in found.samples.items():
        assert sample.text == truth[f"{key}.txt"].decode()
        assert sample.original.file == truth[f"{key}.jpg"]


def test_tars_with_classes_masks_and_splits(tmp_path):
    train = {"a.input.jpg": JPEG, "a.output.cls": b"2"}
    val = {"./._a.jpg": b"", "./a.cls": b"1\n", "./a.JPG": JPEG, "./a.mask.png": encoded(MASK)}
    files = {"x-train-000.tar": tar_bytes(train), "x-val-000.tar.gz": gzip.compress(tar_bytes(val))}
    found = read(lay_out(tmp_path, files), "pack", split="val")
    assert (found.dataset.classes, classes_of(found)) == (("0", "1", "2"), {"a": "1"})
    assert (found.samples["a"].mask == MASK).all()
    lay_out(tmp_path, {"classes.txt": "cat\ndog\nfox"})
    assert classes_of(read(tmp_path, "tf-classification", split="val")) == {"a": "dog"}


def test_keys_that_repeat_and_shards_that_are_missing(tmp_path):
    tar = tar_bytes({"0.jpg": JPEG})
    found = read(lay_out(tmp_path, {f"s-{n}-of-3.tar": tar for n in (0, 1)}), "pack")
    assert list(found.samples) == ["s-0-of-3.tar/0.jpg", "s-1-of-3.tar/0.jpg"]
    assert "only 2 of the shards" in found.dataset.warnings[0]


def test_boxes_in_a_tars_json_stop_the_run_or_are_named(tmp_path):
    tar = tar_bytes({"a.jpg": JPEG, "a.json": b'{"url": "", "bboxes": [[1, 2, 3, 4]]}'})
    with pytest.raises(DataError, match=r"json \(bboxes\).*--source webdataset"):
        read(lay_out(tmp_path, {"s.tar": tar}), "pack")
    found = read(tmp_path, "pack", source="webdataset")
    assert found.dataset.left_out == ("the field json (bboxes) of the tars",)


def test_dotted_names_do_not_merge_in_silence(tmp_path):
    tar = tar_bytes({"a_jpg.rf.12.jpg": JPEG, "a_jpg.rf.34.jpg": JPEG, "b.jpg": JPEG})
    assert read(lay_out(tmp_path, {"s.tar": tar}), "pack").bad == {"a_jpg": "bad_annotation"}


def test_a_tar_of_folders_is_no_webdataset(tmp_path):
    tar = tar_bytes({"JPEGImages/a.jpg": JPEG, "Annotations/a.xml": b"<annotation/>"})
    with pytest.raises(DataError, match="unpack it"):
        read(lay_out(tmp_path, {"voc.tar": tar}))


def test_a_download_beside_its_pictures_is_not_the_dataset(tmp_path):
    files = {"pets.tar": tar_bytes({"a.jpg": JPEG}), "cat/a.jpg": JPEG, "dog/b.jpg": JPEG}
    assert read(lay_out(tmp_path, files), "tf-classification").dataset.source == "class-folders"


def parquet_bytes(rows, features=None, **options):
    table = pa.Table.from_pylist(rows)
    if features:
        metadata = {"huggingface": json.dumps({"info": {"features": features}})}
        table = table.replace_schema_metadata(metadata)
    pq.write_table(table, stream := io.BytesIO(), **options)
    return stream.getvalue()


def class_label(*names):
    return {"_type": "ClassLabel", "names": names}


def test_the_real_parquet_file(data):
    rows = pq.read_table(data / "parquet_pandas/train-00000-of-00001.parquet").to_pylist()
    found = read(data / "parquet_pandas", "pack")
    assert len(rows) == 49
    assert [(sample.original.file, sample.text) for sample in found.samples.values()] == [
        (row["image"]["bytes"], row["text"]) for row in rows
    ]


@pytest.mark.parametrize("compression", ["none", "snappy"])
def test_parquet_classes_are_matched_by_name(tmp_path, compression):
    def shard(name, labels, *names):
        rows = [{"img": PICTURE | {"path": f"{name}{n}.jpg"}, "kind": n} for n in labels]
        features = {"kind": class_label(*names)}
        return parquet_bytes(rows, features, compression=compression, row_group_size=2)

    files = {
        "data/train-00000-of-00002.parquet": shard("a", [0, 1, -1], "dog", "cat"),
        "data/train-00001-of-00002.parquet": shard("b", [0], "cat", "dog"),
        "data/unsupervised-00000-of-00001.parquet": shard("c", [-1], "dog", "cat"),
    }
    found = read(lay_out(tmp_path, files), "tf-classification", split="train")
    assert classes_of(found) == {"a0.jpg": "dog", "a1.jpg": "cat", "b0.jpg": "cat"}
    assert found.passed_over == {"a-1.jpg": "no_label"}
    (order := tmp_path.parent / "order.txt").write_text("cat\ndog")
    assert classes_of(
        read(tmp_path, "pack", split="train", classes=order, set={"labels": ["label"]})
    ) == classes_of(found)


def test_parquet_masks_and_pictures_that_were_left_out(tmp_path):
    mask = {"bytes": encoded(MASK), "path": "m.png"}
    lost = {"bytes": None, "path": "/home/author/b.jpg"}
    rows = [{"key": k, "image": i, "annotation": mask} for k, i in (("a", PICTURE), ("b", lost))]
    found = read(lay_out(tmp_path, {"t.parquet": parquet_bytes(rows)}), "tf-segmentation")
    assert (found.samples["a"].mask == MASK).all()
    assert found.bad == {"b": "missing_file"}


def read_objects(root, objects, box_format=None, **columns):
    features = {
        "objects": {"_type": "Sequence", "feature": {"category": class_label("cat", "dog")}}
    }
    rows = [{"key": "a", "image": PICTURE, "objects": objects} | columns]
    files = {"t.parquet": parquet_bytes(rows, features)}
    return read(lay_out(root, files), input_boxes=box_format).boxes["a"]


def test_parquet_boxes_are_read_by_evidence(tmp_path):
    extents = {"bbox": [[10, 5, 20, 30], [60, 5, 10, 4]], "category": [1, 0]}
    assert read_objects(tmp_path, extents)[:1] == DOG
    assert (
        read_objects(tmp_path, [{"bbox": [10, 5, 20, 30], "category": "dog", "area": 600}]) == DOG
    )
    corners = {"bbox": [[10, 5, 30, 35]], "category": [1]}
    assert read_objects(tmp_path, corners | {"area": [600]}) == DOG
    overhanging = {"bbox": [[10, 5, 30, 35], [60, 5, 70, 9]], "category": [1, 0]}
    assert read_objects(tmp_path, overhanging, width=80, height=40)[:1] == DOG
    assert read_objects(tmp_path, overhanging)[:1] == DOG  # By the image's own size.
    large = {"bbox": [[n % 9, 3, 60, 30] for n in range(40)], "category": [1] * 40}
    assert read_objects(tmp_path, large)[1] == ("dog", 1, 3, 61, 33)


@pytest.mark.parametrize(
    ("box_format", "numbers", "fact"),
    [
        ("xywh", [10, 5, 20, 30], "could be x1, y1, x2, y2"),
        ("xyxy", [10, 5, 30, 35], "could be x1, y1, x2, y2"),
        ("cxcywh", [0.25, 0.5, 0.25, 0.75], "fractions"),
    ],
)
def test_open_parquet_boxes_need_their_format(tmp_path, box_format, numbers, fact):
    objects = {"bbox": [numbers], "category": [1]}
    with pytest.raises(DataError, match=f"{fact}.*--input-boxes"):
        read_objects(tmp_path, objects)
    assert read_objects(tmp_path, objects, box_format) == DOG


def test_a_table_of_nothing_but_bytes(tmp_path):
    found = read(lay_out(tmp_path, {"t.parquet": parquet_bytes([{"jpg": JPEG}] * 2)}), "pack")
    assert list(found.samples) == ["t.parquet/0", "t.parquet/1"]


def test_a_cut_off_parquet_file(tmp_path):
    with pytest.raises(DataError, match="not a whole Parquet file"):
        read(lay_out(tmp_path, {"t.parquet": parquet_bytes([{"image": PICTURE}])[:-9]}), "pack")


def test_the_real_records_equal_their_voc_form(data):
    found, truth = read(data / "tfrecord_raccoon"), read(data / "voc_raccoon")
    assert (len(found.samples), found.dataset.split) == (40, "test")
    for key, sample in truth.samples.items():
        own = found.samples[sample.file_name]
        assert np.array_equal(own.image, sample.image)
        assert own.objects.boxes == pytest.approx(sample.objects.boxes, abs=1e-3)
        assert {name for name, *_ in found.boxes[own.key]} == {truth.boxes[key][0][0]}


@pytest.mark.parametrize(
    ("recipe", "make", "options"),
    [
        ("tf-detection", datasets.coco, {"set": {"masks": True}}),
        ("tf-segmentation", datasets.cityscapes, {}),
        ("tf-classification", datasets.class_folders, {}),
    ],
)
@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_our_own_records_give_themselves_again(tmp_path, recipe, make, options, compression):
    make(tmp_path / "in")
    options = options | {"compression": compression, "shards": 1}
    first = write(recipe, tmp_path / "in", tmp_path / "first", **options)
    second = write(recipe, tmp_path / "first", tmp_path / "second", **options)
    assert (second["source"], second["counts"]) == ("tfrecord", first["counts"])
    for name in ("classes", "class_ids", "split"):
        assert second[name] == first[name]
    [shard] = (tmp_path / "first").glob("*.tfrecord*")
    assert (tmp_path / "second" / shard.name).read_bytes() == shard.read_bytes()


def record(name, data=JPEG, **features):
    def feature(values):
        if isinstance(values[0], str | bytes):
            return example.bytes_feature(v.encode() if type(v) is str else v for v in values)
        return (example.int_feature if type(values[0]) is int else example.float_feature)(values)

    features |= {"encoded": [data], "filename": [name]}
    named = {f"image/{key.replace('_', '/')}": feature(values) for key, values in features.items()}
    framing.write_record((stream := io.BytesIO()).write, example.encode_example(named))
    return stream.getvalue()


def detection(name="a.jpg", **features):
    corners = {"xmin": 0.125, "ymin": 0.125, "xmax": 0.375, "ymax": 0.875}
    box = {f"object_bbox_{key}": [value] for key, value in corners.items()}
    return record(name, **box | {"object_class_label": [18]} | features)


@pytest.mark.parametrize(
    "files",
    [
        {"a.record": detection(object_class_text=["dog"])},
        {"a.tfrecords": gzip.compress(detection(object_class_text=["dog"]))},
        {
            "val/a.tfrecord-00000-of-00001": detection(),
            "val/map.pbtxt": '# Pets\nitem {\r\n name: "/m/0" id: 18, display_name: "d\\157g"\n'
            "keypoints { id: 0 label: 'nose' } }",
        },
    ],
)
def test_records_name_their_classes(tmp_path, files):
    found = read(lay_out(tmp_path, files))
    assert (found.boxes, found.dataset.class_ids, found.skips) == ({"a.jpg": DOG}, (18,), {})


def test_keypoints_in_records(tmp_path):
    points = {"x": [0.25, float("nan")], "y": [0.5, float("nan")], "visibility": [1, 0]}
    points |= {"num": [1], "text": ["left_ear", "right_ear"]}
    features = {f"object_keypoint_{key}": values for key, values in points.items()}
    found = read(lay_out(tmp_path, {"a.record": detection(**features)}), "pack")
    assert found.samples["a.jpg"].objects.keypoints.tolist() == [[[20, 20, 1], [0, 0, 0]]]
    assert found.dataset.flip_order == (1, 0)


def test_imagenet_shards_share_their_classes(tmp_path):
    files = {
        "train-00000-of-00001": record("a", class_label=[1], class_synset=["n02"]),
        "validation-00000-of-00001": record("b", class_label=[2], class_synset=["n01"]),
    }
    found = read(lay_out(tmp_path, files), "tf-classification", split="val")
    assert (found.dataset.classes, classes_of(found)) == (("n02", "n01"), {"b": "n01"})


def test_where_bare_numbers_start_needs_evidence(tmp_path):
    lay_out(tmp_path, {"a.record": record("a", class_label=[1]), "classes.txt": "cat\ndog"})
    with pytest.raises(UsageError, match="from 0 or from 1"):
        read(tmp_path, "tf-classification")
    for other, name in ((0, "dog"), (2, "cat")):
        lay_out(tmp_path, {"b.record": record("b", class_label=[other])})
        assert classes_of(read(tmp_path, "tf-classification"))["a"] == name


def test_names_win_over_ids_that_a_script_got_wrong(tmp_path):
    records = [detection(f"{name}.jpg", object_class_text=[name]) for name in ("dog", "cat")]
    items = "item { id: 18 name: 'cat' } item { id: 19 name: 'dog' }"
    for files in ({"a.record": b"".join(records)}, {"map.pbtxt": items}):
        found = read(lay_out(tmp_path, files))
        assert (found.boxes["dog.jpg"], found.dataset.classes) == (DOG, ("cat", "dog"))
        assert len(found.dataset.warnings) == 1


def test_masks_of_0_and_255_in_a_table_need_their_option(tmp_path):
    rows = [{"key": "a", "image": PICTURE, "mask": {"bytes": encoded(MASK * 255), "path": None}}]
    lay_out(tmp_path, {"t.parquet": parquet_bytes(rows)})
    with pytest.raises((DataError, UsageError), match="--mask-values"):
        read(tmp_path, "tf-segmentation")
    assert (read(tmp_path, "tf-segmentation", mask_values="binary").samples["a"].mask == MASK).all()


@pytest.mark.parametrize(("format", "pattern"), [("webdataset", "*.tar"), ("parquet", "*.parquet")])
def test_our_own_packs_without_their_manifest(tmp_path, format, pattern):
    datasets.coco(tmp_path / "in")
    write("pack", tmp_path / "in", tmp_path / "out", format=format)
    truth = read(tmp_path / "in", "pack")
    files = {path.name: path.read_bytes() for path in (tmp_path / "out").rglob(pattern)}
    files["classes.txt"] = "\n".join(truth.dataset.classes)
    found = read(lay_out(tmp_path / "bare", files), "pack")
    assert (found.boxes, found.dataset.labels) == (truth.boxes, truth.dataset.labels)


def test_damaged_records(tmp_path):
    flipped = bytearray(detection("b.jpg"))
    flipped[200] ^= 1
    pixels, uneven = (
        detection("c.jpg", object_bbox_xmax=[30.0]),
        detection("d.jpg", object_area=[1.0, 2.0]),
    )
    found = read(lay_out(tmp_path, {"a.record": detection() + flipped + pixels + uneven}))
    assert list(found.samples) == ["a.jpg"]
    assert found.bad == {"a.record/1": "damaged_file"} | dict.fromkeys(
        ["c.jpg", "d.jpg"], "bad_annotation"
    )
    with pytest.raises(DataError, match="cut off"):
        read(lay_out(tmp_path, {"a.record": detection()[:-9]}))


def test_records_of_batches_are_refused(tmp_path):
    datasets.coco(tmp_path / "in")
    write("ssd-eval", tmp_path / "in", tmp_path / "out", split="train")
    with pytest.raises(DataError, match="no `image/encoded`"):
        read(tmp_path / "out")
