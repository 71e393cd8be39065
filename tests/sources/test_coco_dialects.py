"""COCO as CVAT, Roboflow and converters write it, and COCO panoptic."""

import json

import numpy as np
import pytest

from beam_prep import DataError
from beam_prep.transforms._kernels.segments import segment_bitmap
from tests.sources.reading import JPEG, coco_json, encoded, lay_out, read

DOG = ("dog", 10, 5, 30, 35)
RUNS = {"size": [40, 80], "counts": [400, 800, 2000]}


def read_coco(root, document, recipe="pack", **options):
    return read(lay_out(root, {"labels.json": document, "a.jpg": JPEG}), recipe, **options)


def test_cvats_rotation(tmp_path):
    turned = {"bbox": [20, 16, 40, 8], "attributes": {"occluded": False, "rotation": 90.0}}
    found = read_coco(tmp_path, coco_json(["a.jpg"], [turned, {}]))
    objects = found.samples["a.jpg"].objects
    assert found.boxes["a.jpg"] == [("dog", 36, 0, 44, 40), DOG]
    assert objects.corners[0].tolist() == [[44, 0], [44, 40], [36, 40], [36, 0]]
    assert objects.attributes[0] == {"occluded": False}


def test_only_cvats_crowds_are_objects(tmp_path):
    crowd = {"iscrowd": 1, "segmentation": RUNS}
    found = read_coco(
        tmp_path, coco_json(["a.jpg"], [crowd, crowd | {"attributes": {"occluded": False}}])
    )
    assert found.samples["a.jpg"].objects.crowd.tolist() == [True, False]


def test_roboflows_root_category_is_no_class_unless_it_is_used(tmp_path):
    def document(used):
        root = {"id": 0, "name": "dog", "supercategory": "none"}
        classes = [
            {"id": n, "name": name, "supercategory": "dog"} for n, name in ((1, "cat"), (2, "dog"))
        ]
        return coco_json(["a.jpg"], [{"category_id": used}], [root, *classes])

    files = {"train/a.jpg": JPEG, "valid/a.jpg": JPEG, "train/_annotations.coco.json": document(2)}
    found = read(
        lay_out(tmp_path, files | {"valid/_annotations.coco.json": document(1)}), split="train"
    )
    assert (found.dataset.classes, found.dataset.class_ids) == (("cat", "dog"), (1, 2))
    assert found.boxes == {"a.jpg": [DOG]}
    lay_out(tmp_path, {"valid/_annotations.coco.json": document(0)})
    assert len(read(tmp_path, split="train").dataset.classes) == 3


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("annotations", "annotation"),
        ("annotations", "Annotations"),
        ("categories", "categorys"),
        ("images", "image"),
        ("bbox", "bboxes"),
        ("segmentation", "segmentations"),
        ("iscrowd", "is_crowd"),
    ],
)
def test_a_key_that_is_nearly_right_stops_the_run(tmp_path, right, wrong):
    text = json.dumps(coco_json(["a.jpg"], [{"segmentation": RUNS, "iscrowd": 1}]))
    with pytest.raises(DataError, match=f"`{wrong}` where COCO has `{right}`"):
        read_coco(tmp_path, text.replace(f'"{right}"', f'"{wrong}"'))


def test_labels_under_any_other_key_stop_the_run(tmp_path):
    text = json.dumps(coco_json(["a.jpg"], [{}])).replace('"annotations"', '"instances"')
    with pytest.raises(DataError, match="labels under `instances`"):
        read_coco(tmp_path, text)


def test_a_list_of_images_yields_to_the_labels_beside_it(tmp_path):
    listed = {"images": [{"id": 1, "file_name": "a.jpg"}], "categories": []}
    lay_out(tmp_path, {"images.json": listed})
    assert read_coco(tmp_path, coco_json(["a.jpg"], [{}])).boxes == {"a.jpg": [DOG]}


def panoptic(root):
    colours = np.zeros((40, 80, 3), np.uint8)
    colours[:, 40:], colours[5:35, 10:30] = (7, 0, 0), (1, 2, 3)
    segments = [
        {"id": 1 + (2 << 8) + (3 << 16), "category_id": 2, "bbox": [10, 5, 20, 30]},
        {"id": 7, "category_id": 1, "bbox": [40, 0, 40, 40], "area": 1600},
    ]
    document = coco_json(["a.jpg"], categories=[{"name": "sky", "isthing": 0}, "dog"])
    document["annotations"] = [{"image_id": 1, "file_name": "a.png", "segments_info": segments}]
    files = {"annotations/panoptic_val.json": document, "val/a.jpg": JPEG}
    return lay_out(root, files | {"annotations/panoptic_val/a.png": encoded(colours)})


def test_panoptic(tmp_path):
    found = read(panoptic(tmp_path), "detect-val", set={"masks": True})
    assert (found.boxes, found.skips) == ({"a.jpg": [DOG, ("sky", 40, 0, 80, 40)]}, {})
    segments = found.samples["a.jpg"].objects.segments
    assert [segment_bitmap(one, (40, 80)).sum() for one in segments] == [600, 1600]
    assert found.dataset.class_info == (("sky", '{"isthing":0}'),)
    mask = read(tmp_path, "segment-val").samples["a.jpg"].mask
    assert dict(zip(*np.unique(mask, return_counts=True), strict=True)) == {
        1: 1600,
        2: 600,
        0: 1000,
    }


def test_panoptic_yields_to_instances_and_names_a_lost_mask(tmp_path):
    lay_out(panoptic(tmp_path), {"annotations/instances_val.json": coco_json(["a.jpg"], [{}])})
    assert read(tmp_path, "pack").dataset.source == "coco"
    (tmp_path / "annotations/panoptic_val/a.png").unlink()
    assert read(tmp_path, "pack", source="coco-panoptic").bad == {"a.jpg": "missing_file"}
