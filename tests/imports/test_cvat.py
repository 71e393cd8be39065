"""CVAT for images, against real exports and drawn shapes."""

import io
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from beam_prep import DataError, UsageError
from beam_prep._codecs import xml_stream
from tests.sources.reading import JPEG, lay_out, read
from tests.support.running import write

BOX = '<box label="dog" xtl="10" ytl="5" xbr="30" ybr="35"/>'
POINTS = "".join(
    f"<label><name>{name}</name><parent>dog</parent></label>" for name in ("nose", "tail", "paw")
)


def image(*shapes, name="a.jpg", more=""):
    return f'<image id="7" name="{name}" width="80" height="40" {more}>{"".join(shapes)}</image>'


def export(*images, labels=""):
    owner = "<owner><username>annotator7</username><email>annotator7@example.com</email></owner>"
    classes = "<label><name>dog</name></label><label><name>cat</name></label>"
    meta = f"<meta><task>{owner}<labels>{classes}{labels}</labels></task></meta>"
    body = "\n".join([meta, *images])
    return f'<?xml version="1.0"?>\n<annotations>\n<version>1.1</version>{body}</annotations>'


def read_shapes(root, *shapes, recipe="pack", labels=""):
    files = {"annotations.xml": export(image(*shapes), labels=labels), "images/a.jpg": JPEG}
    return read(lay_out(root, files), recipe)


def test_the_sample_equals_its_voc_form(data):
    root = data / "cvat_boxes"
    found = read(root, source="cvat")
    truth = read(root / "gts/pascalvoc_format", images=root / "images")
    assert len(truth.boxes) == 8
    assert {key.removesuffix(".jpg"): sorted(boxes) for key, boxes in found.boxes.items()} == {
        key: sorted(boxes) for key, boxes in truth.boxes.items()
    }


def test_the_sample_of_points(data):
    found = read(data / "cvat_points", "pack")
    assert (len(found.samples), found.skips) == (3, {})
    assert found.dataset.keypoint_names == ("1", "2", "3", "4", "5")
    points = found.samples["Clipped_image_20231015_123725.png"].objects.keypoints
    assert points[0, 4].tolist() == [261.41, 209.44, 2]


def test_the_sample_of_masks(data, tmp_path):
    text = (data / "cvat_masks_no_images/annotations.xml").read_text()
    Image.new("RGB", (1920, 1080)).save(blank := io.BytesIO(), "JPEG")
    pictures = {f"images/Train/BH-07{letter}-40X.jpg": blank.getvalue() for letter in "AB"}
    found = read(lay_out(tmp_path, {"annotations.xml": text} | pictures), "pack")
    assert (found.dataset.split, found.dataset.classes[0]) == ("Train", "benign")
    bitmaps = [s for s in found.samples["BH-07A-40X.jpg"].objects.segments if type(s) is not tuple]
    masks = list(ElementTree.fromstring(text).iter("mask"))
    assert len(masks) == 7
    for mask, bitmap in zip(masks, bitmaps, strict=True):
        left, top, width, height = (int(mask.get(k)) for k in ("left", "top", "width", "height"))
        runs = enumerate(mask.get("rle").split(","))
        pixels = [number % 2 for number, run in runs for _ in range(int(run))]
        assert bitmap[top : top + height, left : left + width].ravel().tolist() == pixels
        assert bitmap.sum() == sum(pixels)


def test_turned_shapes_turn_clockwise(tmp_path):
    found = read_shapes(
        tmp_path,
        '<box label="dog" xtl="30" ytl="15" xbr="50" ybr="25" rotation="36.8698976458"/>',
        '<ellipse label="cat" cx="20" cy="20" rx="15" ry="5" rotation="90"/>',
    )
    corners = found.samples["a.jpg"].objects.corners[0]
    assert corners == pytest.approx(np.array([[35, 10], [51, 22], [45, 30], [29, 18]]))
    assert found.boxes["a.jpg"] == [("dog", 29, 10, 51, 30), ("cat", 15, 5, 25, 35)]


def test_a_skeleton_takes_its_groups_box_and_the_headers_order(tmp_path):
    found = read_shapes(
        tmp_path,
        BOX.replace("/>", ' group_id="3"/>'),
        '<skeleton label="dog" group_id="3"><points label="paw" points="1,2" outside="1"/>'
        '<points label="tail" points="25,30" occluded="1"/><points label="nose" points="12,8"/>'
        "</skeleton>",
        labels=POINTS,
    )
    assert found.dataset.classes == ("dog", "cat")
    assert found.dataset.keypoint_names == ("nose", "tail", "paw")
    assert found.boxes["a.jpg"] == [("dog", 10, 5, 30, 35)]
    assert found.samples["a.jpg"].objects.keypoints.tolist() == [[[12, 8, 2], [25, 30, 1], [0] * 3]]


