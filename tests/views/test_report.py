import base64
import io
import json
import re
import shlex
import shutil
import sys
from collections import Counter

import numpy as np
import pytest
from PIL import Image

import beam_prep
from beam_prep._cli import arguments, console
from beam_prep._reports import output_statistics
from beam_prep._reports.report import write_report
from tests.support import datasets
from tests.support.pages import browse, text_of
from tests.support.running import cli, write
from tests.support.scenes import some_scenes, write_yolo


def report(output):
    write_report(str(output), f"{output}.html")
    return output.with_name(f"{output.name}.html").read_text("utf-8")


def test_the_numbers_are_those_of_the_shards(tmp_path):
    source, output = datasets.coco(tmp_path / "in"), tmp_path / "out"
    write("ssd-train", source, output, batch_size=3, set={"size": 48})
    shutil.rmtree(source)
    page, batches = report(output), list(beam_prep.read(output))
    numbers = np.concatenate([one for batch in batches for one in batch["gt_class"]]).ravel()
    expected = Counter(("cat", "dog", "bird")[number - 1] for number in numbers)
    bars = re.findall(r"(cat|dog|bird)\s+(\d+)", text_of(page, "classes"))
    assert {name: int(count) for name, count in bars} == expected
    images = np.concatenate([batch["image"] for batch in batches])
    rows = re.findall(r"(\w+)\s+\S+ ± \S+\s+(-?[\d.]+) ± (\S+)", text_of(page, "channels"))
    assert [row[0] for row in rows] == ["blue", "green", "red"]
    moments = np.stack([images.mean((0, 2, 3)), images.std((0, 2, 3))], axis=1)
    np.testing.assert_allclose(np.array([row[1:] for row in rows], float), moments, atol=1e-3)
    assert "all 6 samples" in text_of(page, "basis")
    assert re.search(r"skipped\s+2\s+remainder", text_of(page, "findings"))
    data = base64.b64decode(re.search(r'image/jpeg;base64,([^"]+)', page)[1])
    shown = np.asarray(Image.open(io.BytesIO(data)).resize((48, 48), Image.Resampling.BOX))
    assert abs(shown - (images[0, ::-1].transpose(1, 2, 0) + 1) * 127.5).mean() < 3


def test_a_large_output_is_sampled_and_says_so(inputs, tmp_path, monkeypatch):
    monkeypatch.setattr(output_statistics, "MOST_SAMPLES", 10)
    write("ctc-test", inputs["text"], tmp_path / "out", batch_size=4)
    page = report(tmp_path / "out")
    assert "10 of the 40 samples" in text_of(page, "basis")
    assert "characters on average" in text_of(page, "label-lengths")


