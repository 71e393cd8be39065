"""Metadata, attributes and stand-ins on their way through packs and the COCO export."""

import datetime
import json

import numpy as np
import pytest
from pycocotools.coco import COCO

import beam_prep
from tests.formats.every_source import make
from tests.imports.test_labelme import BOX, document
from tests.sources.reading import JPEG, coco_json, encoded, lay_out, read
from tests.support.datasets import picture
from tests.support.running import prepare, write

SOURCE = f"{__name__}:listing"
VALUES = {
    "taken": datetime.datetime(2024, 1, 31, 8, 30, 0, 250),
    "synced": datetime.datetime(2024, 1, 31, 8, 30, tzinfo=datetime.UTC),
    "day": datetime.date(2024, 1, 31),
    "embedding": np.array([0.1, -2], np.float32),
    "matrix": np.array([[1, 2], [3, 4]], np.int16),
    "is_checked": False,
    "count": 0,
    "note": "2024-01-31",
    "label": "a name of Parquet's",
    "bbox": "a name of COCO's",
}


def listing(request):
    """Every type of value, on the first of two samples and on one of its two objects."""
    objects = tuple(beam_prep.Annotation((1, 2, 9, 8), 0, attributes=own) for own in (VALUES, {}))
    image, metadata = request.file("a.jpg"), VALUES | {"width": "wide"}
    references = [
        beam_prep.Reference("a.jpg", image, objects=objects, metadata=metadata, labels=(0, 1)),
        beam_prep.Reference("b.jpg", image),
    ]
    return beam_prep.Listing(
        references, ["fish", "fish"], labels=["boxes", "label"], is_multi_label=True
    )


def with_values(root, output, format):
    return write("pack", lay_out(root, {"a.jpg": JPEG}), output, source=SOURCE, format=format)


@pytest.mark.parametrize("format", ["webdataset", "tfrecord", "parquet", "coco"])
def test_every_type_of_value_comes_back(format, tmp_path):
    manifest = with_values(tmp_path / "in", tmp_path / "out", format)
    first, second = read(tmp_path / "out", "pack").samples.values()
    is_coco = format == "coco"
    assert manifest.get("left_out") == (["label", "metadata:width"] if is_coco else None)
    assert first.metadata.pop("width", None) == (None if is_coco else "wide")
    for values in (first.metadata, first.objects.attributes[0]):
        assert repr(sorted(values.items())) == repr(sorted(VALUES.items()))
    assert second.metadata == first.objects.attributes[1] == {}


def test_coco_has_them_where_other_tools_look(tmp_path):
    write("pack", make("coco", tmp_path / "in"), tmp_path / "out", format="coco")
    export = COCO(tmp_path / "out/annotations.json")
    [image], (scored, tracked, _) = export.imgs.values(), export.anns.values()
    assert export.dataset["licenses"] == [
        {"id": image["license"], "name": "CC BY", "url": "https://example.org/by"}
    ]
    assert (image["date_captured"], image["lens"]) == ("2013-11-14 17:02:52", [1, 2])
    assert (scored["score"], tracked["track_id"]) == (0.05, 7) and "score" not in tracked
    assert tracked["attributes"] == {"occluded": True}
    assert (export.cats[2]["supercategory"], export.cats[2]["skeleton"]) == ("pet", [[1, 2]])


def test_a_skeleton_follows_its_points_into_the_joined_list(tmp_path):
    categories = [
        {"name": "cat", "keypoints": ["nose", "tail"], "skeleton": [[1, 2]]},
        {"name": "dog", "keypoints": ["paw", "nose"], "skeleton": [[1, 2]]},
    ]
    labels = coco_json(["a.jpg"], [{"keypoints": [12, 8, 2, 20, 30, 1]}], categories)
    write(
        "pack",
        lay_out(tmp_path / "in", {"l.json": labels, "a.jpg": JPEG}),
        tmp_path / "out",
        format="coco",
    )
    dog = COCO(tmp_path / "out/annotations.json").cats[2]
    assert (dog["keypoints"], dog["skeleton"]) == (["nose", "tail", "paw"], [[3, 1]])


def test_a_point_has_no_box_for_cocos_readers_or_for_ours(tmp_path):
    write("pack", make("labelme", tmp_path / "in"), tmp_path / "out", format="coco")
    _, point = json.loads((tmp_path / "out/annotations.json").read_bytes())["annotations"]
    assert (point["bbox"], point["area"], point["keypoints"]) == ([40, 30, 0, 0], 0, [40, 30, 2])
    found = read(tmp_path / "out")
    assert len(found.boxes["a.jpg"]) == 1 and not found.repairs("a.jpg")
    assert found.dataset.left_out == ("single points",)


def test_an_image_with_only_a_point_is_empty_for_a_detector(tmp_path):
    point = document(("dog", "point", [[5, 5]]), picture="b.jpg")
    files = {"a.json": document(BOX), "b.json": point, "a.jpg": JPEG, "b.jpg": JPEG}
    write("pack", lay_out(tmp_path / "in", files), tmp_path / "pack")
    for source in ("in", "pack"):
        loader = beam_prep.load("ssd-train", input=tmp_path / source, batch_size=1, workers=0)
        assert [batch["key"] for batch in loader] == [["a"]]


@pytest.mark.parametrize("is_edited_when_packed", [False, True])
def test_an_ignore_region_outlasts_the_first_class(is_edited_when_packed, tmp_path):
    source = make("labelme", tmp_path / "in")
    edits = {"class_map": {"cat": None}}
    write("pack", source, tmp_path / "pack", **edits if is_edited_when_packed else {})
    found = read(tmp_path / "pack", "tf-segmentation", **{} if is_edited_when_packed else edits)
    assert (found.samples["a"].mask[5:25, 50:70] == 255).all()


def test_extents_on_a_stored_frame_are_not_taken_for_corners(tmp_path):
    """Paddle's recipes count a pixel more for boxes that were given by two corners."""
    pixels, boxes = picture(40, 80), {}
    forms = {
        "stored": (encoded(pixels, "JPEG", orientation=6), (40, 80), [10, 5, 60, 30]),
        "upright": (encoded(np.rot90(pixels, -1), "JPEG"), (80, 40), [5, 10, 30, 60]),
    }
    for name, (image, (height, width), box) in forms.items():
        labels = coco_json(
            [{"file_name": "a.jpg", "height": height, "width": width}], [{"bbox": box}]
        )
        lay_out(tmp_path / name, {"a.jpg": image, "val.json": labels})
        [batch], _ = prepare("ssd-eval", tmp_path / name)
        boxes[name] = np.asarray(batch["gt_bbox"])
    np.testing.assert_allclose(boxes["stored"], boxes["upright"])
