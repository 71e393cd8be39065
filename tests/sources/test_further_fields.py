"""Metadata, attributes, numbers that are no classes, and lists of classes."""

import json
from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest

from beam_prep import DataError, load
from tests.imports.containers import tar_bytes
from tests.imports.test_cvat import BOX, export, image
from tests.imports.test_shards import PICTURE, class_label, parquet_bytes, record
from tests.sources.reading import JPEG, coco_json, encoded, lay_out, read, voc_object, voc_xml


def only(found):
    [sample] = found.samples.values()
    return sample


def class_lists(found):
    assert found.dataset.is_multi_label
    return [[found.dataset.classes[n] for n in one.labels] for one in found.samples.values()]


def read_table(root, header, *rows, recipe="pack", **options):
    lines = [f"{number}.jpg,{row}" for number, row in enumerate(rows)]
    files = {f"{number}.jpg": JPEG for number in range(len(rows))}
    return read(
        lay_out(root, files | {"t.csv": "\n".join([f"file,{header}", *lines])}), recipe, **options
    )


def test_coco(tmp_path):
    described = {
        "file_name": "a.jpg",
        "license": 3,
        "date_captured": "2013-11-14 17:02:52",
        "flickr_url": "",
    }
    further = {"score": 0.05, "track_id": 7, "num_keypoints": 0, "attributes": {"colour": "red"}}
    dog = {"name": "dog", "supercategory": "animal", "skeleton": [[1, 2]]}
    document = coco_json([described], [further], ["cat", dog])
    document |= {
        "licenses": [{"id": 3, "name": "CC0", "url": "http://cc/0"}],
        "videos": [{"id": 1}],
    }
    found = read(lay_out(tmp_path, {"a.json": document, "a.jpg": JPEG}), "pack")
    taken = datetime(2013, 11, 14, 17, 2, 52)
    assert only(found).metadata == {
        "license": "CC0",
        "license_url": "http://cc/0",
        "date_captured": taken,
    }
    assert only(found).objects.attributes[0] == {"score": 0.05, "track_id": 7, "colour": "red"}
    assert json.loads(dict(found.dataset.class_info)["dog"]) == {
        "supercategory": "animal",
        "skeleton": [[1, 2]],
    }
    assert found.dataset.left_out == ("COCO's `videos`",)


PLATE = "<attribute><name>plate</name><input_type>text</input_type></attribute>"
DECLARED = f"<attributes>{PLATE}</attributes>"
VALUES = '><attribute name="plate">12</attribute><attribute name="age">3</attribute></box>'
CVAT = export(image(BOX.replace("/>", VALUES)), labels=f"<label><name>car</name>{DECLARED}</label>")


@pytest.mark.parametrize(
    ("files", "attributes"),
    [
        ({"annotations.xml": CVAT}, {"plate": "12", "age": 3}),
        ({"a.xml": voc_xml(voc_object(more="<occluded>1</occluded>"))}, {"occluded": 1}),
        ({"a.txt": "0 .5 .5 .2 .2 0.75 12", "classes.txt": "dog"}, {"score": 0.75, "track_id": 12}),
        ({"a.txt": "0 .5 .5 .2 .2 0.75", "classes.txt": "dog"}, {"score": 0.75}),
        (
            {"b.csv": "file,x1,y1,x2,y2,Confidence,by\na.jpg,1,1,9,9,0.5,me"},
            {"score": 0.5, "by": "me"},
        ),
    ],
)
def test_attributes(tmp_path, files, attributes):
    found = read(lay_out(tmp_path, files | {"a.jpg": JPEG}))
    assert only(found).objects.attributes.tolist() == [attributes]


def test_a_tables_other_columns_keep_their_types(tmp_path):
    rows = "cat,0,007,1.5,true,2024-01-31", "dog,1,8,2,FALSE,"
    found = read_table(tmp_path, "label,fold,code,weight,ok,day", *rows)
    assert [one.metadata for one in found.samples.values()] == [
        {"fold": 0, "code": "007", "weight": 1.5, "ok": True, "day": datetime(2024, 1, 31)},
        {"fold": 1, "code": "8", "weight": 2.0, "ok": False},
    ]


def test_a_table_beside_class_folders_gives_metadata(tmp_path):
    files = {
        "cat/a.jpg": JPEG,
        "dog/b.jpg": JPEG,
        "t.csv": "file,label,vet\ncat/a.jpg,cat,x\ndog/b.jpg,dog,y",
    }
    found = read(lay_out(tmp_path, files), "pack")
    assert [one.metadata for one in found.samples.values()] == [{"vet": "x"}, {"vet": "y"}]


def test_floats_are_a_regression_target_and_no_classes(tmp_path):
    found = read_table(tmp_path, "score", "0.2", "1.57")
    assert (found.dataset.labels, found.samples["1.jpg"].metadata) == ((), {"score": 1.57})
    with pytest.raises(DataError, match="--columns score"):
        read(tmp_path, "classify-val")
    with pytest.warns(UserWarning):
        [batch] = load("classify-val", input=tmp_path, columns=["score"], workers=0)
    assert batch["score"].tolist() == pytest.approx([0.2, 1.57])


def test_a_stray_cell_does_not_turn_numbers_into_classes(tmp_path):
    assert read_table(tmp_path, "label", "0.2", "1.57", "about 3").dataset.classes == ()
    assert read_table(tmp_path, "label", "0.2", "1.57", "n/a").samples["1.jpg"].metadata == {
        "label": 1.57
    }


