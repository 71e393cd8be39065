"""Drawing order, ignore regions, single points and tags: from a source, and alike from its pack."""

import base64

import cv2
import numpy as np
import pytest

from beam_prep.transforms._kernels.segments import segment_polygons
from tests.imports.test_cvat import BOX, export, image
from tests.imports.test_labelme import document
from tests.sources.reading import JPEG, encoded, lay_out, read
from tests.support.datasets import picture
from tests.support.running import write


@pytest.fixture(params=["source", "pack"])
def reading(request, tmp_path):
    def read_files(files, recipe):
        root = lay_out(tmp_path / "in", files | {"a.jpg": JPEG})
        if request.param == "pack":
            write("pack", root, root := tmp_path / "pack")
        return read(root, recipe)

    return read_files


def pixels_by_class(found):
    [sample] = found.samples.values()
    names = dict(enumerate(found.dataset.classes))
    ids, counts = np.unique(sample.mask, return_counts=True)
    return {names.get(one, one): count for one, count in zip(ids, counts, strict=True) if one}


def square(start, end):
    return [[start, start], [end, start], [end, end], [start, end]]


def test_the_highest_z_order_wins(reading):
    shapes = (
        '<polygon label="dog" points="10,10;40,10;40,40;10,40" z_order="1"/>',
        '<polygon label="cat" points="0,0;20,0;20,20;0,20" z_order="0"/>',
    )
    found = reading({"annotations.xml": export(image(*shapes))}, "tf-segmentation")
    assert pixels_by_class(found) == {"dog": 900, "cat": 300}


LAYERS = document(
    ("cat", "polygon", square(0, 10)),
    ("dog", "polygon", square(5, 35)),
    ("__ignore__", "polygon", square(20, 30)),
    ("spot", "point", [[60, 20]]),
)


def test_labelmes_last_shape_wins(reading):
    assert pixels_by_class(reading({"a.json": LAYERS}, "tf-segmentation")) == {
        "cat": 75,
        "dog": 800,
        255: 100,
    }


def test_a_detector_sees_no_ignore_region_and_no_single_point(reading):
    found = reading({"a.json": LAYERS}, "tf-detection")
    assert found.boxes == {"a": [("cat", 0, 0, 10, 10), ("dog", 5, 5, 35, 35)]}


@pytest.mark.parametrize(
    ("recipe", "classes"),
    [("tf-detection", ("dog", "cat")), ("tf-classification", ("day", "night"))],
)
def test_tags_and_objects_have_classes_of_their_own(reading, recipe, classes):
    tags = "".join(
        f"<label><name>{name}</name><type>tag</type></label>" for name in ("day", "night")
    )
    found = reading(
        {"annotations.xml": export(image(BOX, '<tag label="night"/>'), labels=tags)}, recipe
    )
    sample = found.samples["a.jpg"]
    assert found.dataset.classes == classes
    assert sample.objects.classes.tolist() == [0] if "dog" in classes else sample.label == 1


def test_images_with_several_tags_are_multi_label(reading):
    both = '<tag label="dog"/>', '<tag label="cat"/>'
    files = {"annotations.xml": export(image(*both), image(*both, name="b.jpg")), "b.jpg": JPEG}
    found = reading(files, "classify-val")
    assert found.dataset.is_multi_label and found.samples["b.jpg"].labels == (0, 1)


def test_labelmes_own_copy_stands_in_for_a_resized_file(tmp_path):
    content = document(
        ("dog", "rectangle", [[10, 5], [30, 35]]), imageData=base64.b64encode(JPEG).decode()
    )
    found = read(lay_out(tmp_path, {"a.json": content, "a.jpg": encoded(picture(20, 40), "JPEG")}))
    assert (found.samples["a"].size, found.boxes["a"]) == ((40, 80), [("dog", 10, 5, 30, 35)])


def test_a_mask_of_an_early_cvat(tmp_path):
    mask = '<mask label="dog" rle="0, 100" left="10" top="10" width="9" height="9"/>'
    found = read(lay_out(tmp_path, {"annotations.xml": export(image(mask)), "a.jpg": JPEG}))
    assert found.boxes == {"a.jpg": [("dog", 10, 10, 20, 20)]}


@pytest.mark.parametrize("seed", range(20))
def test_traced_outlines_keep_their_holes(seed):
    random, bitmap = np.random.default_rng(seed), np.zeros((60, 60), np.uint8)
    cv2.circle(bitmap, (30, 30), 28, 1, cv2.FILLED)
    for x, y, radius in random.integers((15, 15, 2), (45, 45, 6), (4, 3)).tolist():
        cv2.circle(bitmap, (x, y), radius, 0, cv2.FILLED)
    drawn = np.zeros_like(bitmap)
    for ring in segment_polygons(bitmap):
        cv2.fillPoly(drawn, [ring.astype(np.int32)], 1)
    np.testing.assert_array_equal(drawn, bitmap)
