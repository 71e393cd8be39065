"""VIA, Label Studio, Create ML, KITTI and roLabelImg, in the forms that each tool writes."""

import csv
import io
import json
import math

import numpy as np
import pytest

from beam_prep import DataError
from beam_prep.transforms._kernels.segments import segment_bitmap
from tests.sources.reading import JPEG, encoded, lay_out, read, voc_object, voc_xml
from tests.support.datasets import picture

DOG = ("dog", 10, 5, 30, 35)
RECT = {"name": "rect", "x": 10, "y": 5, "width": 20, "height": 30}


def region(shape, **attributes):
    return {"shape_attributes": shape, "region_attributes": attributes}


def via(*regions, name="a.jpg", **whole):
    return {f"{name}9": {"filename": name, "size": 9, "regions": regions, "file_attributes": whole}}


def via_1(document):
    numbered = (one | {"regions": dict(enumerate(one["regions"]))} for one in document.values())
    return dict(zip(document, numbered, strict=True))


def via_project(document):
    return {"_via_settings": {}, "_via_img_metadata": document, "_via_attributes": {}}


def via_csv(document):
    rows = csv.writer(text := io.StringIO())
    start = ["#filename", "file_size", "file_attributes", "region_count", "region_id"]
    rows.writerow([*start, "region_shape_attributes", "region_attributes"])
    for one in document.values():
        for drawn in one["regions"] or [region({})]:
            cells = map(json.dumps, drawn.values())
            rows.writerow([one["filename"], 9, json.dumps(one["file_attributes"]), 1, 0, *cells])
    return text.getvalue()


@pytest.mark.parametrize("form", [dict, via_1, via_project, via_csv])
def test_via_in_each_form(tmp_path, form):
    document = via(
        region(RECT, label="dog", breed="pug"),
        region(
            {"name": "polygon", "all_points_x": [4, 40, 20], "all_points_y": [4, 6, 30]},
            label="cat",
        ),
        region({"name": "circle", "cx": 50, "cy": 20, "r": 10}, label={"cat": True}),
        region(
            {"name": "ellipse", "cx": 50, "cy": 20, "rx": 10, "ry": 4, "theta": math.pi / 2},
            label="cat",
        ),
        region({"name": "polyline", "all_points_x": [1, 5], "all_points_y": [1, 5]}),
        camera="north",
    ) | via(name="b.jpg")
    name = "train/via.csv" if form is via_csv else "train/via.json"
    files = {name: form(document), "train/a.jpg": JPEG, "train/b.jpg": JPEG}
    found = read(lay_out(tmp_path, files), "pack")
    assert found.boxes == {
        "train/a.jpg": [
            DOG,
            ("cat", 4, 4, 40, 30),
            ("cat", 40, 10, 60, 30),
            ("cat", 46, 10, 54, 30),
        ],
        "train/b.jpg": [],
    }
    sample = found.samples["train/a.jpg"]
    assert (sample.metadata, sample.objects.attributes[0]) == (
        {"camera": "north"},
        {"breed": "pug"},
    )
    assert (found.dataset.split, found.dataset.left_out) == ("train", ("polylines (1)",))


def test_which_attribute_of_via_is_the_class(tmp_path):
    def boxes(**attributes):
        files = {"via.json": via(region(RECT, **attributes)), "a.jpg": JPEG}
        return read(lay_out(tmp_path, files)).boxes["a.jpg"]

    assert boxes(animal="dog") == [DOG]
    assert boxes() == [("object", *DOG[1:])]
    with pytest.raises(DataError, match="animal, colour, and which is the class"):
        boxes(animal="dog", colour="red")


def result(kind, value, id="r", **more):
    size = {"original_width": 80, "original_height": 40}
    return {"id": id, "type": kind, "from_name": kind, "value": value} | size | more


def task(*results, image="/data/upload/1/0a1b2c3d-a.jpg", **more):
    return {"id": 1, "data": {"image": image}, "annotations": [{"result": results}]} | more


PERCENT = {"x": 12.5, "y": 12.5, "width": 25, "height": 75, "rotation": 0}
LABELLED = result("rectanglelabels", PERCENT | {"rectanglelabels": ["dog"]})


def read_tasks(root, *tasks, recipe="pack", image=JPEG):
    return read(lay_out(root, {"project.json": tasks, "images/a.jpg": image}), recipe)


