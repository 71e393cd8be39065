"""Packs and exports as format version 2 wrote them. Every later release must read them.

Never write version_2/ again: a new format version gets a folder of its own.
"""

import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import beam_prep
from tests.sources.reading import coco_json, encoded, lay_out, read

VERSION_2 = Path(__file__).with_name("version_2")
FORMATS = ["webdataset", "tfrecord", "parquet", "coco", "yolo"]
PICTURES = (np.arange(2 * 10 * 16 * 3) // 48 * 9).astype(np.uint8).reshape(2, 10, 16, 3)
POINTS = ["left_ear", "right_ear"]
BOX, KEYPOINTS, OUTLINE = [2, 1, 10, 6], [[4, 2, 2], [8, 3, 1]], [[2, 1], [10, 1], [6, 6]]


def write_pets(root):
    """The input from which `pack --split val --shards 1` made each folder. b.png has no object."""
    dog = {
        "bbox": [2, 1, 8, 5],
        "keypoints": np.ravel(KEYPOINTS).tolist(),
        "segmentation": [np.ravel(OUTLINE).tolist()],
    }
    categories = [{"name": name, "keypoints": POINTS} for name in ("cat", "dog")]
    files = {"a.png": encoded(PICTURES[0]), "b.png": encoded(PICTURES[1])}
    return lay_out(root, files | {"val.json": coco_json(files, [dog], categories)})


@pytest.mark.parametrize("format", FORMATS)
def test_it_verifies(format):
    manifest = json.loads((VERSION_2 / format / "manifest.json").read_bytes())
    assert (manifest["format_version"], manifest["settings"]["format"]) == (2, format)
    assert beam_prep.verify(VERSION_2 / format) == []


@pytest.mark.parametrize("format", FORMATS)
def test_read_gives_its_files_and_records(format):
    batches = list(beam_prep.read(VERSION_2 / format))
    pictures = [Image.open(io.BytesIO(data)) for batch in batches for data in batch["image"]]
    np.testing.assert_array_equal(pictures, PICTURES)
    records = [json.loads(text) for batch in batches for text in batch["json"]]
    assert [record["objects"]["boxes"] for record in records] == [[BOX], []]


@pytest.mark.parametrize("name", [*FORMATS, "their input"])
def test_it_is_a_source(name, tmp_path):
    found = read(VERSION_2 / name if name in FORMATS else write_pets(tmp_path), "pack")
    dataset, (first, second) = found.dataset, found.samples.values()
    assert (dataset.split, dataset.classes, found.skips) == ("val", ("cat", "dog"), {})
    assert (list(dataset.keypoint_names), dataset.flip_order) == (POINTS, (1, 0))
    np.testing.assert_array_equal([first.image, second.image], PICTURES)
    assert (first.objects.classes.tolist(), len(second.objects)) == ([1], 0)
    np.testing.assert_allclose(first.objects.boxes, [BOX], atol=1e-3)
    np.testing.assert_allclose(first.objects.keypoints, [KEYPOINTS], atol=1e-3)
    if name != "yolo":  # A pose folder has no outlines.
        np.testing.assert_array_equal(first.objects.segments[0], [OUTLINE])
