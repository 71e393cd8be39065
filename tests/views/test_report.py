import base64
import html
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from urllib.parse import unquote

import numpy as np
import pytest
from PIL import Image

import beam_prep
from beam_prep._cli import arguments, commands
from beam_prep._views import survey
from beam_prep._views.report import write_report
from tests.support import datasets
from tests.support.running import write


def report(output):
    write_report(str(output), f"{output}.html")
    return output.with_name(f"{output.name}.html").read_text("utf-8")


def text_of(page, name):
    found = re.search(rf'<(\w+)[^>]* id="{name}"[^>]*>(.*?)</\1>', page, re.S)
    return html.unescape(re.sub(r"<[^>]+>", " ", found[2]))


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
    monkeypatch.setattr(survey, "MOST_SAMPLES", 10)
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
    assert ('id="recipe"' in page) == is_own
    if is_own:
        (tmp_path / "recipe.yaml").write_text(text_of(page, "recipe"))
    _, given = arguments.parse(shlex.split(text_of(page, "command").replace("\\\n", ""))[1:])
    assert (given.pop("beam_args"), given["max_rejected"]) == ([], "5%")
    again = write(**commands._job_options(**given | {"output": tmp_path / "again"}))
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
    assert "reported_ops:same" in text_of(page, "recipe")
    assert "--input INPUT" in text_of(page, "command")


def test_mistakes(inputs, tmp_path):
    with pytest.raises(beam_prep.DataError, match="not a finished output"):
        report(tmp_path / "out")
    write("tf-classification", inputs["classes"], tmp_path / "out")
    with pytest.raises(beam_prep.UsageError, match=r"\.html"):
        write_report(str(tmp_path / "out"), str(tmp_path / "out/manifest.json"))
    next((tmp_path / "out").glob("*.tfrecord")).write_bytes(b"")
    with pytest.raises(beam_prep.DataError, match="damaged"):
        report(tmp_path / "out")


PROBE = """<script>onload = () => {
  const all = selector => [...document.querySelectorAll(selector)];
  const shown = () => all("img.labels").filter(image => image.offsetWidth).length;
  const facts = {
    pictures: all("figure img:first-child").filter(image => image.naturalWidth).length,
    addresses: all("[src], [href]").map(node => (node.src || node.href).slice(0, 5)),
    classes: all("#classes th").map(node => node.textContent),
    intruders: all("marquee").length,
    overflows: document.documentElement.scrollWidth > innerWidth,
    labels: [shown(), (all("#labels")[0].click(), shown())],
  };
  document.body.textContent = encodeURIComponent(JSON.stringify(facts));
}</script>"""


def test_in_a_browser(tmp_path):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on PATH")
    names = ['"><marquee>cat</marquee>', "{{ 7 * 7 }} &amp; 猫", "قطة" * 60]
    file = datasets.coco(tmp_path / "in") / "annotations/instances_train.json"
    document = json.loads(file.read_text())
    for category, name in zip(document["categories"], names, strict=True):
        category["name"] = name
    file.write_text(json.dumps(document))
    write("tf-detection", tmp_path / "in", tmp_path / "<marquee>")
    page = report(tmp_path / "<marquee>")
    assert "default-src 'none'" in page
    # The page's own policy forbids all scripts, so this copy allows the probe.
    probed = page.replace("default-src 'none'", "default-src 'none'; script-src 'unsafe-inline'")
    (tmp_path / "probed.html").write_text(probed + PROBE, "utf-8")
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --window-size=600,900 --dump-dom"
    ).split() + ["--no-sandbox"] * (os.geteuid() == 0)
    flags += ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]  # It can reach no host.
    command = [chromium, *flags, f"--user-data-dir={tmp_path}/profile", tmp_path / "probed.html"]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    facts = json.loads(unquote(re.search(r"<body>(.*)</body>", dom, re.S)[1]))
    assert sorted(facts.pop("classes")) == sorted(names)
    assert set(facts.pop("addresses")) == {"data:"}
    assert facts == {"pictures": 8, "intruders": 0, "overflows": False, "labels": [8, 0]}