@pytest.mark.parametrize("recipe", ["pack", "tf-classification"])
def test_whole_numbers_keep_their_value(tmp_path, recipe):
    found = read_table(tmp_path, "age", "20", "5", "9", recipe=recipe)
    assert [(one.label, one.metadata["age"]) for one in found.samples.values()] == [
        (2, 20),
        (0, 5),
        (1, 9),
    ]


@pytest.mark.parametrize(
    "table",
    [
        ("label", "cat;dog", "dog; cat", "dog"),
        ("finding", "cat|dog", "dog|cat", "dog"),
        ("labels", '"cat,dog"', '"cat, dog"', "dog"),
        ("tags", "cat dog", "cat dog", "dog"),
        ("label", "\"['cat', 'dog']\"", "\"['dog', 'cat']\"", "['dog']"),
        ("cat,dog", "1,1", "1,1", "0,1"),
        ("cat,dog", "1,1", "1,1", ",1"),
        ("cat,dog,fold", "True,True,0", "True,True,1", "False,True,2"),
    ],
)
@pytest.mark.parametrize("recipe", ["pack", "classify-val"])
def test_lists_of_classes(tmp_path, table, recipe):
    assert class_lists(read_table(tmp_path, *table, recipe=recipe)) == [
        ["cat", "dog"],
        ["cat", "dog"],
        ["dog"],
    ]


def test_names_with_spaces_and_commas_are_one_class(tmp_path):
    found = read_table(
        tmp_path, "labels", '"tench, Tinca tinca"', "golden retriever", "flat retriever"
    )
    assert (len(found.dataset.classes), found.dataset.is_multi_label) == (3, False)


def test_box_tables_with_a_column_missing_or_empty(tmp_path):
    assert read_table(tmp_path, "xmin,ymin,xmax,ymax", "1,2,9,8").boxes == {
        "0.jpg": [("object", 1, 2, 9, 8)]
    }
    assert read_table(tmp_path, "xmin,ymin,xmax,ymax,class,note", "1,2,9,8,,").dataset.classes == (
        "object",
    )
    with pytest.raises(DataError, match="the column 'ymin' is empty"):
        read_table(tmp_path, "xmin,ymin,xmax,ymax,class", "1,,9,8,dog")


def read_rows(root, *rows, features=None, recipe="pack", **options):
    rows = [{"key": str(number), "image": PICTURE} | row for number, row in enumerate(rows)]
    return read(lay_out(root, {"t.parquet": parquet_bytes(rows, features)}), recipe, **options)


def test_parquet_columns(tmp_path):
    embedding = pa.scalar([0.5, 2], pa.list_(pa.float32()))
    objects = {"bbox": [[60, 5, 9, 9]], "category": ["dog"], "id": [4], "score": [0.5]}
    row = {
        "embedding": embedding,
        "camera": {"make": "x"},
        "target": 1.5,
        "objects": objects,
        "audio": b"a",
    }
    found = read_rows(tmp_path, row)
    metadata = dict(only(found).metadata)
    np.testing.assert_array_equal(metadata.pop("embedding"), np.float32([0.5, 2]), strict=True)
    assert (metadata, found.dataset.labels) == ({"camera_make": "x", "target": 1.5}, ("boxes",))
    assert only(found).objects.attributes.tolist() == [{"score": 0.5}]
    assert found.dataset.left_out == ("the column audio",)


@pytest.mark.parametrize("cells", [([0, 2], [1], []), ([1, 0, 1], [0, 1, 0], [0, 0, 0])])
def test_parquet_lists_of_classes(tmp_path, cells):
    found = read_rows(tmp_path, *({"labels": cell} for cell in cells), classes=["a", "b", "c"])
    assert class_lists(found) == [["a", "c"], ["b"], []]


def test_parquet_boxes_in_columns_of_their_own(tmp_path):
    features = {"labels": {"_type": "List", "feature": class_label("cat", "dog")}}
    found = read_rows(tmp_path, {"bboxes": [[60, 5, 9, 9]], "labels": [1]}, features=features)
    assert found.boxes == {"0": [("dog", 60, 5, 69, 14)]}


@pytest.mark.parametrize("recipe", ["pack", "tf-segmentation"])
def test_a_masks_ids_are_not_named_after_the_scene(tmp_path, recipe):
    mask = {"bytes": encoded(np.full((40, 80), 9, np.uint8)), "path": None}
    features = {"scene": class_label("airport", "beach")}
    found = read_rows(tmp_path, {"annotation": mask, "scene": 1}, features=features, recipe=recipe)
    assert (found.dataset.classes, only(found).metadata, only(found).mask.max()) == (
        (),
        {"scene": "beach"},
        9,
    )


def test_each_name_before_a_shards_number_is_a_split(tmp_path):
    files = {
        f"data/{name}-00000-of-00001.parquet": parquet_bytes([{"image": PICTURE}] * count)
        for name, count in (("gallery", 3), ("query", 2))
    }
    assert len(read(lay_out(tmp_path, files), "pack", split="gallery").samples) == 3


@pytest.mark.parametrize(
    "files",
    [
        {"s.tar": tar_bytes({"a.jpg": JPEG, "a.json": b'{"key": "a", "score": 0.5, "nsfw": NaN}'})},
        {"metadata.jsonl": {"file_name": "a.jpg", "score": 0.5}, "a.jpg": JPEG},
        {"s.record": record("a.jpg", score=[0.5], format=["jpeg"])},
    ],
)
def test_other_shards(tmp_path, files):
    assert only(read(lay_out(tmp_path, files), "pack")).metadata == {"score": 0.5}
