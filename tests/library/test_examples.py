"""The pipelines in examples/, run as their first lines say."""

import ast
import json
import subprocess
import sys

import cv2
import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

from tests.support import PROJECT
from tests.support.datasets import picture, save

EXAMPLES = PROJECT / "examples"
LOCAL = "--runner=FnApiRunner"


def python(*arguments, cwd):
    result = subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def animals(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)
    save(tmp_path / "photos/sharp.png", noise)
    save(tmp_path / "photos/blurred.png", cv2.blur(picture(40, 60), (15, 15)))
    lines = [
        "path,species,age",
        "photos/sharp.png,dog,3",
        "photos/blurred.png,cat,",
        "gone.png,cat,1",
    ]
    (tmp_path / "animals.csv").write_text("\n".join(lines))
    return tmp_path


def results(folder):
    rows = pq.read_table(folder / "out/data").to_pylist()
    failed = [json.loads(line) for path in folder.glob("out-failed/rows*") for line in path.open()]
    assert [(one["key"], one["reason"]) for one in failed] == [("gone.png", "missing_file")]
    return [(row["key"], row["label"], row["age"]) for row in rows]


def test_rows_to_shards(animals):
    python(EXAMPLES / "rows_to_shards.py", "animals.csv", "out", LOCAL, cwd=animals)
    assert results(animals) == [("photos/sharp.png", 1, 3)]


def test_the_yaml_pipeline(animals):
    providers = python("-m", "beam_prep.beam_yaml", cwd=animals).strip()
    variables = json.dumps({"providers": providers, "table": "animals.csv", "output": "out"})
    flags = "--yaml_pipeline_file", EXAMPLES / "csv_to_shards.yaml", "--jinja_variables", variables
    python("-m", "apache_beam.yaml.main", *flags, LOCAL, cwd=animals)
    assert sorted(results(animals)) == [("photos/blurred.png", 0, None), ("photos/sharp.png", 1, 3)]


def test_mean_and_std(animals):
    printed = ast.literal_eval(python(EXAMPLES / "mean_and_std.py", "photos", LOCAL, cwd=animals))
    pixels = np.stack([Image.open(path) for path in animals.glob("photos/*")]).reshape(-1, 3) / 255
    assert printed["mean"] == pytest.approx(pixels.mean(axis=0), abs=1e-4)
    assert printed["std"] == pytest.approx(pixels.std(axis=0), abs=1e-4)


def test_the_unit_test():
    flags = "--import-mode=prepend", "-p", "no:cacheprovider"
    assert "1 passed" in python("-m", "pytest", *flags, "test_mean_and_std.py", cwd=EXAMPLES)