def test_order_attributes_and_shapes_without_area(tmp_path):
    difficult = '><attribute name="difficult">true</attribute></box>'
    found = read_shapes(
        tmp_path,
        BOX.replace("/>", f' z_order="1"{difficult}'),
        '<polygon label="cat" points="0,0;8,0;8,6" z_order="0"/>',
        '<polyline label="cat" points="0,0;8,0"/>',
    )
    assert found.boxes["a.jpg"] == [("cat", 0, 0, 8, 6), ("dog", 10, 5, 30, 35)]
    assert found.samples["a.jpg"].objects.difficult.tolist() == [False, True]
    assert found.dataset.left_out == ("polylines (1)",)


def test_tags(tmp_path):
    found = read_shapes(tmp_path, '<tag label="cat"/>', recipe="tf-classification")
    assert found.dataset.classes[found.samples["a.jpg"].label] == "cat"


def test_subsets_are_splits(tmp_path):
    xml = export(image(more='subset="Train"'), image(BOX, more='subset="Validation"'))
    pictures = {"images/Train/a.jpg": b"not this one", "images/Validation/a.jpg": JPEG}
    lay_out(tmp_path, {"annotations.xml": xml} | pictures)
    found = read(tmp_path, split="val")
    assert (found.boxes, found.skips) == ({"a.jpg": [("dog", 10, 5, 30, 35)]}, {})
    with pytest.raises(UsageError, match="Train, Validation"):
        read(tmp_path)


def test_frames_named_without_a_suffix(tmp_path):
    files = {"annotations.xml": export(image(BOX, name="frame_0")), "images/frame_0.JPG": JPEG}
    assert read(lay_out(tmp_path, files)).boxes == {"frame_0": [("dog", 10, 5, 30, 35)]}


def test_annotators_reach_no_output(tmp_path):
    xml = export(image(BOX), image('<box label="dog"/>', name="b.jpg"))
    lay_out(tmp_path / "in", {"annotations.xml": xml, "a.jpg": JPEG, "b.jpg": JPEG})
    write("tf-detection", tmp_path / "in", tmp_path / "out", max_rejected=1)
    written = b"".join(p.read_bytes() for p in (tmp_path / "out").rglob("*") if p.is_file())
    assert b"line 5: a shape of b.jpg" in written
    assert b"annotator7" not in written


@pytest.mark.parametrize(
    "shape",
    [
        BOX.replace('"10"', '"nan"'),
        '<polygon label="dog" points="1,2;3"/>',
        '<mask label="dog" rle="1, 2" left="0" top="0" width="2" height="2"/>',
        '<mask label="dog" rle="0, 10000000000" left="0" top="0" width="100000" height="100000"/>',
        '<star label="dog"/>',
    ],
)
def test_a_bad_shape_rejects_its_picture(tmp_path, shape):
    assert read_shapes(tmp_path, shape).bad == {"a.jpg": "bad_annotation"}


@pytest.mark.parametrize(
    ("xml", "words"),
    [
        (export('<track id="0" label="dog"/>'), "CVAT for images"),
        (export(image(BOX))[:-5], "not well-formed"),
        (export(image("<a>" * 70 + "</a>" * 70)), "64 levels"),
        (export().replace("\n", '<!DOCTYPE a [<!ENTITY b "c">]>', 1), "entities"),
    ],
    ids=["video", "cut", "deep", "entities"],
)
def test_a_file_that_cannot_be_read(tmp_path, xml, words):
    with pytest.raises(DataError, match=words):
        read(lay_out(tmp_path, {"annotations.xml": xml, "a.jpg": JPEG}))


def test_limits_are_for_one_picture_and_not_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(xml_stream, "_PIECE", 100)
    monkeypatch.setattr(xml_stream, "ELEMENT_BYTES", 500)
    monkeypatch.setattr(xml_stream.limits, "DOCUMENT_NODES", 200)
    names = [f"{number}.jpg" for number in range(40)]
    xml = export(*(image(BOX, name=name) for name in names))
    lay_out(tmp_path, {"annotations.xml": xml} | dict.fromkeys(names, JPEG))
    assert list(read(tmp_path).samples) == names
    with pytest.raises(DataError, match=re.escape("more than 500 bytes")):
        read(lay_out(tmp_path, {"annotations.xml": export(image(BOX * 20))}))
