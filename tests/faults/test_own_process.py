"""Faults of the process that calls us, and of the code that it brings."""

import os
import resource
from contextlib import ExitStack

import pytest

import beam_prep
from tests.support.running import cli

CRASHING = """
import ctypes

def read_null(sample, rng):
    return ctypes.string_at(0)
"""


def test_a_caller_may_have_over_a_thousand_files_open(made, tmp_path):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        for _ in range(1100):
            stack.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        manifest = beam_prep.run("tf-detection", input=made.coco, output=tmp_path, workers=1)
    assert manifest["counts"]["written"] == 8


def test_a_crash_in_an_operation_is_not_blamed_on_memory(made, tmp_path):
    (tmp_path / "crashing.py").write_text(CRASHING)
    (tmp_path / "mine.yaml").write_text("operations: [crashing:read_null]\narrangement: image_only")
    options = "--input", made.coco, "--output", "out"
    failure = cli("run", "mine.yaml", *options, status=1, cwd=tmp_path).stderr
    assert "crashed with SIGSEGV" in failure and "crashing.py:5" in failure
    assert "memory" not in failure


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"epochs": 10**9}, "--epochs"),
        ({"replicas": 10**9}, "--replicas"),
        ({"set": {"size": float("nan")}}, "size"),
    ],
)
def test_an_absurd_number_is_refused_at_once(options, named):
    with pytest.raises(beam_prep.UsageError, match=named):
        beam_prep.Job("ssd-train", input="unused", **options)


def test_a_refused_value_is_named_as_the_user_set_it():
    with pytest.raises(beam_prep.UsageError, match="from --set crop_size=100000"):
        beam_prep.Job("danet-train", input="unused", set={"crop_size": 100000})


def test_nan_in_a_recipe_is_refused(tmp_path):
    (tmp_path / "mine.yaml").write_text("image: {mean: [0, .nan, 0]}\narrangement: image_only")
    with pytest.raises(beam_prep.UsageError, match="mean must be a finite number"):
        beam_prep.Job(tmp_path / "mine.yaml", input="unused")


def test_far_more_ranks_than_samples_are_refused(made, tmp_path):
    options = "--input", made.coco, "--output", tmp_path, "--replicas", 5000, "--split", "train"
    assert "--replicas 5,000 is far above" in cli("run", "ssd-eval", *options, status=2).stderr
