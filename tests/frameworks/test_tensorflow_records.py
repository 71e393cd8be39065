"""TensorFlow's own reader on our files, with the features that its model repositories declare."""

import hashlib
import json

import pytest
from google.protobuf import descriptor_pb2, message_factory, text_format

from tests.support.running import write

tf = pytest.importorskip("tensorflow")

TEXT, NUMBER = tf.io.FixedLenFeature((), tf.string), tf.io.FixedLenFeature((), tf.int64)
TEXTS, FLOATS, NUMBERS = map(tf.io.VarLenFeature, (tf.string, tf.float32, tf.int64))


def features(kind, names, prefix="image/"):
    return {prefix + name: kind for name in names.split()}


def parsed(output, spec, compression=""):
    """Each record's values, by their names after `image/`, and its image's size."""
    spec = spec | features(TEXT, "encoded format filename") | features(NUMBER, "height width")
    files = sorted(map(str, output.glob("*.tfrecord*")))
    records = []
    for record in tf.data.TFRecordDataset(files, compression):
        values = {
            name.removeprefix("image/"): getattr(value, "values", value).numpy()
            for name, value in tf.io.parse_single_example(record, spec).items()
        }
        size = values["height"], values["width"]
        assert tf.io.decode_image(values["encoded"]).shape == (*size, 3)
        records.append((values, size))
    return records


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_detection(compression, inputs, tmp_path):
    write("tf-detection", inputs["boxes"], tmp_path, compression=compression, set={"masks": True})
    spec = (
        features(TEXT, "source_id key/sha256")
        | features(FLOATS, "bbox/xmin bbox/ymin bbox/xmax bbox/ymax area", "image/object/")
        | features(NUMBERS, "class/label is_crowd difficult truncated", "image/object/")
        | features(TEXTS, "class/text mask view", "image/object/")
    )
    document = json.loads((inputs["boxes"] / "annotations/instances_train.json").read_text())
    records = parsed(tmp_path, spec, "GZIP" if compression == "gzip" else "")
    assert len(records) == 8
    for values, (height, width) in records:
        stated = [a for a in document["annotations"] if a["image_id"] == int(values["source_id"])]
        assert {len(v) for n, v in values.items() if n.startswith("object/")} == {len(stated)}
        assert values["key/sha256"].decode() == hashlib.sha256(values["encoded"]).hexdigest()
        for row, annotation in enumerate(stated):
            x, y, w, h = annotation["bbox"]
            box = [values[f"object/bbox/{n}"][row] for n in ("xmin", "ymin", "xmax", "ymax")]
            assert box == pytest.approx([x / width, y / height, (x + w) / width, (y + h) / height])
            assert values["object/class/label"][row] == annotation["category_id"]
            mask = tf.io.decode_png(values["object/mask"][row]).numpy()
            assert (mask.shape, mask.max(), mask[y + 2, x + 2, 0]) == ((height, width, 1), 1, 1)


def test_label_map(inputs, tmp_path):
    write("tf-detection", inputs["boxes"], tmp_path)
    schema = """name: "map.proto"
        message_type { name: "Item"
          field { name: "name" number: 1 type: TYPE_STRING }
          field { name: "id" number: 2 type: TYPE_INT32 } }
        message_type { name: "Map"
          field { name: "item" number: 1 label: LABEL_REPEATED type_name: "Item" } }"""
    file = text_format.Parse(schema, descriptor_pb2.FileDescriptorProto())
    message = message_factory.GetMessages([file])["Map"]()
    text_format.Parse((tmp_path / "label_map.pbtxt").read_text(), message)
    assert [(item.id, item.name) for item in message.item] == [(1, "cat"), (2, "dog"), (5, "bird")]


def test_segmentation(inputs, tmp_path):
    write("tf-segmentation", inputs["masks"], tmp_path)
    spec = features(TEXT, "encoded format", "image/segmentation/class/")
    records = parsed(tmp_path, spec | features(NUMBER, "channels"))
    assert len(records) == 6
    for values, size in records:
        mask = tf.io.decode_png(values["segmentation/class/encoded"]).numpy()
        assert (mask.shape, values["channels"]) == ((*size, 1), 3)
        assert {255} < set(mask.ravel().tolist()) <= {*range(19), 255}


def test_classification(inputs, tmp_path):
    write("tf-classification", inputs["classes"], tmp_path)
    spec = features(TEXT, "colorspace class/synset") | features(NUMBER, "channels class/label")
    found = [(v["class/synset"], v["class/label"], v["format"]) for v, _ in parsed(tmp_path, spec)]
    assert sorted(found) == [(b"ant", 1, b"JPEG")] * 3 + [(b"bee", 2, b"JPEG")] * 3
