"""Labels in other units than pixels, or for another image than the one that is decoded."""

import numpy as np
import pytest

from beam_prep import DataError
from beam_prep.transforms._kernels.segments import segment_bitmap
from tests.imports.test_shards import record
from tests.sources.reading import JPEG, coco_json, encoded, lay_out, read, voc_object, voc_xml
from tests.support.datasets import picture

DOG = [("dog", 10, 5, 30, 35)]
CORNERS, EXTENT = (0.125, 0.125, 0.375, 0.875), [0.125, 0.125, 0.25, 0.75]
TRIANGLE = [10, 5, 30, 5, 30, 35]


def coco(*objects, **image):
    return {"labels.json": coco_json([{"file_name": "a.jpg"} | image], objects), "a.jpg": JPEG}


@pytest.mark.parametrize(
    "files",
    [
        coco({"bbox": EXTENT}),
        {"a.xml": voc_xml(voc_object(box=CORNERS))},
        {"list.txt": "a.jpg 0.125,0.125,0.375,0.875,0", "classes.txt": "dog"},
    ],
)
def test_boxes_in_fractions(tmp_path, files):
    found = read(lay_out(tmp_path, files | {"a.jpg": JPEG}))
    assert list(found.boxes.values()) == [DOG] and "fractions" in found.dataset.warnings[0]


def test_fractions_that_leave_doubt(tmp_path):
    with pytest.raises(DataError, match="1 boxes in fractions of the image and 1 in pixels"):
        read(lay_out(tmp_path, coco({"bbox": EXTENT}, {})))
    with pytest.raises(DataError, match="--input-boxes"):
        read(lay_out(tmp_path, coco({"bbox": [0.25, 0.5, 0.25, 0.75]})))
    assert read(tmp_path, input_boxes="cxcywh").boxes == {"a.jpg": DOG}


@pytest.mark.parametrize("box", [EXTENT, [10, 5, 20, 30]])
@pytest.mark.parametrize("scale", [(1, 1), (80, 40)])
def test_an_outline_and_its_box_may_differ_in_units(tmp_path, box, scale):
    outline = (np.reshape(TRIANGLE, (3, 2)) / scale).ravel().tolist()
    area = 300 / scale[0] / scale[1] if box == EXTENT else 300
    files = coco({"bbox": box, "segmentation": [outline], "area": area}, width=80, height=40)
    objects = read(lay_out(tmp_path, files), "pack").samples["a.jpg"].objects
    assert (objects.segments[0][0].ravel().tolist(), objects.areas[0]) == (TRIANGLE, 300)


@pytest.mark.parametrize("factors", [(2, 2), (0.5, 0.5), (4, 2)])
def test_images_that_were_resized_after_labelling(tmp_path, factors):
    x, y = factors
    height, width = int(40 * y), int(80 * x)
    drawn = {"bbox": [10 * x, 5 * y, 20 * x, 30 * y], "area": 300 * x * y}
    outlined = drawn | {"segmentation": [(np.reshape(TRIANGLE, (3, 2)) * factors).ravel().tolist()]}
    half = height * width // 2
    painted = drawn | {"segmentation": {"size": [height, width], "counts": [half, half]}}
    found = read(
        lay_out(tmp_path, coco(outlined, painted, width=width, height=height)), "tf-detection"
    )
    assert found.bad == {"a.jpg": "size_mismatch"} and "--label-frame" in found.detail("a.jpg")
    found = read(tmp_path, "pack", label_frame="stated")
    objects = found.samples["a.jpg"].objects
    assert found.boxes == {"a.jpg": DOG * 2} and objects.areas[0] == pytest.approx(300)
    assert objects.segments[0][0].ravel() == pytest.approx(TRIANGLE)
    assert segment_bitmap(objects.segments[1], (40, 80))[:, 40:].sum() == 1600


def test_a_stated_size_that_is_only_stale(tmp_path):
    root = lay_out(tmp_path, coco({}, width=160, height=80))
    assert read(root, label_frame="image").boxes == {"a.jpg": DOG}


def photo(orientation):
    return encoded(picture(40, 80), "JPEG", orientation=orientation)


@pytest.mark.parametrize(("stated", "box"), [((80, 40), (50, 5, 70, 35)), ((40, 80), DOG[0][1:])])
def test_a_photo_on_its_side_tells_about_the_one_upside_down(tmp_path, stated, box):
    images = [
        {"file_name": "side.jpg", "width": stated[0], "height": stated[1]},
        {"file_name": "down.jpg", "width": 80, "height": 40},
    ]
    document = coco_json(images, [{"image_id": 1}, {"image_id": 2}])
    found = read(
        lay_out(tmp_path, {"a.json": document, "side.jpg": photo(6), "down.jpg": photo(3)})
    )
    assert found.boxes["down.jpg"] == [("dog", *box)]


def test_records_of_turned_photos_with_areas_in_fractions(tmp_path):
    box = dict(zip(("xmin", "ymin", "xmax", "ymax"), CORNERS, strict=True))
    features = {f"object_bbox_{name}": [value] for name, value in box.items()}
    features |= {
        "object_class_text": ["dog"],
        "object_area": [0.1875],
        "width": [80],
        "height": [40],
    }
    records = (record(f"{n}.jpg", photo(n), **features) for n in (1, 3, 6))
    found = read(lay_out(tmp_path, {"train.record": b"".join(records)}))
    assert (found.boxes["1.jpg"], found.boxes["3.jpg"]) == (DOG, [("dog", 50, 5, 70, 35)])
    assert [sample.objects.areas[0] for sample in found.samples.values()] == [600] * 3
