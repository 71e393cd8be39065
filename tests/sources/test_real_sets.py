"""Public datasets convert with nothing but their path and split."""

import pytest

from tests.sources.reading import read
from tests.support.running import write

DETECTION = [
    ("coco", ("train", "val"), 100, 852, 80),
    ("voc_bccd", ("train", "val", "test"), 52, 991, 3),
    ("voc_raccoon", ("test",), 40, 44, 1),
    ("keras_yolo3_mushrooms", ("valid", "test"), 10, 23, 2),
    ("yolo_coco8", ("train", "val"), 8, 30, 80),
    ("yolo_coco8_seg", ("train", "val"), 8, 30, 80),
]


@pytest.mark.parametrize(("name", "splits", "pictures", "boxes", "classes"), DETECTION)
def test_detection_sets(data, tmp_path, name, splits, pictures, boxes, classes):
    manifests = [write("tf-detection", data / name, tmp_path / s, split=s) for s in splits]
    assert sum(manifest["counts"]["written"] for manifest in manifests) == pictures
    [names] = {tuple(manifest["classes"]) for manifest in manifests}
    assert len(names) == classes
    found = (read(data / name, split=split).boxes.values() for split in splits)
    assert sum(len(objects) for split in found for objects in split) == boxes


def test_a_label_list_and_a_database_of_the_same_words_agree(data):
    listed, stored = (read(data / name, "ctc-test") for name in ("text_words_mmocr", "text_lmdb"))
    assert list(listed.texts.values()) == list(stored.texts.values())
    assert len(listed.texts) + len(listed.passed_over) == 10