@pytest.mark.parametrize(
    "address",
    [
        "/data/upload/1/0a1b2c3d-a.jpg",
        "/data/local-files/?d=set%201/images/a.jpg",
        "s3://bucket/photos/a.jpg",
        "https://host/a.jpg?signature=x",
    ],
)
def test_label_studio_finds_its_images_here(tmp_path, address):
    assert read_tasks(tmp_path, task(LABELLED, image=address)).boxes == {"images/a.jpg": [DOG]}


def test_label_studio_shapes(tmp_path):
    turned = {"x": 50, "y": 25, "width": 25, "height": 25, "rotation": 90}
    oval = {"x": 50, "y": 50, "radiusX": 10, "radiusY": 10, "ellipselabels": ["cat"]}
    # Rows 5 and 6, from 10 to 30, as the encoder in Label Studio's SDK packs them.
    brush = [0, 0, 50, 0, 57, 27, 255, 6, 103, 0, 201, 255, 251, 188, 3, 39, 255, 242, 160, 112, 0]
    results = (
        LABELLED,
        result("textarea", PERCENT | {"text": ["Rex"]}),
        result(
            "keypointlabels",
            {"x": 25, "y": 50, "width": 1, "keypointlabels": ["nose"]},
            "k",
            parentID="r",
        ),
        result("rectangle", turned, "t", score=0.5),
        result("labels", turned | {"labels": ["cat"]}, "t"),
        result(
            "polygonlabels", {"points": [[0, 0], [50, 0], [50, 50]], "polygonlabels": ["cat"]}, "p"
        ),
        result("ellipselabels", oval, "e"),
        result("brushlabels", {"format": "rle", "rle": brush, "brushlabels": ["cat"]}, "b"),
        {"type": "relation", "from_id": "r", "to_id": "t"},
    )
    found = read_tasks(tmp_path, task(*results))
    assert found.boxes["images/a.jpg"] == [
        DOG,
        ("cat", 30, 10, 40, 30),  # It turns about its first corner.
        ("cat", 0, 0, 40, 20),
        ("cat", 32, 16, 48, 24),
        ("cat", 10, 5, 30, 7),
    ]
    objects = found.samples["images/a.jpg"].objects
    assert objects.attributes[:2].tolist() == [{"text": "Rex"}, {"score": 0.5}]
    assert objects.keypoints[0].tolist() == [[20, 20, 2]]
    assert segment_bitmap(objects.segments[4], (40, 80)).sum() == 40
    assert found.dataset.left_out == ("results of the type relation (1)",)


def test_label_studios_percentages_fit_a_resized_image(tmp_path):
    found = read_tasks(tmp_path, task(LABELLED), image=encoded(picture(80, 160), "JPEG"))
    assert found.boxes == {"images/a.jpg": [("dog", 20, 10, 60, 70)]}


def test_label_studio_takes_the_last_annotation_and_no_prediction(tmp_path):
    annotations = [
        {"created_at": "2024-02", "result": [LABELLED], "completed_by": {"email": "a@example.com"}},
        {"created_at": "2024-01", "result": []},
        {"created_at": "2024-03", "result": [], "was_cancelled": True},
    ]
    waiting = task(image="b.jpg", annotations=[], predictions=[{"result": [LABELLED]}])
    lay_out(tmp_path, {"images/b.jpg": JPEG})
    found = read_tasks(tmp_path, task(annotations=annotations), waiting)
    assert (found.boxes, found.passed_over) == (
        {"images/a.jpg": [DOG]},
        {"images/b.jpg": "no_annotation"},
    )
    assert found.dataset.left_out == ("other annotations of the same image (1)", "predictions (1)")
    assert found.samples["images/a.jpg"].metadata == {}


def test_label_studio_choices_and_the_short_export(tmp_path):
    choice = {"type": "choices", "from_name": "choice", "value": {"choices": ["day"]}}
    drawn = LABELLED["value"] | {"original_width": 80, "original_height": 40}
    short = {"image": "a.jpg", "id": 1, "label": [drawn], "choice": "day", "annotation_id": 3}
    for one in (task(LABELLED, choice), short):
        assert read_tasks(tmp_path, one, recipe="tf-detection").boxes == {"images/a.jpg": [DOG]}
        assert read_tasks(tmp_path, one, recipe="tf-classification").dataset.classes == ("day",)


def test_label_studios_yolo_export(tmp_path):
    files = {
        "notes.json": {"categories": [{"id": 0, "name": "dog"}], "info": {}},
        "classes.txt": "dog",
        "labels/a.txt": "0 0.25 0.5 0.25 0.75",
        "images/a.jpg": JPEG,
    }
    found = read(lay_out(tmp_path, files), "pack")
    assert (found.boxes, found.skips) == ({"images/a": [DOG]}, {})


