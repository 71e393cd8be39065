"""Outputs and a recipe file that version 1 wrote. Every later release must read them.

Never write version_1/ again: a new format version gets a folder of its own.
"""

import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import beam_prep
from tests.support import datasets
from tests.support.comparing import assert_equal
from tests.support.running import findings_of, write

VERSION_1 = Path(__file__).with_name("version_1")
PICTURES = (np.arange(3 * 4 * 6 * 3) * 7 % 256).astype(np.uint8).reshape(3, 4, 6, 3)
NAMES = [f"ulm_00000{number}_000019" for number in range(3)]
KEYS = [f"val/{name}" for name in NAMES]
# Cityscapes' road, car and unlabelled, in stripes that move along from image to image.
STRIPES = np.indices((3, 4, 6)).sum(axis=0) % 3
LABEL_IDS, TRAIN_IDS = np.uint8([7, 26, 0])[STRIPES], np.int32([0, 13, 255])[STRIPES]


def write_streets(root):
    """The input from which the outputs were made."""
    for name, picture, ids in zip(NAMES, PICTURES, LABEL_IDS, strict=True):
        datasets.save(root / f"leftImg8bit/val/ulm/{name}_leftImg8bit.png", picture)
        datasets.save(root / f"gtFine/val/ulm/{name}_gtFine_labelIds.png", ids)
    return root


def assert_mirrored_streets(output):
    pixels = np.zeros((4, 4, 6, 3), np.float32)
    pixels[:3] = PICTURES[:, :, ::-1] / 128 - 1
    ids = np.full((4, 4, 6), 255, np.int32)
    ids[:3] = TRAIN_IDS[:, :, ::-1]
    keys = [*KEYS, ""]
    expected = [
        {"pixels": pixels[part], "ids": ids[part], "key": keys[part]} for part in np.s_[:2, 2:]
    ]
    assert_equal(list(beam_prep.read(output)), expected)


@pytest.mark.parametrize("name", ["tfrecord", "examples", "bin"])
def test_it_verifies(name):
    assert json.loads((VERSION_1 / name / "manifest.json").read_bytes())["format_version"] == 1
    assert beam_prep.verify(VERSION_1 / name) == []


def test_tfrecord_with_a_record_for_each_batch():
    assert_mirrored_streets(VERSION_1 / "tfrecord")


def test_tfrecord_with_a_record_for_each_sample():
    [batch] = beam_prep.read(VERSION_1 / "examples")
    assert batch["key"] == KEYS
    assert (batch["image/height"].tolist(), batch["image/width"].tolist()) == ([4] * 3, [6] * 3)
    for field, expected in ("image", PICTURES), ("image/segmentation/class", TRAIN_IDS):
        decoded = [Image.open(io.BytesIO(data)) for data in batch[f"{field}/encoded"]]
        np.testing.assert_array_equal(decoded, expected)


def test_bin():
    images = (PICTURES[:2].transpose(0, 3, 1, 2) / np.float32(255) - 0.5) / 0.5
    expected = {"image": images, "label": TRAIN_IDS[:2], "key": KEYS[:2]}
    assert_equal(list(beam_prep.read(VERSION_1 / "bin")), [expected])
    [finding] = findings_of(VERSION_1 / "bin")
    assert (finding["key"], finding["reason"]) == (KEYS[2], "remainder")


def test_the_recipe_file_still_runs(tmp_path):
    write(VERSION_1 / "recipe.yaml", write_streets(tmp_path / "in"), tmp_path / "out")
    assert_mirrored_streets(tmp_path / "out")