@pytest.mark.parametrize("is_own", [False, True])
def test_the_command_makes_the_same_files(is_own, inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source, output = shutil.copytree(inputs["text"], tmp_path / "it's $HERE"), tmp_path / "out"
    (tmp_path / "mine.yaml").write_text(
        "name: ctc-train\nparameters: {alphabet: a, input_shape: 32}\n"
        "operations: [{fit_text: {size: $input_shape}}, random_blur]\n"
        "arrangement: {ctc_labels: {alphabet: $alphabet}}\nfields: {x: images, y: labels}"
    )
    parameters = {"alphabet": "'abcdefghijklmnopqrstuvwxyz, \"", "input_shape": [16, 40]}
    options = {"batch_size": 4, "shuffle": False, "dali_index": True, "seed": 9, "set": parameters}
    write("mine.yaml" if is_own else "ctc-train", source, output, max_rejected="5%", **options)
    page = report(output)
    assert ('id="recipe.yaml"' in page) == is_own
    if is_own:
        (tmp_path / "recipe.yaml").write_text(text_of(page, "recipe.yaml"))
    _, given = arguments.parse(shlex.split(text_of(page, "command").replace("\\\n", ""))[1:])
    assert (given.pop("beam_args"), given["max_rejected"]) == ([], "5%")
    again = write(**console.job_options(**given | {"output": tmp_path / "again"}))
    assert again == json.loads((output / "manifest.json").read_bytes())  # It holds the checksums.


def test_a_bare_copy_is_reported_without_importing_its_operations(inputs, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "reported_ops.py").write_text("def same(sample, rng):\n    return sample\n")
    recipe = tmp_path / "own.yaml"
    recipe.write_text("operations: ['reported_ops:same']\narrangement: classification")
    write(recipe, inputs["classes"], tmp_path / "out")
    del sys.modules["reported_ops"]
    shutil.copytree(tmp_path / "out", tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    page = report(tmp_path / "copy")
    assert "reported_ops" not in sys.modules
    assert "reported_ops:same" in text_of(page, "recipe.yaml")
    assert "--input INPUT" in text_of(page, "command")


def test_an_arrangement_is_imported_only_if_the_user_names_it(inputs, tmp_path):
    (tmp_path / "theirs.py").write_text(
        "open('ran', 'w').close()\n"
        "from beam_prep.transforms._arrangements.plain import Classification\n"
    )
    (tmp_path / "own.yaml").write_text("arrangement: classification")
    manifest = write(tmp_path / "own.yaml", inputs["classes"], tmp_path / "out")
    manifest["recipe"]["arrangement"] = name = "theirs:Classification"
    (tmp_path / "out/manifest.json").write_text(json.dumps(manifest))
    command = "report", "out", "--output", "page.html"
    cli(*command, cwd=tmp_path)
    assert not (tmp_path / "ran").exists()
    assert f"--arrangement {name}" in (tmp_path / "page.html").read_text("utf-8")
    cli(*command, "--arrangement", name, cwd=tmp_path)
    assert (tmp_path / "ran").exists()
    assert "bee" in text_of((tmp_path / "page.html").read_text("utf-8"), "classes")


def test_the_command_gives_each_input_its_own_options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = datasets.coco(tmp_path / "a")
    second = write_yolo(tmp_path / "b", some_scenes(2, ["cat"]), ["cat"])
    given = [
        {"input": first, "source": "coco", "images": first / "train"},
        {"input": second, "classes": ["lynx"]},
    ]
    manifest = beam_prep.run("pack", input=given, output="out", workers=1)
    page = report(tmp_path / "out")
    (tmp_path / "classes_2.txt").write_text(text_of(page, "classes_2.txt"))
    command = shlex.split(text_of(page, "command").replace("\\\n", ""))[1:]
    again = arguments.parse(command)[1]
    assert again["input"] == [
        {name: str(value) for name, value in given[0].items()},
        {"input": str(second), "classes": "classes_2.txt"},
    ]
    assert write("pack", again["input"], tmp_path / "again")["files"] == manifest["files"]


def test_mistakes(inputs, tmp_path):
    with pytest.raises(beam_prep.DataError, match="not a finished output"):
        report(tmp_path / "out")
    write("tf-classification", inputs["classes"], tmp_path / "out")
    with pytest.raises(beam_prep.UsageError, match=r"\.html"):
        write_report(str(tmp_path / "out"), str(tmp_path / "out/manifest.json"))
    next((tmp_path / "out").glob("*.tfrecord")).write_bytes(b"")
    with pytest.raises(beam_prep.DataError, match="damaged"):
        report(tmp_path / "out")


def test_a_page_of_the_users_own_is_kept(inputs, tmp_path):
    write("tf-classification", inputs["classes"], tmp_path / "out")
    (page := tmp_path / "out.html").write_text("<title>My notes on beam-prep</title>")
    with pytest.raises(beam_prep.UsageError, match=r"out\.html exists.*--overwrite"):
        report(tmp_path / "out")
    assert "My notes" in page.read_text()
    write_report(str(tmp_path / "out"), str(page), overwrite=True)
    assert "Class balance" in report(tmp_path / "out")


@pytest.mark.parametrize("format", ["webdataset", "tfrecord", "parquet", "coco", "yolo"])
def test_a_pack_is_drawn_in_every_format(format, inputs, tmp_path):
    write("pack", inputs["boxes"], tmp_path / "out", format=format)
    page = report(tmp_path / "out")
    assert "15 boxes" in text_of(page, "classes")
    assert page.count('<img class="labels"') == 8


def test_edits_and_warnings_are_recorded_and_the_command_repeats_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sources = [datasets.coco(tmp_path / name, count) for name, count in (("a and b", 8), ("c", 3))]
    edits = {
        "class_map": {"cat": "no", "bird": None},
        "min_box": 14.5,
        "resplit": "train=70,val=30",
    }
    beam_prep.run("pack", input=sources, output="out", workers=1, **edits)
    manifest = json.loads((tmp_path / "out/val/manifest.json").read_bytes())
    page = report(tmp_path / "out/val")
    assert re.search(r"(?s)--min-box\s+14\.5.*cat\s+→\s+no.*bird\s+dropped", text_of(page, "edits"))
    (tmp_path / "class_map.yaml").write_text(text_of(page, "class_map.yaml"))
    command = shlex.split(text_of(page, "command").replace("\\\n", ""))[1:]
    given = console.job_options(**arguments.parse(command)[1])
    del given["beam_args"]
    again = beam_prep.Job(**given)
    assert (again.inputs, again.output) == (tuple(map(str, sources)), str(tmp_path / "out"))
    assert again.settings == beam_prep.Job("pack", input=sources, **edits).settings
    manifest["warnings"] = ["no <b>box</b> at all"]
    (tmp_path / "out/val/manifest.json").write_text(json.dumps(manifest))
    assert "no <b>box</b> at all" in text_of(report(tmp_path / "out/val"), "warnings")


def test_in_a_browser(tmp_path):
    names = ['"><marquee>cat</marquee>', "{{ 7 * 7 }} &amp; 猫", "قطة" * 60]
    file = datasets.coco(tmp_path / "in") / "annotations/instances_train.json"
    document = json.loads(file.read_text())
    for category, name in zip(document["categories"], names, strict=True):
        category["name"] = name
    file.write_text(json.dumps(document))
    write("tf-detection", tmp_path / "in", tmp_path / "<marquee>")
    page = report(tmp_path / "<marquee>")
    facts = browse(page, tmp_path)
    assert sorted(facts.pop("classes")) == sorted(names)
    assert set(facts.pop("addresses")) == {"data:"}
    assert facts == {"pictures": 8, "intruders": 0, "overflows": False, "labels": [8, 0]}