CENTRED = {"label": "dog", "coordinates": {"x": 20, "y": 20, "width": 20, "height": 30}}


@pytest.mark.parametrize("keys", [("image", "annotations"), ("imagefilename", "annotation")])
def test_create_ml_in_one_file_or_in_one_for_each_image(tmp_path, keys):
    entries = [dict(zip(keys, (f"{n}.jpg", [CENTRED] * n), strict=True)) for n in range(40)]
    images = {f"{n}.jpg": JPEG for n in range(40)}
    expected = {f"{n}.jpg": [DOG] * n for n in range(40)}
    apart = {f"{n}.json": [entry] for n, entry in enumerate(entries)}
    assert read(lay_out(tmp_path / "one", images | {"all.json": entries})).boxes == expected
    assert read(lay_out(tmp_path / "each", images | apart)).boxes == expected


def test_a_box_of_create_ml_without_its_size(tmp_path):
    entry = {"image": "a.jpg", "annotations": [{"label": "dog", "coordinates": {"x": 1, "y": 1}}]}
    found = read(lay_out(tmp_path, {"all.json": [entry], "a.jpg": JPEG}))
    assert "lacks 'width'" in found.detail("a.jpg")


KITTI = "dog 0.20 1 -1.5 10.00 5.00 30.00 35.00 1.5 1.6 3.9 1.0 1.7 20.0 1.2"
DONT_CARE = "DontCare -1 -1 -10 50 5 60 15 -1 -1 -1 -1000 -1000 -1000 -10"


def test_kitti(tmp_path):
    files = {
        f"{folder}/000000.png": JPEG
        for folder in ("training/image_2", "training/image_3", "testing/image_2")
    }
    files |= {
        "training/label_2/000000.txt": f"{KITTI} 0.9\n{DONT_CARE}",
        "training/calib/000000.txt": "P0: 1 2",
    }
    found = read(lay_out(tmp_path, files))
    assert (found.boxes, found.dataset.classes) == ({"training/image_2/000000": [DOG]}, ("dog",))
    assert found.dataset.left_out == ("ignore regions (1)",)
    [attributes] = found.samples["training/image_2/000000"].objects.attributes
    assert (attributes["score"], attributes["occlusion"]) == (0.9, 1)
    assert attributes["location"].tolist() == [1, 1.7, 20]


def test_kittis_lists_divide_its_training_folder(tmp_path):
    files = {"ImageSets/train.txt": "0\n1", "ImageSets/val.txt": "2"}
    for number in range(3):
        files |= {f"training/image_2/{number}.png": JPEG, f"training/label_2/{number}.txt": KITTI}
    assert list(read(lay_out(tmp_path, files), "detect-val").samples) == ["training/image_2/2"]


def test_kitti_as_other_tools_export_it(tmp_path):
    line = "traffic light 0 0 0 10 5 30 35 0 0 0 0 0 0 0"
    files = {
        "images/a.jpg": JPEG,
        "labels/a.txt": line,
        "images/b.jpg": JPEG,
        "labels/b.txt": f"{line}\n1 2",
    }
    found = read(lay_out(tmp_path, files))
    assert found.boxes == {"images/a": [("traffic light", *DOG[1:])]}
    assert "b.txt line 2" in found.detail("images/b")


ROTATED = "<robndbox><cx>40</cx><cy>20</cy><w>20</w><h>10</h><angle>{}</angle></robndbox>"
CVAT_ANGLE = (
    "<attributes><attribute><name>rotation</name><value>30</value></attribute></attributes>"
)


@pytest.mark.parametrize(
    "xml",
    [
        f"<object><type>robndbox</type><name>dog</name>{ROTATED.format(math.pi / 6)}</object>",
        voc_object(box=(30, 15, 50, 25), more=CVAT_ANGLE),
    ],
)
def test_rotated_boxes_in_voc_turn_clockwise(tmp_path, xml):
    found = read(lay_out(tmp_path, {"a.xml": voc_xml(xml, voc_object()), "a.jpg": JPEG}), "pack")
    cos, sin = math.cos(math.pi / 6), math.sin(math.pi / 6)
    offsets = [(-10, -5), (10, -5), (10, 5), (-10, 5)]
    expected = [(40 + x * cos - y * sin, 20 + x * sin + y * cos) for x, y in offsets]
    assert found.samples["a"].objects.corners[0] == pytest.approx(np.array(expected), abs=1e-5)
    assert found.boxes["a"][1] == DOG
