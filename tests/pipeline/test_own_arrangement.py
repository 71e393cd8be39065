"""An arrangement that a user wrote: asked before planning, stored, and drawn again."""

import sys

import pytest

import beam_prep
from beam_prep._reports.first_samples import first_samples
from tests.support.running import cli, findings_of

MODULE = """
from dataclasses import dataclass

import numpy as np

from beam_prep.transforms import Arrangement, Field, Objection


@dataclass(frozen=True)
class OneHot(Arrangement):
    without: str = ""

    def needs(self):
        return frozenset({"label"})

    def objection(self, listed):
        return Objection("unwanted", "it is not wanted") if listed.key == self.without else None

    def fields(self):
        return {"target": Field("float32")}

    def __call__(self, samples, context):
        rows = np.eye(len(context.classes), dtype="float32")
        return {"target": rows[[sample.label for sample in samples]]}

    def to_scene(self, scene, columns, slot, context):
        return scene.replace(label=int(columns["target"][slot].argmax()))


class Forgetful(OneHot):
    def __call__(self, samples, context):
        return {}


def plain_function():
    pass
"""


@pytest.fixture
def recipe_for(tmp_path, monkeypatch):
    (tmp_path / "my_targets.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)

    def recipe(name):
        path = tmp_path / "mine.yaml"
        path.write_text(f"arrangement:\n  my_targets:{name}: {{without: ant/2.jpg}}\n")
        return path

    yield recipe
    sys.modules.pop("my_targets", None)


def test_it_objects_arranges_and_draws(made, recipe_for, tmp_path):
    recipe, output = recipe_for("OneHot"), tmp_path / "out"
    manifest = beam_prep.run(recipe, input=made.class_folders, output=output, batch_size=5)
    [batch] = beam_prep.read(output)
    assert batch["target"].tolist() == [[1, 0]] * 2 + [[0, 1]] * 3
    assert [(f["key"], f["reason"]) for f in findings_of(output)] == [("ant/2.jpg", "unwanted")]
    assert list(manifest["recipe"]["own_code"]) == ["my_targets:OneHot"]

    pairs = first_samples(beam_prep.Job(recipe, input=made.class_folders), 5).pairs
    assert [pair.after.label for pair in pairs] == [0, 0, 1, 1, 1]
    # Where the module is not at hand, the report still shows the images.
    cli("report", output, "--output", tmp_path / "report.html", cwd=output)
    assert "ant/0.jpg" in (tmp_path / "report.html").read_text("utf-8")


def test_mistakes_are_named(made, recipe_for):
    with pytest.raises(beam_prep.UsageError, match="must subclass"):
        beam_prep.Job(recipe_for("plain_function"), input=made.class_folders)
    with pytest.raises(beam_prep.DataError, match="'target' but did not return it"):
        first_samples(beam_prep.Job(recipe_for("Forgetful"), input=made.class_folders), 1)
