"""Packs and exports as format version 3 wrote them. Every later release must read them.

Never write version_3/ again: a new format version gets a folder of its own.
"""

import datetime
import json
from pathlib import Path

import numpy as np
import pytest

import beam_prep
from tests.sources.reading import coco_json, encoded, lay_out, read

VERSION_3 = Path(__file__).with_name("version_3")
WHOLE = ["webdataset", "tfrecord", "parquet", "coco"]
CROPPED = {"crops": "webdataset", "folders": "folders", "lmdb": "lmdb"}
"""By folder: the format that was written with `--crop-objects`."""
PICTURES = (np.arange(2 * 10 * 16 * 3) // 48 * 9).astype(np.uint8).reshape(2, 10, 16, 3)
METADATA = {"date_captured": datetime.datetime(2024, 1, 31, 8, 30), "license": "CC BY"}
ATTRIBUTES = [{"score": 0.5, "text": "tom"}, {"text": "rex"}]


def write_pets(root):
    """The input from which `pack --split val --shards 1` made each folder."""
    images = [{"file_name": "a.png", "license": 1, "date_captured": "2024-01-31 08:30:00"}, "b.png"]
    objects = [
        {"image_id": number, "category_id": number, "bbox": [2, 1, 8, 5]} | attributes
        for number, attributes in enumerate(ATTRIBUTES, 1)
    ]
    labels = coco_json(images, objects, [{"name": "cat", "supercategory": "pet"}, "dog"])
    labels["licenses"] = [{"id": 1, "name": "CC BY"}]
    files = {"a.png": encoded(PICTURES[0]), "b.png": encoded(PICTURES[1]), "val.json": labels}
    return lay_out(root, files)


@pytest.mark.parametrize("name", [*WHOLE, *CROPPED])
def test_it_verifies_and_is_read(name):
    manifest = json.loads((VERSION_3 / name / "manifest.json").read_bytes())
    assert manifest["format_version"] == 3
    assert manifest["settings"]["format"] == CROPPED.get(name, name)
    assert beam_prep.verify(VERSION_3 / name) == []
    firsts = [batch["key"][0][0] for batch in beam_prep.read(VERSION_3 / name)]
    assert firsts == (["b", "a"] if name == "crops" else ["a", "b"])  # That pack is mixed.


@pytest.mark.parametrize("name", [*WHOLE, "their input"])
def test_whole_images_keep_their_values(name, tmp_path):
    found = read(VERSION_3 / name if name in WHOLE else write_pets(tmp_path), "pack")
    samples = found.samples.values()
    np.testing.assert_array_equal([one.image for one in samples], PICTURES)
    assert [one.metadata for one in samples] == [METADATA, {}]
    assert [one.objects.attributes[0] for one in samples] == ATTRIBUTES
    assert found.dataset.class_info == (("cat", '{"supercategory":"pet"}'),)


@pytest.mark.parametrize("name", CROPPED)
def test_crops_come_in_the_listings_order(name):
    samples = list(read(VERSION_3 / name, "pack").samples.values())
    np.testing.assert_array_equal([one.image for one in samples], PICTURES[:, 1:6, 2:10])
    if name != "lmdb":
        assert [one.label for one in samples] == [0, 1]
    if name != "folders":
        assert [one.text for one in samples] == ["tom", "rex"]
    if name == "crops":
        assert samples[0].to_original.tolist() == [[1, 0, 2], [0, 1, 1]]
